import numpy as np
import pytest
import torch
from mmdet.structures.mask import BitmapMasks

from mmcamo.det.dcnet.seeded import centre_map, strongest_peaks, without_overlaps
from mmcamo.det.views import PickInstanceView


@pytest.mark.parametrize("seed", range(5))
def test_seeds_are_the_highest_local_maxima(seed):
    logits = torch.rand(1, 1, 9, 12, generator=torch.Generator().manual_seed(seed))
    grid = logits[0, 0]
    peaks = [
        (float(grid[y, x]), y * 12 + x)
        for y in range(9)
        for x in range(12)
        if grid[y, x] == grid[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max()
    ]
    scores, seeds = strongest_peaks(logits, len(peaks) + 3)
    assert seeds[0, : len(peaks)].tolist() == [index for _, index in sorted(peaks, reverse=True)]
    assert (scores[0, len(peaks) :] < -5).all()


def test_a_map_with_fewer_pixels_than_prototypes_has_seeds_for_all():
    _, seeds = strongest_peaks(torch.zeros(2, 1, 2, 2), 10)
    assert seeds.shape == (2, 10)
    assert set(seeds[0].tolist()) == {0, 1, 2, 3}


def test_each_instance_has_its_centre_inside_it():
    masks = torch.zeros(3, 64, 64)
    masks[0, 4:24, 4:24] = 1  # a square, whose middle is pixel (3, 3) of the map
    masks[1, 32:60, 32:60] = 1
    masks[1, 40:52, 40:52] = 0  # a ring, whose middle is not on it
    masks[2, 1, 61] = 1  # a speck
    centres = centre_map(masks, (16, 16))
    assert centres[3, 3] == centres[0, 15] == centres[8:15, 8:15].max() == 1
    assert centres[10:13, 10:13].max() == 0
    assert centre_map(masks[:0], (16, 16)).sum() == 0


def test_a_photo_has_a_few_fixed_views_with_their_instances():
    masks = np.zeros((2, 120, 160), np.uint8)
    masks[0, 20:70, 30:70] = masks[1, 60:110, 90:140] = 1
    photo = np.stack([masks[0], masks[1], 0 * masks[0]], -1) * 255  # each class has a channel
    step, seen = PickInstanceView(96, views=4), set()
    np.random.seed(0)
    for _ in range(40):
        truth = {"gt_masks": BitmapMasks(masks, 120, 160), "gt_bboxes_labels": np.arange(2)}
        view = step({"img": photo, "gt_ignore_flags": np.zeros(2, bool), **truth})
        seen.add(view["img"].tobytes())
        assert len(view["gt_masks"]) == 2
        for mask, label in zip(view["gt_masks"].to_ndarray(), view["gt_bboxes_labels"], strict=True):
            drawn = view["img"][..., label] > 128
            assert (drawn & mask).sum() / (drawn | mask).sum() > 0.9
    assert len(seen) == 4


def test_a_pixel_goes_to_the_best_claim_and_a_doubtful_prototype_takes_none():
    masks = torch.tensor([[9.0, 5, 2, -3, -3], [-9, 1, 6, 4, -1], [12, 12, 12, 12, -2]])[None, :, None]
    classes = torch.tensor([[[4.0, 0], [4, 0], [-4, 0]]])
    kept = without_overlaps(classes, masks)[0, :, 0] > 0
    assert kept.int().tolist() == [[1, 1, 0, 0, 0], [0, 0, 1, 1, 0], [0, 0, 0, 0, 0]]
