"""Sort a listing by what its files are. No picture is opened."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from mmcamo.data.discovery import words
from mmcamo.data.formats import coco, labelme, megadetector, others, yolo
from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import absolute, is_hidden, is_picture
from mmcamo.support.errors import UserError
from mmcamo.support.files import file_version
from mmcamo.support.outputs import Records

Parts = tuple[str, ...]
Listing = Callable[[Path], Iterable[Path]]  # gives every file below a folder, in any order
Holds = Literal["pictures", "LabelMe", "YOLO"]

# Each reason reads on from "3 files are not used: ".
HIDDEN = "hidden or system files"
OTHER = "neither photos nor labels"
UNNAMED = "outside the places that were named"
OUTPUTS = "mmcamo's own outputs, which nobody has changed"
PREDICTED = "COCO files with scores, which are predictions (--labels takes one as labels)"
NON_CAMOUFLAGED = "COD10K-NonCAM images, left out as in the papers (--non-camouflaged adds them)"
_DETECTIONS = "MegaDetector JSON"


class Tree(NamedTuple):
    """A place to search: the dataset's root, or a folder or file that the user named."""

    path: Path
    prefix: Parts = ()  # the folder names that it stands for, as ("images",) for --images
    photos: bool = True  # whether to take photos from it
    labels: bool = True


@dataclass(frozen=True, eq=False)
class Folder:
    """The files of one kind that lie directly in one folder."""

    tree: Tree
    path: Path
    holds: Holds
    files: Mapping[str, Sequence[Path]]  # by stem; more than one file for a stem is a problem
    is_site: bool = False  # its own name only looks like a role, as that of a site called Edge

    @cached_property
    def parts(self) -> Parts:
        return (*self.tree.prefix, *self.path.parts[len(self.tree.path.parts) :])

    @cached_property
    def role(self) -> words.Role:
        return words.role_in((*self.parts[:-1], "") if self.is_site else self.parts)

    @property
    def paths(self) -> list[Path]:
        return [path for paths in self.files.values() for path in paths]


class PhotoList(NamedTuple):
    """A file that names its photos."""

    path: Path
    kind: Literal["COCO", "MegaDetector"]
    parts: Parts  # the folders that lead to it


@dataclass(frozen=True)
class Inventory:
    folders: list[Folder] = field(default_factory=list)
    photo_lists: list[PhotoList] = field(default_factory=list)
    split_files: list[Path] = field(default_factory=list)  # YAML files, and train.txt and the like
    unread: dict[Path, str] = field(default_factory=dict)  # labels in a format that we only recognise
    broken: dict[Path, UserError] = field(default_factory=dict)  # JSON files that do not parse
    reasons: dict[Path, str] = field(default_factory=dict)  # for the files that are in no folder above


def is_non_camouflaged(name: str) -> bool:
    return name.lower().startswith("cod10k-noncam-")


def take_inventory(trees: Sequence[Tree], listing: Listing, non_camouflaged: bool, boxes: bool) -> Inventory:
    """A tree leaves out the other trees that lie in it. With `boxes`, files of boxes count as labels."""
    inventory = Inventory()
    starts = {absolute(tree.path) for tree in trees}
    for tree in trees:
        if tree.path.is_file():  # named on purpose, so it is read whoever wrote it
            _add_json(inventory, tree.path, _DETECTIONS if _is_detections(tree.path) else "COCO", tree.prefix, boxes)
            continue
        by_folder = defaultdict(list)
        for path in sorted(listing(tree.path), key=os.fspath):
            by_folder[path.parent].append(path)
        records, home = Records(tree.path), absolute(tree.path)
        inner = [start for start in starts if start != home and start.is_relative_to(home)]
        for parent, paths in by_folder.items():
            if inner and any(absolute(parent).is_relative_to(start) for start in inner):
                continue
            wanted = []
            for path in paths:
                if is_hidden(path):
                    inventory.reasons[path] = HIDDEN
                elif (tree.photos or tree.labels) and records.is_ours(path) and not (boxes and _is_detections(path)):
                    inventory.reasons[path] = OUTPUTS
                elif is_non_camouflaged(path.name) and not non_camouflaged:
                    inventory.reasons[path] = NON_CAMOUFLAGED
                elif not inner or absolute(path) not in inner:
                    wanted.append(path)
            _add_folder(inventory, tree, parent, wanted, boxes)
    return inventory


def _add_folder(inventory: Inventory, tree: Tree, parent: Path, paths: list[Path], boxes: bool) -> None:
    parts = (*tree.prefix, *parent.parts[len(tree.path.parts) :])
    held: dict[Holds, list[Path]] = {"pictures": [], "LabelMe": [], "YOLO": []}
    texts, broken = [], {}
    for path in paths:
        suffix = path.suffix.lower()
        if is_picture(path) and (tree.photos or tree.labels):
            held["pictures"].append(path)
            continue
        inventory.reasons[path] = OTHER if tree.photos or tree.labels else UNNAMED
        if not path.is_file():
            continue
        if suffix in (".yaml", ".yml") or (words.is_split_list(path.name) and yolo.first_row(path) == []):
            inventory.split_files.append(path)
        elif not tree.labels:
            continue
        elif suffix == ".txt" and path.name not in yolo.CLASS_LISTS:
            texts.append(path)
        elif suffix in (".xml", ".csv") and (name := others.text_format(path)):
            inventory.unread[path] = name
        elif suffix == ".json":
            try:
                if (name := _json_format(*file_version(path))) == "LabelMe":
                    held["LabelMe"].append(path)
                else:
                    _add_json(inventory, path, name, parts, boxes)
            except UserError as error:
                broken[path] = error

    if held["LabelMe"]:  # the photo of a damaged file must not pass for unlabelled
        held["LabelMe"] += broken
    else:
        inventory.broken.update(broken)
    text_format = _text_format(texts, parts) if texts else None
    if text_format == "YOLO" or (text_format and boxes):
        held["YOLO"] = texts
    elif text_format:
        inventory.unread.update(dict.fromkeys(texts, text_format))
    inventory.folders.extend(Folder(tree, parent, holds, _by_stem(files)) for holds, files in held.items() if files)


def _by_stem(paths: Iterable[Path]) -> dict[str, list[Path]]:
    files = defaultdict(list)
    for path in paths:
        files[plain_name(path.stem)].append(path)
    return dict(files)


def _add_json(inventory: Inventory, path: Path, name: str | None, parts: Parts, boxes: bool) -> None:
    inventory.reasons[path] = PREDICTED if name == PREDICTED else OTHER
    if name == "COCO" or (boxes and name == PREDICTED):
        inventory.photo_lists.append(PhotoList(path, "COCO", parts))
    elif boxes and name == _DETECTIONS:
        inventory.photo_lists.append(PhotoList(path, "MegaDetector", parts))
    elif name in others.EXPORTS:
        inventory.unread[path] = name


def _is_detections(path: Path) -> bool:
    return path.suffix.lower() == ".json" and _json_format(*file_version(path)) == _DETECTIONS


@lru_cache(maxsize=1 << 17)
def _json_format(path: Path, *version: int) -> str | None:
    content = coco.read_json(path)
    if labelme.is_labelme(content):
        return "LabelMe"
    if megadetector.is_megadetector(content):
        return _DETECTIONS
    if name := others.json_format(content):
        return name
    if coco.is_coco(content):
        return PREDICTED if coco.is_predicted(content) else "COCO"
    return None


def _text_format(paths: list[Path], parts: Parts) -> str | None:
    """By the first few that are not empty. Empty ones alone are YOLO's negatives in a folder of labels."""
    first_rows = list(islice((row for row in map(yolo.first_row, paths) if row is not None), 50))
    if not first_rows:
        return "YOLO" if "masks" in map(words.role_of, parts) else None
    if not any(first_rows):
        return None
    return "YOLO boxes" if all(len(row) <= 6 for row in first_rows) else "YOLO"
