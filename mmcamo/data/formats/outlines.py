"""A photo's labels as every format but the mask pictures gives them: shapes, which are drawn only when needed."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from mmcamo.data import rle

Size = tuple[int, int]  # height and width
Extent = tuple[float, float, float, float]  # left, top, right, bottom

LONGEST_OUTLINE = 2_000_000  # pixels; drawing takes time and memory in proportion


class Shape(Protocol):
    def draw(self, size: Size) -> rle.Rle: ...

    def extent(self, size: Size) -> Extent: ...

    def length(self, size: Size) -> float:
        """Of the outline, in pixels."""


class Annotation(NamedTuple):
    category: str
    shape: Shape
    label: str  # how a message names it
    crowd: bool = False
    area: float | None = None  # as the file states it
    void: bool = False  # a region to ignore


class Outlines(NamedTuple):
    id: int | str
    size: Size | None  # as the file states it
    annotations: tuple[Annotation, ...] = ()
    exact_size: bool = False  # the size is that of a bitmap, and not merely stated


@dataclass(frozen=True)
class CocoShape:
    segmentation: Any  # checked polygons or RLE

    def draw(self, size: Size) -> rle.Rle:
        return rle.from_segmentation(self.segmentation, size)

    def extent(self, size: Size) -> Extent:
        return (0, 0, 0, 0) if isinstance(self.segmentation, dict) else extent_of(self.segmentation)

    def length(self, size: Size) -> float:
        return 0 if isinstance(self.segmentation, dict) else length_of(self.segmentation)


def extent_of(polygons: list[list[float]]) -> Extent:
    xs = [x for polygon in polygons for x in polygon[::2]]
    ys = [y for polygon in polygons for y in polygon[1::2]]
    return min(xs), min(ys), max(xs), max(ys)


def length_of(polygons: list[list[float]]) -> float:
    return sum(
        math.hypot(polygon[at] - polygon[at - 2], polygon[at + 1] - polygon[at - 1])
        for polygon in polygons
        for at in range(0, len(polygon), 2)
    )


def overreach(shape: Shape, size: Size) -> float:
    """How far a shape reaches outside a photo of this size, as a share of the side. Two pixels are forgiven."""
    left, top, right, bottom = shape.extent(size)
    return max(0, (max(-left, right - size[1]) - 2) / size[1], (max(-top, bottom - size[0]) - 2) / size[0])


def as_number(value: Any, what: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, OverflowError):
        pass
    raise ValueError(f"{what} that is not a number")
