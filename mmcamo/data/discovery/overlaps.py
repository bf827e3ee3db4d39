"""One reading where two sets hold the same photos or the same classes."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from mmcamo.data.discovery.naming import Draft
from mmcamo.data.formats.outlines import special_class
from mmcamo.data.sets import ImageSet, Sample, class_key
from mmcamo.support.errors import UserError


def without_summaries(drafts: Sequence[Draft]) -> tuple[list[ImageSet], list[str]]:
    """Drop a set that only sums up the splits, as all.json may. Beside other sets, "trainval" is for training."""
    in_splits: dict[str, set[object]] = defaultdict(set)
    for each in (draft.images for draft in drafts if draft.images.split):
        in_splits[each.kind].update(sample.image or (each.source, sample.name) for sample in each.samples)
    kept, notes = [], []
    for draft in drafts:
        each = draft.images
        if each.split is None and each.samples and all(sample.image in in_splits[each.kind] for sample in each.samples):
            notes.append(f"{each.source} is not used: its images are in the sets of the splits")
        else:
            kept.append(draft)
    if all(draft.trainval for draft in kept):
        return [draft.images for draft in kept], notes

    validation = {sample.image for each, *_ in kept if each.split == "val" for sample in each.samples} - {None}
    sets = []
    for draft in kept:
        if draft.trainval:
            samples = tuple(sample for sample in draft.images.samples if sample.image not in validation)
            evidence = (*draft.images.evidence, "train split, since its name says train and val")
            sets.append(replace(draft.images, split="train", samples=samples, evidence=evidence))
        else:
            sets.append(draft.images)
    return sets, notes


def with_rival_files_named(sets: Sequence[ImageSet]) -> list[ImageSet]:
    """Two COCO files that label one photo differently are a problem of both."""
    owners: dict[tuple[object, object], tuple[int, Sample]] = {}
    problems: dict[int, UserError] = {}
    for index, each in enumerate(sets):
        if each.kind != "COCO":
            continue
        for sample in each.samples:
            photo = sample.image or (each.source.parent, sample.name)
            rival, other = owners.setdefault((each.split, photo), (index, sample))
            if rival != index and _drawn(other) != _drawn(sample):
                problems[rival] = problems[index] = UserError(
                    f"both {sets[rival].source} and {each.source} label {sample.image or sample.name}, and they differ",
                    "Name the right one with --labels, or move the other out of the dataset.",
                )
                break
    return [
        replace(each, problems=(problems[index], *each.problems)) if index in problems else each
        for index, each in enumerate(sets)
    ]


def _drawn(sample: Sample) -> list[object]:
    return [(class_key(each.category), each.shape, each.crowd) for each in sample.annotations]


def with_unified_classes(sets: Sequence[ImageSet], parents: Collection[str]) -> list[ImageSet]:
    """One spelling for each class: the training sets'. Of the `parents`, only those with annotations are classes."""
    drawn = {each.category for images in sets for sample in images.samples for each in sample.annotations}
    no_class = set(map(class_key, parents)) - set(map(class_key, drawn))
    spellings: dict[str, str] = {}
    for each in sorted(sets, key=lambda each: each.split != "train"):
        if each.names_classes:
            for name in each.categories:
                spellings.setdefault(class_key(name), name)
    # LabelMe gives no numbers, so all its sets share ours.
    in_labelme = {spellings[class_key(name)] for each in sets if each.kind == "LabelMe" for name in each.categories}
    numbers: dict[str, int | str] = {name: number for number, name in enumerate(sorted(in_labelme), 1)}

    def unified(images: ImageSet) -> ImageSet:
        names = {name: spellings[class_key(name)] for name in images.categories if not special_class(name)}
        names = {name: names[name] for name in names if class_key(name) not in no_class} or names
        categories = {spelling: images.categories[name] for name, spelling in names.items()}
        if images.kind == "LabelMe":
            categories = {name: numbers[name] for name in sorted(categories)} or numbers
        samples = images.samples
        if any(name != spelling for name, spelling in names.items()):
            samples = tuple(_respelled(sample, names) for sample in samples)
        return replace(images, categories=categories, samples=samples)

    return [unified(each) if each.names_classes else each for each in sets]


def _respelled(sample: Sample, names: dict[str, str]) -> Sample:
    return sample.with_annotations(
        each._replace(category=names.get(each.category, each.category)) for each in sample.annotations
    )
