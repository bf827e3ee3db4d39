"""A frame is the rectangle of a photo that one look takes in."""

import math
from typing import NamedTuple

import numpy as np

Shape = tuple[int, int]  # height, width

PANORAMA = 2.5  # a photo this many times as long as it is wide is seen in parts
# Margins for `Frame.holds`, as shares of the frame's side.
CLEARLY = 0.02
NEARLY = -0.1  # the tip of a tail may stick out
_MARGIN = 0.3  # of an object's size, on each side of it
_CLOSEST = 0.18  # the smallest frame's side, as a share of the photo's size; with less, the model lacks context
_LEAST_PIXELS = 128  # on the smallest frame's side
_MOST_STRETCH = 1.5  # the model squashes a frame to a square


class Frame(NamedTuple):
    """Each edge is a share of the photo's side, so that a frame fits any reduced copy too."""

    top: float = 0.0
    left: float = 0.0
    bottom: float = 1.0
    right: float = 1.0

    @classmethod
    def of_box(cls, box: tuple[int, ...], shape: tuple[int, ...]) -> "Frame":
        x, y, width, height = box
        return cls(y / shape[0], x / shape[1], (y + height) / shape[0], (x + width) / shape[1])

    @property
    def size(self) -> float:
        """The side of a square of the same area, where the photo's is 1."""
        return math.sqrt((self.bottom - self.top) * (self.right - self.left))

    def window(self, shape: tuple[int, ...]) -> tuple[slice, slice]:
        """Its rows and columns in a picture of this shape; never none."""
        top, left = min(round(self.top * shape[0]), shape[0] - 1), min(round(self.left * shape[1]), shape[1] - 1)
        bottom, right = round(self.bottom * shape[0]), round(self.right * shape[1])
        return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))

    def shape_in(self, shape: tuple[int, ...]) -> Shape:
        rows, columns = self.window(shape)
        return rows.stop - rows.start, columns.stop - columns.start

    def holds(self, other: "Frame", margin: float = CLEARLY) -> bool:
        """Whether the other lies inside, clear of each edge that is not the photo's own."""
        down, across = margin * (self.bottom - self.top), margin * (self.right - self.left)
        return (
            (self.top <= 0 or other.top >= self.top + down)
            and (self.left <= 0 or other.left >= self.left + across)
            and (self.bottom >= 1 or other.bottom <= self.bottom - down)
            and (self.right >= 1 or other.right <= self.right - across)
        )

    def with_surroundings(self, shape: tuple[int, ...]) -> "Frame":
        """The frame for a closer look at an object with this box."""
        height, width = (self.bottom - self.top) * shape[0], (self.right - self.left) * shape[1]
        margin = 2 * _MARGIN * math.sqrt(height * width)
        least = max(_CLOSEST * min(math.sqrt(shape[0] * shape[1]), 1.5 * min(shape[:2])), _LEAST_PIXELS)
        least = max(least, (max(height, width) + margin) / _MOST_STRETCH)
        top, bottom = _span((self.top + self.bottom) / 2, max(height + margin, least) / shape[0])
        left, right = _span((self.left + self.right) / 2, max(width + margin, least) / shape[1])
        return Frame(top, left, bottom, right)


WHOLE = Frame()


def is_panorama(shape: tuple[int, ...]) -> bool:
    return max(shape[:2]) >= PANORAMA * min(shape[:2])


def first_frames(shape: tuple[int, ...], most: int) -> list[Frame]:
    """The whole photo; or for a panorama, at most `most` nearly square parts that overlap by a quarter."""
    if not is_panorama(shape):
        return [WHOLE]
    length = max(shape[:2]) / min(shape[:2])
    count = min(math.ceil((length / 1.2 - 0.25) / 0.75), most)
    share = 1 / (0.75 * count + 0.25)
    spans = [(start, start + share) for start in np.linspace(0, 1 - share, count).tolist()]
    spans[-1] = spans[-1][0], 1.0  # free of rounding
    if shape[1] > shape[0]:
        return [Frame(left=start, right=end) for start, end in spans]
    return [Frame(top=start, bottom=end) for start, end in spans]


def _span(middle: float, length: float) -> tuple[float, float]:
    """Moved, where it must be, to lie between 0 and 1."""
    if middle - length / 2 <= 0:
        return 0.0, min(length, 1.0)
    if middle + length / 2 >= 1:
        return max(1 - length, 0.0), 1.0
    return middle - length / 2, middle + length / 2
