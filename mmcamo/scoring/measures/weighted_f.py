"""The weighted F-measure (Margolin, Zelnik-Manor and Tal, 2014), computed only where the object is near."""

import cv2
import numpy as np

EPS = float(np.spacing(1))

_RADIUS = 3
_GAUSSIAN = cv2.getGaussianKernel(2 * _RADIUS + 1, 5, cv2.CV_32F)
# A false alarm's weight is 2 - 2^(-distance / 5), and taking 2 from here on moves the score by under 5e-7.
_REACH = 90
# The steps to the nearest object pixel from within the Gaussian's reach. Ties fall as in SciPy's distance transform.
_STEPS = np.array(sorted((y * y + x * x, x, y) for y in range(-4, 5) for x in range(-4, 5) if x or y))
# For each of the nine columns around a pixel, and each pattern of nine object pixels in it: the first step to hit.
_HITS = (_STEPS[:, 1] == np.arange(-4, 5)[:, None, None]) & (np.arange(512)[:, None] >> (_STEPS[:, 2] + 4) & 1 == 1)
_FIRST_STEP = np.where(_HITS.any(-1), _HITS.argmax(-1), len(_STEPS)).astype(np.uint8)


def weighted_f(grey: np.ndarray, levels: np.ndarray, truth: np.ndarray, background_sum: float) -> float:
    """`levels` gives each 8-bit value's meaning, and `background_sum` their sum outside the object."""
    inside = truth.view(np.uint8)
    table = levels.astype(np.float32)
    box = cv2.boundingRect(inside)
    near = _around(box, _RADIUS)
    missed = _missed(cv2.LUT(grey[near], 1 - table), truth[near])
    false_alarms = 2 * background_sum
    if background_sum:
        reach = _around(box, _REACH)
        # Most maps are 0 far from the object, where distances then do not matter.
        marked = _around(cv2.boundingRect(grey[reach] | inside[reach]), 0)
        false_alarms -= _discount(grey[reach][marked], table, inside[reach][marked])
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
    _, right, down = _STEPS[_nearest_steps(inside, rows, columns)].T
    errors[rows, columns] = errors[rows + down, columns + right]
    smoothed = cv2.sepFilter2D(errors, -1, _GAUSSIAN, _GAUSSIAN, borderType=cv2.BORDER_CONSTANT)
    return _sum_where(np.minimum(errors, smoothed, out=smoothed), inside)


def _nearest_steps(inside: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """For each of these pixels, the first of _STEPS that lands on the object."""
    framed = cv2.copyMakeBorder(inside, 0, 0, 4, 4, cv2.BORDER_CONSTANT, value=0)
    patterns = cv2.sepFilter2D(framed, cv2.CV_16S, np.ones(1), 2.0 ** np.arange(9), borderType=cv2.BORDER_CONSTANT)
    places = rows * framed.shape[1] + columns
    return np.min([first.take(patterns.take(places + column)) for column, first in enumerate(_FIRST_STEP)], axis=0)


def _discount(grey: np.ndarray, table: np.ndarray, inside: np.ndarray) -> float:
    """How much the false alarms are let off for lying close to the object."""
    outside = 1 - inside
    uses_ipp = cv2.ipp.useIPP()
    cv2.ipp.setUseIPP(False)  # in this thread alone. Intel's version takes a third longer.
    distances = cv2.distanceTransform(outside, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    cv2.ipp.setUseIPP(uses_ipp)
    np.minimum(distances, 2 * _REACH, out=distances)  # spares the exponential its slow, tiny numbers
    # OpenCV's last digits depend on its number of threads. The squares are whole numbers, so rounding them settles it.
    np.sqrt(np.rint(np.square(distances, out=distances), out=distances), out=distances)
    nearness = np.exp2(distances * np.float32(-0.2), out=distances)
    nearness *= cv2.LUT(grey, table)
    return _sum_where(nearness, outside)


def _sum_where(values: np.ndarray, mask: np.ndarray) -> float:
    """In NumPy, because OpenCV splits a sum between its threads, and the last digit then depends on their number."""
    values *= mask
    return float(values.sum(axis=1).sum(dtype=np.float64))
