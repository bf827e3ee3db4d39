"""A photo's labels as every format but the mask pictures gives them: shapes, which are drawn only when needed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from mmcamo.data import rle
from mmcamo.support.errors import UserError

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
    score: float | None = None  # a detector's confidence


class Outlines(NamedTuple):
    id: int | str
    size: Size | None  # as the file states it
    annotations: tuple[Annotation, ...] = ()
    exact_size: bool = False  # the size is that of a bitmap, and not merely stated
    burst: str | None = None  # the "seq_id" of COCO Camera Traps, which the photos of one burst share
    dropped: int = 0  # shapes without an area
    threshold: float | None = None  # the score from which the file says that a box can be believed


class LabelFile(NamedTuple):
    """One file with the labels of many photos."""

    entries: dict[str, Outlines]  # by the photo's path as the file gives it
    categories: dict[str, int | str]
    problems: tuple[UserError, ...] = ()
    notes: tuple[str, ...] = ()
    parents: frozenset[str] = frozenset()  # categories that may only head the others, as Roboflow's first does


@dataclass(frozen=True)
class Rectangle:
    """A box around an object."""

    corners: Extent
    relative: bool = False  # as shares of the photo's sides, and not in pixels

    def draw(self, size: Size) -> rle.Rle:
        left, top, right, bottom = self.extent(size)
        return rle.from_segmentation([[left, top, right, top, right, bottom, left, bottom]], size)

    def extent(self, size: Size) -> Extent:
        height, width = size if self.relative else (1, 1)
        left, top, right, bottom = self.corners
        return left * width, top * height, right * width, bottom * height

    def length(self, size: Size) -> float:
        left, top, right, bottom = self.extent(size)
        return 2 * (right - left + bottom - top)


@dataclass(frozen=True)
class Pieces:
    """One object that shows in several pieces."""

    shapes: tuple[Shape, ...]

    def draw(self, size: Size) -> rle.Rle:
        return rle.union([shape.draw(size) for shape in self.shapes])

    def extent(self, size: Size) -> Extent:
        return extent_of([list(shape.extent(size)) for shape in self.shapes])

    def length(self, size: Size) -> float:
        return sum(shape.length(size) for shape in self.shapes)


@dataclass(frozen=True)
class WithHoles:
    shape: Shape
    above: tuple[Shape, ...]  # holes that were drawn after it
    below: tuple[Shape, ...]  # holes that were drawn before it, which count only if they lie wholly inside it

    def draw(self, size: Size) -> rle.Rle:
        drawn = self.shape.draw(size)
        earlier = (hole.draw(size) for hole in self.below)
        holes = [hole for hole in earlier if rle.area(rle.subtract(hole, drawn)) == 0]
        holes += [hole.draw(size) for hole in self.above]
        return rle.subtract(drawn, rle.union(holes)) if holes else drawn

    def extent(self, size: Size) -> Extent:
        return self.shape.extent(size)

    def length(self, size: Size) -> float:
        return sum(shape.length(size) for shape in (self.shape, *self.above, *self.below))


def special_class(category: str) -> str | None:
    """Labelling tools reserve two names, written as in `_background_` and `__ignore__`."""
    name = category.strip("_").casefold()
    return name if name in ("background", "ignore") else None


def apply_special_classes(annotations: Sequence[Annotation]) -> tuple[Annotation, ...]:
    """A shape of the background class cuts a hole, and one of the ignore class takes no loss."""
    holes = tuple(each.shape for each in annotations if special_class(each.category) == "background")
    objects, holes_below = [], 0
    for each in annotations:
        special = special_class(each.category)
        if special == "background":
            holes_below += 1
        else:
            shape = WithHoles(each.shape, holes[holes_below:], holes[:holes_below]) if holes else each.shape
            objects.append(each._replace(shape=shape, void=each.void or special == "ignore"))
    return tuple(objects)


def box_corners(box: Any) -> Extent:
    """From x, y, width and height."""
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError("a box that is not four numbers")
    x, y, width, height = (as_number(value, "a coordinate") for value in box)
    return x, y, x + width, y + height


def score_in(row: dict[str, Any]) -> float | None:
    return None if row.get("score") is None else as_number(row["score"], "a score")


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
