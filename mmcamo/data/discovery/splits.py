"""A folder of photos or labels, and what its path hints at. Pairing by file name then decides."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.discovery.file_names import Named, NameIndex
from mmcamo.data.fingerprints import file_version
from mmcamo.data.formats.mask_facts import mask_facts
from mmcamo.data.formats.mask_files import load_mask
from mmcamo.data.sets import Split, benchmark_named
from mmcamo.support.errors import UserError

Parts = tuple[str, ...]
MASK_ROLES = ("masks", "instance masks")


class Tree(NamedTuple):
    """A place to search: the dataset's root, or a folder that the user named."""

    path: Path
    prefix: Parts = ()  # stands for the path in our reading of names, as ("images",) does for --images
    photos: bool = True  # whether to take photos from it
    labels: bool = True


@dataclass(eq=False)
class Folder:
    """The files of one kind that lie directly in one folder."""

    tree: Tree
    path: Path
    holds: Literal["pictures", "LabelMe", "YOLO"]
    files: Named = field(default_factory=lambda: defaultdict(list))  # by stem
    role: str | None = None  # one of words.ROLES
    certain: bool = False  # whether its own name, or the user, gave the role
    top: int = 0  # how many of `parts` lead to the folder that stands for the set; the rest are subfolders

    @cached_property
    def parts(self) -> Parts:
        return (*self.tree.prefix, *self.path.parts[len(self.tree.path.parts) :])

    @cached_property
    def index(self) -> NameIndex:
        return NameIndex(self.files)

    @property
    def paths(self) -> list[Path]:
        return [path for paths in self.files.values() for path in paths]

    @cached_property
    def splits(self) -> frozenset[Split]:
        return frozenset(split for part in self.parts for split in words.splits_in(part))

    @cached_property
    def own_parts(self) -> tuple[tuple[str, ...], ...]:
        """The words of each folder on its path, without those for the role and the split."""
        role_at = self.top - 1 if self.role else None
        each = (words.own_words(part, index == role_at) for index, part in enumerate(self.parts))
        return tuple(sorted(own for own in each if own))

    @cached_property
    def own_words(self) -> frozenset[str]:
        return frozenset(word for part in self.own_parts for word in part)

    @cached_property
    def looks_like_masks(self) -> bool:
        """By a few of its pictures."""
        paths = self.paths
        looks = [
            _looks_like_a_mask(*file_version(path)) for path in paths[:: max(1, len(paths) // 3)][:3] if path.exists()
        ]
        return looks.count(True) > looks.count(False)


@lru_cache(maxsize=1 << 14)
def _looks_like_a_mask(path: Path, *version: int) -> bool | None:
    try:
        facts = mask_facts(load_mask(path, reduced=True))
    except UserError:
        return None
    if not facts.soft:
        return len(facts.levels) <= 256
    return not facts.photo_like and sum(level.solid for level in facts.levels) <= 3 and facts.crowding > 0.7


def read_roles(folders: Sequence[Folder]) -> None:
    """Give each folder the role that its path names. Below a folder with a role, a name must be plain to count."""
    mirrored = _mirrored_ends(folders)
    for folder in folders:
        folder.top = len(folder.parts)
        for index, part in enumerate(folder.parts):
            role = words.role_of(part)
            is_name = index >= len(folder.tree.prefix) and (folder, index) in mirrored
            if role and not is_name and (folder.role in (None, "unused") or words.is_plain(part)):
                folder.role, folder.top = role, index + 1
        if folder.role and folder.tree.prefix and folder.top == len(folder.tree.prefix):
            folder.certain = True
        elif folder.role:
            folder.certain = folder.top == len(folder.parts) and words.is_plain(folder.parts[-1])


def _mirrored_ends(folders: Sequence[Folder]) -> set[tuple[Folder, int]]:
    """The parts of paths that only look like roles, since photos and labels both have them: raw/edge, drawn/edge."""
    plain_roles = defaultdict(set)
    for folder in folders:
        for index, part in enumerate(folder.parts):
            if words.is_generic(part):
                plain_roles[folder.parts[:index]].add(_side(part))
    with_pictures = {folder.path for folder in folders if folder.holds == "pictures"}
    by_end = defaultdict(list)
    for folder in folders:
        for index, part in enumerate(folder.parts):
            # Where images/ lies beside masks/, both mean what they say.
            meant = words.is_generic(part) and {"images", "masks"} <= plain_roles[folder.parts[:index]]
            if index and words.role_of(part) and not meant:
                by_end[folder.parts[index:]].append((folder, index))

    mirrored = set()
    for group in by_end.values():
        members = [(each, index) for each, index in group if each.holds == "pictures" or each.path not in with_pictures]
        named = {_side(part) for folder, index in members for part in folder.parts[:index]}
        if len(members) > 1 and ({"images", "masks"} <= named or _look_different([each for each, _ in members[:8]])):
            mirrored.update(group)
    return mirrored


def _side(name: str) -> str | None:
    role = words.role_of(name)
    return "masks" if role in MASK_ROLES else role


def _look_different(folders: list[Folder]) -> bool:
    return len({folder.holds != "pictures" or folder.looks_like_masks for folder in folders}) > 1


class Place(NamedTuple):
    """Where a folder stands in the dataset."""

    path: Path  # of the folder that stands for the set
    parts: Parts  # that name the set: those down to the top, and the splits and benchmarks below it
    subfolder: Parts  # those that only sort files
    split: Split | None
    holds_val: bool  # its name is "trainval" or the like
    doubt: str | None  # a name that may or may not mean a split


class Places:
    """Reads paths in the light of their siblings."""

    def __init__(self, paths: Iterable[Parts], labelled: Iterable[Parts] = ()) -> None:
        self._children, self._labelled_children = _children_in(paths), _children_in(labelled)
        self._dividing: dict[Parts, set[str]] = {}
        self._places: dict[tuple[Folder, int], Place] = {}

    def of(self, folder: Folder) -> Place:
        if (folder, folder.top) not in self._places:
            self._places[folder, folder.top] = self._read(folder)
        return self._places[folder, folder.top]

    def _read(self, folder: Folder) -> Place:
        parts = list(folder.parts[: folder.top])
        subfolder: list[str] = []
        for index in range(folder.top, len(folder.parts)):
            part = folder.parts[index]
            (parts if part in self.dividing(folder.parts[:index]) else subfolder).append(part)
        split = words.split_of(*parts)
        holds_val = split is None and any(words.splits_in(part) == {"train", "val"} for part in parts)
        path = folder.tree.path.joinpath(*parts[len(folder.tree.prefix) :])
        return Place(path, tuple(parts), tuple(subfolder), split, holds_val, self.doubt_in(tuple(parts)))

    def doubt_in(self, parts: Parts) -> str | None:
        """The name that gives a path its split, if it may as well be a place's and no sibling bears it out."""
        telling = [index for index, part in enumerate(parts) if words.splits_in(part)]
        if len(telling) != 1 or not words.may_be_a_phrase(name := parts[telling[0]]):
            return None
        others = [
            each for each in self._children[parts[: telling[0]]] if words.splits_in(each) != words.splits_in(name)
        ]
        return None if any(words.splits_in(each) or benchmark_named(each) for each in others) else name

    def dividing(self, parent: Parts) -> set[str]:
        """The subfolders that divide a folder of photos into sets. Siblings without labels have no say against them."""
        if parent not in self._dividing:
            self._dividing[parent] = _dividing(self._children[parent]) | _dividing(self._labelled_children[parent])
        return self._dividing[parent]


def _children_in(paths: Iterable[Parts]) -> dict[Parts, set[str]]:
    children = defaultdict(set)
    for parts in paths:
        for index, part in enumerate(parts):
            children[parts[:index]].add(part)
    return children


def _dividing(siblings: set[str]) -> set[str]:
    """Beside other names, a single split or benchmark is only a name too."""
    alike = defaultdict(list)
    for name in filter(words.splits_in, siblings):
        alike[words.own_words(name)].append(name)
    # "train fish" is a split beside "test fish".
    splits = {name for group in alike.values() for name in group if len(group) > 1 or not words.may_be_a_phrase(name)}
    benchmarks = set(filter(words.is_benchmark, siblings))
    if splits | benchmarks == siblings:
        return siblings
    several_splits = len({frozenset(words.splits_in(name)) for name in splits}) > 1
    return (splits if several_splits else set()) | (benchmarks if len(benchmarks) > 1 else set())


def absolute(path: Path) -> Path:
    """For comparing paths. Links stay as they are."""
    return Path(os.path.normpath(path.absolute()))
