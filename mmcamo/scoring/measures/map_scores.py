"""The field's measures for one map.

All but weighted F follow from 256-bin histograms of the object and of the background in each of S-measure's four
quadrants, so the pixels are visited once.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from mmcamo.scoring.measures.weighted_f import EPS, weighted_f

CURVES = ("E", "F", "precision", "recall")
_BETA_SQUARED = 0.3

Quadrant = tuple[slice, slice]


@dataclass(frozen=True, slots=True)
class MapScore:
    values: dict[str, float]  # the measures that do not come from a curve
    curves: np.ndarray  # (4, 256) in the order of CURVES, by rising threshold
    object_share: float
    predicts_object: bool


def stretched(probabilities: np.ndarray) -> np.ndarray:
    """The 8-bit map that papers save: from its own minimum to its own maximum, unless it is flat."""
    low, high = probabilities.min(), probabilities.max()
    return (((probabilities - low) / (high - low) if high > low else probabilities) * 255).astype(np.uint8)


def score_map(grey: np.ndarray, truth: np.ndarray, predicted: np.ndarray | None = None) -> MapScore:
    """Score 8-bit values against a boolean mask. IoU and Dice use `predicted`, by default the values above a half."""
    grey, truth = np.ascontiguousarray(grey), np.ascontiguousarray(truth)
    quadrants = _quadrants(truth)
    by_quadrant = np.stack([_histograms(grey[quadrant], truth[quadrant]) for quadrant in quadrants])
    histograms = by_quadrant.sum(0)
    background, target = histograms
    area = target.sum()
    levels = _levels(background + target)

    thresholds = (levels * 255).astype(np.uint8)
    false_alarms, hits = (np.bincount(thresholds, counts, 256)[::-1].cumsum()[::-1] for counts in histograms)
    adaptive = levels >= _adaptive_threshold(levels, background + target, grey)
    hits, false_alarms = np.append(hits, target[adaptive].sum()), np.append(false_alarms, background[adaptive].sum())
    e = _e_measure(hits, false_alarms, area, truth.size)
    precision, recall = hits / np.maximum(hits + false_alarms, 1), hits / max(area, 1)
    f = (1 + _BETA_SQUARED) * precision * recall / np.where(hits > 0, _BETA_SQUARED * precision + recall, 1)

    if predicted is None:
        overlap, predicted_area = target[128:].sum(), histograms[:, 128:].sum()
    else:
        overlap, predicted_area = np.count_nonzero(predicted & truth), np.count_nonzero(predicted)
    both = area + predicted_area
    values = {
        "S": _s_measure(levels, by_quadrant, quadrants, grey),
        "wF": weighted_f(grey, levels, truth, background @ levels) if area else 0.0,
        "MAE": (background @ levels + target @ (1 - levels)) / truth.size,
        "adpE": e[-1],
        "adpF": f[-1],
        "IoU": overlap / (both - overlap) if both else 1.0,
        "Dice": 2 * overlap / both if both else 1.0,
    }
    curves = np.stack([e, f, precision, recall])[:, :-1]
    return MapScore(
        {name: float(value) for name, value in values.items()}, curves, area / truth.size, bool(predicted_area)
    )


def _quadrants(truth: np.ndarray) -> list[Quadrant]:
    """Cut just past the object's centre, as the MATLAB original does."""
    sums = [cv2.reduce(truth.view(np.uint8), axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S).ravel() for axis in (1, 0)]
    row, column = (round(counts @ np.arange(len(counts), dtype=float) / max(counts.sum(), 1)) + 1 for counts in sums)
    return [(rows, columns) for rows in np.s_[:row, row:] for columns in np.s_[:column, column:]]


def _histograms(grey: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(2, 256): background, then object."""
    counts = np.zeros((2, 256))
    band = max(2**24 // max(grey.shape[1], 1), 1)  # OpenCV counts in float32
    for top in range(0, len(grey) if grey.size else 0, band):
        values, inside = grey[top : top + band], truth[top : top + band].view(np.uint8)
        counts[0] += cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()
        x, y, width, height = cv2.boundingRect(inside)
        if width:
            box = np.s_[y : y + height, x : x + width]
            counts[1] += cv2.calcHist([values[box]], [0], inside[box], [256], [0, 256]).ravel()
    counts[0] -= counts[1]
    return counts


def _levels(histogram: np.ndarray) -> np.ndarray:
    """What each 8-bit value stands for once the map is stretched."""
    levels = np.arange(256) / 255
    low, high = levels[np.flatnonzero(histogram)[[0, -1]]]
    return ((levels - low) / (high - low)).clip(0, 1) if high > low else levels


def _adaptive_threshold(levels: np.ndarray, histogram: np.ndarray, grey: np.ndarray) -> float:
    threshold = 2 * (histogram @ levels) / grey.size
    if threshold and np.abs(levels[histogram > 0] - threshold).min() < 1e-12:
        # On a tie, rounding decides; round as the reference does.
        threshold = 2 * levels[grey].mean()
    return min(threshold, 1)


def _e_measure(hits: np.ndarray, false_alarms: np.ndarray, area: float, size: int) -> np.ndarray:
    predicted = hits + false_alarms
    if area in (0, size):
        return (predicted if area else size - predicted) / max(size - 1, 1)
    total = np.zeros(len(hits))
    cases = (hits, 1, 1), (false_alarms, 1, 0), (area - hits, 0, 1), (size - area - false_alarms, 0, 0)
    for count, said, true in cases:
        a, b = said - predicted / size, true - area / size
        total += count * (1 + 2 * a * b / (a * a + b * b + EPS)) ** 2 / 4
    return total / (size - 1)


def _s_measure(levels: np.ndarray, by_quadrant: np.ndarray, quadrants: list[Quadrant], grey: np.ndarray) -> float:
    background, target = by_quadrant.sum(0)
    share = target.sum() / grey.size
    if share in (0, 1):
        return float((target @ levels + background @ (1 - levels)) / grey.size)
    objects = share * _object_score(levels, target) + (1 - share) * _object_score(1 - levels, background)
    regions = sum(
        counts.sum() / grey.size * _similarity(levels, counts, grey, quadrant)
        for counts, quadrant in zip(by_quadrant, quadrants, strict=True)
        if counts.any()
    )
    return max(0.0, (objects + regions) / 2)


def _object_score(levels: np.ndarray, histogram: np.ndarray) -> float:
    count = histogram.sum()
    mean = histogram @ levels / count
    deviation = np.sqrt(histogram @ (levels - mean) ** 2 / max(count - 1, 1))
    return float(2 * mean / (mean**2 + 1 + deviation + EPS))


def _similarity(levels: np.ndarray, counts: np.ndarray, grey: np.ndarray, quadrant: Quadrant) -> float:
    background, target = counts
    histogram, size = background + target, counts.sum()
    if not (background.any() and target.any()):
        present = levels[histogram > 0]
        if len(present) > 1:
            return 0.0
        # The reference scores a flat region 1 only if its mean comes out without rounding.
        return float(present[0] in (0, 1) or levels[grey][quadrant].mean() == present[0])
    x, y = histogram @ levels / size, target.sum() / size
    variances = (histogram @ (levels - x) ** 2 + size * y * (1 - y)) / (size - 1)
    covariance = ((1 - y) * target - y * background) @ (levels - x) / (size - 1)
    return float(4 * x * y * covariance / ((x**2 + y**2) * variances + EPS))
