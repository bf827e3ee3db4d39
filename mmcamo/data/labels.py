"""A sample's truth, whatever file it comes from. Training, testing, scoring and checking all read it here."""

from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.data import rle
from mmcamo.data.formats.mask_forms import IGNORE, read_instance_ids, read_mask
from mmcamo.data.formats.outlines import Size
from mmcamo.data.images.photos import Header, read_header
from mmcamo.data.images.resizing import turn
from mmcamo.data.sets import Sample
from mmcamo.support.errors import UserError


class Instance(NamedTuple):
    category: str
    rle: rle.Rle
    crowd: bool = False
    area: float | None = None  # as a COCO file states it


def read_labels(sample: Sample) -> np.ndarray:
    """Bytes at the label's own size: 0 for background, 1 for object, 255 for pixels to ignore."""
    if sample.outlines is None:
        assert sample.mask is not None
        return turn(read_mask(sample.mask, sample.form), sample.orientation)
    size = _size(sample)
    labels = np.zeros(size, np.uint8)
    for void, label in ((True, IGNORE), (False, 1)):
        if shapes := [each.shape.draw(size) for each in sample.outlines.annotations if each.void == void]:
            labels[rle.decode(rle.union(shapes))] = label
    return turn(labels, sample.orientation)


def read_instances(sample: Sample) -> tuple[list[Instance], Size]:
    """The instances, and the shape of their masks."""
    if sample.outlines is None:
        ids = _ids(sample)
        return [Instance("object", each) for each in rle.encode_each(ids)], (ids.shape[0], ids.shape[1])
    size, instances = _size(sample), []
    for each in sample.outlines.annotations:
        if not each.void:
            encoded = each.shape.draw(size)
            if sample.orientation != 1:
                encoded = rle.encode(turn(rle.decode(encoded), sample.orientation))
            instances.append(Instance(each.category, encoded, each.crowd, each.area))
    return instances, Header(size, sample.orientation).shape


def count_instances(sample: Sample) -> int:
    if sample.outlines is not None:
        return sum(not each.crowd and not each.void for each in sample.outlines.annotations)
    return int(np.count_nonzero(np.unique(_ids(sample))))


def _size(sample: Sample) -> Size:
    """Of the picture on which the outlines were drawn."""
    assert sample.outlines is not None
    if sample.outlines.size:
        return sample.outlines.size
    if sample.image is None:
        problem = f"the image with id {sample.outlines.id} in {sample.label_file} has no clear size"
        raise UserError(problem, "Give it a width and a height, or add the photo.")
    return read_header(sample.image).shape


def _ids(sample: Sample) -> np.ndarray:
    if sample.kind == "parts":
        return cv2.connectedComponents((read_labels(sample) == 1).view(np.uint8))[1]
    assert sample.mask is not None
    return turn(read_instance_ids(sample.mask, sample.form), sample.orientation)
