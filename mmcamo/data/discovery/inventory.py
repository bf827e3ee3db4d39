"""Sort every file of a dataset by what it is, and keep the reason for each that will not be used."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

from mmcamo.data.discovery import words
from mmcamo.data.discovery.splits import Folder, Parts, Tree, absolute, read_roles
from mmcamo.data.fingerprints import file_version
from mmcamo.data.formats import coco, labelme, others, yolo
from mmcamo.data.images.photos import plain_name
from mmcamo.data.listing import is_hidden, is_picture, walk
from mmcamo.support.errors import UserError
from mmcamo.support.outputs import Records

# Each reason reads on from "3 files are not used: ".
HIDDEN = "hidden or system files"
OTHER = "neither photos nor labels"
OUTPUTS = "mmcamo's own outputs, which nobody has changed"
PREDICTED = "COCO files with scores, which are predictions (--labels takes one as labels)"
NON_CAMOUFLAGED = "COD10K-NonCAM images, left out as in the papers (--non-camouflaged adds them)"
YOLO_BOXES = "YOLO boxes"


@dataclass
class Inventory:
    folders: list[Folder] = field(default_factory=list)
    coco_files: dict[Path, Parts] = field(default_factory=dict)  # with the names that lead to each, its stem last
    unread: dict[Path, str] = field(default_factory=dict)  # labels in a format that we only recognise
    broken: dict[Path, UserError] = field(default_factory=dict)  # JSON files that do not parse
    reasons: dict[Path, str] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)


def is_non_camouflaged(name: str) -> bool:
    return name.lower().startswith("cod10k-noncam-")


def take_inventory(
    trees: Sequence[Tree], non_camouflaged: bool, elsewhere: Collection[Path] = (), boxes: bool = False
) -> Inventory:
    """No picture is opened. Files below `elsewhere`, or below another of the trees, are left to their own search.

    With `boxes`, files of boxes and of detections count as labels.
    """
    inventory = Inventory()
    starts = {absolute(tree.path) for tree in trees} | {absolute(path) for path in elsewhere}
    for tree in trees:
        if tree.path.is_file():  # named on purpose, so it is read whoever wrote it
            inventory.files.append(tree.path)
            inventory.coco_files[tree.path] = (*tree.prefix, tree.path.stem)
            continue
        by_folder = defaultdict(list)
        for path in walk(tree.path):
            by_folder[path.parent].append(path)
        records, depth = Records(tree.path), len(absolute(tree.path).parts)
        for parent, paths in by_folder.items():
            whole = absolute(parent)
            if any(each in starts for each in (whole, *whole.parents) if len(each.parts) > depth):
                continue
            paths = [path for path in paths if path.suffix.lower() != ".json" or whole / path.name not in starts]
            inventory.files += paths
            for path in paths:
                if is_hidden(path):
                    inventory.reasons[path] = HIDDEN
                elif records.is_ours(path):
                    inventory.reasons[path] = OUTPUTS
                elif is_non_camouflaged(path.name) and not non_camouflaged:
                    inventory.reasons[path] = NON_CAMOUFLAGED
            _sort_folder(inventory, tree, parent, [path for path in paths if path not in inventory.reasons], boxes)
    read_roles(inventory.folders)
    return inventory


def _sort_folder(inventory: Inventory, tree: Tree, parent: Path, paths: list[Path], boxes: bool) -> None:
    folders: dict[str, Folder] = {}

    def add(holds: Literal["pictures", "LabelMe", "YOLO"], path: Path) -> None:
        if holds not in folders:
            folders[holds] = Folder(tree, parent, holds)
        folders[holds].files[plain_name(path.stem)].append(path)

    texts, broken = [], {}
    for path in paths:
        suffix = path.suffix.lower()
        if is_picture(path):
            add("pictures", path)
        elif not tree.labels:
            inventory.reasons[path] = OTHER
        elif suffix == ".txt" and path.name not in yolo.CLASS_LISTS and path.is_file():
            texts.append(path)
        elif suffix == ".json":
            try:
                name = _json_format(*file_version(path))
            except UserError as error:
                broken[path] = error
                continue
            if name == "LabelMe":
                add("LabelMe", path)
            elif name == "COCO" or (boxes and name in (PREDICTED, "MegaDetector JSON")):
                inventory.coco_files[path] = (*tree.prefix, *parent.parts[len(tree.path.parts) :], path.stem)
            elif name in others.EXPORTS:
                inventory.unread[path] = name
            else:
                inventory.reasons[path] = name or OTHER
        elif suffix in (".xml", ".csv") and path.is_file() and (name := others.text_format(path)):
            inventory.unread[path] = name
        else:
            inventory.reasons[path] = OTHER

    for path, fault in broken.items():
        if "LabelMe" in folders:  # its photo must not pass for unlabelled
            add("LabelMe", path)
        else:
            inventory.broken[path] = fault
    text_format = _text_format(texts, (*tree.prefix, *parent.parts[len(tree.path.parts) :]))
    for path in texts:
        if text_format == "YOLO" or (boxes and text_format == YOLO_BOXES):
            add("YOLO", path)
        elif text_format == YOLO_BOXES:
            inventory.unread[path] = YOLO_BOXES
        else:
            inventory.reasons[path] = OTHER
    for folder in folders.values():
        folder.files = dict(folder.files)
    inventory.folders += folders.values()


@lru_cache(maxsize=1 << 17)
def _json_format(path: Path, *version: int) -> str | None:
    content = coco.read_json(path)
    if labelme.is_labelme(content):
        return "LabelMe"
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
    return YOLO_BOXES if all(len(row) <= 6 for row in first_rows) else "YOLO"
