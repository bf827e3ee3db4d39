"""Choose what to train on, validate on and test on."""

import hashlib
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from mmcamo.data.inspection import inspect_set
from mmcamo.data.layouts import Layout, find_sets
from mmcamo.data.options import ValueRange
from mmcamo.data.sets import DatasetOptions, ImageSet, Sample, Split, image_hash
from mmcamo.errors import UserError


@dataclass
class Selection:
    root: Path
    train: list[ImageSet] = field(default_factory=list)
    val: list[ImageSet] = field(default_factory=list)
    test: list[ImageSet] = field(default_factory=list)
    problems: list[UserError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def value_range(self) -> ValueRange | None:
        """The rule for deep photos that a model trained on this stores. None scales each photo by its own values."""
        ranges = {sample.value_range for found in self.train for sample in found.samples}
        return ranges.pop() if len(ranges) == 1 else None

    def raise_on_problems(self) -> "Selection":
        """Raise the first problem, if there is one."""
        if self.problems:
            first = self.problems[0]
            more = len(self.problems) > 1 or len(first.items) > 1
            raise UserError(
                first.problem, first.remedy + (f" `mmcamo check {self.root}` lists them all." if more else "")
            )
        return self


def select_for_training(root: Path, reading: DatasetOptions, instances: bool) -> Selection:
    """Test sets are checked too, so that a long run does not end in a surprise."""
    layout = find_sets(root, reading)
    selection = Selection(root, problems=layout.problems, notes=layout.notes)
    if any(found.split for found in layout.sets):
        selection.train = _usable(layout, selection, {"train"}, reading, instances, joined=True)
        selection.val = _usable(layout, selection, {"val"}, reading, instances, joined=True)
        selection.test = _usable(layout, selection, {"test", None}, reading, instances)
    else:
        for found in _usable(layout, selection, {None}, reading, instances, joined=True):
            held = [sample for sample in found.samples if is_held_out(sample)]
            kept = [sample for sample in found.samples if not is_held_out(sample)]
            if not kept:
                kept, held = held, []
            selection.train.append(replace(found, samples=kept))
            selection.val += [replace(found, samples=held)] if held else []
            selection.notes.append(
                f"{found.name} has no split: {len(held)} of its {len(found.samples)} images are held out, by name"
            )
    if not selection.problems and not any(found.samples for found in selection.train):
        selection.problems.append(_nothing_found(layout, "training images", instances))
    return selection


def select_for_testing(
    root: Path, reading: DatasetOptions, instances: bool, trained_on: Collection[str] | None = None
) -> Selection:
    """`trained_on` holds the hashes of a model's training images, where they are known."""
    layout = find_sets(root, reading)
    selection = Selection(root, problems=layout.problems, notes=layout.notes)
    seen = set(trained_on or ())
    if any(found.split for found in layout.sets):
        selection.test = _usable(layout, selection, {"test", None}, reading, instances)
        if not selection.test:
            selection.test = _usable(layout, selection, {"val"}, reading, instances)
            selection.notes.append("there is no test set, so the validation set is scored")
        for found in selection.test if seen and not selection.problems else ():
            if count := sum(image_hash(sample) in seen for sample in found.samples):
                selection.notes.append(
                    f"the model was trained on {count} of the {len(found.samples)} images of {found.name}"
                )
    else:
        for found in _usable(layout, selection, {None}, reading, instances):
            if found.problems:
                continue
            fresh = [
                sample
                for sample in found.samples
                if (is_held_out(sample) if trained_on is None else image_hash(sample) not in seen)
            ]
            selection.test += [replace(found, samples=fresh)] if fresh else []
            if left_out := len(found.samples) - len(fresh):
                selection.notes.append(f"{left_out} images of {found.name} are left out, being training images")
        if layout.sets and not selection.test and not selection.problems and not _only_plain(layout):
            remedy = "Add other photos, or put these in a folder named test to score them all the same."
            selection.problems.append(UserError(f"the model was trained on every image in {root}", remedy))
    if not selection.problems and not any(found.samples for found in selection.test):
        selection.problems.append(_nothing_found(layout, "test or validation images", instances))
    return selection


def select_truth(root: Path, reading: DatasetOptions, instances: bool) -> Selection:
    """Every set, by split, for scoring saved predictions. Photos are not needed. `open_truth` readies a set."""
    layout = find_sets(root, reading, need_images=False)
    selection = Selection(root, problems=layout.problems, notes=layout.notes)
    for found in layout.sets:
        getattr(selection, found.split or "test").append(found)
    return selection


def open_truth(found: ImageSet, reading: DatasetOptions, instances: bool) -> ImageSet:
    found = inspect_set(found, reading, instances)
    for problem in found.problems:
        raise problem
    return found


def is_held_out(sample: Sample) -> bool:
    return hashlib.sha256(sample.name.encode(errors="replace")).digest()[0] < 26


_PLAIN = "has plain masks, which do not tell instances apart, and is not used"


def _only_plain(layout: Layout) -> bool:
    return any(note.endswith(_PLAIN) for note in layout.notes)


def _usable(
    layout: Layout,
    selection: Selection,
    splits: set[Split | None],
    reading: DatasetOptions,
    instances: bool,
    joined: bool = False,
) -> list[ImageSet]:
    """The inspected sets of these splits. An image that two layouts hold is taken from the better labels."""
    preference = ("COCO", "instance masks", "masks") if instances else ("masks", "COCO", "instance masks")
    candidates = [found for found in layout.sets if found.split in splits]
    chosen: list[ImageSet] = []
    taken: list[set[str]] = []
    for found in sorted(candidates, key=lambda found: (preference.index(found.kind), -len(found.samples))):
        identities = [_identity(sample) for sample in found.samples] if len(candidates) > 1 else []
        earlier = [set().union(*taken)] if joined else taken
        if identities and any(group.issuperset(identities) for group in earlier):
            if found.kind in {other.kind for other in chosen}:
                selection.problems += found.problems
                selection.notes.append(f"{found.source} is not used: its images are in another set")
            continue
        if joined and identities and not earlier[0].isdisjoint(identities):
            fresh = [sample for sample, key in zip(found.samples, identities, strict=True) if key not in earlier[0]]
            selection.notes.append(f"{len(identities) - len(fresh)} images of {found.source} are in another set too")
            found = replace(found, samples=fresh)
        found = inspect_set(found, reading, instances)
        if instances and found.kind == "masks" and not found.problems:
            selection.notes.append(f"{found.source} {_PLAIN}")
            continue
        selection.problems += found.problems
        selection.notes += found.notes
        chosen.append(found)
        taken.append(set(identities))
    return with_distinct_names(chosen)


def with_distinct_names(sets: list[ImageSet]) -> list[ImageSet]:
    counts: Counter[str] = Counter()
    named = []
    for found in sets:
        counts[found.name] += 1
        named.append(found if counts[found.name] == 1 else replace(found, name=f"{found.name}-{counts[found.name]}"))
    return sorted(named, key=lambda found: found.name)


def _identity(sample: Sample) -> str:
    # The benchmarks' names are unique the world over, and survive the recompression in some copies.
    return sample.name if sample.benchmark else image_hash(sample)


def _nothing_found(layout: Layout, what: str, instances: bool) -> UserError:
    if instances and _only_plain(layout):
        return UserError(
            f"{layout.root} has plain masks only, and one animal may show in several parts",
            "Give a COCO file or instance-id masks, or count each connected part as one with --instances-from-parts.",
        )
    if layout.sets:
        names = ", ".join(f"{found.name} ({found.split or 'unsplit'})" for found in layout.sets)
        return UserError(
            f"found no {what} in {layout.root}, only {names}", "docs/data.md shows how to name the folders."
        )
    return UserError(
        f"found no images with masks or a COCO file in {layout.root}",
        "Put photos in images/ and masks of the same names in masks/, or see docs/data.md for the other layouts.",
    )
