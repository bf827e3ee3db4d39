"""A generated dataset gives the same manifest in every layout and format, and a dataset's own word is obeyed."""

import dataclasses
import random
import shutil
import zlib
from pathlib import PureWindowsPath

import numpy as np
import pytest
from helpers import blob, coco, mmcamo, photo, read, save, white, write
from PIL import Image

from mmcamo import UserError
from mmcamo.data.discovery import places
from mmcamo.data.discovery.manifest import read_manifest
from mmcamo.data.labels import read_labels
from mmcamo.data.listing import walk
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import samples_of, select_for_testing, select_for_training, select_truth, shared_range
from mmcamo.data.sets import image_hash

LAYOUTS = [
    ("{split}/images/{site}", "{split}/labels/{site}"),
    ("images/{split}/{site}", "annotations/{split}/{site}"),
    ("{split}_images/{site}", "{split}_masks/{site}"),
    ("{split}/raw/{site}", "{split}/drawn by Ann/{site}"),
    ("camera/{split}/photos/{site}", "export/2024/{split}/GT/{site}"),
    ("{split}/images/{site}", "{split}/images/{site}"),
    ("JPEGImages/{site}", "SegmentationClass/{site}"),  # with lists
]
FORMATS = ["masks", "COCO", "LabelMe", "ISAT", "YOLO"]


def text(path, *lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\r\n" for line in lines), encoding="utf-8-sig")


def rectangle(left, top, right, bottom):
    mask = np.zeros((48, 64), bool)
    mask[top : bottom + 1, left : right + 1] = True
    return mask


def write_label(form, folder, stem, box):
    left, top, right, bottom = box
    corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
    if form == "masks":
        save(folder / f"{stem}_mask.png", white(rectangle(*box)))
    elif form == "LabelMe":
        write(folder / f"{stem}.json", {"shapes": [{"label": "crab", "points": corners}]})
    elif form == "ISAT":
        objects = [{"category": "crab", "segmentation": corners, "group": 1, "layer": 1}]
        write(folder / f"{stem}.json", {"info": {"description": "ISAT"}, "objects": objects})
    elif form == "YOLO":
        text(folder / f"{stem}.txt", "0 " + " ".join(f"{x / 64:.6f} {y / 48:.6f}" for x, y in corners))


def write_dataset(root, truth, layout, form):
    """`truth` has a box for each split and name."""
    has_lists = "{split}" not in layout[0]
    for split, boxes in truth.items():
        for name, box in boxes.items():
            site, stem = name.split("/")
            images, labels = (root / each.format(split=split, site=site) for each in layout)
            save(images / f"{stem}.jpg", photo(sum(box)))
            write_label(form, labels, stem, box)
        if form == "COCO":
            content = coco([f"{name}.jpg" for name in boxes])
            for row, (left, top, right, bottom) in zip(content["annotations"], boxes.values(), strict=True):
                row["segmentation"] = [[left, top, right + 1, top, right + 1, bottom + 1, left, bottom + 1]]
            write(root / "coco" / f"instances_{split}.json", content)
        elif has_lists:
            text(root / "ImageSets/Segmentation" / f"{split}.txt", *boxes)


@pytest.mark.parametrize("seed", range(len(LAYOUTS) * len(FORMATS)))
def test_every_layout_format_and_order_gives_the_same_manifest(tmp_path, seed):
    draw, layout, form = random.Random(seed), LAYOUTS[seed % len(LAYOUTS)], FORMATS[seed % len(FORMATS)]
    sites = draw.sample(["reef", "forest_edge", "Te Anau", "蟹", "cam 2", "2023"], 2)
    truth = {}
    for split in ("train", *draw.sample(["val", "test"], draw.randint(1, 2))):
        # File names repeat between sites and, where folders keep them apart, between splits.
        start = "" if "{split}" in layout[0] else split[:2]
        names = [f"{site}/{start}{stem}" for site in sites for stem in draw.sample(["a", "b.1", "ü", "x y"], 2)]
        truth[split] = {name: (draw.randint(2, 9), draw.randint(2, 9), draw.randint(15, 40), 30) for name in names}
    write_dataset(tmp_path, truth, layout, form)
    text(tmp_path / "README.txt", "Generated.")

    manifest = read_manifest(tmp_path, DatasetOptions())
    assert not manifest.problems and not any(each.problems for each in manifest.sets)
    assert list(manifest.unused) == [tmp_path / "README.txt"]
    assert sorted(each.split for each in manifest.sets) == sorted(truth)
    for each in manifest.sets:
        assert [sample.name for sample in each.samples] == sorted(truth[each.split])
        for sample in each.samples:
            np.testing.assert_array_equal(read_labels(sample), rectangle(*truth[each.split][sample.name]))

    def shuffled(folder):
        files = list(walk(folder))
        return draw.sample(files, len(files))

    assert read_manifest(tmp_path, DatasetOptions(), listing=shuffled) == manifest
    with pytest.raises(dataclasses.FrozenInstanceError):
        manifest.sets[0].split = "test"


def labelled(root, names, images="images", labels="labels", form="YOLO", **photo_options):
    for seed, name in enumerate(names):
        save(root / images / f"{name}.jpg", photo(sum(f"{images}{name}".encode()) + seed), **photo_options)
        write_label(form, root / labels, name, (8, 8, 23, 31))


def select(root, **options):
    return select_for_training(root, DatasetOptions.from_mapping(options), False).raise_on_problems()


def splits(selection):
    return [
        "".join(each.name[-1] for each in samples_of(sets)) for sets in (selection.train, selection.val, selection.test)
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {
                "data.yaml": ["names: [crab]", "train: one.txt", "val: [lists/two.txt]", "test: three.txt"],
                "one.txt": ["./images/a.jpg", "images\\b.jpg"],
                "lists/two.txt": ["C:\\Users\\me\\crabs\\images\\c.jpg"],
                "three.txt": ["", "/content/crabs/images/d.jpg"],
            },
            ["ab", "c", "d"],
        ),
        (
            {
                "data.yaml": ["names: {0: crab}", "path: ../datasets/crabs", "Train: Train.txt", "Validation: V.txt"],
                "Train.txt": ["data/images/a.jpg", "data/images/b.jpg", "data/images/c.jpg"],
                "V.txt": ["data/images/c.jpg", "data/images/d.jpg"],
            },
            ["ab", "cd", ""],
        ),
        ({"data.yaml": ["nc: 1", "train: images", "val: v.txt", "test: v.txt"], "v.txt": ["a"]}, ["bcde", "a", ""]),
        (
            {
                "ImageSets/Segmentation/train.txt": "ab",
                "ImageSets/Segmentation/val.txt": "c",
                "ImageSets/Segmentation/trainval.txt": "abc",
                "ImageSets/Main/train.txt": "cde",
                "ImageSets/Main/crab_val.txt": ["a -1"],
            },
            ["ab", "c", ""],
        ),
        ({"train.txt": ["images/a.jpg labels/a.txt"], "test.txt": ["b 1", "lost 1"]}, ["a", "", "b"]),
        ({"val.txt": "de"}, ["abc", "de", ""]),
    ],
)
def test_split_lists(tmp_path, files, expected):
    labelled(tmp_path, "abcde")
    for name, lines in files.items():
        text(tmp_path / name, *lines)
    selection = select(tmp_path)
    assert splits(selection) == expected
    left_out = selection.unused().get("photos and labels that the split lists leave out", [])
    assert sorted({path.stem for path in left_out}) == sorted(set("abcde") - set("".join(expected)))


def test_lists_name_sequences_and_hold_without_photos(tmp_path):
    for animal in ("fox", "owl"):
        labelled(tmp_path, "01", f"JPEGImages/480p/{animal}", f"Annotations/480p/{animal}", "masks")
    text(tmp_path / "ImageSets/2017/train.txt", "fox")
    text(tmp_path / "ImageSets/2017/val.txt", "owl")
    assert [each.image.parent.name for each in samples_of(select(tmp_path).val)] == ["owl", "owl"]
    shutil.rmtree(tmp_path / "JPEGImages")
    truth = select_truth(tmp_path, DatasetOptions(), False)
    assert [each.mask.parent.name for each in samples_of(truth.val)] == ["owl", "owl"]


def test_a_list_outranks_a_folders_name_and_never_both_trains_and_validates(tmp_path):
    labelled(tmp_path, "ab", "images/train", "labels/train")
    labelled(tmp_path, "cd", "images/val", "labels/val")
    text(tmp_path / "data.yaml", "names: [crab]", "train: images/val", "val: images/train", "test: images/test")
    assert splits(select(tmp_path)) == ["cd", "ab", ""]
    text(tmp_path / "data.yaml", "names: [crab]", "train: images/train", "val: images/train")
    assert splits(select(tmp_path)) == ["ab", "cd", ""]
    text(tmp_path / "data.yaml", "names: [crab]", "train: gone.txt")
    with pytest.raises(UserError, match=r"gone\.txt, which is not there"):
        select(tmp_path)


def test_two_ways_to_split_are_a_question(tmp_path):
    labelled(tmp_path, "abc")
    for fold, (train, val) in enumerate([("ab", "c"), ("bc", "a")]):
        text(tmp_path / f"folds/{fold}/train.txt", *train)
        text(tmp_path / f"folds/{fold}/val.txt", *val)
    with pytest.raises(UserError, match="--split-lists"):
        select(tmp_path)
    assert splits(select(tmp_path, split_lists="folds/1")) == ["bc", "a", ""]
    assert splits(select(tmp_path, split_lists="", val_share=0)) == ["abc", "", ""]


def test_check_says_why(tmp_path, capsys):
    labelled(tmp_path / "d", "ab", "train/raw", "train/drawn", "masks")
    assert mmcamo("check", tmp_path / "d", "--json", tmp_path / "findings.json") == 0
    evidence = read(tmp_path / "findings.json")["sets"][0]["evidence"]
    assert "differ in one word" in evidence[0] and evidence[1] == 'train split, by the name "train"'
    assert evidence[0] in capsys.readouterr().out


def test_settings_above_the_folder_do_not_apply(tmp_path):
    labelled(tmp_path / "d", "ab")
    text(tmp_path / "mmcamo.toml", "range = [0, 100]")
    assert (shared_range(select(tmp_path).train), shared_range(select(tmp_path / "d").train)) == ((0, 100), None)


def test_an_option_wins_also_when_it_is_0_or_empty(tmp_path):
    labelled(tmp_path / "d", [f"p{number}" for number in range(12)], labels="masks", form="masks")

    def held_out(*options):
        assert mmcamo("check", tmp_path / "d", "--json", tmp_path / "findings.json", *options) == 0
        findings = read(tmp_path / "findings.json")
        return findings["notes"], findings["sets"][0]["object_share"]

    plain = held_out("--val-share", 0.25)
    text(tmp_path / "d/mmcamo.toml", "val_share = 0.25", "val_seed = 5", "object = 0", "instances_from_parts = true")
    assert held_out()[0] != plain[0]
    assert held_out("--val-seed", 0, "--object", "") == held_out("--val-seed", 0, "--object-is", "light") == plain
    assert not held_out("--val-share", 0)[0]

    options = DatasetOptions.from_mapping({"val_seed": 0, "ignore": [], "range": "", "non_camouflaged": False})
    weaker = DatasetOptions(val_seed=3, ignore=("1",), range=(0, 9), non_camouflaged=True, crowds="regions")
    stored = DatasetOptions.from_mapping(options.given())
    assert stored.over(weaker) == dataclasses.replace(options, crowds="regions")


def test_tables_give_sequences_their_own_splits(tmp_path):
    for animal in ("fox", "owl", "crab"):
        labelled(tmp_path, "01", f"{animal}/frames", f"{animal}/masks", "masks")
    text(tmp_path / "mmcamo.toml", 'split = "train"', "[owl]", 'split = "test"')
    selection = select(tmp_path)
    assert [each.name for each in samples_of(selection.train)] == ["crab/0", "crab/1", "fox/0", "fox/1"]
    assert [each.image.parts[-3] for each in samples_of(selection.test)] == ["owl", "owl"]


def test_folders_on_two_windows_drives_get_usable_names(monkeypatch):
    class Folder(PureWindowsPath):
        def is_file(self):
            return False

    monkeypatch.setattr(places, "absolute", lambda path: path)
    assert places._differing_parts([Folder("C:/a/train"), Folder("D:/val")]) == [("C", "a", "train"), ("D", "val")]


def test_a_folder_for_each_photo_is_one_set(tmp_path):
    for number in range(12):
        labelled(tmp_path, ["scan"], f"case{number}/images", f"case{number}/masks", "masks")
    (only,) = read_manifest(tmp_path, DatasetOptions()).sets
    assert {each.name for each in only.samples} == {f"case{number}/scan" for number in range(12)}


def test_a_leftover_mask_never_goes_to_another_sites_photo(tmp_path):
    labelled(tmp_path, "12", "reef/images", "reef/masks", "masks")
    shutil.move(tmp_path / "reef/images/2.jpg", save(tmp_path / "forest/images/1.jpg", photo()).with_stem("2"))
    assert [each.image for each in samples_of(select(tmp_path).train)] == [tmp_path / "reef/images/1.jpg"]


def taken(seconds):
    tags = Image.Exif()
    tags.get_ifd(0x8769)[36867] = f"2026:06:{1 + seconds // 86400:02} {seconds // 3600 % 24:02}:00:{seconds % 60:02}"
    return tags


@pytest.mark.parametrize("kind", ["Roboflow", "flipped", "frames", "times", "seq_id"])
@pytest.mark.parametrize("options", [{}, {"val_share": 0.3}])
def test_copies_and_bursts_stay_together(tmp_path, kind, options):
    family_of = {}
    for family in range(8):
        for member in range(3):
            stem = {
                "Roboflow": f"crab{family}_jpg.rf.{zlib.crc32(bytes([family, member])):x}",
                "flipped": f"crab{family}{['', '_flipped', '_aug2'][member]}",
                "frames": f"dive{family}_frame_{member}",
            }.get(kind, f"IMG_{3 * family + member:04}")
            tags = {"exif": taken(family * 7200 + member)} if kind == "times" else {}
            family_of[save(tmp_path / f"camera/{stem}.jpg", photo(), quality=60 + len(family_of), **tags)] = family
            burst = {"seq_id": family} if kind == "seq_id" else {}
            write(
                tmp_path / f"camera/{stem}.json",
                {"shapes": [{"label": "crab", "points": [[1, 1], [9, 1], [9, 9]]}], **burst},
            )
    selection = select(tmp_path, **options)
    trained, held = ({family_of[each.image] for each in samples_of(sets)} for sets in (selection.train, selection.val))
    assert 1 <= len(held) <= 4 and trained == set(range(8)) - held


def test_testing_leaves_out_the_copies_of_a_training_photo(tmp_path):
    labelled(tmp_path, ["a_jpg.rf.1", "a_jpg.rf.2", "b_jpg.rf.3"])
    trained_on = {image_hash(select(tmp_path, val_share=0).train[0].samples[0])}
    assert splits(select_for_testing(tmp_path, DatasetOptions(), False, trained_on)) == ["", "", "3"]


def test_two_sequences_give_one_to_hold_out(tmp_path):
    for animal, frames in (("fox", 14), ("owl", 8)):
        for frame in range(frames):
            save(tmp_path / f"frames/{animal}/{frame}.jpg", photo(frame))
            save(tmp_path / f"masks/{animal}/{frame}.png", white(blob()))
    assert {each.sequence for each in samples_of(select(tmp_path).val)} == {"owl"}
