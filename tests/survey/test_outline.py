from pathlib import Path

import numpy as np
from helpers import exif, mmcamo, save, write
from PIL import Image
from survey_helpers import scene

from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import select_for_training


def mask(name):
    return np.asarray(Image.open(f"outlined/masks/{name}.png")) > 0


def test_boxes_become_a_dataset(predict, capsys):
    two = scene()
    two[36:44, 40:60] = (255, 0, 0)  # has no box, so it is not wanted
    save(Path("card/a.png"), np.rot90(two).copy(), exif=exif(6))
    for seed, name in enumerate(("blank", "unseen"), 1):
        save(Path(f"card/{name}.png"), scene(0, seed=seed))
    found = [{"category": "1", "conf": 0.9, "bbox": [6 / 64, 14 / 48, 24 / 64, 14 / 48]}]
    images = [
        {"file": f"{name}.png", "detections": [] if name == "blank" else found} for name in ("a", "blank", "unseen")
    ]
    write(Path("card/detections.json"), {"images": images, "detection_categories": {"1": "animal"}})

    assert mmcamo("outline", "red", "card", "--out", "outlined") == 0
    said = capsys.readouterr().out
    assert "1 box in 2 of 3 photos" in said and "sees nothing: unseen" in said
    np.testing.assert_array_equal(mask("a"), scene()[..., 0] == 255)
    assert not mask("blank").any()
    selection = select_for_training(Path("outlined"), DatasetOptions(), instances=False).raise_on_problems()
    assert {each.name for found in (*selection.train, *selection.val) for each in found.samples} == {"a", "blank"}

    save(Path("outlined/masks/a.png"), np.eye(48, 64, dtype=np.uint8) * 255)
    assert mmcamo("outline", "red", "card", "--out", "outlined") == 0
    assert mask("a").sum() == 48 and "kept the corrected masks of 1 photo" in capsys.readouterr().out
