import json

import numpy as np
import pytest
from helpers import coco, exif, photo, save, shared, write
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from mmcamo import UserError
from mmcamo.data import rle
from mmcamo.data.labels import read_instances, read_labels
from mmcamo.data.selection import select_for_training
from mmcamo.data.sets import DatasetOptions

BOX = np.zeros((48, 64), bool)
BOX[8:32, 8:24] = True


def load(root, change=None, encoding="utf-8", **photo_options):
    content = coco(["a.jpg", "b.jpg"])
    for index, name in enumerate("ab"):
        save(root / "train" / "images" / f"{name}.jpg", photo(index), **photo_options)
    if change:
        change(content)
    (root / "train" / "labels.json").write_text(json.dumps(content), encoding=encoding)
    return select_for_training(root, DatasetOptions(), instances=True).raise_on_problems().train[0].samples


def annotation(**values):
    return lambda content: content["annotations"][0].update(values)


def image(**values):
    return lambda content: content["images"][0].update(values)


def other_ids(content):
    content["categories"][0]["id"] = 0
    for row in content["annotations"]:
        row.update(category_id="0", image_id=float(row["image_id"]))


@pytest.mark.parametrize(
    "change",
    [
        None,
        other_ids,
        annotation(segmentation=rle.encode(BOX)),
        annotation(segmentation={"size": [48, 64], "counts": [392, *[24, 24] * 15, 24, 1936]}),
        annotation(segmentation=[8, 8, 24, 8, 24, 32, 8, 32]),
        annotation(iscrowd=1),
        image(file_name="images\\a.jpg"),
        image(file_name="C:\\Users\\me\\upload\\a.jpg"),
        image(file_name="../../elsewhere/a.jpg"),
        image(width=None, height=None),
    ],
)
def test_forms(tmp_path, change):
    sample = load(tmp_path, change)[0]
    assert sample.image == tmp_path / "train/images/a.jpg"
    assert [each.category for each in read_instances(sample)[0]] == ["crab"]
    np.testing.assert_array_equal(read_labels(sample), BOX)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark(tmp_path, encoding):
    np.testing.assert_array_equal(read_labels(load(tmp_path, encoding=encoding)[0]), BOX)


def test_image_without_instances(tmp_path):
    assert not read_labels(load(tmp_path, lambda content: content["annotations"].pop(0))[0]).any()


def test_labels_on_the_unrotated_pixels(tmp_path):
    np.testing.assert_array_equal(read_labels(load(tmp_path, exif=exif(6))[0]), np.rot90(BOX, -1))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (annotation(segmentation=[[1, 1, 5, 5]]), "under three points: id 100"),
        (annotation(segmentation=[]), "no segmentation.*id 100"),
        (annotation(segmentation=[[1, 1, 5, 5, "x", 2]]), "not a number: id 100"),
        (annotation(segmentation=[[1, 1, 5, 5, 1e12, 2]]), "far outside.*id 100"),
        (annotation(segmentation={"size": [48, 64], "counts": [5, 10**7]}), "does not fill.*id 100"),
        (annotation(segmentation={"size": [48, 64], "counts": "oooooooo"}), "does not fill.*id 100"),
        (annotation(segmentation=rle.encode(BOX[:40])), "size is not the image's: id 100"),
        (annotation(image_id=9), "image_id.*id 100"),
        (annotation(category_id=9), "category_id.*id 100"),
        (image(width=70), "id 0 is said to be 70×48"),
        (image(id=1), "occurs twice: 1"),
        (image(file_name="gone.jpg"), r"missing: gone\.jpg \(id 0\)"),
        (lambda content: content.pop("categories"), 'no list of "categories"'),
        (lambda content: content["images"][0].pop("file_name"), 'no "file_name": id 0'),
    ],
)
def test_faults_are_named(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, change)


def test_cut_off_file(tmp_path):
    save(tmp_path / "a.jpg", photo())
    path = write(tmp_path / "export.json", coco(["a.jpg"]))
    path.write_text(path.read_text()[:50])
    with pytest.raises(UserError, match=r"export\.json is not valid JSON"):
        select_for_training(tmp_path, DatasetOptions(), True).raise_on_problems()


def test_real_file_agrees_with_pycocotools():
    root = shared("data/nuts-coco")
    peer, selection = COCO(root / "trainval.json"), select_for_training(root, DatasetOptions(), True).raise_on_problems()
    samples = selection.train[0].samples + selection.val[0].samples
    assert len(samples) == 18
    for sample in samples:
        for ours, theirs in zip(read_instances(sample)[0], peer.imgToAnns[sample.coco.id], strict=True):
            assert (ours.category, ours.rle) == (peer.cats[theirs["category_id"]]["name"], peer.annToRLE(theirs))


@given(
    arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=9)), st.lists(st.integers(0, 2), min_size=4, max_size=4)
)
def test_run_lengths_agree_with_pycocotools(patch, margins):
    mask = np.pad(patch, (margins[:2], margins[2:]))
    expected = coco_mask.encode(np.asfortranarray(mask.astype(np.uint8)))["counts"].decode()
    assert (
        rle.encode(mask)["counts"]
        == rle.encode_patch(patch, (margins[2], margins[0]), mask.shape)["counts"]
        == expected
    )
    runs = rle.run_lengths(expected)
    np.testing.assert_array_equal(np.repeat(np.arange(len(runs)) % 2, runs), mask.ravel("F"))
