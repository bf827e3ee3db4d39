"""COCO: one JSON file for many photos."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from mmcamo.data import rle
from mmcamo.data.formats.outlines import (
    LONGEST_OUTLINE,
    Annotation,
    Extent,
    LabelFile,
    Outlines,
    Rectangle,
    Shape,
    Size,
    apply_special_classes,
    as_number,
    box_corners,
    extent_of,
    length_of,
    score_in,
)
from mmcamo.data.images.files import MAX_PIXELS
from mmcamo.data.images.photos import plain_name
from mmcamo.support.errors import UserError, first_few
from mmcamo.support.files import file_version

BOXES_REMEDY = "Export polygons or masks, or turn the boxes into masks with `mmcamo outline`."
NO_BOX = Rectangle((0, 0, 0, 0))  # the shape of an annotation that does not say where its object is
_REMEDY = "Mend the file, or export it again as COCO instance segmentation."


class _BoxesAlone(ValueError):
    """An annotation has no segmentation."""


@dataclass(frozen=True)
class CocoShape:
    segmentation: Any  # checked polygons or RLE

    @property
    def is_bitmap(self) -> bool:
        return isinstance(self.segmentation, dict)

    def draw(self, size: Size) -> rle.Rle:
        return rle.from_segmentation(self.segmentation, size)

    def extent(self, size: Size) -> Extent:
        return (0, 0, 0, 0) if self.is_bitmap else extent_of(self.segmentation)

    def length(self, size: Size) -> float:
        return 0 if self.is_bitmap else length_of(self.segmentation)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}", "Replace the file or remove it.") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}", "Mend the file, or export it again.") from None


def is_coco(content: Any) -> bool:
    lists = [key for key in ("images", "annotations", "categories") if isinstance(_get(content, key), list)]
    return len(lists) > 1 or lists == ["annotations"]


def is_predicted(content: Any) -> bool:
    """Whether a COCO file is a model's output: it has a score for every annotation, or says so."""
    if str(_get(_get(content, "info"), "description")).startswith("Predicted by mmcamo"):
        return not content.get("annotations") or any(_get(row, "score") is not None for row in content["annotations"])
    rows = content.get("annotations")
    # Some tools write a score of 1 for what a person drew.
    scores = [_get(row, "score") for row in rows] if isinstance(rows, list) else []
    return None not in scores and any(score not in (0, 1) for score in scores)


def _get(content: Any, key: str) -> Any:
    return content.get(key) if isinstance(content, dict) else None


def read_coco(path: Path, boxes: bool = False) -> LabelFile:
    """With `boxes`, each shape is the annotation's box, and it needs no segmentation."""
    return _read_coco(boxes, *file_version(path))


def as_id(value: Any) -> int | str:
    """Tools write one id as 7, 7.0 or "7"."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise ValueError("no usable id")
    text = str(value).strip().removesuffix(".0")
    return int(text) if text.removeprefix("-").isdecimal() else text


@lru_cache(maxsize=8)
def _read_coco(boxes: bool, path: Path, *version: int) -> LabelFile:
    content = read_json(path)
    for key in ("images", "annotations", "categories"):
        if not isinstance(_get(content, key), list) or not all(isinstance(row, dict) for row in content[key]):
            raise UserError(f'{path} has no list of "{key}"', _REMEDY)

    faults: dict[tuple[str, str, str], list[str]] = defaultdict(list)  # by list, fault and remedy

    def parsed(key: str, parse: Any) -> list[Any]:
        rows = []
        for position, row in enumerate(content[key]):
            label = f"id {row['id']}" if "id" in row else f"number {position + 1}"
            try:
                rows.append(parse(row))
            except KeyError as error:
                faults[key, f'no "{error.args[0]}"', _REMEDY].append(label)
            except ValueError as error:
                faults[key, str(error), BOXES_REMEDY if isinstance(error, _BoxesAlone) else _REMEDY].append(label)
        return rows

    categories = parsed("categories", lambda row: (as_id(row["id"]), _category_name(row)))
    images = parsed("images", _image)
    for key, what, values in [
        ("categories", "an id", [row[0] for row in categories]),
        ("images", "an id", [row[0] for row in images]),
        ("images", "a file name", [row[1] for row in images]),
    ]:
        if repeated := [str(value) for value, count in Counter(values).items() if count > 1]:
            faults[key, f"{what} that occurs twice", _REMEDY] = repeated
    names, sizes = dict(categories), {image_id: outlines.size for image_id, _, outlines in images}
    by_image, slivers = defaultdict(list), Counter[int | str]()
    for image_id, annotation, dropped in parsed("annotations", lambda row: _annotation(row, names, sizes, boxes)):
        by_image[image_id].append(annotation)
        slivers[image_id] += dropped

    problems = tuple(
        UserError(f"{len(labels)} {key} in {path} have {fault}: {first_few(labels)}", remedy, labels)
        for (key, fault, remedy), labels in faults.items()
    )
    joined = [name for name, count in Counter(names.values()).items() if count > 1]
    notes = (f"categories with one name in {path} count as one class: {first_few(joined)}",) if joined else ()
    entries = {name: _filled(outlines, by_image[key], slivers[key]) for key, name, outlines in images}
    in_order = sorted(names.items(), key=lambda item: (isinstance(item[0], str), item[0]))
    ids = {name: category_id for category_id, name in in_order}
    return LabelFile(entries, ids, problems, notes, _parents(content["categories"], names))


def _filled(outlines: Outlines, annotations: list[Annotation], slivers: int) -> Outlines:
    bitmaps = [each.shape for each in annotations if isinstance(each.shape, CocoShape) and each.shape.is_bitmap]
    sizes = {(each.segmentation["size"][0], each.segmentation["size"][1]) for each in bitmaps}
    if len(sizes) > 1:
        raise UserError(f"the COCO image with id {outlines.id} has no clear size", "Give it a width and a height.")
    return outlines._replace(
        size=outlines.size or next(iter(sizes), None),
        annotations=apply_special_classes(annotations),
        exact_size=bool(sizes),
        dropped=slivers,
    )


def _parents(rows: list[dict[str, Any]], names: dict[int | str, str]) -> frozenset[str]:
    parents = {str(row.get("supercategory")) for row in rows if row.get("supercategory") != row.get("name")}
    if 0 in names and len(names) == 2:
        parents.add(names[0])
    return frozenset(parents & set(names.values()))


def stated_path(text: str) -> str:
    """One spelling for a path that a file states, whichever system wrote it."""
    return plain_name(text.strip().replace("\\", "/"))


def _category_name(row: dict[str, Any]) -> str:
    return plain_name(str(row.get("name") or row["id"])).strip()


def _image(row: dict[str, Any]) -> tuple[int | str, str, Outlines]:
    name = row["file_name"]
    if not isinstance(name, str) or not Path(name.strip()).name:
        raise ValueError("no usable file name")
    shape = None
    if row.get("height") and row.get("width"):
        shape = int(as_number(row["height"], "a height")), int(as_number(row["width"], "a width"))
        if min(shape) < 1 or shape[0] * shape[1] > MAX_PIXELS:
            raise ValueError(f"a size outside 1 pixel to {MAX_PIXELS // 10**6} megapixels")
    image_id, burst = as_id(row["id"]), row.get("seq_id")
    return image_id, stated_path(name), Outlines(image_id, shape, burst=None if burst is None else str(burst))


def _annotation(
    row: dict[str, Any], names: dict[int | str, str], sizes: dict[int | str, Size | None], boxes: bool
) -> tuple[int | str, Annotation, int]:
    """Its image's id, the annotation, and how many of its polygons are dropped for having under three points."""
    image_id, category_id = as_id(row["image_id"]), as_id(row["category_id"])
    if image_id not in sizes:
        raise ValueError("an image_id that no image has")
    if category_id not in names:
        raise ValueError("a category_id that no category has")
    shape: Shape
    slivers = 0
    if boxes and row.get("bbox"):
        shape = Rectangle(box_corners(row["bbox"]))
    elif boxes and not row.get("segmentation"):  # camera-trap files may only name what a photo shows
        shape = NO_BOX
    else:
        shape = CocoShape(checked_segmentation(row.get("segmentation"), sizes[image_id]))
        slivers = 0 if shape.is_bitmap else len(_as_polygons(row["segmentation"])) - len(shape.segmentation)
    label = f"id {row['id']}" if "id" in row else f"an annotation of image {image_id}"
    area = as_number(row["area"], "an area") if row.get("area") else None
    crowd, void = _flag(row, "iscrowd"), _flag(row, "ignore")
    return (
        image_id,
        Annotation(names[category_id], shape, label, crowd, area, void and not crowd, score_in(row)),
        slivers,
    )


def _flag(row: dict[str, Any], key: str) -> bool:
    text = str(row.get(key) or 0).strip().lower().removesuffix(".0")
    if text not in ("0", "1", "false", "true"):
        raise ValueError(f"an {key} that is neither 0 nor 1")
    return text in ("1", "true")


def _as_polygons(segmentation: list[Any]) -> list[list[Any]]:
    return segmentation if all(isinstance(part, list) for part in segmentation) else [segmentation]


def checked_segmentation(segmentation: Any, shape: Size | None) -> Any:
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
            runs = rle.run_lengths(counts) if isinstance(counts, str) else []
        if sum(runs) != height * width or min(runs) < 0:
            raise ValueError("an RLE that does not fill its size")
        return {"size": [height, width], "counts": runs if isinstance(counts, list) else counts}
    if not isinstance(segmentation, list) or not segmentation:
        raise _BoxesAlone("no segmentation (boxes alone are not enough)")
    polygons = [polygon for polygon in _as_polygons(segmentation) if len(polygon) >= 6]
    if not polygons:
        raise ValueError("a polygon under three points")
    if any(len(polygon) % 2 for polygon in polygons):
        raise ValueError("a polygon with an odd number of coordinates")
    polygons = [[as_number(value, "a coordinate") for value in polygon] for polygon in polygons]
    if max(abs(value) for polygon in polygons for value in polygon) > 10 * max(shape or (100_000,)):
        raise ValueError("a polygon far outside the image")
    if length_of(polygons) > LONGEST_OUTLINE:
        raise ValueError(f"an outline longer than {LONGEST_OUTLINE:,} pixels")
    return polygons
