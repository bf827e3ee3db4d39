"""COCO: one JSON file for many photos."""

import json
from collections import Counter, defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from mmcamo.data.fingerprints import file_version
from mmcamo.data.formats.outlines import LONGEST_OUTLINE, Annotation, CocoShape, Outlines, length_of
from mmcamo.data.formats.outlines import as_number as as_number
from mmcamo.data.images.photos import MAX_PIXELS, plain_name
from mmcamo.data.rle import run_lengths
from mmcamo.support.errors import UserError, counted, first_few

_REMEDY = "Mend the file, or export it again as COCO instance segmentation."


_BOXES_ALONE = "no segmentation (boxes alone are not enough)"
BOXES_REMEDY = "Export polygons or masks, or turn the boxes into masks with `mmcamo outline`."


class CocoFile(NamedTuple):
    entries: dict[str, Outlines]  # by file name
    categories: dict[str, int | str]
    parents: set[str]  # categories that may only head the others, as Roboflow's first does
    problems: list[UserError]
    notes: list[str]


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
    for key in ("images", "annotations", "categories"):
        if not isinstance(_get(content, key), list) or not all(isinstance(row, dict) for row in content[key]):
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
    by_image, slivers = defaultdict(list), 0
    for image_id, annotation, dropped in parsed("annotations", lambda row: _annotation(row, names, shapes)):
        by_image[image_id].append(annotation)
        slivers += dropped

    problems = []
    for (key, fault), labels in faults.items():
        remedy = BOXES_REMEDY if fault in (_BOXES_ALONE, 'no "segmentation"') else _REMEDY
        problems.append(UserError(f"{len(labels)} {key} in {path} have {fault}: {first_few(labels)}", remedy, labels))
    notes = []
    if joined := [name for name, count in Counter(names.values()).items() if count > 1]:
        notes.append(f"categories with one name in {path} count as one class: {first_few(joined)}")
    if slivers:
        notes.append(f"{counted(slivers, 'sliver')} of under three points beside sound polygons in {path}: dropped")
    entries = {name: _outlines(image_id, shape, by_image[image_id]) for image_id, name, shape in images}
    in_order = sorted(names.items(), key=lambda item: (isinstance(item[0], str), item[0]))
    categories_by_name = {name: category_id for category_id, name in in_order}
    return CocoFile(entries, categories_by_name, _parents(content["categories"], names), problems, notes)


def _outlines(image_id: int | str, size: tuple[int, int] | None, annotations: list[Annotation]) -> Outlines:
    shapes = [each.shape.segmentation for each in annotations if isinstance(each.shape, CocoShape)]
    sizes = {(each["size"][0], each["size"][1]) for each in shapes if isinstance(each, dict)}
    if len(sizes) > 1:
        raise UserError(f"the COCO image with id {image_id} has no clear size", "Give it a width and a height.")
    return Outlines(image_id, size or next(iter(sizes), None), tuple(annotations), exact_size=bool(sizes))


def _parents(rows: list[dict[str, Any]], names: dict[int | str, str]) -> set[str]:
    parents = {str(row.get("supercategory")) for row in rows if row.get("supercategory") != row.get("name")}
    if 0 in names and len(names) == 2:
        parents.add(names[0])
    return parents & set(names.values())


def _category_name(row: dict[str, Any]) -> str:
    return plain_name(str(row.get("name") or row["id"])).strip()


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
) -> tuple[int | str, Annotation, int]:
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
    slivers = len(_as_polygons(row["segmentation"])) - len(segmentation) if isinstance(segmentation, list) else 0
    label = f"id {row['id']}" if "id" in row else f"an annotation of image {image_id}"
    return (
        image_id,
        Annotation(names[category_id], CocoShape(segmentation), label, crowd in ("1", "true"), area),
        slivers,
    )


def _as_polygons(segmentation: list[Any]) -> list[list[Any]]:
    return segmentation if all(isinstance(part, list) for part in segmentation) else [segmentation]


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
        raise ValueError(_BOXES_ALONE)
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
