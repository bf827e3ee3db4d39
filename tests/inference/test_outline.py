from pathlib import Path

import numpy as np
import pytest
from helpers import exif, mmcamo, save, write
from PIL import Image
from red_backend import RED, ground, red_predictor, use_red_backend, with_discs

from mmcamo.data import rle
from mmcamo.data.boxes import Box
from mmcamo.data.labels import read_instances, read_labels
from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_training
from mmcamo.inference.outline import instances_in_boxes


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


def disc(*place):
    return (with_discs(ground(200, 300), place) == RED).all(axis=2)


def box_of(x, y, radius):
    return Box("animal", x - radius, y - radius, 2 * radius, 2 * radius)


def samples(instances):
    selection = select_for_training(Path("outlined"), DatasetOptions(), instances).raise_on_problems()
    return {each.name: each for image_set in (*selection.train, *selection.val) for each in image_set.samples}


@pytest.mark.parametrize("task", ["masks", "instances"])
def test_boxes_become_a_dataset_of_masks_and_of_instances(monkeypatch, tmp_path, capsys, task):
    monkeypatch.chdir(tmp_path)
    use_red_backend(monkeypatch, task)
    pair = [(60, 100, 40), (125, 100, 40)]
    photo = with_discs(ground(200, 300), *pair, (250, 50, 30))  # the third has no box, so it is not wanted
    save(Path("card/a.png"), np.rot90(photo).copy(), exif=exif(6))
    for seed, name in enumerate(("blank", "unseen"), 1):
        save(Path(f"card/{name}.png"), ground(200, 300, seed))
    boxes = [
        {"category": "1", "conf": 0.9, "bbox": list(np.divide(box_of(*each)[1:], [300, 200] * 2))} for each in pair
    ]
    images = [
        {"file": f"{name}.png", "detections": [] if name == "blank" else boxes} for name in ("a", "blank", "unseen")
    ]
    write(Path("card/detections.json"), {"images": images, "detection_categories": {"1": "animal"}})

    assert mmcamo("outline", "red", "card", "--out", "outlined") == 0
    said = capsys.readouterr().out
    assert "2 boxes in 2 of 3 photos" in said and "sees nothing: unseen" in said
    masks, instances = samples(instances=False), samples(instances=True)
    assert masks.keys() == instances.keys() == {"a", "blank"}
    assert iou(read_labels(masks["a"]) == 1, disc(*pair[0]) | disc(*pair[1])) > 0.95
    assert not read_labels(masks["blank"]).any() and not read_instances(instances["blank"])[0]
    for instance, place in zip(read_instances(instances["a"])[0], pair, strict=True):
        assert iou(rle.decode(instance.rle), disc(*place)) > 0.9

    save(Path("outlined/masks/a.png"), np.eye(200, 300, dtype=np.uint8) * 255)
    assert mmcamo("outline", "red", "card", "--out", "outlined") == 0
    assert np.count_nonzero(Image.open("outlined/masks/a.png")) == 200
    assert "kept the corrected masks of 1 photo" in capsys.readouterr().out


def test_a_box_inside_another_gets_its_own_instance(monkeypatch):
    mother, young = (150, 100, 80), (150, 100, 25)
    boxes = [box_of(*young), box_of(*mother), box_of(*mother)]
    numbers = instances_in_boxes(red_predictor(monkeypatch), with_discs(ground(200, 300), mother), boxes)
    assert numbers.max() == 2 and iou(numbers == 1, disc(*young)) > 0.7 and iou(numbers > 0, disc(*mother)) > 0.95
