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
from mmcamo.data.formats.outlines import Annotation, Extent, Outlines, Size, as_number, extent_of, length_of
from mmcamo.data.images.photos import plain_name
from mmcamo.support.errors import UserError

CLASS_LISTS = ("classes.txt", "obj.names")


class Description(NamedTuple):
    """What a data.yaml or a classes.txt says."""

    path: Path
    names: dict[int, str]
    folders: dict[str, list[str]]  # of each split, as written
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


def read_rows(path: Path) -> list[tuple[int, int, list[float]]]:
    """Each line's number, class and coordinates."""
    rows = []
    for line, text in enumerate(_text(path).splitlines(), 1):
        try:
            numbers = [as_number(word, "a word") for word in text.split()]
            if numbers and (numbers[0] < 0 or numbers[0] % 1):
                raise ValueError("a class that is not a whole number")
        except ValueError as error:
            raise UserError(f"line {line} of {path} has {error}", "Export the YOLO labels again.") from None
        if numbers:
            rows.append((line, int(numbers[0]), numbers[1:]))
    return rows


def class_name(number: int, description: Description | None, where: str) -> str:
    if description is None or not description.names:
        return str(number)
    if number not in description.names:
        raise UserError(f"{where} has the class {number}, which {description.path} does not name", "Add its name.")
    return description.names[number]


def read_yolo(path: Path, description: Description | None) -> Outlines:
    annotations = []
    for line, number, shares in read_rows(path):
        where = f"line {line} of {path}"
        if len(shares) == 4 or (description and description.keypoints):
            raise UserError(f"{where} is a YOLO box, and boxes alone are not enough", BOXES_REMEDY)
        if len(shares) < 6 or len(shares) % 2:
            remedy = "A YOLO polygon is a class and at least three pairs of x and y, with no confidence after them."
            raise UserError(f"{where} has {len(shares)} numbers after its class", remedy)
        annotations.append(Annotation(class_name(number, description, where), YoloShape(shares), f"line {line}"))
    return Outlines(path.name, None, tuple(annotations))


def description_for(labels: Path, root: Path) -> Description | None:
    """The nearest data.yaml at or above a folder of labels, or else the nearest list of classes."""
    folders = [labels.absolute(), *labels.absolute().parents]
    inside = [folder for folder in folders if folder.is_relative_to(root.absolute())]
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
        names = [plain_name(line.strip()) for line in _text(path).splitlines() if line.strip()]
        return Description(path, dict(enumerate(names)), {})
    try:
        content = yaml.load(path.read_bytes(), yaml.BaseLoader)  # all as text, or a class named "no" would be False
    except (yaml.YAMLError, RecursionError) as error:
        if path.stem not in ("data", "dataset"):
            return None
        raise UserError(f"{path} is not valid YAML: {' '.join(str(error).split())}", "Mend the file.") from None
    if not isinstance(content, dict) or not isinstance(content.get("names"), list | dict):
        return None
    listed = content["names"]
    pairs = list(listed.items() if isinstance(listed, dict) else enumerate(listed))
    if not all(str(number).isdecimal() and isinstance(name, str) for number, name in pairs):
        raise UserError(f"the names in {path} are not a list of classes", "Write them as `names: [crab, frog]`.")
    folders = {}
    for split in ("train", "val", "test"):
        places = content.get(split) if isinstance(content.get(split), list) else [content.get(split)]
        folders[split] = [place for place in places or () if place and isinstance(place, str)]
    numbered = {int(number): plain_name(name).strip() for number, name in pairs}
    return Description(path, dict(sorted(numbered.items())), folders, "kpt_shape" in content)


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise UserError(f"cannot read {path}: {error}", "Save it as UTF-8 text.") from None
