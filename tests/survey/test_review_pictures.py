"""What is written for the review page to show."""

import re

import cv2
import numpy as np
import pytest

from mmcamo.inference.result import Result
from mmcamo.survey.review import outline_of, pictures


@pytest.mark.parametrize("seed", range(5))
def test_an_outline_fills_to_its_mask(seed):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(150, 200)), (0, 0), 12)
    patch = noise > 0  # several parts, some with holes
    rings = [
        np.cumsum(np.array(re.findall(r"-?\d+", ring), int).reshape(-1, 2), axis=0).astype(np.int32)
        for ring in outline_of(patch, (30, 10, 200, 150)).split("z")[:-1]
    ]
    filled = cv2.fillPoly(np.zeros((160, 230), np.uint8), rings, 1)[10:, 30:] > 0
    assert (filled & patch).sum() / (filled | patch).sum() > 0.95


@pytest.mark.parametrize(
    ("width", "has_find", "clip", "full"),
    [(1500, True, False, True), (1500, False, True, True), (1500, False, False, False), (1280, True, False, False)],
)
def test_a_full_copy_is_written_only_where_no_other_picture_has_the_photos_own_pixels(width, has_find, clip, full):
    photo = np.random.default_rng(0).integers(0, 256, (100, width, 3), np.uint8)
    probabilities = np.zeros((100, width), np.float32)
    probabilities[20:80, 50:150] = has_find
    written = dict(pictures("a/b", Result.from_probabilities(photo, probabilities, 0.5, "object"), clip))
    assert (written["review/thumbnails/a/b.jpg"].shape[1], written["review/photos/a/b.jpg"].shape[1]) == (320, 1280)
    assert np.array_equal(written.get("review/full/a/b.jpg"), photo) == full
