"""Choose from a manifest what to train on, validate on and test on."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from mmcamo.data.discovery.inventory import HIDDEN, OTHER, OUTPUTS, PREDICTED, UNNAMED
from mmcamo.data.discovery.manifest import NOT_CHOSEN, NOT_NEEDED, Manifest, Purpose, read_manifest
from mmcamo.data.discovery.naming import with_distinct_names
from mmcamo.data.fingerprints import file_hash
from mmcamo.data.holdout import default_hold_out, groups_of, share_held_out, without
from mmcamo.data.inspection import Decoder, decode_smallest, inspect_set
from mmcamo.data.labels import count_instances, read_labels
from mmcamo.data.negatives import MarksReader, negative_set
from mmcamo.data.options import DatasetOptions, ValueRange
from mmcamo.data.sets import ImageSet, Sample, Split, photo_hashes
from mmcamo.support.errors import UserError, counted, first_few
from mmcamo.support.outputs import Records
from mmcamo.support.parallel import in_threads

# Where a photo has labels of several kinds, the first of these counts.
_FOR_INSTANCES = ("COCO", "LabelMe", "YOLO", "instance masks", "masks")
_FOR_MASKS = ("masks", "COCO", "LabelMe", "YOLO", "instance masks")
_UNREMARKABLE = (HIDDEN, OTHER, NOT_NEEDED, NOT_CHOSEN, UNNAMED)


@dataclass
class Selection:
    manifest: Manifest = field(repr=False)
    train: list[ImageSet] = field(default_factory=list)
    val: list[ImageSet] = field(default_factory=list)
    test: list[ImageSet] = field(default_factory=list)
    problems: list[UserError] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plain: list[ImageSet] = field(default_factory=list)  # passed over, since their masks tell no instances apart
    decode: Decoder = decode_smallest  # how each photo is tried

    @property
    def sets(self) -> list[ImageSet]:
        return [*self.train, *self.val, *self.test]

    @property
    def is_split(self) -> bool:
        return any(each.split for each in self.manifest.sets)

    def files(self) -> list[Path]:
        """Every photo, label and description that is read."""
        return list(dict.fromkeys([*(path for each in self.sets for path in each.files()), *self.manifest.settings]))

    def unused(self) -> dict[str, list[Path]]:
        """Every other file of the dataset, under its reason."""
        reasons = {path: NOT_CHOSEN for each in self.manifest.sets for path in each.files()} | {**self.manifest.unused}
        used, by_reason = set(self.files()), defaultdict(list)
        for path, reason in reasons.items():
            if path not in used:
                by_reason[reason].append(path)
        return dict(by_reason)

    def raise_on_problems(self) -> "Selection":
        """Raise the first problem, if there is one."""
        if self.problems:
            first = self.problems[0]
            more = len(self.problems) > 1 or len(first.items) > 1
            hint = f" `mmcamo check {self.manifest.root}` lists them all." if more else ""
            raise UserError(first.problem, first.remedy + hint)
        return self


def samples_of(sets: Sequence[ImageSet]) -> list[Sample]:
    return [sample for each in sets for sample in each.samples]


def shared_range(sets: Sequence[ImageSet]) -> ValueRange | None:
    """The rule for deep photos that a model trained on these stores. None scales each photo by its own values."""
    ranges = {sample.value_range for sample in samples_of(sets)}
    return ranges.pop() if len(ranges) == 1 else None


def select_for_training(
    root: Path,
    options: DatasetOptions,
    instances: bool,
    read_marks: MarksReader | None = None,
    decode: Decoder = decode_smallest,
) -> Selection:
    """Test sets are checked too, so that a long run does not end in a surprise. --negatives needs `read_marks`."""
    selection = replace(_start(root, options, "examples"), decode=decode)
    selection.train = _usable(selection, {"train"} if selection.is_split else {None}, options, instances, joined=True)
    if selection.is_split:
        selection.val = _usable(selection, {"val"}, options, instances, joined=True)
        selection.test = _usable(selection, {"test", None}, options, instances)
    _hold_out(selection)
    if read_marks and (tables := [Path(each) for each in selection.manifest.options.negatives]):
        negatives = inspect_set(negative_set(tables, read_marks, samples_of(selection.sets)), options, instances)
        selection.problems += negatives.problems
        selection.notes += negatives.notes
        selection.train += [negatives] if negatives.samples else []
    samples = samples_of(selection.train)
    if not selection.problems and not samples:
        selection.problems.append(_nothing_found(selection, "training images"))
    if not selection.problems:
        _check_for_objects(selection, instances)
    if shared_range(selection.train) is None and any(sample.value_range for sample in samples):
        selection.notes.append(
            "the training sets have different ranges, so the model stores none: give predict --range"
        )
    return _finish(selection)


def select_for_testing(
    root: Path, options: DatasetOptions, instances: bool, trained_on: Collection[str] | None = None
) -> Selection:
    """`trained_on` holds the hashes of a model's training images, or is None where they are not known."""
    selection = _start(root, options, "examples")
    sets = _usable(selection, {"test", None}, options, instances)
    if selection.is_split and not sets:
        sets = _usable(selection, {"val"}, options, instances)
        selection.notes += ["there is no test set, so the validation set is scored"] if sets else []
    if selection.problems:
        selection.test = sets
        return _finish(selection)

    for each in sets:
        seen = trained_on_among(each, trained_on)
        if selection.is_split:
            selection.test.append(each)
            if seen:
                total = len(each.samples)
                selection.notes.append(f"the model was trained on {len(seen)} of the {total} images of {each.name}")
            continue
        if trained_on is None:
            unseen = tuple(default_hold_out(each))
        else:  # copies and other frames of a photo that was trained on are not new to the model
            groups = groups_of(each.samples).values() if seen else ()
            related = (sample for group in groups if any(one.name in seen for one in group) for sample in group)
            unseen = without(each, related).samples
        selection.test += [replace(each, samples=unseen)] if unseen else []
        if left_out := len(each.samples) - len(unseen):
            reason = "since training does not hold them out" if trained_on is None else "being training images"
            selection.notes.append(f"{left_out} images of {each.name} are left out, {reason}")
    if trained_on is None and sets:
        selection.notes.append("it is not known what the model was trained on, so it may have seen these images")
    if sets and not selection.test:
        problem = f"the model {'may have been' if trained_on is None else 'was'} trained on every image in {root}"
        remedy = "Add other photos, or put these in a folder named test to score them all the same."
        selection.problems.append(UserError(problem, remedy))
    elif not samples_of(selection.test):
        selection.problems.append(_nothing_found(selection, "test or validation images"))
    return _finish(selection)


def select_truth(root: Path, options: DatasetOptions, instances: bool) -> Selection:
    """Every set, by split, for scoring saved predictions. Photos are not needed. `open_truth` readies a set."""
    selection = _start(root, options, "truth")
    selection.train = _usable(selection, {"train"}, options, instances, inspect=False)
    selection.val = _usable(selection, {"val"}, options, instances, inspect=False)
    selection.test = _usable(selection, {"test", None}, options, instances, inspect=False)
    return _finish(selection)


def open_truth(images: ImageSet, options: DatasetOptions, instances: bool) -> ImageSet:
    """The set, ready for its labels to be read. Of its photos, only the headers are opened."""
    opened = inspect_set(replace(images, split="test"), options, instances, decode=None)
    if opened.problems:
        raise opened.problems[0]
    return replace(opened, split=images.split)


def unused_notes(manifest: Manifest) -> list[str]:
    """A line for each kind of file that a user may miss."""
    by_reason = defaultdict(list)
    for path, reason in manifest.unused.items():
        by_reason[reason].append(path)
    return [
        f"not used: {counted(len(paths), 'file')}, such as {paths[0]}: {reason}"
        for reason, paths in by_reason.items()
        if reason not in _UNREMARKABLE
    ]


def _start(root: Path, options: DatasetOptions, purpose: Purpose) -> Selection:
    manifest = read_manifest(root, options, purpose)
    return Selection(manifest, problems=list(manifest.problems), notes=list(manifest.notes))


def _finish(selection: Selection) -> Selection:
    selection.notes += unused_notes(selection.manifest)
    labels = {label for sample in samples_of(selection.sets) if (label := sample.mask or sample.label_file)}
    if untouched := sum(map(Records().is_ours, labels)):
        selection.notes.append(f"{untouched} of {counted(len(labels), 'label file')} are as mmcamo predicted them")
    # Sets that were cut from one have the same problems and notes.
    selection.problems, selection.notes = [*dict.fromkeys(selection.problems)], [*dict.fromkeys(selection.notes)]
    return selection


def _usable(
    selection: Selection,
    splits: set[Split | None],
    options: DatasetOptions,
    instances: bool,
    joined: bool = False,
    inspect: bool = True,
) -> list[ImageSet]:
    """The sets of these splits. An image that two sets hold is taken from the better labels.

    Sets that are `joined` share no image. Of the others, only one that lies wholly within another is dropped.
    """
    preference = _FOR_INSTANCES if instances else _FOR_MASKS
    candidates = [each for each in selection.manifest.sets if each.split in splits]
    identities = _Identities(candidates)
    chosen: list[ImageSet] = []
    holders: dict[object, set[int]] = {}  # for each image, the positions in `chosen` of the sets that hold it
    copies, shared = [], 0
    for images in sorted(candidates, key=lambda each: (preference.index(each.kind), -len(each.samples))):
        keys = [identities.of(sample) for sample in images.samples]
        known = [holders[key] for key in keys if key in holders]
        if keys and len(known) == len(keys) and (joined or set.intersection(*known)):
            if chosen[min(known[0])].kind == images.kind:
                selection.problems += images.problems if inspect else ()
                copies.append(images.source)
            continue
        if joined and known:
            shared += len(known)
            images = without(images, (each for each, key in zip(images.samples, keys, strict=True) if key in holders))
        if inspect:
            images = inspect_set(images, options, instances, selection.decode)
            if instances and images.kind == "masks" and not images.problems:
                selection.plain.append(images)
                selection.notes.append(f"{images.source} is not used: plain masks do not tell instances apart")
                continue
            selection.problems += images.problems
            selection.notes += images.notes
        for key in keys:
            holders.setdefault(key, set()).add(len(chosen))
        chosen.append(images)
    if copies:
        selection.notes.append(f"not used, since another set holds the same images: {first_few(copies)}")
    if shared:
        selection.notes.append(f"{counted(shared, 'image')} in two sets count once")
    return with_distinct_names(chosen)


class _Identities:
    """Gives the copies of a photo one key. Only files of equal size are read."""

    def __init__(self, sets: Sequence[ImageSet]) -> None:
        paths = {sample.image for sample in samples_of(sets) if sample.image and not sample.benchmark}
        self._sizes = {path: path.stat().st_size for path in paths if len(sets) > 1 and path.is_file()}
        self._counts = Counter(self._sizes.values())

    def of(self, sample: Sample) -> object:
        # No other photo has a benchmark's file names, and some copies of the benchmarks are recompressed.
        if sample.benchmark:
            return sample.name.rpartition("/")[2]
        if sample.image is None:
            return sample.mask or (sample.label_file, sample.name)
        return file_hash(sample.image) if self._counts[self._sizes.get(sample.image, -1)] > 1 else sample.image


def _hold_out(selection: Selection) -> None:
    """A dataset with no splits gives a tenth unasked."""
    root, options = selection.manifest.root, selection.manifest.options
    share, seed = options.val_share, options.val_seed or 0
    if share is None and selection.is_split:
        return
    if share and selection.val:
        problem = f"--val-share would hold photos out, but {root} has the validation set {selection.val[0].name}"
        selection.problems.append(UserError(problem, "Leave the option out."))
        return
    total = len(samples_of(selection.train))
    for index, images in enumerate(selection.train):
        held = default_hold_out(images) if share is None else share_held_out(images, share, seed)
        selection.train[index] = without(images, held)
        selection.val += [replace(images, samples=tuple(held))] if held else []
    held = samples_of(selection.val)
    if share and total and not held:
        problem = f"nothing in {root} can be held out: it has one photo or one sequence"
        selection.problems.append(UserError(problem, "Add others, or leave --val-share out."))
    elif total and share != 0:
        note = (
            f"{len(held)} of {counted(total, 'image')} are held out, by {'name' if share is None else f'seed {seed}'}"
        )
        note += ", in whole sequences" if any(sample.sequence for sample in held) else ""
        names = first_few([each.name for each in selection.train])
        verb = "has" if len(selection.train) == 1 else "have"
        selection.notes.append(f"{names} {verb} no split: {note}" if share is None else note)


def trained_on_among(images: ImageSet, trained_on: Collection[str] | None) -> set[str]:
    """The names of the photos that a model was trained on."""
    if not trained_on:
        return set()
    known, hashes = set(trained_on), in_threads(photo_hashes, images.samples)
    return {sample.name for sample, each in zip(images.samples, hashes, strict=True) if not known.isdisjoint(each)}


def _check_for_objects(selection: Selection, instances: bool) -> None:
    """Training needs both object and background. Reading ends once both are seen, usually at the first sample."""
    has_object = has_background = False
    for sample in samples_of(selection.train):
        labels = read_labels(sample)
        has_object = has_object or (bool(np.any(labels == 1)) and (not instances or count_instances(sample) > 0))
        has_background = has_background or bool(np.any(labels == 0))
        if has_object and has_background:
            return
    where = first_few([each.source for each in selection.train])
    problem = f"the training labels in {where} {'are all object' if has_object else 'hold no object at all'}"
    selection.problems.append(UserError(problem, "Check the export, or say what the values mean with --object."))


def _nothing_found(selection: Selection, what: str) -> UserError:
    manifest, root = selection.manifest, selection.manifest.root
    if selection.plain:
        return UserError(
            f"{root} has plain masks only, and one animal may show in several parts",
            "Give a COCO file or instance-id masks, or count each connected part as one with --instances-from-parts.",
        )
    if manifest.sets:
        names = first_few([f"{each.name} ({each.split or 'unsplit'})" for each in manifest.sets], 10)
        return UserError(f"found no {what} in {root}, only {names}", "docs/data.md shows how to name the folders.")
    for path, reason in manifest.unused.items():
        if reason in (OUTPUTS, PREDICTED):
            problem = f"found no labels in {root}, only predictions such as {path}"
            return UserError(problem, "Correct them, or take them as they are by naming them with --labels.")
    return UserError(
        f"found no images with masks or other labels in {root}",
        "Give each label its photo's name, and name their places with --images and --labels if need be.",
    )
