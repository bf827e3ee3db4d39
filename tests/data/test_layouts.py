import shutil
import unicodedata
import zlib

import numpy as np
import pytest
from helpers import blob, coco, photo, save, white, write

from mmcamo import UserError
from mmcamo.data.labels import read_labels
from mmcamo.data.selection import select_for_testing, select_for_training
from mmcamo.data.sets import DatasetOptions, image_hash

TRAIN, TEST = ["a", "b.1 ü", "蟹"], ["x", "y"]


def put(root, images, masks, names, image="{}.jpg", mask="{}.png"):
    for name in names:
        save(root / images / image.format(name), photo(zlib.crc32(name.encode())))
        if masks is not None:
            save(root / masks / mask.format(name), white(blob()))


def names(sets):
    return {found.name: [sample.name for sample in found.samples] for found in sets}


def select(root, instances=False, **reading):
    return select_for_training(root, DatasetOptions(**reading), instances).raise_on_problems()


@pytest.mark.parametrize(
    ("train", "test", "name"),
    [
        (("TrainDataset/Imgs", "TrainDataset/GT"), ("TestDataset/CAMO/Image", "TestDataset/CAMO/GT"), "CAMO"),
        (("TRAINDATASET/IMGS", "TRAINDATASET/gt"), ("testdataset/NC4K/imgs", "testdataset/NC4K/Gt"), "NC4K"),
        (("Train/Image", "Train/GT_Object"), ("Test/Image", "Test/GT_Object"), "Test"),
        (("Images/Train", "GT"), ("Images/Test", "GT"), "Test"),
        (("train/images", "train/masks"), ("valid/images", "valid/masks"), "valid"),
        (("train/JPEGImages", "train/SegmentationClass"), ("validation/images", "validation/labels"), "validation"),
        (("images/training", "annotations/training"), ("images/val", "annotations/validation"), "val"),
        (("img_dir/train", "ann_dir/train"), ("img_dir/test", "ann_dir/test"), "test"),
        (("train_images", "train_masks"), ("test_images", "test_masks"), "test_images"),
        (("train", "train_masks"), ("test", "test_masks"), "test"),
        (("images/train", "gt/train"), ("images/test/CAMO", "gt/test/CAMO"), "CAMO"),
        (("train", "train"), ("test", "test"), "test"),
        (
            ("COD/train/images", "COD/train/masks"),
            ("CHAMELEON/animals/images", "CHAMELEON/animals/masks"),
            "CHAMELEON",
        ),
    ],
)
def test_split_layouts(tmp_path, train, test, name):
    put(tmp_path, *train, TRAIN)
    put(tmp_path, *test, TEST)
    save(tmp_path / train[0] / ".." / "GT_Edge" / "a.png", white(~blob()))
    for junk in (".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a.jpg"):
        write(tmp_path / train[0] / junk, "junk")
    (found,) = select(tmp_path).train
    assert [sample.name for sample in found.samples] == TRAIN
    assert all(np.array_equal(read_labels(sample), blob()) for sample in found.samples)
    assert names(select_for_testing(tmp_path, DatasetOptions(), False).raise_on_problems().test) == {name: TEST}


@pytest.mark.parametrize("name", ["COD10K-CAM-1-Aquatic-3-Crab-32", "cod10k-cam-1-aquatic-3-crab-32"])
def test_cod10k_is_known_by_its_file_names(tmp_path, name):
    put(tmp_path, "Test/Image", "Test/GT_Object", [name])
    assert names(select_for_testing(tmp_path, DatasetOptions(), False).test) == {"COD10K": [name]}


@pytest.mark.parametrize(
    ("folders", "image", "mask"),
    [
        (("images", "masks"), "{}.JPG", "{}.bmp"),
        (("images", "masks"), "{}.webp", "{}_mask.tif"),
        (("images", "masks"), "{}.jpeg", "{}-GT.png"),
        (("images", "masks"), "img_{}.png", "mask_{}.png"),
        (("images/crabs", "masks/crabs"), "{}.jpg", "{}.png"),
        ((".", "."), "{}.jpg", "{}.png"),
        ((".", "."), "{}.png", "{}_mask.png"),
    ],
)
def test_pairs_go_by_name(tmp_path, folders, image, mask):
    stems = ["1", "10", "2", "1.5"]
    put(tmp_path, *folders, stems, image, mask)
    selection = select(tmp_path)
    pairs = {
        (sample.image.name, sample.mask.name) for found in selection.train + selection.val for sample in found.samples
    }
    assert pairs == {(image.format(stem), mask.format(stem)) for stem in stems}


def test_accents_from_macos_pair(tmp_path):
    put(tmp_path, "train/images", None, [unicodedata.normalize("NFD", "é")])
    save(tmp_path / "train/masks/é.png", white(blob()))
    assert names(select(tmp_path).train) == {"train": ["é"]}


@pytest.mark.parametrize(
    ("train", "test"),
    [
        (("Train_Image_CAM", "annotations/train_instance.json"), ("Test_Image_CAM", "annotations/test2026.json")),
        (("Train/Image", "Train/CAM_Instance_Train.json"), ("NC4K/test/image", "NC4K/nc4k_test.json")),
        (("train", "train/_annotations.coco.json"), ("test/images", "test/result.json")),
    ],
)
def test_coco_layouts(tmp_path, train, test):
    for (folder, file), stems in ((train, ["1", "2", "3"]), (test, ["1", "2"])):
        put(tmp_path, folder, None, stems)
        write(tmp_path / file, coco([f"{stem}.jpg" for stem in stems]))
    selection = select(tmp_path, instances=True)
    assert [sample.image.parent for sample in selection.train[0].samples] == [tmp_path / train[0]] * 3
    assert [sample.image.parent for sample in selection.test[0].samples] == [tmp_path / test[0]] * 2


def test_benchmark_in_several_layouts_counts_once(tmp_path):
    cod, camo = [f"COD10K-CAM-2-Terrestial-1-Ant-{n}" for n in range(3)], ["camourflage_1", "camourflage_2"]
    put(tmp_path, "TrainDataset/Imgs", "TrainDataset/GT", cod + camo)
    put(tmp_path, "COD10K-v3/Train/Image", "COD10K-v3/Train/GT_Object", [*cod, "COD10K-NonCAM-1-Sky-1"])
    write(tmp_path / "COD10K-v3/Train/CAM_Instance_Train.json", coco([f"{name}.jpg" for name in cod]))
    put(tmp_path, "CAMO/Images/Train", "CAMO/GT", camo)
    put(tmp_path, "TestDataset/CHAMELEON/Imgs", "TestDataset/CHAMELEON/GT", TEST)
    put(tmp_path, "copy/images", "copy/masks", TEST)
    selection = select(tmp_path)
    assert names(selection.train) == {"TrainDataset": cod + camo}
    assert names(selection.test) == {"CHAMELEON": TEST}
    assert any("NonCAM" in note for note in selection.notes)
    assert sum(map(len, names(select(tmp_path, non_camouflaged=True).train).values())) == 6
    assert names(select(tmp_path, instances=True).train) == {"COD10K-v3": cod}


def test_adding_photos_moves_none_out_of_the_held_out_tenth(tmp_path):
    put(tmp_path, "images", "masks", map(str, range(60)))
    before = select(tmp_path)
    put(tmp_path, "images", "masks", map(str, range(60, 120)))
    after = select(tmp_path)
    held = [sample.name for sample in after.val[0].samples]
    assert 6 <= len(held) <= 20
    assert [name for name in held if int(name) < 60] == [sample.name for sample in before.val[0].samples]

    trained_on = {image_hash(sample) for sample in before.train[0].samples}
    (tested,) = select_for_testing(tmp_path, DatasetOptions(), False, trained_on).raise_on_problems().test
    assert {sample.name for sample in tested.samples} == {*held, *map(str, range(60, 120))}


def test_named_test_set_is_scored_whole_and_its_overlap_counted(tmp_path):
    put(tmp_path, "train/images", "train/masks", TRAIN)
    put(tmp_path, "test/images", "test/masks", ["a", "x"])
    selection = select_for_testing(tmp_path, DatasetOptions(), False, set(map(image_hash, select(tmp_path).train[0].samples)))
    assert names(selection.test) == {"test": ["a", "x"]}
    assert selection.notes == ["the model was trained on 1 of the 2 images of test"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda root: (root / "train/masks/a.png").unlink(), r"1 of 3 images have no mask.*a\.jpg"),
        (lambda root: save(root / "train/images/a.png", photo()), r"more than one file.*a\.jpg and .*a\.png"),
        (lambda root: save(root / "train/masks/a_mask.png", white(blob())), "more than one file"),
        (lambda root: (root / "train/images/a.jpg").write_bytes(b""), r"cannot read .*a\.jpg"),
        (lambda root: (root / "train/images/phone.HEIC").write_bytes(b"x"), r"no mask.*phone\.HEIC"),
        (lambda root: (root / "train/masks/a.png").write_bytes(b"x"), r"cannot read .*a\.png"),
        (lambda root: shutil.copytree(root / "train/masks", root / "train/GT"), "both"),
        (lambda root: shutil.rmtree(root / "train/masks"), "none of the 3 images"),
        (lambda root: shutil.rmtree(root / "train"), "found no images"),
        (shutil.rmtree, "there is no dataset"),
    ],
)
def test_problems_are_named(tmp_path, damage, message):
    put(tmp_path / "data", "train/images", "train/masks", TRAIN)
    damage(tmp_path / "data")
    with pytest.raises(UserError, match=message):
        select(tmp_path / "data")


def test_links_are_followed_but_not_in_circles(tmp_path):
    put(tmp_path / "elsewhere", "images", "masks", TRAIN)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/train").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/again").symlink_to(tmp_path / "data")
    assert names(select(tmp_path / "data").train) == {"train": TRAIN}
