import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import exif, read, save, write
from PIL import Image, ImageDraw
from pycocotools.coco import COCO
from survey_helpers import RedFinder, scene

from mmcamo.data.images.photos import read_image
from mmcamo.data.labels import read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import open_truth, select_truth

LABELS = Path("out/labels")


def animals():
    """A ring with an island in its hole; an animal behind a twig; a small ragged one."""
    ring, split, small = np.zeros((3, 150, 200), np.uint8)
    for radius, value in ((34, 1), (12, 0), (10, 1)):
        cv2.circle(ring, (40, 40), radius, value, -1)
    cv2.ellipse(split, (140, 110), (50, 22), 20, 0, 360, 1, -1)
    split[:, 128] = 0
    small[10:30, 160:180] = cv2.GaussianBlur(np.random.default_rng(0).random((20, 20)), (0, 0), 1.5) > 0.45
    small[18:22, 160:180] = small[10:30, 168:172] = 1
    return [each > 0 for each in (ring, split, small)]


def from_labelme():
    content = read(LABELS / "site/a.json")
    assert read_image(LABELS / "site" / content["imagePath"]).shape == (
        content["imageHeight"],
        content["imageWidth"],
        3,
    )
    groups = {}
    for shape in content["shapes"]:
        canvas = groups.setdefault(shape["group_id"], Image.new("1", (200, 150)))
        ImageDraw.Draw(canvas).polygon([tuple(point) for point in shape["points"]], outline=1, fill=1)
    return [np.asarray(each) for each in groups.values()]


def from_yolo():
    assert yaml.safe_load((LABELS / "data.yaml").read_text())["names"] == {0: "object"}
    assert (LABELS / "images/site/a.png").exists()
    lines = [np.array(line.split()[1:], float) for line in (LABELS / "labels/site/a.txt").read_text().splitlines()]
    corners = [(line.reshape(-1, 2) * (200, 150)).astype(np.int32) for line in lines]
    return [cv2.fillPoly(np.zeros((150, 200), np.uint8), [each], 1) > 0 for each in corners]


def from_coco():
    coco = COCO(LABELS / "annotations.json")
    assert (LABELS / "images" / coco.imgs[1]["file_name"]).exists()
    assert all(isinstance(each["segmentation"], list) for each in coco.anns.values())  # Label Studio takes no RLE
    return [coco.annToMask(each) > 0 for each in coco.anns.values()]


@pytest.mark.parametrize(("form", "read_back"), [("labelme", from_labelme), ("yolo", from_yolo), ("coco", from_coco)])
def test_outlines_read_back(predict, form, read_back):
    photo = np.zeros((150, 200, 3), np.uint8)
    for red, mask in zip((250, 240, 230), animals(), strict=True):
        photo[mask, 0] = red
    save(Path("card/site/a.png"), np.rot90(photo).copy(), exif=exif(6))
    assert predict("card") == 0
    assert (predict("card", "--polygons", form), RedFinder.seen) == (0, 0)
    for found, truth in zip(read_back(), animals(), strict=True):
        assert (found & truth).sum() / (found | truth).sum() > 0.97
    (truth_set,) = select_truth(LABELS, DatasetOptions(), instances=False).raise_on_problems().test
    as_data = read_labels(open_truth(truth_set, DatasetOptions(), instances=False).samples[0]) == 1
    assert (as_data & photo.any(axis=2)).sum() / (as_data | photo.any(axis=2)).sum() > 0.97
    (copy,) = LABELS.rglob("*.png")
    np.testing.assert_array_equal(np.asarray(Image.open(copy)), photo)


def test_corrections_and_deletions_last(predict):
    for name in "ab":
        save(Path(f"card/{name}.jpg"), scene(seed=ord(name)))
    predict("card", "--polygons", "labelme")
    assert (LABELS / "a.jpg").read_bytes() == Path("card/a.jpg").read_bytes()
    write(LABELS / "a.json", "corrected")
    (LABELS / "b.json").unlink()
    save(Path("card/c.jpg"), scene(30))
    assert predict("card", "--polygons", "labelme") == 0
    assert read(LABELS / "a.json") == "corrected"
    assert sorted(path.name for path in LABELS.glob("*.json")) == ["a.json", "c.json"]
    assert predict("card", "--polygons", "yolo") == 1


def test_marks_choose_the_photos_even_once_the_card_is_wiped(predict):
    for name in "abcd":
        save(Path(f"card/{name}.png"), scene(seed=ord(name)))
    predict("card")
    shutil.rmtree("card")
    save(Path("card/e.png"), scene())
    predict("card", "--polygons", "labelme")

    def shapes(marks):
        Path("marks.csv").write_text(f"file,mark\n{marks}")
        assert predict("card", "--polygons", "labelme", "--marks", "marks.csv") == 0
        assert len(list(LABELS.iterdir())) == 2 * len(list(LABELS.glob("*.json")))
        return {path.stem: len(read(path)["shapes"]) for path in LABELS.glob("*.json")}

    assert shapes("a.png,yes\nb.png,no\nc.png,Fix\nd.png,\n") == {"a": 1, "b": 0, "c": 1}
    write(LABELS / "c.json", {"shapes": [1, 2]})
    assert shapes("a.png,no\nb.png,yes\n") == {"a": 0, "b": 1, "c": 2}
    Path("marks.csv").write_text("file,mark\nof another survey.png,yes\n")
    assert predict("card", "--polygons", "labelme", "--marks", "marks.csv") == 1
    assert (LABELS / "b.json").exists()


def test_a_datasets_own_labels_are_left_alone(predict):
    save(Path("data/images/a.png"), scene())
    write(Path("data/labels/other.txt"), 0)
    assert (predict("data/images", "--polygons", "yolo", out="data"), RedFinder.seen) == (1, 0)
