"""Name sets and their photos. A photo's name is its path below its set's root."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.splits import Folder, Parts, Places
from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import common_start
from mmcamo.data.sequences import is_sequence, with_sequences
from mmcamo.data.sets import ImageSet, Sample, benchmark_named


class Found(NamedTuple):
    """A set before it has its name."""

    images: ImageSet
    parts: Parts  # the folders that lead to it
    stem: str = ""  # of its COCO file
    doubt: str | None = None  # a folder's name that may or may not mean its split


def names_below_root(photos: Sequence[tuple[Folder, Path]], places: Places) -> list[str]:
    """The set's root is the folder of its photos or, where they lie in several, the folder that holds those."""
    place_of = {folder: places.of(folder) for folder in {folder for folder, _ in photos}}
    shared = len(common_start([place.parts for place in place_of.values()]))
    starts = {
        folder: "".join(f"{part}/" for part in (*place.parts[shared:], *place.subfolder))
        for folder, place in place_of.items()
    }
    names = [plain_name(starts[folder] + path.stem) for folder, path in photos]
    counts = Counter(names)
    return [name if counts[name] == 1 else name + path.suffix for name, (_, path) in zip(names, photos, strict=True)]


def named_sets(found: Sequence[Found], root: Path) -> list[Found]:
    """Give each set its name. Sets side by side that are each one sequence become one set."""
    siblings = defaultdict(list)
    for each in found:
        own = [index for index, part in enumerate(each.parts) if not words.is_generic(part)]
        if own and not each.stem and not words.splits_in(each.parts[own[-1]]):
            siblings[each.parts[: own[-1]], each.images.split, each.images.kind].append((each.parts[own[-1]], each))
    root = root.resolve()
    joined, members = [], set()
    for (parts, *_), group in siblings.items():
        if _are_sequences(group, root.name):
            joined.append(_join(group, parts))
            members |= {id(each.images) for _, each in group}
    single = [each for each in found if id(each.images) not in members]
    for each in single:
        each.images.samples = with_sequences(each.images.samples, (root.name, *each.parts))
    for each in (*single, *joined):
        each.images.name = _set_name(root, each.parts, each.images.samples, each.stem)
    return [*single, *joined]


def _are_sequences(group: list[tuple[str, Found]], root_name: str) -> bool:
    if len({name for name, _ in group}) < max(2, len(group)):
        return False
    some = [each for _, each in group[:: max(1, len(group) // 8)]]
    flat = [each for each in some if not any("/" in sample.name for sample in each.images.samples)]
    return 2 * sum(is_sequence(each.images.samples, (root_name, *each.parts)) for each in flat) > len(some)


def _join(group: list[tuple[str, Found]], parts: Parts) -> Found:
    sets = [each.images for _, each in group]
    samples = [
        replace(sample, name=f"{plain_name(name)}/{sample.name}", sequence=plain_name(name))
        for name, each in group
        for sample in each.images.samples
    ]
    whole = replace(
        sets[0],
        source=Path(os.path.commonpath([each.source for each in sets])),
        samples=sorted(samples, key=lambda sample: sample.name),
        categories={name: number for each in sets for name, number in each.categories.items()},
        problems=[problem for each in sets for problem in each.problems],
        notes=[note for each in sets for note in each.notes],
    )
    return Found(whole, parts, doubt=group[0][1].doubt)


def _set_name(root: Path, parts: Parts, samples: list[Sample], stem: str) -> str:
    if benchmark := benchmark_named(stem):
        return benchmark
    if exact := list(filter(words.is_benchmark, parts)):
        return exact[-1]
    if own := "-".join(part for part in parts if not words.is_generic(part)):
        return own
    # Ignoring case, unlike `Sample.benchmark`, whose names must match exactly to identify a photo.
    if samples and all(sample.name.upper().startswith("COD10K-") for sample in samples):
        return "COD10K"
    split_names = [part for part in (*parts, stem) if words.split_of(part)]
    split_names = split_names or [part for part in parts if words.splits_in(part)]
    if split_names and not benchmark_named(root.name):
        return split_names[-1]
    is_a_part = words.role_of(root.name) not in (None, "unused") and words.is_generic(root.name)
    return root.parent.name if is_a_part else root.name


def with_distinct_names(sets: list[ImageSet]) -> list[ImageSet]:
    counts: Counter[str] = Counter()
    named = []
    for found in sets:
        counts[found.name] += 1
        named.append(found if counts[found.name] == 1 else replace(found, name=f"{found.name}-{counts[found.name]}"))
    return sorted(named, key=lambda found: found.name)
