import cv2
import numpy as np
import pytest
from mmdet.structures.mask import BitmapMasks

from mmcamo.det import PasteAnimals


def views(*discs, count=25, **settings):
    """Of a photo whose animals are red, and whose mask has a part for each disc."""
    photo = np.random.default_rng(0).integers(0, 256, (160, 200, 3), np.uint8)
    parts = [cv2.circle(np.zeros((160, 200), np.uint8), (x, y), radius, 1, -1) for x, y, radius in discs]
    masks = BitmapMasks(parts, 160, 200)
    photo[..., 2] = 255 * masks.to_ndarray().any(axis=0)
    np.random.seed(0)
    step = PasteAnimals(size=128, night=0, **settings)
    return [step({"img": photo, "gt_masks": masks}) for _ in range(count)]


@pytest.mark.parametrize("discs", [[(60, 80, 30)], [(60, 80, 30), (150, 60, 20)], []])
def test_each_animals_pixel_belongs_to_one_instance(discs):
    for view in views(*discs, crowds=6, close_ups=0):
        covered, red = view["gt_masks"].to_ndarray().sum(axis=0), view["img"][..., 2] > 150
        assert view["img"].shape == (128, 128, 3) and covered.max() <= 1
        assert not (red & (cv2.dilate(covered.astype(np.uint8), None, iterations=2) == 0)).any()
        assert len(view["gt_bboxes"]) == len(view["gt_bboxes_labels"]) == len(view["gt_masks"])


def test_crowds_touch_and_range_from_small_to_large():
    crowds = [view["gt_masks"].to_ndarray() for view in views((60, 80, 30), count=40, crowds=9, fixed=False)]
    parts = [cv2.connectedComponents(masks.any(axis=0).view(np.uint8))[1].max() for masks in crowds]
    assert sum(len(masks) > count for masks, count in zip(crowds, parts, strict=True)) > 15
    shares = [mask.mean() for masks in crowds for mask in masks]
    assert min(shares) < 0.01 and max(shares) > 0.15


def test_a_fragment_belongs_to_its_animal():
    (view,) = views((60, 80, 30), (110, 80, 5), count=1, crowds=0, distant=0, close_ups=0, negatives=0, decoys=0)
    (mask,) = view["gt_masks"].to_ndarray()
    assert cv2.connectedComponents(mask)[1].max() == 2
