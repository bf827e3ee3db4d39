import os

import cv2
import numpy as np
import pytest
from helpers import blob, exif, photo, save, white
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from mmcamo import Scorer, UserError
from mmcamo.data import rle
from mmcamo.data.formats.mask_facts import inspect_mask
from mmcamo.data.formats.mask_files import decode_mask, load_mask
from mmcamo.data.formats.mask_forms import decide_forms, read_mask
from mmcamo.data.labels import read_instances, read_labels
from mmcamo.data.maps import decide_map_form, read_map
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_training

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
    return (
        select_for_training(root, DatasetOptions.from_mapping(reading), instances).raise_on_problems().train[0].samples
    )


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
    "thin ids": (MASK * (np.arange(64) % 48 + 1)).astype(np.uint8),
    "no alpha at all": np.dstack([white(MASK)] * 3 + [0 * IDS]),
    "flat colours": COLOURS[IDS],
    "cut-out": np.dstack([photo(), white(MASK)]),
    "black cut-out": np.dstack([0 * photo(), white(MASK)]),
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
    with pytest.raises(UserError, match=r"no value above 128, among soft.*1\.png"):
        samples(tmp_path, [SOFT, MASK.astype(np.uint8)])


def test_one_close_up_among_empty_masks_is_not_ambiguous(tmp_path):
    np.testing.assert_array_equal(read_labels(samples(tmp_path, [white(~MASK), 0 * IDS, 0 * IDS])[0]), ~MASK)


def test_jpeg_of_small_ids_is_refused(tmp_path):
    with pytest.raises(UserError, match="as PNG"):
        samples(tmp_path, [IDS], "jpg")


def test_void_beside_ids(tmp_path):
    ringed = np.where(IDS == 2, 255, IDS).astype(np.uint8)
    for folder, stored in (("8", ringed), ("16", np.where(IDS == 2, 65535, IDS).astype(np.uint16))):
        np.testing.assert_array_equal(read_labels(samples(tmp_path / folder, [stored])[0]), ringed)
    with pytest.raises(UserError, match=r"void beside ids.*1\.png"):
        samples(tmp_path, [ringed, white(MASK)])
    np.testing.assert_array_equal(read_labels(samples(tmp_path, [ringed, white(MASK)], ignore=255)[1]), white(MASK))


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


def coloured(background, *objects):
    return np.array([background, *objects], np.uint8)[IDS if len(objects) > 1 else 1 * MASK]


def blurred(stored):
    return cv2.GaussianBlur(stored, (0, 0), 1.0)


THREE_GREYS = np.array([0, 127, 255], np.uint8)[IDS]
VOID_TOO = np.array([0, 255, 1], np.uint8)[IDS]
STRAY_PIXEL = np.where(np.arange(48 * 64).reshape(48, 64) == 0, 1, white(MASK)).astype(np.uint8)
CLEAR_PIXEL = np.dstack([white(MASK)] * 3 + [white(np.arange(48 * 64).reshape(48, 64) > 0)])


@pytest.mark.parametrize(
    ("stored", "suffix", "shown", "answer", "labels"),
    [
        (MASK + np.uint8(1), "png", r"1 \(68.8% of the pixels, 100% of the border\), 2 \(31.2%", {"object": 2}, MASK),
        (np.where(MASK, 2, 7).astype(np.uint8), "png", "not 0 or black", {"background": 7}, MASK),
        (np.where(MASK, 2, 7).astype(np.uint8), "png", "not 0 or black", {"object_is": "dark"}, MASK),
        (coloured((68, 1, 84), (253, 231, 37)), "png", "#440154", {"object": "#fde725"}, MASK),
        (coloured((68, 1, 84), (253, 231, 37)), "png", "#440154", {"background": "68,1,84"}, MASK),
        (coloured((255, 255, 255), (255, 0, 0)), "jpg", "not 0 or black", {"object": "red"}, MASK),
        (paletted(~MASK, [(255, 0, 0), (255, 255, 255)]), "png", "borders", {"object": "red"}, MASK),
        (coloured((0, 0, 0), (224, 224, 192), (128, 0, 0)), "png", "VOC", {"ignore": "e0e0c0"}, VOID_TOO),
        (THREE_GREYS, "png", r"solid regions(.|\n)*127 \(12.5%", {"object": [127, 255]}, MASK),
        (THREE_GREYS, "png", "solid regions", {"object": "1-255"}, MASK),
        (STRAY_PIXEL, "png", "stray pixels", {"object": 255}, MASK),
        (CLEAR_PIXEL, "png", "transparent and black", {"object": "white"}, MASK),
        (coloured((255, 255, 255), (255, 0, 0)), "jpg", "not 0 or black", {"object_is": "dark"}, MASK),
        (paletted(~MASK, [(255, 0, 0), (255, 255, 255)]), "png", "borders", {"object_is": "dark"}, MASK),
        (white(~MASK), "jpg", "borders", {"object_is": "dark"}, MASK),
        (THREE_GREYS, "png", "solid regions", {"ignore": 127}, VOID_TOO),
        (THREE_GREYS, "png", "solid regions", {"object": 255}, IDS == 2),
        (THREE_GREYS, "jpg", "solid regions", {"object": "127,255"}, MASK),
        (THREE_GREYS * np.uint16(257), "png", "solid regions", {"background": 0}, MASK),
        (np.array([0, -1, 1], np.int32)[IDS], "tif", "negative", {"ignore": -1}, VOID_TOO),
        (np.array([0, np.nan, 1], np.float32)[IDS], "tif", "not numbers", {"ignore": -1}, VOID_TOO),
        (blurred(MASK * np.uint8(100)), "png", "no value above 128", {"object": 100}, MASK),
        (np.dstack([0 * photo(), white(~MASK)]), "png", "opaque borders", {"object": "transparent"}, MASK),
        (
            np.dstack([white(IDS == 2)] * 3 + [white(MASK)]),
            "png",
            "transparent and black",
            {"object": "white"},
            IDS == 2,
        ),
    ],
)
def test_unclear_masks_stop_until_the_user_says(tmp_path, stored, suffix, shown, answer, labels):
    with pytest.raises(UserError, match=shown):
        samples(tmp_path, [stored] * 2, suffix)
    wrong = read_labels(samples(tmp_path, [stored] * 2, suffix, **answer)[0]) != labels
    assert wrong.mean() <= (0.01 if suffix == "jpg" or "128" in shown else 0)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"object": 9}, "no object when read with object 9"),
        ({"object": "0-255"}, "no background"),
        ({"object": 255, "background": 0}, "none of the options names"),
        ({"object": "crab"}, "not a value or a colour"),
    ],
)
def test_an_answer_that_does_not_fit_stops(tmp_path, answer, message):
    with pytest.raises(UserError, match=message):
        samples(tmp_path, [THREE_GREYS], **answer)


@pytest.mark.parametrize(
    "stored",
    [
        np.dstack([COLOURS[1 * MASK], MASK * np.uint8(128)]),
        np.dstack([white(MASK)] * 3 + [np.full(MASK.shape, 100, np.uint8)]),
        paletted(MASK, [(255, 255, 255), (255, 0, 0)]),
        np.where(MASK, 235, 16).astype(np.uint8),
    ],
    ids=["half alpha", "even alpha", "white palette", "video levels"],
)
def test_alpha_and_background_are_not_taken_for_the_object(tmp_path, stored):
    blank = paletted(0 * IDS, [(255, 255, 255), (255, 0, 0)])
    filled, empty = samples(tmp_path, [stored, blank])
    np.testing.assert_array_equal(read_labels(filled), MASK)
    assert not read_labels(empty).any()


def test_a_wide_blur_has_no_solid_regions(tmp_path):
    drawn = cv2.line(
        cv2.circle(np.zeros((480, 640), np.uint8), (300, 200), 120, 255, -1), (300, 200), (600, 450), 255, 3
    )
    soft = cv2.GaussianBlur(drawn, (0, 0), 8)
    np.testing.assert_array_equal(read_labels(samples(tmp_path, [soft])[0]), soft > 128)


def test_16_bit_colour_mask_of_small_ids(tmp_path):
    samples(tmp_path, [white(~MASK), 0 * IDS])
    cv2.imwrite(str(tmp_path / "train/masks/0.png"), np.dstack([IDS.astype(np.uint16)] * 3))
    np.testing.assert_array_equal(read_labels(samples(tmp_path, [])[0]), MASK)


def test_hard_masks_keep_their_objects_among_other_forms(tmp_path):
    for sample in samples(tmp_path, [IDS, white(MASK), MASK * np.uint8(128), COLOURS[IDS], IDS * np.uint16(1000)]):
        np.testing.assert_array_equal(read_labels(sample), MASK)


@pytest.mark.parametrize(
    ("masks", "message"),
    [
        ([SOFT, MASK * np.uint8(128)], r"no value above 128, among soft.*1\.png"),
        ([white(MASK), blurred(white(np.eye(48, 64, dtype=bool)))], r"no value above 128.*1\.png"),
        ([photo(1), photo(2)], "look like photos"),
        ([0 * IDS, 0 * IDS], "no object at all"),
        ([255 + 0 * IDS], "all object"),
        ([white(MASK), white(~MASK)] * 2, "2 of 4 masks.*borders"),
    ],
)
def test_results_without_sense_stop(tmp_path, masks, message):
    with pytest.raises(UserError, match=message):
        samples(tmp_path, masks)


def test_mask_with_a_page_for_each_object_stops(tmp_path):
    first, second = (Image.fromarray(white(number == IDS)) for number in (1, 2))
    save(tmp_path / "train/masks/0.tif", first, save_all=True, append_images=[second])
    save(tmp_path / "train/images/0.jpg", photo())
    with pytest.raises(UserError, match="several pages"):
        samples(tmp_path, [])


def read_maps(root, maps, **reading):
    paths = [save(root / f"{index}.png", each) for index, each in enumerate(maps)]
    form = decide_map_form(paths, DatasetOptions.from_mapping(reading), root)
    return [read_map(path, form) for path in paths]


@pytest.mark.parametrize(
    "form", ["0 and 1", "1-bit", "16-bit", "16-bit, 0 and 1", "small ids", "palette", "flat colours", "cut-out"]
)
def test_maps_go_through_the_forms_of_masks(tmp_path, form):
    filled, usual, empty = read_maps(tmp_path, [FORMS[form], white(MASK), 0 * IDS])
    np.testing.assert_array_equal(filled, white(MASK))
    np.testing.assert_array_equal(usual, white(MASK))
    assert not empty.any()


def test_probabilities_stay_as_they_are(tmp_path):
    faint = np.broadcast_to(np.arange(64, dtype=np.uint8) // 16, (48, 64)).copy()
    maps = [
        blurred(white(MASK)),
        faint,
        np.where(MASK, 100, 60).astype(np.uint8),
        np.full_like(faint, 77),
        white(~MASK),
    ]
    np.testing.assert_array_equal(read_maps(tmp_path, maps), maps)
    np.testing.assert_array_equal(read_maps(tmp_path, [maps[0] * np.uint16(257)]), maps[:1])


def test_unclear_maps_stop(tmp_path):
    with pytest.raises(UserError, match="not 0 or black"):
        read_maps(tmp_path, [MASK + np.uint8(1)])
    np.testing.assert_array_equal(read_maps(tmp_path, [MASK + np.uint8(1)], object=2)[0], white(MASK))
    mixed = [blurred(white(MASK)), MASK.astype(np.uint8)]
    with pytest.raises(UserError, match="--range 0 255"):
        read_maps(tmp_path, mixed)
    np.testing.assert_array_equal(read_maps(tmp_path, mixed, range=(0, 255)), mixed)


def test_a_folder_of_faint_maps_is_not_taken_for_ids(tmp_path):
    faint = [blurred(MASK * np.uint8(3))] * 2
    with pytest.raises(UserError, match="--range 0 255"):
        read_maps(tmp_path, faint)
    np.testing.assert_array_equal(read_maps(tmp_path, faint, range=(0, 255)), faint)


def objects_of_file_and_scorer(folder, stored):
    """Each reader's object, or None where it stops. The Scorer's shows in its score for the file's."""
    path, scorer = save(folder / "a.tif", stored), Scorer()
    try:
        (form,), _ = decide_forms([inspect_mask(path)], DatasetOptions(), folder)
        of_file = read_mask(path, form) == 1
    except UserError:
        of_file = None
    try:
        scorer.update(MASK if of_file is None else of_file, stored)
    except UserError:
        return of_file, None
    return of_file, scorer.compute()["IoU"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [((0, 1, 200), None), ((0, 40, 200), None), ((0, 1, 60), MASK), ((0, 1, 255), IDS == 1), ((0, 129, 255), MASK)],
)
def test_the_table_of_forms(tmp_path, values, expected):
    of_file, iou = objects_of_file_and_scorer(tmp_path, np.array(values, np.uint8)[IDS])
    np.testing.assert_array_equal(of_file, expected)
    assert iou == (None if expected is None else 1)


@given(
    st.lists(st.sampled_from([1, 2, 40, 48, 49, 60, 128, 129, 200, 255, 1000, 65535]), min_size=2, max_size=2),
    st.booleans(),
)
def test_files_and_the_scorer_agree(tmp_path_factory, values, blur):
    stored = np.array([0, *values], np.uint16)[IDS]
    of_file, iou = objects_of_file_and_scorer(tmp_path_factory.mktemp("mask"), blurred(stored) if blur else stored)
    assert iou == (None if of_file is None else 1)


@given(st.lists(st.integers(0, 255), min_size=1, max_size=3), st.integers(1, 19), st.integers(1, 19))
def test_a_remembered_mask_is_the_decoded_one(tmp_path_factory, greys, height, width):
    pixels = np.random.default_rng(0).choice([*greys, 0], (height, width)).astype(np.uint8)
    path = save(tmp_path_factory.mktemp("mask") / "a.png", pixels)
    load_mask(path)
    np.testing.assert_array_equal(load_mask(path).values, pixels, strict=True)
    assert load_mask(path)._replace(values=None) == decode_mask(path)._replace(values=None)


def test_a_replaced_mask_is_decoded_again(tmp_path):
    path = save(tmp_path / "a.bmp", white(MASK))
    load_mask(path)
    status = path.stat()
    save(tmp_path / "b.bmp", MASK * np.uint8(200)).replace(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert load_mask(path).values.max() == 200
