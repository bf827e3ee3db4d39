"""Read and check a COCO file."""

import json
import math
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.images import MAX_PIXELS, plain_name
from mmcamo.data.rle import run_lengths
from mmcamo.data.sets import Annotation, CocoEntry, file_version
from mmcamo.errors import UserError, first_few

_REMEDY = "Mend the file, or export it again as COCO instance segmentation."


class NotCoco(Exception):
    """Sound JSON that is about something else."""


class CocoFile(NamedTuple):
    entries: dict[str, CocoEntry]  # by file name
    categories: dict[str, int | str]
    problems: list[UserError]
    notes: list[str]


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}", _REMEDY) from None


def read_coco(path: Path) -> CocoFile:
    return _read_coco(*file_version(path))


def as_id(value: Any) -> int | str:
    """Tools write one id as 7, 7.0 or "7"."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError("no usable id")
    text = str(value).strip().removesuffix(".0")
    return int(text) if text.removeprefix("-").isdecimal() else text


@lru_cache(maxsize=8)
def _read_coco(path: Path, *version: int) -> CocoFile:
    content = read_json(path)
    lists = ("images", "annotations", "categories")
    if not isinstance(content, dict) or not any(isinstance(content.get(key), list) for key in lists):
        raise NotCoco
    for key in lists:
        if not isinstance(content.get(key), list) or not all(isinstance(row, dict) for row in content[key]):
            raise UserError(f'{path} has no list of "{key}"', _REMEDY)

    faults: dict[tuple[str, str], list[str]] = defaultdict(list)

    def parsed(key: str, parse: Any) -> list[Any]:
        rows = []
        for position, row in enumerate(content[key]):
            label = f"id {row['id']}" if "id" in row else f"number {position + 1}"
            try:
                rows.append(parse(row))
            except KeyError as error:
                faults[key, f'no "{error.args[0]}"'].append(label)
            except ValueError as error:
                faults[key, str(error)].append(label)
        return rows

    categories = parsed("categories", lambda row: (as_id(row["id"]), _category_name(row)))
    images = parsed("images", _image)
    for key, what, values in [
        ("categories", "an id", [row[0] for row in categories]),
        ("images", "an id", [row[0] for row in images]),
        ("images", "a file name", [row[1] for row in images]),
    ]:
        if repeated := [str(value) for value, count in Counter(values).items() if count > 1]:
            faults[key, f"{what} that occurs twice"] = repeated
    names, shapes = dict(categories), {image_id: shape for image_id, _, shape in images}
    by_image = defaultdict(list)
    for image_id, annotation in parsed("annotations", lambda row: _annotation(row, names, shapes)):
        by_image[image_id].append(annotation)

    problems = [
        UserError(f"{len(labels)} {key} in {path} have {fault}: {first_few(labels)}", _REMEDY, labels)
        for (key, fault), labels in faults.items()
    ]
    joined = [name for name, count in Counter(names.values()).items() if count > 1]
    notes = [f"categories with one name in {path} count as one class: {first_few(joined)}"] if joined else []
    entries = {name: CocoEntry(image_id, shape, tuple(by_image[image_id])) for image_id, name, shape in images}
    in_order = sorted(names.items(), key=lambda item: (isinstance(item[0], str), item[0]))
    return CocoFile(entries, {name: category_id for category_id, name in in_order}, problems, notes)


def _category_name(row: dict[str, Any]) -> str:
    return plain_name(str(row.get("name") or row["id"])).strip()


def as_number(value: Any, what: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{what} that is not a number")


def _image(row: dict[str, Any]) -> tuple[int | str, str, tuple[int, int] | None]:
    name = row["file_name"]
    if not isinstance(name, str) or not Path(name.strip()).name:
        raise ValueError("no usable file name")
    shape = None
    if row.get("height") and row.get("width"):
        shape = int(as_number(row["height"], "a height")), int(as_number(row["width"], "a width"))
        if min(shape) < 1 or shape[0] * shape[1] > MAX_PIXELS:
            raise ValueError(f"a size outside 1 pixel to {MAX_PIXELS // 10**6} megapixels")
    return as_id(row["id"]), plain_name(name.strip().replace("\\", "/")), shape


def _annotation(
    row: dict[str, Any], names: dict[int | str, str], shapes: dict[int | str, tuple[int, int] | None]
) -> tuple[int | str, Annotation]:
    image_id, category_id = as_id(row["image_id"]), as_id(row["category_id"])
    if image_id not in shapes:
        raise ValueError("an image_id that no image has")
    if category_id not in names:
        raise ValueError("a category_id that no category has")
    crowd = str(row.get("iscrowd") or 0).strip().lower().removesuffix(".0")
    if crowd not in ("0", "1", "false", "true"):
        raise ValueError("an iscrowd that is neither 0 nor 1")
    area = as_number(row["area"], "an area") if row.get("area") else None
    segmentation = checked_segmentation(row["segmentation"], shapes[image_id])
    return image_id, Annotation(names[category_id], segmentation, crowd in ("1", "true"), area)


def checked_segmentation(segmentation: Any, shape: tuple[int, int] | None) -> Any:
    """Polygons or RLE that are safe to hand to pycocotools, whose C code trusts its input."""
    if isinstance(segmentation, dict):
        size, counts = segmentation["size"], segmentation["counts"]
        if not isinstance(size, list) or len(size) != 2:
            raise ValueError("an RLE without a height and a width")
        height, width = (int(as_number(side, "an RLE size")) for side in size)
        if min(height, width) < 1 or height * width > MAX_PIXELS or shape not in (None, (height, width)):
            raise ValueError("an RLE whose size is not the image's")
        if isinstance(counts, list):
            runs = [int(as_number(count, "an RLE count")) for count in counts]
        else:
            runs = run_lengths(counts) if isinstance(counts, str) else []
        if sum(runs) != height * width or min(runs) < 0:
            raise ValueError("an RLE that does not fill its size")
        return {"size": [height, width], "counts": runs if isinstance(counts, list) else counts}
    if not isinstance(segmentation, list) or not segmentation:
        raise ValueError("no segmentation (boxes alone are not enough)")
    polygons = segmentation if all(isinstance(part, list) for part in segmentation) else [segmentation]
    if any(len(polygon) < 6 for polygon in polygons):
        raise ValueError("a polygon under three points")
    if any(len(polygon) % 2 for polygon in polygons):
        raise ValueError("a polygon with an odd number of coordinates")
    polygons = [[as_number(value, "a coordinate") for value in polygon] for polygon in polygons]
    if max(abs(value) for polygon in polygons for value in polygon) > 10 * max(shape or (100_000,)):
        raise ValueError("a polygon far outside the image")
    return polygons
