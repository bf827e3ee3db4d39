import cv2
import numpy as np
import pytest
from helpers import blob, exif, photo, save, white
from PIL import Image

from mmcamo import UserError
from mmcamo.data import rle
from mmcamo.data.labels import read_instances, read_labels
from mmcamo.data.selection import select_for_training
from mmcamo.data.sets import DatasetOptions

MASK = blob()
IDS = (MASK * np.where(np.arange(64) < 28, 1, 2)).astype(np.uint8)
COLOURS = np.array([(0, 0, 0), (128, 0, 0), (0, 0, 90)], np.uint8)


def paletted(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(np.array(colours, np.uint8).tobytes())
    return image


def samples(root, masks, suffix="png", folder="masks", instances=False, **reading):
    for index, mask in enumerate(masks):
        save(root / "train" / "images" / f"{index}.jpg", photo(index))
        save(root / "train" / folder / f"{index}.{suffix}", mask)
    return select_for_training(root, DatasetOptions(**reading), instances).raise_on_problems().train[0].samples


SOFT = np.where(MASK, 129 + np.arange(64), np.arange(64) * 2 + 2).astype(np.uint8) * (cv2.dilate(white(MASK), None) > 0)
FORMS = {
    "0 and 255": white(MASK),
    "0 and 1": MASK.astype(np.uint8),
    "0 and 100": MASK * np.uint8(100),
    "1-bit": Image.fromarray(MASK),
    "16-bit": MASK * np.uint16(65535),
    "16-bit, 0 and 1": MASK.astype(np.uint16),
    "16-bit, large ids": IDS * np.uint16(1000),
    "a dark colour on black": COLOURS[2 * MASK],
    "soft edges": SOFT,
    "16-bit soft edges": SOFT * np.uint16(257),
    "grey levels": np.where(MASK, 100 + 50 * IDS, np.eye(48, 64) * 128).astype(np.uint8),
    "grey as RGB": np.dstack([SOFT] * 3),
    "opaque RGBA": np.dstack([SOFT] * 3 + [np.full_like(SOFT, 255)]),
    "palette": paletted(IDS, COLOURS),
    "palette with a coloured background": paletted(IDS, [(68, 1, 84), (33, 145, 140), (253, 231, 37)]),
    "palette from an optimiser, white first": paletted(~MASK, [(255, 255, 255), (0, 0, 0)]),
    "small ids": IDS,
    "flat colours": COLOURS[IDS],
    "cut-out": np.dstack([photo(), white(MASK)]),
    "black cut-out": np.dstack([0 * photo(), white(MASK)]),
    "stray pixels": np.where(np.arange(48 * 64).reshape(48, 64) == 0, 1, white(MASK)).astype(np.uint8),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, form):
    filled, empty = samples(tmp_path, [FORMS[form], white(MASK) * 0])
    np.testing.assert_array_equal(read_labels(filled), MASK)
    assert not read_labels(empty).any()


@pytest.mark.parametrize(
    "stored", [white(MASK), np.dstack([white(MASK)] * 3), COLOURS[1 * MASK]], ids=["grey", "rgb", "red"]
)
def test_jpeg(tmp_path, stored):
    assert (read_labels(samples(tmp_path, [stored], "jpg")[0]) != MASK).mean() < 0.002


def test_zero_and_one_among_soft_masks_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"hold 0 and 1.*1\.png"):
        samples(tmp_path, [SOFT, MASK.astype(np.uint8)])


def test_one_close_up_among_empty_masks_is_not_ambiguous(tmp_path):
    np.testing.assert_array_equal(read_labels(samples(tmp_path, [white(~MASK), 0 * IDS, 0 * IDS])[0]), ~MASK)


def test_jpeg_of_small_ids_is_refused(tmp_path):
    with pytest.raises(UserError, match="as PNG"):
        samples(tmp_path, [IDS], "jpg")


def test_form_is_the_sets_not_the_files(tmp_path):
    ringed = np.where(IDS == 2, 255, IDS).astype(np.uint8)
    first, second = samples(tmp_path / "ids", [ringed, white(MASK)])
    np.testing.assert_array_equal(read_labels(first), ringed)
    np.testing.assert_array_equal(read_labels(second), white(MASK))  # all of it to ignore
    assert not read_labels(samples(tmp_path / "soft", [SOFT, MASK * np.uint8(3)])[1]).any()


@pytest.mark.parametrize(
    "stored", [white(~MASK), (~MASK).astype(np.uint8), np.array([(255, 255, 255), (200, 0, 0)], np.uint8)[1 * MASK]]
)
def test_dark_object_is_ambiguous(tmp_path, stored):
    with pytest.raises(UserError, match=r"--object-is dark.*--object-is light"):
        samples(tmp_path, [stored] * 2)
    np.testing.assert_array_equal(read_labels(samples(tmp_path, [stored] * 2, object_is="dark")[0]), MASK)
    assert read_labels(samples(tmp_path, [stored] * 2, object_is="light")[0])[0, 0] == 1


@pytest.mark.parametrize("folder", ["masks", "GT_Instance"])
@pytest.mark.parametrize(
    "stored", [IDS, IDS * np.uint8(127), IDS * np.uint16(1000), COLOURS[IDS], paletted(IDS, COLOURS)]
)
def test_instance_masks(tmp_path, stored, folder):
    instances, _ = read_instances(samples(tmp_path, [stored], folder=folder, instances=True)[0])
    assert {rle.decode(each.rle).tobytes() for each in instances} == {(number == IDS).tobytes() for number in (1, 2)}


@pytest.mark.parametrize("stored", [white(MASK), cv2.GaussianBlur(white(MASK), (0, 0), 1.0)], ids=["hard", "soft"])
def test_plain_masks_are_instances_only_on_request(tmp_path, stored):
    with pytest.raises(UserError, match="--instances-from-parts"):
        samples(tmp_path, [stored], instances=True)
    assert len(read_instances(samples(tmp_path, [stored], instances=True, instances_from_parts=True)[0])[0]) == 2


@pytest.mark.parametrize("drawn_on", ["stored", "shown"])
def test_mask_follows_a_rotated_photo(tmp_path, drawn_on):
    shown = np.rot90(MASK, -1)
    save(tmp_path / "train/images/a.jpg", photo(), exif=exif(6))
    save(tmp_path / "train/masks/a.png", white(MASK if drawn_on == "stored" else shown))
    sample = select_for_training(tmp_path, DatasetOptions(), False).raise_on_problems().train[0].samples[0]
    np.testing.assert_array_equal(read_labels(sample), shown)


def test_sizes_may_differ_but_not_shapes(tmp_path):
    assert read_labels(samples(tmp_path, [white(blob((97, 128)))])[0]).shape == (97, 128)
    with pytest.raises(UserError, match=r"unlike.*0\.png"):
        samples(tmp_path, [white(MASK.T)])
