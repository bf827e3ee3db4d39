"""The one rule that brings photos of more than 8 bits to bytes, in training and in predicting alike."""

import math

import numpy as np

from mmcamo.data.options import ValueRange
from mmcamo.support.errors import UserError

_USUAL_WHITES = (1, 255, 1023, 4095, 16383, 65535)


def to_bytes(values: np.ndarray, value_range: ValueRange | None = None, name: object = "the photo") -> np.ndarray:
    """Scale from black to white: those of `value_range`, or else the photo's own. What is not a number is black."""
    sample = _sample(values)
    black, white = value_range or _own_range(sample, coloured=values.ndim == 3)
    if value_range and len(np.unique(sample)) > 32:
        darkest, lightest = np.clip(_extent(sample), black, white)
        if lightest - darkest < (white - black) / 32:
            low, high = _extent(sample)
            raise UserError(
                f"{name} holds values from {low:g} to {high:g}, so with a range of {black:g} to {white:g} it is flat",
                "Name its black and white with --range.",
            )
    scaled = values.astype(np.float32)
    scaled -= black
    scaled *= 255 / (white - black)
    return np.rint(np.nan_to_num(scaled, copy=False).clip(0, 255, out=scaled), out=scaled).astype(np.uint8)


def _sample(values: np.ndarray) -> np.ndarray:
    step = max(1, math.isqrt(values.shape[0] * values.shape[1] // 250_000))
    sample = values[::step, ::step].ravel()
    return sample[np.isfinite(sample)].astype(np.float64)


def _extent(sample: np.ndarray) -> ValueRange:
    """The darkest and lightest values, without dead or hot pixels and without a fill value such as 0 or -9999."""
    inner = sample[(sample > sample.min()) & (sample < sample.max())]
    if inner.size:
        low, high = np.percentile(inner, (0.1, 99.9))
        if low < high:
            return float(low), float(high)
    return float(sample.min()), float(sample.max())


def _own_range(sample: np.ndarray, coloured: bool) -> ValueRange:
    """The smallest usual scale that holds the photo. One that fills little of it, as thermal ones do, is stretched."""
    if not sample.size:
        return 0, 1
    for white in (1, 65535):  # a photo of bytes that was only stored wider
        as_bytes = sample * (255 / white)
        if sample.min() >= 0 and sample.max() <= white and np.abs(as_bytes - np.rint(as_bytes)).max() < 1e-3:
            return 0, white
    low, high = _extent(sample)
    white = next((white for white in _USUAL_WHITES if high <= white), 0)
    if low == high:
        return 0, white or high
    least_share = 1 / 16 if coloured else 1 / 4  # a colour photo may simply be dim or foggy
    if white and low >= -white / 100 and high - low >= least_share * white:
        return 0, white
    return low, high
