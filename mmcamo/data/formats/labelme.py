"""LabelMe: one JSON file for each photo. Shapes are drawn as LabelMe itself draws them."""

import base64
import io
import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from mmcamo.data import rle
from mmcamo.data.formats.coco import read_json
from mmcamo.data.formats.outlines import Annotation, Extent, Outlines, Size, as_number, extent_of, length_of
from mmcamo.data.images.photos import MAX_PIXELS, plain_name
from mmcamo.support.errors import UserError

_LEAST_POINTS = {"polygon": 3, "oriented_rectangle": 3, "rectangle": 2, "circle": 2, "mask": 2}


class Part(NamedTuple):
    kind: str
    points: list[float]  # x, y, x, y…; for all but a polygon, the corners of its box
    bitmap: bytes = b""  # a mask's PNG
    erases: bool = False


@dataclass(frozen=True)
class LabelMeShape:
    parts: tuple[Part, ...]

    def draw(self, size: Size) -> rle.Rle:
        left, top, right, bottom = self.extent(size)
        x, y = (min(max(0, math.floor(start)), side - 1) for start, side in ((left, size[1]), (top, size[0])))
        width, height = min(size[1], math.ceil(right) + 1) - x, min(size[0], math.ceil(bottom) + 1) - y
        patch = Image.new("L", (max(1, width), max(1, height)))
        pen = ImageDraw.Draw(patch)
        for part in self.parts:
            points = [value - (y if index % 2 else x) for index, value in enumerate(part.points)]
            ink = 0 if part.erases else 1
            if part.kind == "mask":
                patch.paste(ink, (int(points[0]), int(points[1])), _open_bitmap(part.bitmap))
            elif part.kind == "circle":
                pen.ellipse(points, fill=ink, outline=ink)
            elif part.kind == "rectangle":
                pen.rectangle(points, fill=ink, outline=ink)
            else:
                pen.polygon(points, fill=ink, outline=ink)
        return rle.encode_patch(np.asarray(patch), (x, y), size)

    def extent(self, size: Size) -> Extent:
        return extent_of([part.points for part in self.parts if not part.erases])

    def length(self, size: Size) -> float:
        return length_of([part.points for part in self.parts])


def is_labelme(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def read_labelme(path: Path) -> tuple[Outlines, int]:
    """The outlines, and how many shapes have no area and are dropped."""
    content = read_json(path)
    groups: dict[tuple[str, str], list[Part]] = defaultdict(list)
    dropped = 0
    for number, row in enumerate(content["shapes"], 1):
        try:
            label, part = plain_name(str(row["label"])).strip() or "object", read_part(row)
        except (KeyError, TypeError, ValueError, AttributeError, OSError) as error:
            fault = f"no {error}" if isinstance(error, KeyError) else error
            raise UserError(f"shape {number} in {path} has {fault}", "Draw it again in LabelMe.") from None
        if part is None:
            dropped += 1
        elif label == "_background_":  # it erases what was drawn before it
            for parts in groups.values():
                parts.append(part._replace(erases=True))
        else:
            name = f"shape {number}" if row.get("group_id") is None else f"group {row['group_id']}"
            groups[label, name].append(part)
    if dropped and not groups:
        raise UserError(f"{path} has only points, lines or slivers, which have no area", "Outline each object.")
    annotations = [
        Annotation(label, LabelMeShape(tuple(parts)), name, void=label == "__ignore__")
        for (label, name), parts in groups.items()
    ]
    return Outlines(path.name, stated_size(content, path), tuple(annotations)), dropped


def stated_size(content: dict[str, Any], path: Path) -> Size | None:
    height, width = content.get("imageHeight"), content.get("imageWidth")
    if not height or not width:
        return None
    if not all(isinstance(side, int | float) and side >= 1 for side in (height, width)) or height * width > MAX_PIXELS:
        raise UserError(f"{path} states a size of {width}×{height}", "Open the photo in LabelMe and save it again.")
    return int(height), int(width)


def read_part(row: dict[str, Any]) -> Part | None:
    kind = row.get("shape_type") or "polygon"
    if kind not in (*_LEAST_POINTS, "point", "points", "line", "linestrip"):
        raise ValueError(f"the unknown type {kind!r}")
    points = [as_number(value, "a coordinate") for x, y in row["points"] for value in (x, y)]
    if len(points) < 2 * _LEAST_POINTS.get(kind, math.inf):
        return None
    if kind == "circle":
        x, y, radius = points[0], points[1], math.dist(points[:2], points[2:4])
        return Part(kind, [x - radius, y - radius, x + radius, y + radius])
    if kind == "mask":
        bitmap = base64.b64decode(row["mask"])
        width, height = _open_bitmap(bitmap).size
        x, y = (int(value) for value in extent_of([points])[:2])
        return Part(kind, [x, y, x + width - 1, y + height - 1], bitmap)
    return Part(kind, list(extent_of([points])) if kind == "rectangle" else points)


def _open_bitmap(png: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(png))
    except (OSError, Image.DecompressionBombError):
        raise ValueError("a mask that is not a picture") from None
    if image.width * image.height > MAX_PIXELS:
        raise ValueError("a mask that is too large")
    return Image.fromarray(np.asarray(image.convert("L")) > 0)
