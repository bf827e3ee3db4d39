"""Files that release 0.1.0 wrote. tests/fixtures/release-0.1.0/write.py says how, and kept what they predicted."""

import shutil

import numpy as np
import pytest
import torch
from helpers import REPOSITORY, mmcamo, read

from mmcamo import Predictor
from mmcamo.model.file import read_model
from mmcamo.model.migrations import FORMAT

pytestmark = pytest.mark.stack

RELEASE = REPOSITORY / "tests" / "fixtures" / "release-0.1.0"
PHOTO = RELEASE / "data" / "test" / "images" / "0.png"


def assert_predicts_as_it_did(file, model):
    expected = np.load(RELEASE / model / "predicted.npz")
    result = Predictor(file, "cpu", "float32")(PHOTO)
    assert len(result.objects) == len(expected["scores"]) == 1
    assert result.objects[0].score == pytest.approx(expected["scores"][0], abs=1e-4)
    assert (result.objects[0].mask != expected["masks"][0]).sum() <= 1
    if model == "dpsnet":
        np.testing.assert_allclose(result.probabilities, expected["probabilities"], atol=1e-4)


@pytest.mark.parametrize("model", ["dpsnet", "dcnet"])
@pytest.mark.parametrize("file", ["model.pth", "iter_80.pth", "model.onnx"])
def test_they_predict_as_they_did(model, file):
    if file.endswith(".onnx"):
        pytest.importorskip("onnxruntime")
    assert_predicts_as_it_did(RELEASE / model / file, model)


@pytest.mark.parametrize("model", ["dpsnet", "dcnet"])
def test_nothing_is_lost(model):
    old = torch.load(RELEASE / model / "model.pth", weights_only=True)["mmcamo"]
    new = read_model(RELEASE / model / "model.pth").spec.stored()
    assert (old.pop("format"), new["format"]) == (1, FORMAT)
    assert len(old["trained_on"]) == 4
    assert {key: new[key] for key in old} == old


def test_an_empty_list_of_training_photos_meant_unknown(tmp_path):
    content = torch.load(RELEASE / "dpsnet" / "model.pth", weights_only=True)
    content["mmcamo"]["trained_on"] = []
    torch.save(content, tmp_path / "model.pth")
    assert read_model(tmp_path / "model.pth").spec.trained_on is None


@pytest.mark.parametrize(("model", "measure"), [("dpsnet", "Dice"), ("dcnet", "AP50")])
def test_checkpoints_resume(model, measure, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(RELEASE / "data", "data")
    (tmp_path / "work").mkdir()
    for file in ("iter_80.pth", "model.pth"):
        shutil.copy(RELEASE / model / file, "work")
    config, common = RELEASE / f"{model}.py", ["--work-dir", "work", "--device", "cpu"]
    assert mmcamo("train", config, *common, "--steps", 82, "--resume") == 0

    resumed = torch.load("work/iter_82.pth", weights_only=True)
    assert resumed["mmcamo"]["format"] == FORMAT
    assert resumed["mmcamo"]["size"] == 64
    assert {int(state["step"]) for state in resumed["optimizer"]["state"].values()} == {82}
    parts = ["--instances-from-parts"] if model == "dcnet" else []
    assert mmcamo("test", config, "work/model.pth", *common, *parts) == 0
    assert read(tmp_path / "work" / "metrics.json")["test"][measure] > 0.9
