"""From probabilities to objects: pieces close together are one animal, and faint things and doubtful specks are none.

The rules have versions, since a model file or a survey keeps those that it began with. Version 1 drops every speck.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

NEWEST_RULES = 2
LEAST_PIXELS = 16  # of a speck that counts
SHARE_OF_LARGEST = 0.05  # by default, a thing that is smaller than this beside the largest is a speck too
GAP = 0.05  # pieces are joined across this share of the larger one's size, which is the square root of its area
_BRIDGED_GAP = 0.15  # and across this share if the map is faintly on between them, as along a thin leg
_FAINT = 0.2  # of the threshold


class Specks(NamedTuple):
    share: float  # of the photo, or of a tile: by default, a smaller thing is a speck
    sure: float  # a speck with this score is an animal


AFTER_ONE_LOOK = Specks(share=0.001, sure=0.85)
# A real animal's score rises when it is enlarged. A small thing that is still in doubt then is mostly a leaf.
AFTER_A_CLOSER_LOOK = Specks(share=0.005, sure=0.9)


class Region(NamedTuple):
    score: float  # its mean probability
    box: tuple[int, int, int, int]  # x, y, width, height
    area: int
    patch: np.ndarray  # its mask inside its box


def count(
    probabilities: np.ndarray,
    threshold: float,
    min_area: int | None = None,
    tile: int | None = None,
    rules: int = NEWEST_RULES,
    seen_closely: bool = False,
) -> tuple[list[Region], float]:
    """The objects and, if there are none, a score of at most the threshold for how near the photo came to one."""
    seen = math.prod(min(side, tile or side) for side in probabilities.shape)
    specks = AFTER_A_CLOSER_LOOK if seen_closely else AFTER_ONE_LOOK
    least_area = math.ceil(specks.share * seen) if min_area is None else min_area
    keep_sure_specks = rules > 1 and min_area is None
    least_kept = min(LEAST_PIXELS, least_area) if keep_sure_specks else least_area
    regions = _regions(probabilities, threshold, least_kept, bridge=_FAINT * threshold if rules > 1 else threshold)

    # False alarms hover just above the threshold, while an animal lies well above it.
    keep_all = min_area is not None and min_area <= 1
    least_score = threshold if keep_all else min(1.5 * threshold, (1 + threshold) / 2)
    if seen_closely:  # a find that has passed a second look is too faint only beside a surer one
        least_score *= float(probabilities.max())
    objects = [each for each in regions if keep_all or each.score >= least_score]
    if objects and min_area is None and tile is None:
        least_area = max(least_area, math.ceil(SHARE_OF_LARGEST * max(each.area for each in objects)))
    objects = [each for each in objects if each.area >= least_area or (keep_sure_specks and each.score >= specks.sure)]
    if objects:
        return objects, 0.0
    if rules > 1:
        # The root spreads the many low peaks out, so that they still differ when they are rounded for a table.
        return [], 0.99 * threshold * math.sqrt(probabilities.max())
    nearest = max((each.score for each in regions), default=min(_level(probabilities, least_area), threshold))
    return [], nearest * threshold / least_score if least_score else 0.0


def _regions(probabilities: np.ndarray, threshold: float, least_area: int, bridge: float) -> list[Region]:
    mask = (probabilities > threshold).view(np.uint8)
    left, top, width, height = cv2.boundingRect(mask)
    if not width:
        return []
    window = np.s_[top : top + height, left : left + width]
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask[window])
    regions = []
    for group in _join(parts, statistics, least_area, probabilities[window] > bridge):
        area = int(statistics[group, cv2.CC_STAT_AREA].sum())
        if area >= least_area:
            x, y = statistics[group, :2].min(axis=0).tolist()
            right, bottom = (statistics[group, :2] + statistics[group, 2:4]).max(axis=0).tolist()
            inside = np.s_[y:bottom, x:right]
            patch = parts[inside] == group[0] if len(group) == 1 else np.isin(parts[inside], group)
            score = cv2.mean(probabilities[window][inside], patch.view(np.uint8))[0]
            regions.append(Region(score, (left + x, top + y, right - x, bottom - y), area, patch))
    return regions


def _level(probabilities: np.ndarray, area: int) -> float:
    """The probability that this many pixels reach, judged from a sample of them."""
    step = max(1, round(math.sqrt(area) / 8))
    values = probabilities[::step, ::step].ravel()
    rank = min(max(area // step**2, 1), values.size)
    return float(np.partition(values, -rank)[-rank])


def _join(parts: np.ndarray, statistics: np.ndarray, least: int, faint: np.ndarray) -> list[list[int]]:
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
        near = [] if taken.all() else _within_reach(parts, part, statistics[part], faint)
        groups.append([part, *(each for each in near if not taken[each])])
        taken[groups[-1]] = True
    return groups


def _within_reach(parts: np.ndarray, part: int, statistics: np.ndarray, faint: np.ndarray) -> list[int]:
    x, y, width, height, area = statistics.tolist()
    size = math.sqrt(area)
    margin = math.ceil(_BRIDGED_GAP * size)
    window = np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]
    own = parts[window] == part
    distances = cv2.distanceTransform((~own).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    _, islands = cv2.connectedComponents(faint[window].view(np.uint8))
    bridged = (islands == islands.flat[own.argmax()]) & (distances <= _BRIDGED_GAP * size)
    return np.unique(parts[window][((distances <= GAP * size) | bridged) & ~own]).tolist()
