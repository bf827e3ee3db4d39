"""Find photos that are copies of others, also when resized, recompressed, flipped or turned."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data.images.photos import read_image
from mmcamo.data.images.resizing import resize_photo
from mmcamo.data.options import ValueRange

_BAND = 16
_LEAST_SIMILARITY = 0.85
_FREQUENCIES = np.hypot(*np.mgrid[:_BAND, :_BAND]).astype(np.float32)
_ALTERNATING = np.resize(np.array([1, -1], np.float32), _BAND)  # mirroring negates the odd frequencies


class Copy(NamedTuple):
    suspect: int
    original: int
    similarity: float
    turned: bool


def perceptual_hash(path: Path, value_range: ValueRange | None = None) -> np.ndarray:
    """The photo's lowest frequencies, evened out so that no few of them decide, as a unit vector."""
    grey = cv2.cvtColor(resize_photo(read_image(path, (128, 128), value_range), (128, 128)), cv2.COLOR_RGB2GRAY)
    spectrum = cv2.dct(cv2.resize(grey.astype(np.float32), (64, 64), interpolation=cv2.INTER_AREA))[:_BAND, :_BAND]
    evened = np.sign(spectrum) * np.sqrt(np.abs(spectrum) * _FREQUENCIES)
    return evened / max(np.linalg.norm(evened), 1)


def find_copies(suspects: np.ndarray, originals: np.ndarray) -> Iterator[Copy]:
    """Hashes in, (N, 16, 16) each; out, the most similar original of each suspect that has one."""
    table = originals.reshape(len(originals), _BAND**2).T
    for start in range(0, len(suspects) if len(originals) else 0, 64):
        views = suspects[start : start + 64, None]
        views = np.concatenate([views, views * _ALTERNATING], axis=1)
        views = np.concatenate([views, views * _ALTERNATING[:, None]], axis=1)
        views = np.concatenate([views, views.swapaxes(2, 3)], axis=1)
        similarities = (views.reshape(-1, _BAND**2) @ table).reshape(len(views), -1)
        for index, best in enumerate(similarities.argmax(1).tolist()):
            if similarities[index, best] >= _LEAST_SIMILARITY:
                view, original = divmod(best, len(originals))
                yield Copy(start + index, original, float(similarities[index, best]), view > 0)
