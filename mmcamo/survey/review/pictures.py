"""What the review page shows of a result. It has its own copies of the photos, because cards are wiped."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np

from mmcamo.data.images.drawing import thumbnail

if TYPE_CHECKING:
    from mmcamo.inference.result import Result

_REDUCED, _THUMBNAIL = 1280, 320  # pixels along the longer side; scripts/pictures.js knows the first too


def pictures(output: str, result: "Result", clip: bool = False) -> Iterator[tuple[str, np.ndarray]]:
    """Each picture, with its path in the survey's folder."""
    reduced = _at_most(result.photo, _REDUCED)
    yield f"review/photos/{output}.jpg", reduced
    yield f"review/thumbnails/{output}.jpg", result.outlined(_at_most(reduced, _THUMBNAIL))
    # Nothing is drawn on a blank photo's overlay, so the page zooms into that and needs no second copy.
    if max(result.photo.shape[:2]) > _REDUCED and (result.objects or clip):
        yield f"review/full/{output}.jpg", result.photo


def outline_of(patch: np.ndarray, box: Sequence[int]) -> str:
    """A short SVG path round a mask. `patch` is the part of the mask inside `box`."""
    pixels = np.ascontiguousarray(patch).view(np.uint8)
    rings, _ = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=(box[0], box[1]))
    tolerance = max(0.7, max(patch.shape) / 200)  # in pixels
    paths = []
    for ring in sorted(rings, key=cv2.contourArea, reverse=True):
        corners = cv2.approxPolyDP(ring, tolerance, closed=True)[:, 0]
        if len(corners) >= 3:
            corners = np.roll(corners, -corners[:, 1].argmin(), axis=0)  # the page puts a find's number on the first
            steps = " ".join(map(str, np.diff(corners, axis=0).ravel()))
            paths.append(f"M{corners[0, 0]} {corners[0, 1]}l{steps}z")
    return "".join(paths)


def _at_most(pixels: np.ndarray, size: int) -> np.ndarray:
    return thumbnail(pixels, size) if max(pixels.shape[:2]) > size else pixels
