"""The resizing and turning that training, testing and predicting share."""

import cv2
import numpy as np
from PIL import Image


def resize_photo(photo: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Bilinear, after halving as often as fits, so that a large photo's texture does not alias."""
    height, width = shape
    while photo.shape[0] >= 2 * height or photo.shape[1] >= 2 * width:
        rows, columns = photo.shape[:2]
        half = (columns // 2 if columns >= 2 * width else columns, rows // 2 if rows >= 2 * height else rows)
        photo = cv2.resize(photo, half, interpolation=cv2.INTER_LINEAR)
    return cv2.resize(photo, (width, height), interpolation=cv2.INTER_LINEAR)


def resize_labels(labels: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Nearest neighbour between pixel centres; OpenCV's usual one shifts a mask by half a pixel."""
    if labels.shape == shape[:2]:
        return labels
    rows, columns = (
        ((np.arange(new) + 0.5) * (old / new)).astype(np.intp) for old, new in zip(labels.shape, shape, strict=False)
    )
    return labels.take(rows, axis=0).take(columns, axis=1)


def fitted_shape(shape: tuple[int, ...], size: float) -> tuple[int, int]:
    """The shape with the same proportions whose longer side is `size`."""
    scale = size / max(shape[:2])
    return max(1, int(shape[0] * scale + 0.5)), max(1, int(shape[1] * scale + 0.5))


def fit_photo(photo: np.ndarray, size: float) -> np.ndarray:
    """Fit into a square with Pillow's bilinear filter, on which DCNet's published weights were trained."""
    height, width = fitted_shape(photo.shape, size)
    if (height, width) == photo.shape[:2]:
        return photo
    return np.asarray(Image.fromarray(photo).resize((width, height), Image.Resampling.BILINEAR))


def turn(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Apply an EXIF orientation."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
