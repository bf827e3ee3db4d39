"""The resizing steps of a test pipeline, as predicting repeats them. An exported model must run without mmcv."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from mmcamo.data.images.resizing import fit_photo, resize_photo
from mmcamo.stack.config_tree import unscoped_type

MAX_SIZE = 8192
_INTERPOLATIONS = {
    "nearest": cv2.INTER_NEAREST,
    "bilinear": cv2.INTER_LINEAR,
    "bicubic": cv2.INTER_CUBIC,
    "area": cv2.INTER_AREA,
    "lanczos": cv2.INTER_LANCZOS4,
}


def is_size(value: Any) -> bool:
    return isinstance(value, int) and 0 < value <= MAX_SIZE


class OurResize(NamedTuple):
    resize: Callable[[np.ndarray, int], np.ndarray]  # takes a photo and the step's size
    has_one_shape: bool  # whether every photo comes out in the same shape
    in_words: str  # for programs that run an exported file themselves


OUR_RESIZES = {
    "ResizePhoto": OurResize(
        lambda photo, size: resize_photo(photo, (size, size)),
        has_one_shape=True,
        in_words="to size × size: halve bilinearly while a side is twice too large, then bilinear",
    ),
    "FitPhoto": OurResize(
        fit_photo,
        has_one_shape=False,
        in_words="longer side to size with Pillow's bilinear filter; after normalising, pad right and below with zeros",
    ),
}


@dataclass(frozen=True)
class StockResize:
    """mmcv's Resize, and the Pad that may follow it. As in mmcv, a size is a width and a height."""

    scale: tuple[int, int]
    keep_ratio: bool
    interpolation: str
    pad_size: tuple[int, int]
    pad_divisor: int
    pad_to_square: bool
    pad_colour: tuple[int, ...]  # RGB

    @classmethod
    def from_steps(cls, steps: list[dict[str, Any]]) -> "StockResize | None":
        """None unless the steps are a Resize, or a Resize and a Pad, with settings that we can repeat."""
        if [unscoped_type(step) for step in steps] not in (["Resize"], ["Resize", "Pad"]):
            return None
        resize, pad = steps[0], steps[1] if len(steps) == 2 else {}
        scale, pad_size = _repeated(resize.get("scale"), 2), _repeated(pad.get("size") or 1, 2)
        divisor, interpolation = pad.get("size_divisor") or 1, resize.get("interpolation", "bilinear")
        colour = pad.get("pad_val", 0)
        bgr = _repeated(colour.get("img", 0) if isinstance(colour, dict) else colour, 3)
        if (
            not all(map(is_size, (*scale, *pad_size, divisor)))
            or not all(isinstance(level, int | float) and 0 <= level <= 255 for level in bgr)
            or interpolation not in _INTERPOLATIONS
            or resize.get("backend", "cv2") != "cv2"
            or pad.get("padding_mode", "constant") != "constant"
        ):
            return None
        keep_ratio, square = bool(resize.get("keep_ratio")), bool(pad.get("pad_to_square"))
        return cls(scale, keep_ratio, interpolation, pad_size, divisor, square, tuple(map(round, reversed(bgr))))

    @property
    def has_one_shape(self) -> bool:
        """Whether every photo comes out in the same shape."""
        fills_a_square = self.pad_to_square and self.scale[0] == self.scale[1]
        return not self.keep_ratio or fills_a_square or min(self.pad_size) >= max(self.scale)

    def resize(self, photo: np.ndarray) -> np.ndarray:
        size = self.scale
        if self.keep_ratio:
            height, width = photo.shape[:2]
            factor = min(max(self.scale) / max(height, width), min(self.scale) / min(height, width))
            size = max(int(width * factor + 0.5), 1), max(int(height * factor + 0.5), 1)
        return cv2.resize(photo, size, interpolation=_INTERPOLATIONS[self.interpolation])

    def pad(self, resized: np.ndarray) -> np.ndarray:
        """On the right and below."""
        height, width = resized.shape[:2]
        least_width, least_height = (max(height, width),) * 2 if self.pad_to_square else self.pad_size
        rows, columns = max(height, least_height), max(width, least_width)
        rows, columns = rows + -rows % self.pad_divisor, columns + -columns % self.pad_divisor
        return cv2.copyMakeBorder(
            resized, 0, rows - height, 0, columns - width, cv2.BORDER_CONSTANT, value=self.pad_colour
        )


def _repeated(value: Any, count: int) -> tuple[Any, ...]:
    """A setting that is either `count` values, or one value for all."""
    return tuple(value) if isinstance(value, list | tuple) and len(value) == count else (value,) * count
