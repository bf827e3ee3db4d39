"""From a map of probabilities to objects: pieces that lie close together are one animal, and specks are none.

The defaults were chosen on photos held out of CAMO's training set; docs/predicting.md gives the figures.
"""

import math

import cv2
import numpy as np

Box = tuple[int, int, int, int]  # x, y, width, height

LEAST_SHARE = 0.001  # of the photo, or of a tile: the default for the smallest object
SHARE_OF_LARGEST = 0.05  # by default, a thing that is smaller than this beside the largest is a speck too
GAP = 0.1  # pieces are joined across this share of their size, which is the square root of the area


def least_area(shape: tuple[int, ...], min_area: int | None, tile: int | None) -> int:
    if min_area is not None:
        return min_area
    seen = math.prod(min(side, tile or side) for side in shape[:2])
    return math.ceil(LEAST_SHARE * seen)


def objects_in(
    probabilities: np.ndarray, threshold: float, min_area: int | None = None, tile: int | None = None
) -> list[tuple[Box, np.ndarray]]:
    """Each object's box, and its mask inside that box."""
    mask = (probabilities > threshold).view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return []
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask[top : top + height, left : left + width])
    areas = statistics[:, cv2.CC_STAT_AREA]
    least = least_area(mask.shape, min_area, tile)
    groups = _join(parts, statistics, least)
    sizes = [areas[group].sum() for group in groups]
    if min_area is None and tile is None and groups:
        least = max(least, SHARE_OF_LARGEST * max(sizes))
    objects = []
    for group, size in zip(groups, sizes, strict=True):
        if size >= least:
            x, y = statistics[group, :2].min(axis=0).tolist()
            right, bottom = (statistics[group, :2] + statistics[group, 2:4]).max(axis=0).tolist()
            window = parts[y:bottom, x:right]
            patch = window == group[0] if len(group) == 1 else np.isin(window, group)
            objects.append(((left + x, top + y, right - x, bottom - y), patch))
    return objects


def blank_score(probabilities: np.ndarray, threshold: float, min_area: int | None, tile: int | None) -> float:
    """The probability that an area as large as the smallest object reaches, and at most the threshold."""
    step = max(1, round(math.sqrt(least_area(probabilities.shape, min_area, tile)) / 8))
    values = probabilities[::step, ::step].ravel()
    rank = min(max(least_area(probabilities.shape, min_area, tile) // step**2, 1), values.size)
    return min(float(np.partition(values, -rank)[-rank]), threshold)


def _join(parts: np.ndarray, statistics: np.ndarray, least: int) -> list[list[int]]:
    """Each piece that is not yet taken, the largest first, takes those within its reach.

    A piece that was taken reaches no further, so that a row of animals does not become one.
    """
    areas = statistics[:, cv2.CC_STAT_AREA]
    taken = np.zeros(len(areas), bool)
    taken[0] = True  # the background
    groups = []
    for part in (1 + np.argsort(-areas[1:], kind="stable")).tolist():
        if areas[part] < least / 4:
            break  # dust does not add up to an animal
        if taken[part]:
            continue
        taken[part] = True
        near = [] if taken.all() else _within_reach(parts, part, statistics[part])
        groups.append([part, *(each for each in near if not taken[each])])
        taken[groups[-1]] = True
    return groups


def _within_reach(parts: np.ndarray, part: int, statistics: np.ndarray) -> list[int]:
    x, y, width, height, area = statistics.tolist()
    reach = GAP * math.sqrt(area)
    margin = math.ceil(reach)
    window = parts[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]
    distances = cv2.distanceTransform((window != part).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    return np.unique(window[(distances <= reach) & (distances > 0)]).tolist()
