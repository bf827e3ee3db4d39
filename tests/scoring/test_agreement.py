"""`evaluate` on what `test` saved gives the test's own figures."""

import numpy as np
import pytest
import torch
from helpers import REPOSITORY, mmcamo, read, write
from PIL import Image

from mmcamo import Scorer

RELEASE = REPOSITORY / "tests/fixtures/release-0.1.0"


@pytest.fixture
def unsplit(tmp_path, monkeypatch):
    """The models' four training photos, which `test` leaves out, beside one that they have not seen."""
    monkeypatch.chdir(tmp_path)
    for path in RELEASE.glob("data/*/*/*.png"):
        copy = tmp_path / "mine" / path.parent.name / path.parts[-3].replace("train", "old").replace("test", "new")
        copy.mkdir(parents=True, exist_ok=True)
        (copy / path.name).write_bytes(path.read_bytes())
    return tmp_path


def agreed_scores(folder, config, model, *options):
    assert mmcamo("test", config, model, "--data", "mine", "--work-dir", "work", "--out", "saved", *options) == 0
    assert mmcamo("evaluate", "saved", "mine", "--json", "saved.json", "--jobs", 1, *options) == 0
    assert read(folder / "saved.json") == read(folder / "work/metrics.json")
    return read(folder / "saved.json")["mine"]


def test_for_a_model_that_is_never_sure(unsplit):
    content = torch.load(RELEASE / "dpsnet/model.pth", weights_only=True)
    content["state_dict"]["decode_head.conv_seg.weight"] /= 100
    content["state_dict"]["decode_head.conv_seg.bias"][:] = -3
    torch.save(content, "timid.pth")
    scores = agreed_scores(unsplit, "dpsnet_r18.py", "timid.pth")
    assert (scores["images"], scores["Dice"]) == (1, 0)

    stretched = Scorer()
    stretched.update(Image.open("saved/mine/new/0.png"), Image.open("mine/masks/new/0.png"))
    assert stretched.compute()["Dice"] > 0
    assert stretched.compute()["S"] == scores["S"]


def test_for_instances_scored_as_one_class(unsplit):
    images, annotations = [], []
    for number, path in enumerate(sorted(unsplit.glob("mine/masks/*/*.png"))):
        left, top, right, bottom = Image.open(path).getbbox()
        polygon = np.ravel([(left, top), (right, top), (right, bottom), (left, bottom)]).tolist()
        images.append({"id": number, "file_name": f"{path.parent.name}/{path.name}"})
        annotations.append({"id": number, "image_id": number, "category_id": 2 - number % 2, "segmentation": [polygon]})
        path.unlink()
    categories = [{"id": 1, "name": "crab"}, {"id": 2, "name": "frog"}]
    write(unsplit / "mine/labels.json", {"images": images, "annotations": annotations, "categories": categories})
    scores = agreed_scores(unsplit, "dcnet_r18.py", RELEASE / "dcnet/model.pth")
    assert (scores["images"], scores["AP50"]) == (1, pytest.approx(1))
