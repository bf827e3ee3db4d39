"""YOLO: a text file for each photo, with a class and a polygon on each line. They are filled as Ultralytics does."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml

from mmcamo.data import rle
from mmcamo.data.formats.coco import BOXES_REMEDY
from mmcamo.data.formats.outlines import (
    Annotation,
    Extent,
    Outlines,
    Rectangle,
    Size,
    apply_special_classes,
    as_number,
    extent_of,
    length_of,
)
from mmcamo.data.images.photos import plain_name
from mmcamo.support.errors import UserError

CLASS_LISTS = ("classes.txt", "obj.names")


class Description(NamedTuple):
    """What a data.yaml or a classes.txt says."""

    path: Path
    names: dict[int, str]
    places: dict[str, list[str]]  # the text under each key: `path`, and each split's folders or lists
    keypoints: bool = False


@dataclass(frozen=True)
class YoloShape:
    shares: list[float]  # x, y, x, y… as shares of the photo's sides

    def _pixels(self, size: Size) -> np.ndarray:
        return np.reshape(self.shares, (-1, 2)) * size[::-1]

    def draw(self, size: Size) -> rle.Rle:
        # A hundredth of a pixel makes up for the rounding of shares to six digits.
        points = np.floor(self._pixels(size) + 0.01).astype(np.int32)
        last = np.subtract(size[::-1], 1)
        corner, far = points.min(axis=0).clip(0, last), points.max(axis=0).clip(0, last)
        patch = cv2.fillPoly(np.zeros((far - corner + 1)[::-1], np.uint8), [(points - corner).astype(np.int32)], 1)
        return rle.encode_patch(patch, (int(corner[0]), int(corner[1])), size)

    def extent(self, size: Size) -> Extent:
        return extent_of([self._pixels(size).ravel().tolist()])

    def length(self, size: Size) -> float:
        return length_of([self._pixels(size).ravel().tolist()])


def first_row(path: Path) -> list[float] | None:
    """A class and at least four numbers, if a text file starts so, and else no numbers. None if it is empty."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        words = next((line.split() for line in islice(file, 20) if line.strip()), None)
    if words is None:
        return None
    try:
        return [float(word) for word in words] if len(words) >= 5 else []
    except ValueError:
        return []


def read_yolo(path: Path, description: Description | None, boxes: bool = False) -> Outlines:
    """With `boxes`, a line may hold a box in place of a polygon, and may end in a confidence."""
    annotations = []
    for line, text in enumerate(read_lines(path), 1):
        try:
            if numbers := [as_number(word, "a word") for word in text.split()]:
                annotations.append(_annotation(numbers, f"line {line}", description, boxes))
        except ValueError as error:
            raise UserError(f"line {line} of {path} has {error}", "Export the YOLO labels again.") from None
    if not boxes and (box := next((each for each in annotations if isinstance(each.shape, Rectangle)), None)):
        raise UserError(f"{box.label} of {path} is a YOLO box, and boxes alone are not enough", BOXES_REMEDY)
    return Outlines(path.name, None, apply_special_classes(annotations))


def _annotation(numbers: list[float], label: str, description: Description | None, boxes: bool) -> Annotation:
    number, *shares = numbers
    if number < 0 or number % 1:
        raise ValueError("a class that is not a whole number")
    category = str(int(number))
    if description and description.names:
        if int(number) not in description.names:
            raise ValueError(f"the class {category}, which {description.path} does not name")
        category = description.names[int(number)]
    if description and description.keypoints:
        shares = shares[:4]
    score = shares.pop() if boxes and len(shares) % 2 else None
    if len(shares) == 4:
        x, y, width, height = shares
        corners = x - width / 2, y - height / 2, x + width / 2, y + height / 2
        return Annotation(category, Rectangle(corners, relative=True), label, score=score)
    if len(shares) < 6 or len(shares) % 2:
        raise ValueError(f"{len(numbers) - 1} numbers after its class, which are not three or more pairs of x and y")
    return Annotation(category, YoloShape(shares), label, score=score)


def description_for(labels: Path, root: Path) -> Description | None:
    """The nearest data.yaml at or above a folder of labels, or else the nearest list of classes."""
    inside = [folder for folder in (labels, *labels.parents) if folder.is_relative_to(root)]
    folders = [*inside, *root.absolute().parents]
    candidates = [path for folder in inside for path in _yaml_files(folder, folder.stat().st_mtime_ns)]
    candidates += [folder / "data.yaml" for folder in folders[len(inside) : len(inside) + 2]]
    candidates += [folder / name for folder in folders[: len(inside) + 1] for name in CLASS_LISTS]
    return next(filter(None, (read_description(path) for path in candidates if path.is_file())), None)


@lru_cache(maxsize=64)
def _yaml_files(folder: Path, version: int) -> list[Path]:
    return sorted(folder.glob("[!.]*.y*ml"), key=lambda path: (path.stem not in ("data", "dataset"), path))


def read_description(path: Path) -> Description | None:
    """None for a YAML file that is about something else."""
    if path.name in CLASS_LISTS:
        lines = [plain_name(line.strip()) for line in read_lines(path) if line.strip()]
        return Description(path, dict(enumerate(lines)), {})
    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)  # all as text, or a class named "no" would be False
    except (yaml.YAMLError, RecursionError) as error:
        if path.stem not in ("data", "dataset"):
            return None
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}", "Mend the file.") from None
    if not isinstance(content, dict):
        return None
    listed = content.get("names", [] if "nc" in content and "train" in content else None)
    if not isinstance(listed, list | dict):
        return None
    pairs = list(listed.items() if isinstance(listed, dict) else enumerate(listed))
    if not all(str(number).isdecimal() and isinstance(name, str) for number, name in pairs):
        raise UserError(f"the names in {path} are not a list of classes", "Write them as `names: [crab, frog]`.")
    names = {int(number): plain_name(name).strip() for number, name in pairs}
    places = {
        key: [each for each in (value if isinstance(value, list) else [value]) if each and isinstance(each, str)]
        for key, value in content.items()
    }
    return Description(path, dict(sorted(names.items())), places, "kpt_shape" in content)


def read_lines(path: Path) -> list[str]:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {path}: {error}", "Save it as UTF-8 text.") from None
