"""A sample's truth, whatever file it comes from. Training, testing, scoring and checking all read it here."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data import rle
from mmcamo.data.images import Header, read_header, turn
from mmcamo.data.masks import MaskFile, instance_ids, load_mask, object_labels
from mmcamo.data.sets import Sample
from mmcamo.errors import UserError


class Instance(NamedTuple):
    category: str
    rle: rle.Rle
    crowd: bool = False
    area: float | None = None  # as a COCO file states it


def unlikeness(first: tuple[int, ...], second: tuple[int, ...]) -> float:
    """How many times more elongated one shape is than the other."""
    return math.exp(abs(math.log(first[0] * second[1] / (first[1] * second[0]))))


def orientation_for(shape: tuple[int, ...], photo: Header | None) -> int:
    """The photo's rotation, if labels of this shape fit only its unrotated pixels."""
    if photo and unlikeness(shape, photo.stored_shape) < unlikeness(shape, photo.shape):
        return photo.orientation
    return 1


def _header(sample: Sample) -> Header | None:
    return read_header(sample.image) if sample.image else None


def load_upright_mask(sample: Sample) -> MaskFile:
    assert sample.mask is not None
    mask = load_mask(sample.mask)
    return mask._replace(values=turn(mask.values, orientation_for(mask.values.shape, _header(sample))))


def coco_shape(sample: Sample) -> tuple[tuple[int, int], int]:
    """The shape in which a COCO entry's labels were drawn, and the rotation that makes them upright."""
    assert sample.coco is not None
    photo = _header(sample)
    sizes = [each.segmentation["size"] for each in sample.coco.annotations if isinstance(each.segmentation, dict)]
    shape = sample.coco.shape or (tuple(sizes[0]) if sizes else photo and photo.shape)
    if not shape or any(tuple(size) != shape for size in sizes):
        raise UserError(f"the COCO image with id {sample.coco.id} has no clear size", "Give it a width and a height.")
    if photo and shape not in (photo.shape, photo.stored_shape):
        raise UserError(
            f"the COCO image with id {sample.coco.id} is said to be {shape[1]}×{shape[0]}, "
            f"but {sample.image} is {photo.shape[1]}×{photo.shape[0]}",
            "Use the photo that was labelled, or export the labels again.",
        )
    return (shape[0], shape[1]), orientation_for(shape, photo)


def read_labels(sample: Sample) -> np.ndarray:
    """Bytes at the mask's own size: 0 for background, 1 for object, 255 for pixels to ignore."""
    if sample.kind == "COCO":
        instances, shape = read_instances(sample)
        union = np.zeros(shape, bool)
        for instance in instances:
            union |= rle.decode(instance.rle)
        return union.view(np.uint8)
    return labels_of(sample, load_upright_mask(sample))


def labels_of(sample: Sample, mask: MaskFile) -> np.ndarray:
    if sample.kind == "instance masks":
        return (instance_ids(mask, sample.form) != 0).view(np.uint8)
    return object_labels(mask, sample.form)


def read_instances(sample: Sample) -> tuple[list[Instance], tuple[int, int]]:
    """The instances, and the shape of their masks."""
    if sample.coco is not None:
        shape, orientation = coco_shape(sample)
        instances = []
        for each in sample.coco.annotations:
            encoded = rle.from_segmentation(each.segmentation, shape)
            if orientation != 1:
                encoded = rle.encode(turn(rle.decode(encoded), orientation))
            instances.append(Instance(each.category, encoded, each.crowd, each.area))
        return instances, Header(shape, orientation).shape
    ids = _ids(sample)
    return [Instance("object", rle.encode(ids == value)) for value in np.unique(ids) if value], ids.shape[:2]


def count_instances(sample: Sample) -> int:
    if sample.coco is not None:
        return sum(not each.crowd for each in sample.coco.annotations)
    return int(np.count_nonzero(np.unique(_ids(sample))))


def _ids(sample: Sample) -> np.ndarray:
    mask = load_upright_mask(sample)
    if sample.kind == "parts":
        return cv2.connectedComponents((object_labels(mask, sample.form) == 1).view(np.uint8))[1]
    return instance_ids(mask, sample.form)
