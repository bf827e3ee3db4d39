"""Random masks in random forms and folders are read right or refused, and never misread."""

import cv2
import numpy as np
import pytest
from helpers import photo, save, white
from PIL import Image

from mmcamo.data.formats.mask_facts import CUT_AT_128
from mmcamo.data.labels import read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_training

SHAPE = (48, 64)


def two(mask, background, foreground, dtype=np.uint8):
    return np.array([background, foreground], dtype)[1 * mask]


def paletted(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def halves(mask, first, second):
    """The object in two values."""
    return (mask * np.where(np.arange(SHAPE[1]) % 16 < 8, first, second)).astype(np.uint8)


def with_void(mask):
    ring = cv2.dilate(white(mask), np.ones((3, 3), np.uint8)) > 0
    return np.where(mask, 1, white(ring)).astype(np.uint8)


# Each gives a picture and a suffix. The first group must never be refused when a whole set has one form.
CLEAR = [
    lambda mask: (white(mask), "png"),
    lambda mask: (white(mask), "bmp"),
    lambda mask: (white(mask), "gif"),
    lambda mask: (white(mask), "jpg"),
    lambda mask: (Image.fromarray(mask), "png"),
    lambda mask: (two(mask, 0, 1), "png"),
    lambda mask: (two(mask, 0, 2), "tif"),
    lambda mask: (two(mask, 0, 128), "png"),
    lambda mask: (two(mask, 0, 65535, np.uint16), "png"),
    lambda mask: (two(mask, 0, 1000, np.uint16), "png"),
    lambda mask: (two(mask, 0, 1, np.float32), "tif"),
    lambda mask: (halves(mask, 1, 2), "png"),
    lambda mask: (halves(mask, 200, 255), "png"),
    lambda mask: (with_void(mask), "png"),
    lambda mask: (cv2.GaussianBlur(white(mask), (3, 3), 0), "png"),
    lambda mask: (two(mask, (0, 0, 0), (255, 255, 255)), "png"),
    lambda mask: (two(mask, (0, 0, 0), (0, 128, 0)), "png"),
    lambda mask: (two(mask, (0, 0, 0), (255, 0, 0)), "jpg"),
    lambda mask: (paletted(mask, [(0, 0, 0), (128, 0, 0)]), "png"),
    lambda mask: (paletted(mask, [(255, 255, 255), (255, 0, 0)]), "png"),
    lambda mask: (paletted(~mask, [(255, 255, 255), (0, 0, 0)]), "png"),
    lambda mask: (two(mask, (0, 0, 0, 0), (255, 0, 0, 128)), "png"),
    lambda mask: (two(mask, (0, 0, 0, 255), (255, 255, 255, 255)), "png"),
    lambda mask: (np.dstack([photo(), white(mask)]), "png"),
]
UNCLEAR = [
    lambda mask: (two(mask, 1, 2), "png"),
    lambda mask: (two(mask, 7, 2), "png"),
    lambda mask: (two(mask, 0, 1), "jpg"),
    lambda mask: (two(mask, 0, 128), "jpg"),
    lambda mask: (two(mask, 50, 200), "png"),
    lambda mask: (two(mask, 128, 255), "png"),
    lambda mask: (halves(mask, 127, 255), "png"),
    lambda mask: (halves(mask, 127, 255), "jpg"),
    lambda mask: (two(mask, (68, 1, 84), (253, 231, 37)), "png"),
    lambda mask: (two(mask, (68, 1, 84), (253, 231, 37)), "jpg"),
    lambda mask: (two(mask, (255, 255, 255), (255, 0, 0)), "png"),
    lambda mask: (two(mask, (255, 255, 255), (255, 0, 0)), "jpg"),
    lambda mask: (two(mask, (0, 0, 255), (0, 0, 0)), "png"),
    lambda mask: (paletted(~mask, [(255, 0, 0), (255, 255, 255)]), "png"),
    lambda mask: (two(mask, (0, 0, 0, 255), (0, 0, 0, 0)), "png"),
    lambda mask: (two(mask, 255, 0), "png"),
    lambda mask: (photo(), "png"),
]
TREES = [
    ("images", "masks"),
    ("PNGImages", "PedMasks"),
    ("raw", "drawn"),
    ("frames/480p", "labels/2024"),
    ("a/x", "b/y"),
]
SUBFOLDERS = [
    *("reef", "forest_edge", "depth_10m", "train station", "Te Anau", "Ann Arbor", "Photos 2023", "test pit"),
    *("mask crab", "edge", "depth", "labels", "chameleon", "original site", "instance 2", "蟹", "01", "Val Gardena"),
]


def random_mask(random, may_be_empty):
    mask = np.zeros(SHAPE, np.uint8)
    for _ in range(random.integers(not may_be_empty, 4)):
        centre, axes = random.integers((8, 8), (56, 40)), random.integers(6, 15, 2)
        cv2.ellipse(mask, (centre.tolist(), (2 * axes).tolist(), float(random.integers(180))), 1, -1)
    return mask.view(bool)


@pytest.mark.parametrize("seed", range(90))
def test_true_masks_or_a_stop(tmp_path, seed):
    random = np.random.default_rng(seed)
    clear = seed % 3 == 0
    forms = [CLEAR[seed // 3 % len(CLEAR)]] if clear else random.choice(CLEAR + UNCLEAR, seed % 3, replace=False)
    images, masks = TREES[random.integers(len(TREES))]
    truth = {}
    for subfolder in random.choice(SUBFOLDERS, random.integers(1, 4), replace=False):
        for index in range(4):
            mask = random_mask(random, may_be_empty=index > 2)
            stored, suffix = forms[index % len(forms)](mask)
            save(tmp_path / masks / subfolder / f"{index}.{suffix}", stored)
            truth[save(tmp_path / images / subfolder / f"{index}.jpg", photo(len(truth)))] = mask

    selection = select_for_training(tmp_path, DatasetOptions(), instances=False)
    if selection.problems:
        assert not clear, selection.problems[0]
        return
    samples = [sample for found in selection.train + selection.val for sample in found.samples]
    assert sorted(sample.image for sample in samples) == sorted(truth)
    for sample in samples:
        # Smoothing and compression may move an edge by a pixel.
        edge = cv2.morphologyEx(white(truth[sample.image]), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        wrong = (read_labels(sample) == 1) != truth[sample.image]
        assert not (wrong & ~edge if sample.form.kind in CUT_AT_128 else wrong).any(), sample.mask
