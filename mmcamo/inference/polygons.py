"""A mask as polygons that a person can edit: as few corners as keep its shape."""

from collections.abc import Callable
from functools import reduce

import cv2
import numpy as np
from PIL import Image, ImageDraw

from mmcamo.data import rle

Polygon = np.ndarray  # (corners, 2) of x and y
Fill = Callable[[list[Polygon], tuple[int, int]], np.ndarray]

_LEAST_IOU = 0.985


def labelme_polygons(mask: np.ndarray) -> list[Polygon]:
    """One for each part. LabelMe fills a polygon with its line, so the corners are the outermost pixels."""
    return _simplest(mask, _parts(mask), _fill_as_labelme)


def yolo_polygon(mask: np.ndarray) -> Polygon:
    """One for all parts, which are joined by seams. The corners are pixels, as for LabelMe."""
    return _simplest(mask, _parts(mask), _fill_as_yolo, single=True)[0]


def coco_polygons(mask: np.ndarray) -> list[Polygon]:
    """One for each part. COCO fills the pixels whose centres are inside, so the line runs between pixels."""
    doubled = mask.repeat(2, axis=0).repeat(2, axis=1)
    return _simplest(mask, [[(ring + 1) // 2 for ring in part] for part in _parts(doubled)], _fill_as_coco)


def _parts(mask: np.ndarray) -> list[list[Polygon]]:
    """For each part its outer ring, then those of its holes."""
    rings, family = cv2.findContours(np.ascontiguousarray(mask).view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    parents = family[0, :, 3].tolist()
    parts = {index: [ring[:, 0]] for index, ring in enumerate(rings) if parents[index] < 0}
    for ring, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            parts[parent].append(ring[:, 0])
    return list(parts.values())


def _simplest(mask: np.ndarray, parts: list[list[Polygon]], fill: Fill, single: bool = False) -> list[Polygon]:
    tolerance = np.sqrt(np.count_nonzero(mask)) / 100  # in pixels
    while True:
        polygons = [reduce(_joined, [_simplified(ring, tolerance) for ring in part]) for part in parts]
        if single:
            polygons = [reduce(_joined, polygons)]
        if tolerance == 0:
            return polygons
        filled = fill(polygons, mask.shape[:2])
        if np.count_nonzero(filled & mask) >= _LEAST_IOU * np.count_nonzero(filled | mask):
            return polygons
        tolerance = 0.7 * tolerance if tolerance > 0.6 else 0


def _simplified(ring: Polygon, tolerance: float) -> Polygon:
    fewer = cv2.approxPolyDP(ring, tolerance, closed=True)[:, 0] if tolerance else ring
    ring = fewer if len(fewer) >= 3 else ring
    return ring if len(ring) >= 3 else ring[[0, -1, -1]]  # the tools want three corners


def _joined(first: Polygon, second: Polygon) -> Polygon:
    """None of the formats has holes, so the line crosses over where two rings are nearest, and back the same way."""
    from scipy.spatial import KDTree  # here, or each `predict` would wait for it

    distances, nearest = KDTree(first).query(second)
    there = int(np.argmin(distances))
    here = nearest[there]
    return np.concatenate([first[: here + 1], second[there:], second[: there + 1], first[here:]])


def _fill_as_labelme(polygons: list[Polygon], shape: tuple[int, int]) -> np.ndarray:
    canvas = Image.new("L", shape[::-1])
    for polygon in polygons:
        ImageDraw.Draw(canvas).polygon(polygon.ravel().tolist(), fill=1, outline=1)
    return np.asarray(canvas) > 0


def _fill_as_yolo(polygons: list[Polygon], shape: tuple[int, int]) -> np.ndarray:
    return cv2.fillPoly(np.zeros(shape, np.uint8), polygons, 1) > 0


def _fill_as_coco(polygons: list[Polygon], shape: tuple[int, int]) -> np.ndarray:
    return rle.decode(rle.from_segmentation([polygon.ravel().tolist() for polygon in polygons], shape))
