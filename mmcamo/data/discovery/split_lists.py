"""The splits that a dataset states: in YOLO's data.yaml, or in train.txt and the like, as in VOC's ImageSets."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.inventory import Parts
from mmcamo.data.discovery.naming import Draft
from mmcamo.data.formats import yolo
from mmcamo.data.formats.coco import stated_path
from mmcamo.data.images.photos import PICTURE_SUFFIXES, plain_name
from mmcamo.data.listing import absolute
from mmcamo.data.sets import Sample, Split
from mmcamo.support.errors import UserError, counted, first_few

UNLISTED = "photos and labels that the split lists leave out"
_ORDER: tuple[Split, ...] = ("train", "val", "test")


class SplitList(NamedTuple):
    split: Split
    file: Path
    entries: Sequence[str]  # paths of photos or folders, or names of photos or sequences
    start: Path  # the folder in which the paths start


Statement = list[SplitList]  # one way to split a dataset


def _read_statements(files: Iterable[Path]) -> list[Statement]:
    """One for each data.yaml, and one for each folder of lists that no data.yaml names."""
    statements, by_folder = [], defaultdict(list)
    for path in files:
        if path.suffix.lower() == ".txt":
            by_folder[path.parent].append(path)
        elif description := yolo.read_description(path):
            statements.append(_from_description(description))
    named = {absolute(each.file.parent) for statement in statements for each in statement if each.file.suffix == ".txt"}
    for folder, paths in by_folder.items():
        # VOC's other lists are for its other tasks.
        is_for_other_task = folder.name != "Segmentation" and folder.parent / "Segmentation" in by_folder
        if absolute(folder) not in named and not is_for_other_task:
            lists = [(words.split_of(path.stem) or "train", path) for path in paths]
            statements.append([SplitList(split, path, yolo.read_lines(path), folder) for split, path in lists])
    return statements


def _from_description(description: yolo.Description) -> Statement:
    home = description.path.parent
    inner = home / stated_path(next(iter(description.places.get("path", ())), ""))
    start = inner if inner.is_dir() and absolute(inner).is_relative_to(absolute(home)) else home
    statement = []
    for key, places in description.places.items():
        if not words.is_generic(key) or not (split := words.split_of(key)):
            continue
        for place in places:
            if not place.lower().endswith(".txt"):
                statement.append(SplitList(split, description.path, [place], start))
                continue
            parts = PurePosixPath(stated_path(place)).parts
            candidates = (start.joinpath(*parts[at:]) for at in range(len(parts)) if parts[at] != "/")
            if file := next((path for path in candidates if path.is_file()), None):
                statement.append(SplitList(split, file, yolo.read_lines(file), file.parent))
            elif split != "test":
                raise UserError(
                    f"{description.path} names the list {place}, which is not there", "Add it, or mend the name."
                )
    return statement


class _Samples:
    """Finds the samples that a line of a list stands for."""

    def __init__(self, drafts: Sequence[Draft], root: Path) -> None:
        self.root = _parts(root)
        self.by_path: dict[Parts, set[Path]] = defaultdict(set)  # each file, and each folder above it
        self.by_name: dict[str, set[Path]] = defaultdict(set)
        self.own_split: dict[Path, Split | None] = {}
        self.without_photo: set[Path] = set()
        for draft in drafts:
            for sample in draft.images.samples:
                key = _key(sample)
                parts = _parts(key.with_suffix(""))
                for depth in range(1, len(parts) + 1):
                    self.by_path[parts[:depth]].add(key)
                for name in {sample.name, sample.name.rpartition("/")[0], *sample.name.split("/"), *draft.parts} - {""}:
                    self.by_name[name].add(key)
                self.own_split[key] = draft.images.split
                if sample.image is None:
                    self.without_photo.add(key)

    def listed_in(self, listed: SplitList) -> tuple[set[Path], list[str]]:
        """The samples, and the lines that stand for none."""
        start = _parts(listed.start)
        folders = [start[:depth] for depth in range(len(start), min(len(start), len(self.root)) - 1, -1)]
        nearby = next((self.by_path[folder] for folder in folders if folder in self.by_path), set(self.own_split))
        keys, unknown = set(), []
        for line in filter(None, map(str.strip, listed.entries)):
            # Some lists have further columns, such as the mask or a class.
            fits = self._find(line, folders, nearby, listed.split)
            fits = fits or self._find(line.split()[0], folders, nearby, listed.split)
            keys |= fits
            unknown += [] if fits else [line]
        return keys, unknown

    def _find(self, line: str, folders: list[Parts], nearby: set[Path], split: Split) -> set[Path]:
        path = PurePosixPath(stated_path(line))
        path = path.with_suffix("") if path.suffix.lower() in PICTURE_SUFFIXES else path
        parts = tuple(part for part in path.parts if part not in ("/", ".."))
        # A path may start on the machine where it was written, so its first folders may go, but never its split's.
        splits_at = [at for at in range(len(parts))[-3:] if words.is_generic(parts[at]) and words.split_of(parts[at])]
        for at in range(min(splits_at, default=max(len(parts) - 1, 0)) + 1):
            for folder in folders:
                if fits := self.by_path.get(folder + parts[at:]):
                    return fits
        fits = self.by_name.get("/".join(parts), set()) & nearby
        if not fits and parts:
            fits = self.by_name.get(parts[-1], set()) & nearby & self.without_photo
        return {key for key in fits if self.own_split[key] == split} or fits


def _parts(path: Path) -> Parts:
    return tuple(map(plain_name, absolute(path).parts))


def _key(sample: Sample) -> Path:
    """The same for a photo that two sets hold."""
    return sample.image or sample.mask or (sample.label_file or Path()).parent / f"{sample.name}.jpg"


def with_stated_splits(
    drafts: Sequence[Draft], split_files: Iterable[Path], root: Path
) -> tuple[list[Draft], list[Path], list[str]]:
    """The sets, cut along the lists; the files of the photos that no list names; and notes."""
    statements = _read_statements(split_files)
    if not any(statements):
        return list(drafts), [], []
    samples, notes = _Samples(drafts, root), list[str]()
    stated: dict[Path, tuple[Split | None, Path]] = {}  # each photo's split, and the file that says so
    for statement in statements:
        for key, (split, file) in _splits_in(statement, samples, notes).items():
            other, rival = stated.setdefault(key, (split, file))
            if other != split:
                problem = f"{rival} and {file} put {key} in different splits"
                raise UserError(problem, "Name the data.yaml or the folder of lists to follow with --split-lists.")

    lists_training_photos = any(split in ("train", None) for split, _ in stated.values())
    cut, unlisted = [], []
    for draft in drafts:
        groups: dict[Split | None, list[Sample]] = defaultdict(list)
        rest = []
        for sample in draft.images.samples:
            if _key(sample) in stated:
                groups[stated[_key(sample)][0]].append(sample)
            else:
                rest.append(sample)
        if not groups:
            cut.append(draft)
            continue
        files = {split: [*dict.fromkeys(stated[_key(each)][1] for each in group)] for split, group in groups.items()}
        if lists_training_photos:
            unlisted += [path for sample in rest for path in sample.files()]
        elif rest:  # the lists only say what to hold out
            groups["train"], files["train"] = rest, next(iter(files.values()))
        for split, group in groups.items():
            images = replace(
                draft.images, samples=tuple(group), described_by=(*draft.images.described_by, *files[split])
            )
            if split is None:
                cut.append(draft._replace(images=images))
                continue
            evidence = (images.evidence[0], f"{split} split, by {first_few(files[split])}")
            stem = draft.stem if len(groups) == 1 else split
            images = replace(images, split=split, evidence=evidence)
            cut.append(draft._replace(images=images, stem=stem, doubt=None, trainval=False))
    return cut, unlisted, notes


def _splits_in(statement: Statement, samples: _Samples, notes: list[str]) -> dict[Path, tuple[Split | None, Path]]:
    """A photo in two splits belongs to the later one, so that it is never both trained on and scored."""
    by_split: dict[Split, dict[Path, Path]] = {split: {} for split in _ORDER}
    missing = []
    for listed in statement:
        keys, unknown = samples.listed_in(listed)
        by_split[listed.split].update(dict.fromkeys(sorted(keys), listed.file))
        if unknown:
            missing.append(
                f"{counted(len(unknown), 'line')} of {listed.file} fit no labelled photo: {first_few(unknown)}"
            )
    notes += missing if any(by_split.values()) else []

    # Small YOLO sets often give their training photos as `val` too. Such a list divides nothing.
    distinct: dict[Split, dict[Path, Path]] = {}
    for split, files in by_split.items():
        if files and all(files.keys() != earlier.keys() for earlier in distinct.values()):
            distinct[split] = files
    if list(distinct) == ["train"]:
        return {key: (None, file) for key, file in distinct["train"].items()}
    return {key: (split, file) for split, files in distinct.items() for key, file in files.items()}
