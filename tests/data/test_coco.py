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
from mmcamo.data.labels import count_instances, read_instances, read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import open_truth, select_for_training, select_truth
from mmcamo.data.sets import class_names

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
        annotation(segmentation=[[8, 8, 24, 8, 24, 32, 8, 32], [1, 1, 2, 2]]),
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
        (annotation(segmentation=[[1, 1, 5, 5, 130, 2]]), "id 100.*far outside"),
        (annotation(segmentation=[[0, 0, 60, 40] * 20_000]), "outline longer than.*id 100"),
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
    peer, selection = (
        COCO(root / "trainval.json"),
        select_for_training(root, DatasetOptions(), True).raise_on_problems(),
    )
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


def select(root, **options):
    return select_for_training(root, DatasetOptions.from_mapping(options), True).raise_on_problems()


def test_huge_polygon_without_a_stated_size_is_refused(tmp_path):
    def change(content):
        image(width=None, height=None)(content)
        annotation(segmentation=[[-999_999, 0, 999_999, 9, 0, 5] * 100])(content)

    with pytest.raises(UserError, match="id 100"):
        load(tmp_path, change)


@pytest.mark.parametrize(
    ("crowds", "said", "instances"), [(12, None, 12), (3, None, 12), (1, None, 11), (3, "regions", 9)]
)
def test_crowds_are_instances_unless_they_are_rare(tmp_path, crowds, said, instances):
    content = coco([f"{index}.jpg" for index in range(12)])
    for row in content["annotations"][:crowds]:
        row.update(iscrowd=1, segmentation=rle.encode(BOX))
    write(tmp_path / "train/instances_default.json", content)
    for index in range(12):
        save(tmp_path / f"train/{index}.jpg", photo(index))
    assert sum(map(count_instances, select(tmp_path, crowds=said).train[0].samples)) == instances


def test_classes_join_by_name_and_a_parent_is_none(tmp_path):
    for seed, (site, categories) in enumerate([("a", [(1, "Crab"), (2, "frog")]), ("b", [(1, "FROG"), (2, "crab")])]):
        content = coco(["1.jpg", "2.jpg"], categories)
        for row in content["categories"]:
            row["supercategory"] = "animals"
        content["categories"] += [{"id": 0, "name": "animals", "supercategory": "none"}, {"id": 3, "name": "owl"}]
        write(tmp_path / "train" / site / "_annotations.coco.json", content)
        for index in (1, 2):
            save(tmp_path / "train" / site / f"{index}.jpg", photo(10 * seed + index))
    sets = select(tmp_path).train
    assert class_names(sets) == ["Crab", "frog", "owl"]
    assert [read_instances(sample)[0][0].category for sample in sets[1].samples] == ["frog", "Crab"]


def test_two_files_for_the_same_photos_are_a_question(tmp_path):
    load(tmp_path)
    write(tmp_path / "train/copy.json", coco(["a.jpg", "b.jpg"]))
    assert len(select(tmp_path).train) == 1
    stale = coco(["a.jpg", "b.jpg"])
    write(tmp_path / "train/copy.json", {**stale, "annotations": stale["annotations"][:1]})
    with pytest.raises(UserError, match=r"both .*copy\.json and .*labels\.json"):
        select(tmp_path)
    with pytest.raises(UserError, match="both"):
        open_truth(select_truth(tmp_path, DatasetOptions(), True).train[0], DatasetOptions(), True)
    assert select(tmp_path, labels="train/labels.json").train[0].source.name == "labels.json"


def test_file_that_sums_up_the_splits_is_no_test_set(tmp_path):
    for index, name in enumerate("abc"):
        save(tmp_path / f"images/{name}.jpg", photo(index))
    for file, stems in {"train": "ab", "val": "c", "trainval": "abc", "all": "abc"}.items():
        write(tmp_path / f"annotations/{file}.json", coco([f"{stem}.jpg" for stem in stems]))
    selection = select(tmp_path)
    assert [[len(found.samples) for found in sets] for sets in (selection.train, selection.val, selection.test)] == [
        [2],
        [1],
        [],
    ]


def test_results_of_a_model_are_not_labels(tmp_path):
    load(tmp_path)
    results = coco(["a.jpg", "b.jpg"])
    results["annotations"] = [{**row, "score": 0.9, "segmentation": rle.encode(~BOX)} for row in results["annotations"]]
    write(tmp_path / "train/found.json", results)
    assert [found.source.name for found in select(tmp_path).train] == ["labels.json"]


@pytest.mark.parametrize("stated", [["siteA/1.jpg", "siteB/1.jpg"], ["1.jpg", "2.jpg"]])
def test_photos_in_two_folders_keep_their_paths(tmp_path, stated):
    paths = [f"site{site}/{name.split('/')[-1]}" for site, name in zip("AB", stated, strict=True)]
    for index, path in enumerate(paths):
        save(tmp_path / "train/images" / path, photo(index))
    write(tmp_path / "train/labels.json", coco(stated))
    found = [(sample.name, sample.image) for sample in select(tmp_path).train[0].samples]
    assert found == [(path.removesuffix(".jpg"), tmp_path / "train/images" / path) for path in paths]
