"""COCO's run-length encoding, through pycocotools."""

import warnings
from typing import Any

import cv2
import numpy as np
from pycocotools import mask as coco_mask

Rle = dict[str, Any]

# pycocotools 2.0 predates NumPy 2's __array__ signature, and warns on every decode.
warnings.filterwarnings("ignore", "__array__ implementation doesn't accept a copy keyword", module="pycocotools")


def encode(mask: np.ndarray) -> Rle:
    # OpenCV reaches column order many times faster than np.asfortranarray.
    return _as_json(coco_mask.encode(cv2.transpose(np.ascontiguousarray(mask).view(np.uint8)).T))


def encode_patch(patch: np.ndarray, at: tuple[int, int], shape: tuple[int, int]) -> Rle:
    """Encode a mask that is empty outside a patch at (x, y), in time that does not grow with the whole."""
    framed = np.pad(patch.T, ((0, 0), (1, 1)))
    columns, rows = np.divmod(np.flatnonzero(framed[:, 1:] != framed[:, :-1]), patch.shape[0] + 1)
    changes, times = np.unique((columns + at[0]) * shape[0] + rows + at[1], return_counts=True)
    # A run that ends at the foot of one column and starts again at the head of the next is one run.
    changes = changes[(times == 1) & (changes < shape[0] * shape[1])]
    counts = np.diff(changes, prepend=0, append=shape[0] * shape[1]).tolist()
    return _as_json(coco_mask.frPyObjects({"size": list(shape), "counts": counts}, *shape))


def encode_each(ids: np.ndarray) -> list[Rle]:
    """A mask for each number but 0, in rising order, in time that grows with their boxes and not with the whole."""
    from scipy import ndimage

    present = np.unique(ids)
    ranks = np.searchsorted(present, ids) + int(present[0] != 0)
    return [
        encode_patch(ranks[rows, columns] == rank, (columns.start, rows.start), (ids.shape[0], ids.shape[1]))
        for rank, (rows, columns) in enumerate(ndimage.find_objects(ranks), 1)
    ]


def union(masks: list[Rle]) -> Rle:
    return coco_mask.merge(masks)


def subtract(mask: Rle, hole: Rle) -> Rle:
    runs = run_lengths(hole["counts"].decode() if isinstance(hole["counts"], bytes) else hole["counts"])
    # Runs alternate between outside and inside, so an empty first run swaps the two.
    outside = coco_mask.frPyObjects({"size": hole["size"], "counts": [0, *runs]}, *hole["size"])
    return coco_mask.merge([mask, outside], intersect=True)


def _as_json(rle: Rle) -> Rle:
    return {"size": [int(side) for side in rle["size"]], "counts": rle["counts"].decode()}


def decode(rle: Rle) -> np.ndarray:
    return cv2.transpose(coco_mask.decode(rle).T).view(bool)


def from_segmentation(segmentation: Any, shape: tuple[int, int]) -> Rle:
    if isinstance(segmentation, list):
        return coco_mask.merge(coco_mask.frPyObjects(segmentation, *shape))
    if isinstance(segmentation["counts"], list):
        return coco_mask.frPyObjects(segmentation, *segmentation["size"])
    return segmentation


def area(rle: Rle) -> int:
    return int(coco_mask.area(rle))


def box(rle: Rle) -> list[float]:
    """x, y, width, height."""
    return coco_mask.toBbox(rle).tolist()


def run_lengths(text: str) -> list[int]:
    """Unpack a compressed RLE, to check it: pycocotools offers no way, and overruns its buffer on a bad one."""
    runs: list[int] = []
    value = shift = 0
    for character in text:
        code = ord(character) - 48
        if not 0 <= code < 64 or shift > 30:
            return []
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return [] if shift else runs
