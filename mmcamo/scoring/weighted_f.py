"""The weighted F-measure (Margolin, Zelnik-Manor and Tal, 2014), computed only where the object is near."""

import cv2
import numpy as np

EPS = float(np.spacing(1))

_RADIUS = 3
_GAUSSIAN = cv2.getGaussianKernel(2 * _RADIUS + 1, 5, cv2.CV_32F)
# A false alarm's weight is 2 - 2^(-distance / 5), and taking 2 from here on moves the score by under 5e-7.
_REACH = 90
# The steps to the nearest object pixel from within the Gaussian's reach. Ties fall as in SciPy's distance transform.
_STEPS = np.array(sorted((y * y + x * x, x, y) for y in range(-4, 5) for x in range(-4, 5) if 0 < y * y + x * x <= 18))


def weighted_f(grey: np.ndarray, levels: np.ndarray, truth: np.ndarray, background_sum: float) -> float:
    """`levels` gives each 8-bit value's meaning, and `background_sum` their sum outside the object."""
    inside = truth.view(np.uint8)
    table = levels.astype(np.float32)
    box = cv2.boundingRect(inside)
    near = _around(box, _RADIUS)
    missed = _missed(cv2.LUT(grey[near], 1 - table), truth[near])
    false_alarms = 2 * background_sum
    if background_sum:
        false_alarms -= _discount(grey[_around(box, _REACH)], table, inside[_around(box, _REACH)])
    area = np.count_nonzero(truth[near])
    recall, precision = 1 - missed / area, (area - missed) / (area - missed + false_alarms + EPS)
    return 2 * recall * precision / (recall + precision + EPS)


def _around(box: tuple[int, ...], margin: int) -> tuple[slice, slice]:
    x, y, width, height = box
    return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]


def _missed(errors: np.ndarray, truth: np.ndarray) -> float:
    """The object's summed error, where a pixel among better neighbours is forgiven down to their level."""
    inside = np.ascontiguousarray(truth).view(np.uint8)
    rim = cv2.dilate(inside, np.ones((2 * _RADIUS + 1,) * 2, np.uint8)) > inside
    rows, columns = np.divmod(np.flatnonzero(rim), rim.shape[1])
    framed = np.pad(truth, 4)
    pending, places = np.arange(len(rows)), (rows + 4) * framed.shape[1] + columns + 4
    nearest = np.zeros(len(rows), np.intp)
    for index, (_, x, y) in enumerate(_STEPS.tolist()):
        hit = framed.ravel().take(places + (y * framed.shape[1] + x))
        nearest[pending[hit]] = index
        pending, places = pending[~hit], places[~hit]
        if not len(pending):
            break
    errors[rows, columns] = errors[rows + _STEPS[nearest, 2], columns + _STEPS[nearest, 1]]
    smoothed = cv2.sepFilter2D(errors, -1, _GAUSSIAN, _GAUSSIAN, borderType=cv2.BORDER_CONSTANT)
    return float(np.minimum(errors, smoothed, out=smoothed)[truth].sum(dtype=np.float64))


def _discount(grey: np.ndarray, table: np.ndarray, inside: np.ndarray) -> float:
    """How much the false alarms are let off for lying close to the object."""
    outside = 1 - inside
    distances = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    np.minimum(distances, 2 * _REACH, out=distances)  # spares the exponential its slow, tiny numbers
    # OpenCV's last digits depend on its number of threads. The squares are whole numbers, so rounding them settles it.
    np.sqrt(np.rint(np.square(distances, out=distances), out=distances), out=distances)
    nearness = np.exp2(distances * np.float32(-0.2), out=distances)
    nearness *= cv2.LUT(grey, table)
    nearness *= outside
    return float(nearness.sum(dtype=np.float64))
