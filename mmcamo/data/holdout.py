"""Hold photos out for validation. Frames of one sequence are near copies, so they go together."""

import hashlib
from collections import defaultdict
from dataclasses import replace

from mmcamo.data.sets import ImageSet, Sample


def is_held_out(sample: Sample) -> bool:
    """Whether it is in the default tenth. That goes by name, so adding photos moves none."""
    # In a COCO file the folders do not count, so that its photos may be sorted into new ones.
    name = sample.name.rpartition("/")[2] if sample.coco else sample.name
    return _draw(sample.sequence or name)[0] < 26


def default_hold_out(found: ImageSet) -> list[Sample]:
    held = [sample for sample in found.samples if is_held_out(sample)]
    sequences = {sample.sequence for sample in found.samples if sample.sequence}
    if not held and len(sequences) > 2:  # or thousands of frames might have no validation at all
        first = min(sequences, key=_draw)
        held = [sample for sample in found.samples if sample.sequence == first]
    return held if len(held) < len(found.samples) else []


def share_held_out(found: ImageSet, share: float, seed: int) -> list[Sample]:
    """As near to that share as whole sequences allow: at least one photo, and never all."""
    groups = defaultdict(list)
    for sample in found.samples:
        groups[sample.sequence or sample.name].append(sample)
    wanted = share * len(found.samples)
    held: list[Sample] = []
    for name in sorted(groups, key=lambda name: _draw(f"{seed} {name}"))[:-1] if share else ():
        if held and len(held) + len(groups[name]) / 2 > wanted:
            break
        held += groups[name]
    return sorted(held, key=lambda sample: sample.name)


def without(found: ImageSet, samples: list[Sample]) -> ImageSet:
    names = {sample.name for sample in samples}
    return replace(found, samples=[sample for sample in found.samples if sample.name not in names])


def _draw(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
