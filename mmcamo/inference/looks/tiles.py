"""Predict a large photo in overlapping tiles, so that small objects are not shrunk away."""

import math
from collections.abc import Callable, Iterable

import numpy as np

_OVERLAP = 0.25


def tiled(photo: np.ndarray, tile: int, predict: Callable[[Iterable[np.ndarray]], Iterable[np.ndarray]]) -> np.ndarray:
    """`predict` gives each tile's probabilities. A tile's say fades towards its edges, which hides the seams."""
    rows, columns = (_spans(side, tile) for side in photo.shape[:2])
    places = [(row, column) for row in rows for column in columns]
    blended = np.zeros(photo.shape[:2], np.float32)
    maps = predict(photo[row[0], column[0]] for row, column in places)
    for ((down, row_weights), (across, column_weights)), probabilities in zip(places, maps, strict=True):
        blended[down, across] += probabilities * row_weights[:, None] * column_weights
    return blended.clip(0, 1, out=blended)


def _spans(side: int, tile: int) -> list[tuple[slice, np.ndarray]]:
    """The tiles along one axis, with weights that sum to 1 at every pixel."""
    tile = min(tile, side)
    count = 1 + math.ceil((side - tile) / (tile * (1 - _OVERLAP)))
    spans = [slice(start, start + tile) for start in np.linspace(0, side - tile, count).round().astype(int)]
    fade = np.sin(np.pi * (np.arange(tile) + 0.5) / tile) ** 2
    total = np.zeros(side)
    for span in spans:
        total[span] += fade
    return [(span, (fade / total[span]).astype(np.float32)) for span in spans]
