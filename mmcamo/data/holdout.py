"""Hold photos out for validation. Near copies go together, or the model would be scored on what it saw."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from mmcamo.data.sequences import LONGEST_PAUSE, clip_of, time_of
from mmcamo.data.sets import ImageSet, Sample

_TENTH = 26  # of the 256 values of a byte
_ENOUGH_PHOTOS = 20  # a set of this size always gives some, if it has two groups

# Roboflow's crab_jpg.rf.HASH, and crab_aug2, crab_flipped or "crab - Copy".
_COPY_MARK = re.compile(
    r"(_[a-z]{3,4})?\.rf\.\w+$|([-_ ]+(aug(mented)?|[hv]?flip(ped)?|mirror(ed)?|rot(ated)?|copy)[-_ ]?\d*)+$",
    re.IGNORECASE,
)


def groups_of(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    """The photos that must stay together, under the name of their sequence or of their first photo."""
    originals = [_COPY_MARK.sub("", sample.name) for sample in samples]
    copies_and_sequences = [*_sharing(originals), *_sharing(sample.sequence for sample in samples)]
    bursts = [
        *_sharing(sample.outlines and sample.outlines.burst for sample in samples),
        *_sharing(map(clip_of, originals)),
        *_taken_together(samples),
    ]
    leaders = _leaders(len(samples), [*copies_and_sequences, *bursts])
    if len(set(leaders)) == 1:  # such as when every file states one time, which tells nothing apart
        leaders = _leaders(len(samples), copies_and_sequences)
    groups = defaultdict(list)
    for sample, leader in zip(samples, leaders, strict=True):
        groups[samples[leader].sequence or originals[leader]].append(sample)
    return dict(groups)


def _sharing(keys: Iterable[Hashable]) -> Iterator[tuple[int, int]]:
    """Pairs of positions with the same key."""
    first: dict[Hashable, int] = {}
    return ((first.setdefault(key, index), index) for index, key in enumerate(keys) if key is not None)


def _taken_together(samples: Sequence[Sample]) -> Iterator[tuple[int, int]]:
    """Pairs of positions of photos that one camera, meaning one folder, took in one burst."""
    times = map(time_of, samples)
    timed = sorted((samples[at].name.rpartition("/")[0], time, at) for at, time in enumerate(times) if time)
    for (folder, time, first), (next_folder, next_time, second) in pairwise(timed):
        if folder == next_folder and next_time - time <= LONGEST_PAUSE:
            yield first, second


def _leaders(count: int, links: Iterable[tuple[int, int]]) -> list[int]:
    """For each position, the lowest one that links lead to. This is union-find."""
    parents = list(range(count))

    def leader(at: int) -> int:
        while parents[at] != at:
            parents[at] = parents[parents[at]]
            at = parents[at]
        return at

    for first, second in links:
        low, high = sorted((leader(first), leader(second)))
        parents[high] = low
    return [leader(at) for at in range(count)]


def default_hold_out(images: ImageSet) -> list[Sample]:
    """About a tenth. It goes by name, so adding photos moves none."""
    groups, total = groups_of(images.samples), len(images.samples)
    held = []
    for name, group in groups.items():
        # In a COCO file the folders do not count, so that its photos may be sorted into new ones.
        drawn_by = name.rpartition("/")[2] if group[0].coco and not group[0].sequence else name
        held += group if _draw(drawn_by)[0] < _TENTH else []
    # With a few large groups, the draw often takes none, or most of the photos.
    is_large = total >= _ENOUGH_PHOTOS or len({sample.sequence for sample in images.samples} - {None}) > 2
    small_groups = [name for name, group in groups.items() if 2 * len(group) <= total]
    if is_large and small_groups and not 0 < 2 * len(held) <= total:
        held = groups[min(small_groups, key=_draw)]
    return sorted(held, key=lambda sample: sample.name) if len(held) < total else []


def share_held_out(images: ImageSet, share: float, seed: int) -> list[Sample]:
    """As near to that share as whole groups allow: at least one photo, and never all."""
    if not share:
        return []
    groups, wanted = groups_of(images.samples), share * len(images.samples)
    held: list[Sample] = []
    for name in sorted(groups, key=lambda name: _draw(f"{seed} {name}"))[:-1]:
        if held and len(held) + len(groups[name]) / 2 > wanted:
            break
        held += groups[name]
    return sorted(held, key=lambda sample: sample.name)


def without(images: ImageSet, samples: Iterable[Sample]) -> ImageSet:
    names = {sample.name for sample in samples}
    return replace(images, samples=tuple(sample for sample in images.samples if sample.name not in names))


def _draw(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
