import shutil
import unicodedata
import zlib

import numpy as np
import pytest
from helpers import blob, coco, exif, photo, save, white, write
from PIL import Image, PngImagePlugin

from mmcamo import UserError
from mmcamo.data.discovery import pairs
from mmcamo.data.fingerprints import file_hash
from mmcamo.data.labels import read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_testing, select_for_training, select_truth, shared_range
from mmcamo.data.sets import image_hash
from mmcamo.support.outputs import Outputs

TRAIN, TEST = ["a", "b.1 ü", "蟹"], ["x", "y"]


def put(root, images, masks, names, image="{}.jpg", mask="{}.png"):
    for name in names:
        save(root / images / image.format(name), photo(zlib.crc32(name.encode())))
        if masks is not None:
            save(root / masks / mask.format(name), white(blob()))


def names(sets):
    return {found.name: [sample.name for sample in found.samples] for found in sets}


def select(root, instances=False, **reading):
    return select_for_training(root, DatasetOptions.from_mapping(reading), instances).raise_on_problems()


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
    paired = {
        (sample.image.name, sample.mask.name) for found in selection.train + selection.val for sample in found.samples
    }
    assert paired == {(image.format(stem), mask.format(stem)) for stem in stems}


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
    selection = select_for_testing(
        tmp_path, DatasetOptions(), False, set(map(image_hash, select(tmp_path).train[0].samples))
    )
    assert names(selection.test) == {"test": ["a", "x"]}
    assert selection.notes == ["the model was trained on 1 of the 2 images of test"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda root: (root / "train/masks/a.png").rename(root / "train/masks/z.png"),
            r"1 of 3 images.*a\.jpg.*z\.png",
        ),
        (lambda root: save(root / "train/images/a.png", photo()), r"more than one file.*a\.jpg and .*a\.png"),
        (lambda root: save(root / "train/masks/a_mask.png", white(blob())), "more than one file"),
        (lambda root: (root / "train/images/a.jpg").write_bytes(b""), r"cannot read .*a\.jpg"),
        (
            lambda root: (root / "train/images/a.jpg").rename(root / "train/images/a.HEIC").write_bytes(b"x"),
            r"read .*a\.HEIC",
        ),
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


def everything(selection):
    return sorted(sample.name for found in selection.train + selection.val for sample in found.samples)


@pytest.mark.parametrize(
    "site", ["forest_edge", "depth_10m", "train station", "Te Anau", "Photos 2023", "test", "edge"]
)
def test_a_subfolders_name_is_only_a_name(tmp_path, site):
    for each in ("reef", site):
        put(tmp_path, f"images/{each}", f"masks/{each}", [f"{each}1", "2"])
    selection = select(tmp_path)
    assert everything(selection) == sorted(f"{each}/{name}" for each in ("reef", site) for name in (f"{each}1", "2"))
    assert not selection.test


def test_splits_and_benchmarks_beside_other_subfolders(tmp_path):
    put(tmp_path / "a", "images/train", "masks/train", TRAIN)
    put(tmp_path / "a", "images/later", None, TEST)
    assert names(select(tmp_path / "a").train) == {"train": TRAIN}
    for name in ("CAMO", "NC4K", "mine"):
        put(tmp_path / "b", f"images/test/{name}", f"masks/test/{name}", [name.lower()])
    tested = names(select_for_testing(tmp_path / "b", DatasetOptions(), False).test)
    assert tested == {"CAMO": ["camo"], "NC4K": ["nc4k"], "test": ["mine/mine"]}


def test_a_name_that_may_be_a_split_is_a_question(tmp_path):
    put(tmp_path, "reef/images", "reef/masks", TRAIN)
    put(tmp_path, "train station/images", "train station/masks", TEST)
    with pytest.raises(UserError, match='"train station" may be the train split'):
        select(tmp_path)
    (tmp_path / "mmcamo.toml").write_text('["train station"]\nsplit = "none"')
    assert everything(select(tmp_path)) == sorted(TRAIN + TEST)


def test_trainval_is_for_training(tmp_path):
    put(tmp_path, "TrainValDataset/Imgs", "TrainValDataset/GT", TRAIN)
    assert everything(select(tmp_path)) == TRAIN
    put(tmp_path, "TestDataset/CAMO/Imgs", "TestDataset/CAMO/GT", TEST)
    put(tmp_path, "COD10K/Train/Image", "COD10K/Train/GT_Object", ["c"])
    selection = select(tmp_path)
    assert names(selection.train) == {"COD10K": ["c"], "TrainValDataset": TRAIN}
    assert names(selection.test) == {"CAMO": TEST}


@pytest.mark.parametrize(
    ("places", "mask", "expected"),
    [
        ([("PNGImages", "PedMasks")], "{}_mask.png", ["p0"]),
        ([("raw", "drawn")], "{}.jpg.png", ["p0"]),
        ([("photos/raw", "photos/drawn")], "{}.png", ["p0"]),
        ([("raw/fox", "drawn/fox"), ("raw/owl", "drawn/owl")], "{}.png", ["fox/p0", "owl/p1"]),
        ([("JPEGImages/480p/a", "Annotations/a"), ("JPEGImages/480p/b", "Annotations/b")], "{}.png", ["a/p0", "b/p1"]),
        ([("camera/images", "export/masks")], "{}.png", ["p0"]),
        ([("site1", "masks"), ("site2", "masks")], "{}.png", ["site1/p0", "site2/p1"]),
        ([("images", "masks"), ("more", "masks")], "{}.png", ["images/p0", "more/p1"]),
        ([("images/reef", "masks"), ("images/forest_edge", "masks")], "{}.png", ["forest_edge/p1", "reef/p0"]),
        ([("images", "masks/first"), ("images", "masks/second")], "{}.png", ["p0", "p1"]),
    ],
)
def test_names_that_pair_make_a_set(tmp_path, places, mask, expected):
    for index, (images, masks) in enumerate(places):
        put(tmp_path, images, masks, [f"p{index}"], mask=mask)
    selection = select(tmp_path)
    assert (len(selection.train), everything(selection)) == (1, expected)
    assert not selection.unused()


def test_one_sites_masks_never_go_to_anothers_photos(tmp_path):
    put(tmp_path, "images/a", "masks/a", ["1", "2"])
    put(tmp_path, "images/b", "masks/c", ["1", "2"])
    with pytest.raises(UserError, match=r"2 of 4 images have no mask.*fit no image"):
        select(tmp_path)


def test_maps_known_only_by_their_looks_do_not_replace_labels(tmp_path):
    put(tmp_path, "images", "unet", TRAIN)
    write(tmp_path / "labels.json", coco([f"{name}.jpg" for name in TRAIN]))
    assert select(tmp_path).train[0].kind == "COCO"


def test_the_user_names_the_places(tmp_path):
    put(tmp_path, "here/a", "there/first", TRAIN)
    put(tmp_path, "here/b", "there/second", TRAIN)
    said = {"images": tmp_path / "here/b", "labels": tmp_path / "there/first"}
    for root in (tmp_path, tmp_path / "missing"):
        selection = select(root, **said)
        folders = {(each.image.parent, each.mask.parent) for found in selection.train for each in found.samples}
        assert (folders, everything(selection)) == ({tuple(said.values())}, TRAIN)

    put(tmp_path, "train/x", "train/y", TRAIN)
    put(tmp_path, "val/x", "val/y", TEST)
    selection = select(tmp_path, images=["train/x", "val/x"], labels=["train/y", "val/y"])
    assert [[sample.name for sample in found.samples] for found in selection.train + selection.val] == [TRAIN, TEST]


def test_labels_alone_settle_two_folders_of_masks(tmp_path):
    put(tmp_path, "images", "masks", TRAIN)
    put(tmp_path, "images", "GT", TRAIN)
    assert select(tmp_path, labels="GT").train[0].source == tmp_path / "GT"


def test_settings_file_speaks_set_by_set(tmp_path):
    put(tmp_path, "one", None, TRAIN)
    put(tmp_path, "test/images", None, TEST)
    for name in TRAIN:
        save(tmp_path / "two" / f"{name}.png", blob() + np.uint8(1))
    for name in TEST:
        save(tmp_path / "test/masks" / f"{name}.png", white(~blob()))
    text = 'range = [0, 4095]\n[reef]\nimages = "one"\nlabels = "two"\nsplit = "train"\nobject = 2\n'
    text += '[test]\nobject-is = "dark"'
    (tmp_path / "mmcamo.toml").write_text(text, encoding="utf-8-sig")
    selection = select(tmp_path)
    assert (names(selection.train), names(selection.test)) == ({"reef": TRAIN}, {"test": TEST})
    assert shared_range(selection.train) == (0, 4095)
    assert all(np.array_equal(read_labels(found.samples[0]), blob()) for found in selection.train + selection.test)
    assert shared_range(select(tmp_path, range="0,1023").train) == (0, 1023)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("objects = 2", "unknown key objects"),
        ("object = ", "cannot read"),
        ('range = "wide"', "not a range"),
        ("[reef]\nobject = 255", r"\[reef\].*fits no set"),
        ('images = "gone"', "no folder or file"),
    ],
)
def test_faults_in_the_settings_file(tmp_path, text, message):
    put(tmp_path, "images", "masks", TRAIN)
    (tmp_path / "mmcamo.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        select(tmp_path)


def test_every_file_is_used_or_has_a_reason(tmp_path):
    put(tmp_path, "train/images", "train/masks", TRAIN)
    put(tmp_path, "train/images", None, ["later"])
    put(tmp_path, "train/depth", "train/GT_Edge", ["a"])
    for name in ("README.md", ".DS_Store", "train/notes.json"):
        write(tmp_path / name, "text")
    selection = select(tmp_path)
    unused = {reason: sorted(path.name for path in paths) for reason, paths in selection.unused().items()}
    assert unused == {
        "photos without a label": ["later.jpg"],
        "edges, overlays and the like": ["a.jpg", "a.png"],
        "hidden or system files": [".DS_Store"],
        "neither photos nor labels": ["README.md", "notes.json"],
    }
    assert len(selection.files()) == 6
    assert selection.notes == [
        f"not used: 1 file, such as {tmp_path / 'train/images/later.jpg'}: photos without a label"
    ]


def test_a_benchmark_with_a_mask_missing_stops(tmp_path):
    put(tmp_path, "train/images", "train/masks", ["camourflage_1", "camourflage_2"])
    (tmp_path / "train/masks/camourflage_2.png").unlink()
    with pytest.raises(UserError, match="known benchmark"):
        select(tmp_path)


def test_predictions_are_labels_once_corrected_or_copied(tmp_path):
    put(tmp_path / "data", "train/images", None, ["kept", "corrected", "copied"])
    drawn, corrected = (save(tmp_path / f"{index}.png", white(np.roll(blob(), index))) for index in range(2))
    outputs, masks = Outputs(tmp_path / "data/train", "survey"), tmp_path / "data/train/masks"
    for name in ("kept", "corrected"):
        outputs.write_bytes(masks / f"{name}.png", drawn.read_bytes())
    shutil.copy(corrected, masks / "corrected.png")
    shutil.copy(masks / "kept.png", masks / "copied.png")
    assert names(select(tmp_path / "data").train) == {"train": ["copied", "corrected"]}
    named = select(tmp_path / "data", images="train/images", labels="train/masks")
    assert everything(named) == ["copied", "corrected", "kept"]
    assert "1 of 3 label files are as mmcamo predicted them" in named.notes


def film(root, images, masks, seed, frames=4):
    wide = photo(seed, (48, 64 + frames))
    for index in range(frames):
        save(root / images / f"{index}.jpg", wide[:, index : index + 64].copy())
        save(root / masks / f"{index}.png", white(blob()))


@pytest.mark.parametrize(
    ("images", "masks"),
    [("{}/Imgs", "{}/GT"), ("images/{}", "masks/{}"), ("original_data/{}/frames", "new_gt/{}/groundtruth")],
)
def test_sequences_are_one_set_and_are_held_out_whole(tmp_path, images, masks):
    animals = ["chameleon", "crab", "fox", "goby", "owl"]
    for seed, animal in enumerate(animals):
        film(tmp_path, images.format(animal), masks.format(animal), seed)
    (truth,) = select_truth(tmp_path, DatasetOptions(), False).raise_on_problems().test
    assert [(each.name, each.sequence) for each in truth.samples] == [
        (f"{animal}/{index}", animal) for animal in animals for index in range(4)
    ]
    for options, count in (({}, 4), ({"val_share": 0.4}, 8)):
        selection = select(tmp_path, **options)
        trained, held = ({each.sequence for each in sets[0].samples} for sets in (selection.train, selection.val))
        assert len(selection.val[0].samples) == count
        assert sorted([*trained, *held]) == animals


def test_numbered_test_sets_stay_apart(tmp_path):
    for seed, name in enumerate(("Kvasir", "ETIS")):
        for index in range(4):
            save(tmp_path / f"test/{name}/images/{index}.jpg", photo(10 * seed + index))
            save(tmp_path / f"test/{name}/masks/{index}.png", white(blob()))
    assert list(names(select_for_testing(tmp_path, DatasetOptions(), False, ()).test)) == ["ETIS", "Kvasir"]


def test_share_held_out_goes_by_seed(tmp_path):
    put(tmp_path, "train/images", "train/masks", map(str, range(20)))
    put(tmp_path, "test/images", "test/masks", TEST)
    first, again, other = (select(tmp_path, val_share=0.25, val_seed=seed) for seed in (0, 0, 1))
    assert (len(first.train[0].samples), len(first.val[0].samples), names(first.test)) == (15, 5, {"test": TEST})
    assert names(first.val) == names(again.val) != names(other.val)
    assert everything(first) == sorted(map(str, range(20)))


def test_training_photos_are_known_after_a_change_of_metadata(tmp_path):
    put(tmp_path, "images", "masks", ["tagged", "old", "new"])
    put(tmp_path, "images", "masks", ["lossless"], image="{}.png")
    samples = {each.name: each for each in select(tmp_path, val_share=0).train[0].samples}
    trained_on = {image_hash(samples["tagged"]), image_hash(samples["lossless"]), file_hash(samples["old"].image)}
    jpeg, tags = samples["tagged"].image.read_bytes(), exif(1).tobytes()
    samples["tagged"].image.write_bytes(jpeg[:2] + b"\xff\xe1" + (len(tags) + 2).to_bytes(2, "big") + tags + jpeg[2:])
    text = PngImagePlugin.PngInfo()
    text.add_text("Author", "me")
    save(samples["lossless"].image, np.asarray(Image.open(samples["lossless"].image)), pnginfo=text, compress_level=1)
    assert [*names(select_for_testing(tmp_path, DatasetOptions(), False, trained_on).test).values()] == [["new"]]


@pytest.mark.parametrize(("images", "masks"), [("{}/images", "{}/masks"), ("raw/{}", "masks/{}_gt")])
def test_work_grows_with_the_number_of_folders(tmp_path, monkeypatch, images, masks):
    comparisons, compare = [], pairs._PhotoIndex._may_pair
    monkeypatch.setattr(pairs._PhotoIndex, "_may_pair", lambda *arguments: comparisons.append(1) or compare(*arguments))
    for index in range(100):
        put(tmp_path, images.format(f"site{index}"), masks.format(f"site{index}"), ["1"])
    selection = select_truth(tmp_path, DatasetOptions(), False).raise_on_problems()
    assert (len(selection.files()), selection.unused()) == (200, {})
    assert len(comparisons) <= 600
