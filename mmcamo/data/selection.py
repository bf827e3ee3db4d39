"""Choose what to train on, validate on and test on. Every command that reads a dataset comes through here."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmcamo.data.discovery.inventory import HIDDEN, OTHER, OUTPUTS, PREDICTED
from mmcamo.data.discovery.manifest import NOT_NEEDED, UNNAMED, Layout, find_sets
from mmcamo.data.discovery.naming import with_distinct_names
from mmcamo.data.discovery.overlaps import Identities, settle_rival_files, unify_classes
from mmcamo.data.holdout import default_hold_out, share_held_out, without
from mmcamo.data.holdout import is_held_out as is_held_out
from mmcamo.data.inspection import inspect_set
from mmcamo.data.labels import count_instances, read_labels
from mmcamo.data.negatives import negative_set
from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.data.sets import ImageSet, Sample, Split, photo_hashes
from mmcamo.support.errors import UserError, counted, first_few
from mmcamo.support.outputs import Records
from mmcamo.support.parallel import in_threads

_FOR_INSTANCES = ("COCO", "LabelMe", "YOLO", "instance masks", "masks")
_FOR_MASKS = ("masks", "COCO", "LabelMe", "YOLO", "instance masks")
_NOT_CHOSEN = "files of sets that are faulty, or that others stand in for"
_UNREMARKABLE = (HIDDEN, OTHER, NOT_NEEDED, UNNAMED)


@dataclass
class Selection:
    root: Path
    train: list[ImageSet] = field(default_factory=list)
    val: list[ImageSet] = field(default_factory=list)
    test: list[ImageSet] = field(default_factory=list)
    problems: list[UserError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    layout: Layout | None = field(default=None, repr=False)
    plain: list[ImageSet] = field(default_factory=list)  # passed over, since their masks tell no instances apart

    @property
    def value_range(self) -> ValueRange | None:
        """The rule for deep photos that a model trained on this stores. None scales each photo by its own values."""
        ranges = {sample.value_range for found in self.train for sample in found.samples}
        return ranges.pop() if len(ranges) == 1 else None

    def files(self) -> list[Path]:
        """Every photo, label and description that is read."""
        sets = [*self.train, *self.val, *self.test]
        paths = [path for found in sets for sample in found.samples for path in sample.files()]
        paths += [found.described_by for found in sets if found.described_by]
        return list(dict.fromkeys([*paths, *(self.layout.settings if self.layout else ())]))

    def unused(self) -> dict[str, list[Path]]:
        """Every other file of the dataset, under its reason."""
        used, by_reason = {path.absolute() for path in self.files()}, defaultdict(list)
        for path in self.layout.files if self.layout else ():
            if self.layout and path.absolute() not in used:
                by_reason[self.layout.reasons.get(path, _NOT_CHOSEN)].append(path)
        return dict(by_reason)

    def raise_on_problems(self) -> "Selection":
        """Raise the first problem, if there is one."""
        if self.problems:
            first = self.problems[0]
            more = len(self.problems) > 1 or len(first.items) > 1
            raise UserError(
                first.problem, first.remedy + (f" `mmcamo check {self.root}` lists them all." if more else "")
            )
        return self


def select_for_training(root: Path, options: DatasetOptions, instances: bool) -> Selection:
    """Test sets are checked too, so that a long run does not end in a surprise."""
    layout, selection = _start(root, options)
    is_split = any(found.split for found in layout.sets)
    selection.train = _usable(layout, selection, {"train"} if is_split else {None}, options, instances, joined=True)
    if is_split:
        selection.val = _usable(layout, selection, {"val"}, options, instances, joined=True)
        selection.test = _usable(layout, selection, {"test", None}, options, instances)
    _hold_out(selection, layout.options, is_split)
    if layout.options.negatives:
        _add_negatives(selection, layout.options, instances)
    if not selection.problems and not any(found.samples for found in selection.train):
        selection.problems.append(_nothing_found(layout, selection, "training images"))
    if not selection.problems:
        _check_sense(selection, instances)
    if selection.value_range is None and any(sample.value_range for each in selection.train for sample in each.samples):
        selection.notes.append(
            "the training sets have different ranges, so the model stores none: give predict --range"
        )
    return _finish(selection)


def select_for_testing(
    root: Path, options: DatasetOptions, instances: bool, trained_on: Collection[str] | None = None
) -> Selection:
    """`trained_on` holds the hashes of a model's training images, or is None where they are not known."""
    layout, selection = _start(root, options)
    is_split = any(found.split for found in layout.sets)
    sets = _usable(layout, selection, {"test", None}, options, instances)
    if is_split and not sets:
        sets = _usable(layout, selection, {"val"}, options, instances)
        selection.notes += ["there is no test set, so the validation set is scored"] if sets else []
    if selection.problems:
        selection.test = sets
        return _finish(selection)

    for found in sets:
        seen = _seen(found, trained_on or ())
        if is_split:
            selection.test.append(found)
            if seen:
                selection.notes.append(
                    f"the model was trained on {len(seen)} of the {len(found.samples)} images of {found.name}"
                )
            continue
        # Other frames of a sequence that was trained on are not new to the model.
        sequences = {sample.sequence for sample in seen} - {None}
        seen = [*seen, *(sample for sample in found.samples if sample.sequence in sequences)]
        fresh = default_hold_out(found) if trained_on is None else without(found, seen).samples
        selection.test += [replace(found, samples=fresh)] if fresh else []
        if left_out := len(found.samples) - len(fresh):
            reason = "since training does not hold them out" if trained_on is None else "being training images"
            selection.notes.append(f"{left_out} images of {found.name} are left out, {reason}")
    if trained_on is None and sets:
        selection.notes.append("it is not known what the model was trained on, so it may have seen these images")
    if sets and not selection.test:
        problem = f"the model {'may have been' if trained_on is None else 'was'} trained on every image in {root}"
        remedy = "Add other photos, or put these in a folder named test to score them all the same."
        selection.problems.append(UserError(problem, remedy))
    elif not any(found.samples for found in selection.test):
        selection.problems.append(_nothing_found(layout, selection, "test or validation images"))
    return _finish(selection)


def select_truth(root: Path, options: DatasetOptions, instances: bool) -> Selection:
    """Every set, by split, for scoring saved predictions. Photos are not needed. `open_truth` readies a set."""
    layout, selection = _start(root, options, need_images=False)
    selection.train = _usable(layout, selection, {"train"}, options, instances, inspect=False)
    selection.val = _usable(layout, selection, {"val"}, options, instances, inspect=False)
    selection.test = _usable(layout, selection, {"test", None}, options, instances, inspect=False)
    return _finish(selection)


def open_truth(found: ImageSet, options: DatasetOptions, instances: bool) -> ImageSet:
    """The set, ready for its labels to be read. Of its photos, only the headers are opened."""
    opened = inspect_set(replace(found, split="test"), options, instances, decode_photos=False)
    for problem in opened.problems:
        raise problem
    return replace(opened, split=found.split)


def _start(root: Path, options: DatasetOptions, need_images: bool = True) -> tuple[Layout, Selection]:
    layout = find_sets(root, options, need_images)
    layout.sets = settle_rival_files(layout.sets, layout.notes)
    unify_classes(layout.sets)
    # Alone, "trainval" is a set with no split. Beside other sets it is their training set.
    if any(not found.holds_val for found in layout.sets):
        validation = {sample.image for found in layout.sets if found.split == "val" for sample in found.samples} - {
            None
        }
        for found in layout.sets:
            if found.holds_val:
                found.split, found.samples = "train", [each for each in found.samples if each.image not in validation]
    return layout, Selection(layout.root, problems=layout.problems, notes=layout.notes, layout=layout)


def _finish(selection: Selection) -> Selection:
    """Add a line for each kind of file that a user may miss, and for labels that are still our own predictions."""
    assert selection.layout is not None
    by_reason = defaultdict(list)
    for path, reason in selection.layout.reasons.items():
        by_reason[reason].append(path)
    for reason, paths in by_reason.items():
        if reason not in _UNREMARKABLE:
            selection.notes.append(f"not used: {counted(len(paths), 'file')}, such as {paths[0]}: {reason}")
    records, sets = Records(), [*selection.train, *selection.val, *selection.test]
    labels = {label for found in sets for each in found.samples if (label := each.mask or each.label_file)}
    if untouched := sum(map(records.is_ours, labels)):
        selection.notes.append(f"{untouched} of {counted(len(labels), 'label file')} are as mmcamo predicted them")
    selection.problems = list(dict.fromkeys(selection.problems))
    return selection


def _usable(
    layout: Layout,
    selection: Selection,
    splits: set[Split | None],
    options: DatasetOptions,
    instances: bool,
    joined: bool = False,
    inspect: bool = True,
) -> list[ImageSet]:
    """The sets of these splits. An image that two layouts hold is taken from the better labels.

    Sets that are `joined` share no image. Of the others, only one that lies wholly within another is dropped.
    """
    preference = _FOR_INSTANCES if instances else _FOR_MASKS
    candidates = [found for found in layout.sets if found.split in splits]
    identities = Identities(candidates)
    chosen: list[ImageSet] = []
    holders: dict[object, set[int]] = {}  # for each image, the positions in `chosen` of the sets that hold it
    copies, shared = [], 0
    for found in sorted(candidates, key=lambda found: (preference.index(found.kind), -len(found.samples))):
        keys = [identities.of(sample) for sample in found.samples]
        known = [holders[key] for key in keys if key in holders]
        if keys and len(known) == len(keys) and (joined or set.intersection(*known)):
            if chosen[min(known[0])].kind == found.kind:
                selection.problems += found.problems if inspect else []
                copies.append(found.source)
            continue
        if joined and known:
            shared += len(known)
            found = replace(
                found, samples=[each for each, key in zip(found.samples, keys, strict=True) if key not in holders]
            )
        if inspect:
            found = inspect_set(found, options, instances)
            if instances and found.kind == "masks" and not found.problems:
                selection.plain.append(found)
                selection.notes.append(
                    f"{found.source} has plain masks, which do not tell instances apart, and is not used"
                )
                continue
            selection.problems += found.problems
            selection.notes += found.notes
        for key in keys:
            holders.setdefault(key, set()).add(len(chosen))
        chosen.append(found)
    if copies:
        selection.notes.append(f"not used, since another set holds the same images: {first_few(copies)}")
    if shared:
        selection.notes.append(f"{counted(shared, 'image')} in two sets count once")
    return with_distinct_names(chosen)


def _hold_out(selection: Selection, options: DatasetOptions, is_split: bool) -> None:
    """An unsplit folder gives a tenth unasked."""
    if options.val_share is None and is_split:
        return
    if options.val_share and selection.val:
        problem = (
            f"--val-share would hold photos out, but {selection.root} has the validation set {selection.val[0].name}"
        )
        selection.problems.append(UserError(problem, "Leave the option out."))
        return
    total = sum(len(found.samples) for found in selection.train)
    for index, found in enumerate(selection.train):
        held = (
            default_hold_out(found)
            if options.val_share is None
            else share_held_out(found, options.val_share, options.val_seed)
        )
        selection.train[index] = without(found, held)
        selection.val += [replace(found, samples=held)] if held else []
    samples = [sample for found in selection.val for sample in found.samples]
    if options.val_share and total and not samples:
        problem = f"nothing in {selection.root} can be held out: it has one photo or one sequence"
        selection.problems.append(UserError(problem, "Add others, or leave --val-share out."))
    elif total and options.val_share != 0:
        names = first_few([found.name for found in selection.train])
        how = "by name" if options.val_share is None else f"by seed {options.val_seed}"
        how += ", in whole sequences" if any(sample.sequence for sample in samples) else ""
        start = (
            f"{names} {'has' if len(selection.train) == 1 else 'have'} no split: " if options.val_share is None else ""
        )
        selection.notes.append(f"{start}{len(samples)} of {counted(total, 'image')} are held out, {how}")


def _add_negatives(selection: Selection, options: DatasetOptions, instances: bool) -> None:
    others = [sample for found in (*selection.train, *selection.val, *selection.test) for sample in found.samples]
    found = inspect_set(negative_set([Path(each) for each in options.negatives], others), options, instances)
    selection.problems += found.problems
    selection.notes += found.notes
    selection.train += [found] if found.samples else []


def _seen(found: ImageSet, trained_on: Collection[str]) -> list[Sample]:
    known = set(trained_on)
    hashes = in_threads(photo_hashes, found.samples if known else ())
    return [sample for sample, each in zip(found.samples, hashes, strict=False) if not known.isdisjoint(each)]


def _check_sense(selection: Selection, instances: bool) -> None:
    """Reading ends at the first sample that shows both, which is usually the first of all."""
    has_object = has_background = False
    for sample in (sample for found in selection.train for sample in found.samples):
        labels = read_labels(sample)
        has_object = has_object or (bool(np.any(labels == 1)) and (not instances or count_instances(sample) > 0))
        has_background = has_background or bool(np.any(labels == 0))
        if has_object and has_background:
            return
    where = first_few([found.source for found in selection.train])
    problem = f"the training labels in {where} {'are all object' if has_object else 'hold no object at all'}"
    selection.problems.append(UserError(problem, "Check the export, or say what the values mean with --object."))


def _nothing_found(layout: Layout, selection: Selection, what: str) -> UserError:
    if selection.plain:
        return UserError(
            f"{layout.root} has plain masks only, and one animal may show in several parts",
            "Give a COCO file or instance-id masks, or count each connected part as one with --instances-from-parts.",
        )
    if layout.sets:
        names = first_few([f"{found.name} ({found.split or 'unsplit'})" for found in layout.sets], 10)
        return UserError(
            f"found no {what} in {layout.root}, only {names}", "docs/data.md shows how to name the folders."
        )
    for path, reason in layout.reasons.items():
        if reason in (OUTPUTS, PREDICTED):
            problem = f"found no labels in {layout.root}, only predictions such as {path}"
            return UserError(problem, "Correct them, or take them as they are by naming them with --labels.")
    return UserError(
        f"found no images with masks or other labels in {layout.root}",
        "Give each label its photo's name, and name their places with --images and --labels if need be.",
    )
