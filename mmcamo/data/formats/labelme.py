"""LabelMe, X-AnyLabeling and ISAT: one JSON file for each photo. Shapes are drawn as LabelMe itself draws them."""

import base64
import io
import math
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from mmcamo.data import rle
from mmcamo.data.formats.coco import read_json, stated_path
from mmcamo.data.formats.outlines import (
    Annotation,
    Extent,
    Outlines,
    Pieces,
    Size,
    apply_special_classes,
    as_number,
    extent_of,
    length_of,
    score_in,
)
from mmcamo.data.images.files import MAX_PIXELS
from mmcamo.data.images.photos import plain_name
from mmcamo.support.errors import UserError

_WITHOUT_AREA = ("point", "points", "line", "linestrip")
_FROM_TWO_POINTS = ("rectangle", "circle", "mask")


@dataclass(frozen=True)
class LabelMeShape:
    kind: str
    points: list[float]  # x, y, x, y…; for all but a polygon, the corners of its box
    bitmap: bytes = b""  # a mask's PNG

    def draw(self, size: Size) -> rle.Rle:
        left, top, right, bottom = self.extent(size)
        x, y = (min(max(0, math.floor(start)), side - 1) for start, side in ((left, size[1]), (top, size[0])))
        width, height = min(size[1], math.ceil(right) + 1) - x, min(size[0], math.ceil(bottom) + 1) - y
        patch = Image.new("L", (max(1, width), max(1, height)))
        pen = ImageDraw.Draw(patch)
        points = [value - (y if index % 2 else x) for index, value in enumerate(self.points)]
        if self.kind == "mask":
            patch.paste(1, (int(points[0]), int(points[1])), _open_bitmap(self.bitmap))
        elif self.kind == "circle":
            pen.ellipse(points, fill=1, outline=1)
        elif self.kind == "rectangle":
            pen.rectangle(points, fill=1, outline=1)
        else:
            pen.polygon(points, fill=1, outline=1)
        return rle.encode_patch(np.asarray(patch), (x, y), size)

    def extent(self, size: Size) -> Extent:
        return extent_of([self.points])

    def length(self, size: Size) -> float:
        return length_of([self.points])


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and (isinstance(content.get("shapes"), list) or _is_isat(content))


def _is_isat(content: dict[str, Any]) -> bool:
    info = content.get("info")
    is_of_a_photo = isinstance(info, dict) and (info.get("description") == "ISAT" or {"name", "width"} <= info.keys())
    return is_of_a_photo and isinstance(content.get("objects"), list)


def _read_content(path: Path) -> dict[str, Any]:
    """The file under LabelMe's keys."""
    content: dict[str, Any] = read_json(path)
    if not _is_isat(content):
        return content
    try:
        rows = sorted(content["objects"], key=lambda row: float(row.get("layer") or 0))
        shapes = [
            {**row, "label": row["category"], "points": row["segmentation"], "group_id": row.get("group")}
            for row in rows
        ]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise UserError(f"{path} has a faulty object: {error!r}", "Open the photo in ISAT and save it again.") from None
    info = content["info"]
    size = {"imageHeight": info.get("height"), "imageWidth": info.get("width")}
    return {"shapes": shapes, "imagePath": info.get("name"), **size}


def photo_of(path: Path) -> tuple[str, bool]:
    """The stem of the photo that the file names, and whether the file holds that photo too."""
    content = _read_content(path)
    return PurePosixPath(stated_path(str(content.get("imagePath") or ""))).stem, bool(content.get("imageData"))


def read_labelme(path: Path) -> Outlines:
    content = _read_content(path)
    drawn = []
    for number, row in enumerate(content["shapes"], 1):
        try:
            category = plain_name("" if row["label"] is None else str(row["label"])).strip() or "object"
            label = f"shape {number}" if row.get("group_id") is None else f"group {row['group_id']}"
            if shape := _shape(row):
                drawn.append(Annotation(category, shape, label, bool(row.get("iscrowd")), score=score_in(row)))
        except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
            fault = f"no {error}" if isinstance(error, KeyError) else error
            raise UserError(f"shape {number} in {path} has {fault}", "Draw it again.") from None
    dropped = len(content["shapes"]) - len(drawn)
    if dropped and not drawn:
        raise UserError(f"{path} has only points, lines or slivers, which have no area", "Outline each object.")

    groups = defaultdict(list)
    for each in apply_special_classes(drawn):
        groups[each.category.casefold(), each.label].append(each)
    annotations = tuple(
        group[0]._replace(shape=Pieces(tuple(each.shape for each in group))) if len(group) > 1 else group[0]
        for group in groups.values()
    )
    burst = None if content.get("seq_id") is None else str(content["seq_id"])
    return Outlines(path.name, _stated_size(content, path), annotations, burst=burst, dropped=dropped)


def _stated_size(content: dict[str, Any], path: Path) -> Size | None:
    height, width = content.get("imageHeight"), content.get("imageWidth")
    if not height or not width:
        return None
    with suppress(ValueError):
        size = int(as_number(height, "a height")), int(as_number(width, "a width"))
        if min(size) >= 1 and size[0] * size[1] <= MAX_PIXELS:
            return size
    raise UserError(f"{path} states a size of {width}×{height}", "Open the photo and save its labels again.")


def _shape(row: dict[str, Any]) -> LabelMeShape | None:
    """None for a shape without an area. Any other kind with three corners or more is a polygon."""
    kind = row.get("shape_type") or "polygon"
    points = [as_number(value, "a coordinate") for x, y in row["points"] for value in (x, y)]
    if kind in _WITHOUT_AREA or len(points) < (4 if kind in _FROM_TWO_POINTS else 6):
        return None
    if kind == "circle":
        x, y, radius = points[0], points[1], math.dist(points[:2], points[2:4])
        return LabelMeShape(kind, [x - radius, y - radius, x + radius, y + radius])
    if kind == "mask":
        bitmap = base64.b64decode(row["mask"])
        width, height = _open_bitmap(bitmap).size
        x, y = (int(value) for value in extent_of([points])[:2])
        return LabelMeShape(kind, [x, y, x + width - 1, y + height - 1], bitmap)
    if kind == "rectangle":
        return LabelMeShape(kind, list(extent_of([points])))
    return LabelMeShape("polygon", points)


def _open_bitmap(png: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(png))
    except (OSError, Image.DecompressionBombError):
        raise ValueError("a mask that is not a picture") from None
    if image.width * image.height > MAX_PIXELS:
        raise ValueError("a mask that is too large")
    return Image.fromarray(np.asarray(image.convert("L")) > 0)
