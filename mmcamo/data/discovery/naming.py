"""Name sets and their photos. A photo's name is its path below its set's folder."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.inventory import Parts
from mmcamo.data.discovery.splits import Place
from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import common_start
from mmcamo.data.sequences import is_sequence, with_sequences
from mmcamo.data.sets import ImageSet, benchmark_named

_MOST_SETS_OF_ONE = 10  # more sets of one photo each, side by side, are one set with a folder for each photo


class Draft(NamedTuple):
    """A set as a recogniser gives it, with the names that it was read from."""

    images: ImageSet
    parts: Parts  # the folders that lead to it
    stem: str = ""  # of its COCO file, or of the list that names its photos
    doubt: str | None = None  # a folder's name that may or may not mean its split
    trainval: bool = False  # it is named so: the training set beside other sets, and unsplit alone
    parents: frozenset[str] = frozenset()  # categories that may only head the others


def split_evidence(*names: str) -> tuple[str, ...]:
    name = next((name for name in reversed(names) if words.split_of(name)), None)
    return (f'{words.split_of(name)} split, by the name "{name}"',) if name else ()


def photo_names(photos: Sequence[tuple[Place, Path]]) -> list[str]:
    """Where a set's photos lie in several folders, their names start at the folder that holds those."""
    places = {place for place, _ in photos}
    shared = len(common_start([place.parts for place in places]))
    starts = {place: "".join(f"{part}/" for part in (*place.parts[shared:], *place.subfolder)) for place in places}
    names = [plain_name(starts[place] + path.stem) for place, path in photos]
    counts = Counter(names)
    return [name if counts[name] == 1 else name + path.suffix for name, (_, path) in zip(names, photos, strict=True)]


def with_sequences_joined(drafts: Sequence[Draft], root: Path) -> list[Draft]:
    """Sets side by side become one if each is a sequence of frames, or a single photo."""
    siblings: dict[tuple[Parts, object], list[tuple[str, Draft]]] = defaultdict(list)
    for number, draft in enumerate(drafts):
        own = [index for index, part in enumerate(draft.parts) if not words.is_generic(part)]
        if own and not draft.stem and not words.splits_in(draft.parts[own[-1]]):
            alike = draft.images.split, draft.images.kind, draft.images.options
            siblings[draft.parts[: own[-1]], alike].append((draft.parts[own[-1]], draft))
        else:
            siblings[(), number].append(("", draft))

    result = []
    for (above, _), group in siblings.items():
        distinct = len({folder for folder, _ in group}) == len(group) > 1
        if distinct and len(group) > _MOST_SETS_OF_ONE and all(len(each.images.samples) == 1 for _, each in group):
            result.append(named(_joined(group, above, as_sequences=False), root))
        elif distinct and _are_sequences([draft for _, draft in group], root.name):
            result.append(named(_joined(group, above, as_sequences=True), root))
        else:
            for _, draft in group:
                samples = with_sequences(draft.images.samples, (root.name, *draft.parts))
                result.append(draft._replace(images=replace(draft.images, samples=samples)))
    return result


def _are_sequences(drafts: list[Draft], root_name: str) -> bool:
    some = drafts[:: max(1, len(drafts) // 8)]
    flat = [each for each in some if not any("/" in sample.name for sample in each.images.samples)]
    return 2 * sum(is_sequence(each.images.samples, (root_name, *each.parts)) for each in flat) > len(some)


def _joined(group: list[tuple[str, Draft]], parts: Parts, as_sequences: bool) -> Draft:
    sets = [draft.images for _, draft in group]
    samples = [
        replace(
            sample, name=plain_name(f"{folder}/{sample.name}"), sequence=plain_name(folder) if as_sequences else None
        )
        for folder, draft in group
        for sample in draft.images.samples
    ]
    shared = common_start([each.source.parts for each in sets])  # none on two drives
    whole = replace(
        sets[0],
        source=Path(*shared) if shared or not sets[0].source.is_absolute() else sets[0].source,
        samples=tuple(sorted(samples, key=lambda sample: sample.name)),
        categories={name: number for each in sets for name, number in each.categories.items()},
        evidence=(*sets[0].evidence, f"one set, with a folder for each {'sequence' if as_sequences else 'photo'}"),
        problems=tuple(problem for each in sets for problem in each.problems),
        notes=tuple(note for each in sets for note in each.notes),
        described_by=tuple(dict.fromkeys(path for each in sets for path in each.described_by)),
    )
    return group[0][1]._replace(images=whole, parts=parts)


def named(draft: Draft, root: Path) -> Draft:
    return draft._replace(images=replace(draft.images, name=_set_name(draft, root)))


def _set_name(draft: Draft, root: Path) -> str:
    parts, samples = draft.parts, draft.images.samples
    if benchmark := benchmark_named(draft.stem):
        return benchmark
    if exact := list(filter(words.is_benchmark, parts)):
        return exact[-1]
    if own := "-".join(part for part in parts if not words.is_generic(part)):
        return own
    # Ignoring case, unlike `Sample.benchmark`, whose names must match exactly to identify a photo.
    if samples and all(sample.name.upper().startswith("COD10K-") for sample in samples):
        return "COD10K"
    split_names = [part for part in (*parts, draft.stem) if words.split_of(part)]
    split_names = split_names or [part for part in parts if words.splits_in(part)]
    if split_names and not benchmark_named(root.name):
        return split_names[-1]
    is_a_part = words.role_of(root.name) not in (None, "unused") and words.is_generic(root.name)
    return root.parent.name if is_a_part else root.name


def with_distinct_names(sets: Sequence[ImageSet]) -> list[ImageSet]:
    counts: Counter[str] = Counter()
    named = []
    for each in sets:
        counts[each.name] += 1
        named.append(each if counts[each.name] == 1 else replace(each, name=f"{each.name}-{counts[each.name]}"))
    return sorted(named, key=lambda each: each.name)
