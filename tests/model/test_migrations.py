"""Files that earlier releases wrote. Each folder's write.py says how, and kept what they predicted."""

import shutil

import numpy as np
import pytest
import torch
from helpers import REPOSITORY, mmcamo, read, run

from mmcamo import Predictor
from mmcamo.model.file import read_model
from mmcamo.model.migrations import FORMAT
from mmcamo.model.spec import ModelSpec

pytestmark = pytest.mark.stack

FIXTURES = REPOSITORY / "tests" / "fixtures"
FIRST, SECOND = FIXTURES / "release-0.1.0", FIXTURES / "release-0.2.0"
DATA = FIRST / "data"

every_release = pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda path: path.name)
both_models = pytest.mark.parametrize("model", ["dpsnet", "dcnet"])


@every_release
@both_models
@pytest.mark.parametrize("file", ["model.pth", "iter_80.pth", "model.onnx"])
def test_they_predict_as_they_did(release, model, file):
    if file.endswith(".onnx"):
        pytest.importorskip("onnxruntime")
    expected = np.load(release / model / "predicted.npz")
    predictor = Predictor(release / model / file, "cpu", "float32")
    result = predictor(DATA / "test/images/0.png")
    assert len(result.objects) == len(expected["scores"]) == 1
    assert result.objects[0].score == pytest.approx(expected["scores"][0], abs=1e-4)
    assert (result.objects[0].mask != expected["masks"][0]).sum() <= 1
    if model == "dpsnet":
        np.testing.assert_allclose(result.probabilities, expected["probabilities"], atol=1e-4)
    if release == SECOND and file == "model.pth":  # by which its surveys know it
        assert predictor.fingerprint == expected["fingerprint"]


@every_release
@both_models
def test_nothing_is_lost(release, model):
    old = torch.load(release / model / "model.pth", weights_only=True)["mmcamo"]
    new = read_model(release / model / "model.pth").spec.stored()
    assert old.pop("format") < new["format"] == FORMAT
    assert len(old["trained_on"]) == 4
    assert {key: new[key] for key in old} == old
    assert (new["looks"], new["counting"]) == (1, 1)


def test_an_empty_list_of_training_photos_meant_unknown():
    stored = torch.load(FIRST / "dpsnet/model.pth", weights_only=True)["mmcamo"]
    assert ModelSpec.from_stored({**stored, "trained_on": []}, "model.pth").trained_on is None


def test_a_stock_resize_that_was_refused_now_predicts():
    stored = torch.load(SECOND / "dpsnet/model.pth", weights_only=True)["mmcamo"]
    stored.update(size=None, photo_steps=[{"type": "Resize", "scale": (64, 48)}], unrepeatable=["the step Resize"])
    assert ModelSpec.from_stored(stored, "model.pth").prepare(np.zeros((9, 9, 3), np.uint8)).shape == (48, 64)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DATA, "data")
    return tmp_path


def copy_run(source):
    """Without the hidden record, as a person would copy it."""
    shutil.copytree(source, "work", ignore=shutil.ignore_patterns("*.onnx", "*.npz"))


@every_release
@pytest.mark.parametrize(("model", "measure"), [("dpsnet", "Dice"), ("dcnet", "AP50")])
def test_checkpoints_resume(release, model, measure, folder):
    copy_run(release / model)
    config, common = release / f"{model}.py", ["--work-dir", "work", "--device", "cpu"]
    assert mmcamo("train", config, *common, "--steps", 82, "--resume") == 0

    resumed = torch.load("work/iter_82.pth", weights_only=True)
    assert resumed["mmcamo"]["format"] == FORMAT
    assert resumed["mmcamo"]["size"] == 64
    assert "centring" not in resumed["mmcamo"]["model"]["backbone"]  # it has no weights, so nothing else would tell
    assert {int(state["step"]) for state in resumed["optimizer"]["state"].values()} == {82}
    parts = ["--instances-from-parts"] if model == "dcnet" else []
    assert mmcamo("test", config, "work/model.pth", *common, *parts) == 0
    assert read(folder / "work" / "metrics.json")["test"][measure] > 0.85


def test_resuming_keeps_a_model_that_is_not_the_checkpoints(folder, capsys):
    copy_run(SECOND / "dpsnet")
    shutil.copy(FIRST / "dpsnet/model.pth", "work")
    assert mmcamo("train", SECOND / "dpsnet.py", "--work-dir", "work", "--steps", 82, "--resume") == 1
    assert "will not write work/model.pth" in capsys.readouterr().err
    assert (folder / "work/model.pth").read_bytes() == (FIRST / "dpsnet/model.pth").read_bytes()


def test_a_narrow_model_trains_with_avx2_alone(folder):
    """This DCNet's backbone has strided 1×1 convolutions of 2 and 4 channels."""
    options = ["--steps", 12, "--size", 64, "--instances-from-parts", "--no-pretrained", "--device", "cpu"]
    command = ["mmcamo", "train", FIRST / "dcnet.py", "--work-dir", "work", *options]
    run(*command, cwd=folder, ONEDNN_MAX_CPU_ISA="AVX2", OMP_NUM_THREADS="1")
    assert read_model("work/model.pth").spec.training["steps"] == 12
