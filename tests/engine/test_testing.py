import shutil

import numpy as np
import pytest
from helpers import CONFIGS, blob, mmcamo, photo, read, save, white
from PIL import Image

from mmcamo import Predictor
from mmcamo.data.images.photos import read_image

PROTOCOL = ("S", "wF", "MAE", "meanE", "maxE", "adpE", "meanF", "maxF", "adpF")


def scored(config, model, data, work, *options):
    assert mmcamo("test", CONFIGS / config, model, "--data", data, "--work-dir", work, *options) == 0
    return read(work / "metrics.json")


@pytest.mark.stack
def test_testing_evaluating_and_predicting_agree(dpsnet, scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / "data")
    other = shutil.copytree(data / "train/generated", data / "test/other")
    Image.open(other / "masks/scene-000.png").resize((100, 98), Image.Resampling.NEAREST).save(
        other / "masks/scene-000.png"
    )
    # The model file, not the config, gives the model and its size.
    metrics = scored(
        "dpsnet_pvt.py",
        dpsnet,
        data,
        tmp_path,
        "--out",
        tmp_path / "maps",
        "--show-dir",
        tmp_path / "show",
        "--report",
        tmp_path / "report",
    )
    assert list(metrics["other"]) == ["images", *PROTOCOL, "IoU", "Dice"]
    assert (metrics["generated"]["images"], metrics["other"]["images"]) == (5, 32)
    assert metrics["generated"]["Dice"] > 0.7
    assert Image.open(tmp_path / "maps/other/scene-000.png").size == (100, 98)
    assert len(list((tmp_path / "show").rglob("*.jpg"))) == 37
    assert read(tmp_path / "report/metrics.json") == metrics
    rows = (tmp_path / "report/images.csv").read_text()
    assert "dpsnet_r18" in rows and "dpsnet_pvt" not in rows

    assert mmcamo("evaluate", tmp_path / "maps", data, "--json", tmp_path / "saved.json", "--jobs", 1) == 0
    for name, saved in read(tmp_path / "saved.json").items():
        assert saved == pytest.approx(metrics[name], abs=1e-9)

    assert (
        mmcamo("predict", dpsnet, data / "test/generated/images", "--out", tmp_path / "out", "--precision", "float32")
        == 0
    )
    assert (
        mmcamo(
            "evaluate", tmp_path / "out/masks", data / "test/generated", "--json", tmp_path / "masks.json", "--jobs", 1
        )
        == 0
    )
    assert read(tmp_path / "masks.json")["generated"]["Dice"] == pytest.approx(metrics["generated"]["Dice"], abs=1e-4)


@pytest.mark.stack
def test_the_same_for_instances(dcnet, scenes, tmp_path):
    metrics = scored("dcnet_r18.py", dcnet, scenes, tmp_path, "--report", tmp_path / "report")["generated"]
    assert metrics["AP50"] > 0.3
    options = ["--out", tmp_path / "out", "--precision", "float32", "--threshold", 0]
    assert mmcamo("predict", dcnet, scenes / "test/generated/images", *options) == 0
    for predictions in ("report/predictions", "out/results.json"):
        assert mmcamo("evaluate", tmp_path / predictions, scenes / "test", "--json", tmp_path / "saved.json") == 0
        assert read(tmp_path / "saved.json")["generated"] == pytest.approx(metrics, abs=1e-3)


def test_tta_averages_probabilities(dpsnet, scenes, tmp_path):
    metrics = scored("dpsnet_r18.py", dpsnet, scenes, tmp_path, "--tta")
    predictor, dices = Predictor(dpsnet, precision="float32"), []
    for path in (scenes / "test/generated/images").iterdir():
        photo, truth = read_image(path), read_image(path.parent.with_name("masks") / path.name)[..., 0] > 0
        found = predictor(photo).probabilities + predictor(photo[:, ::-1]).probabilities[:, ::-1] > 1
        dices.append(2 * (found & truth).sum() / (found.sum() + truth.sum()))
    assert metrics["generated"]["Dice"] == pytest.approx(np.mean(dices), abs=1e-4)


def test_unsplit_folder_is_tested_on_what_the_model_has_not_seen(dpsnet, scenes, tmp_path):
    data = shutil.copytree(scenes / "train/generated", tmp_path / "mine")
    for folder in ("images", "masks", "instances"):
        shutil.copy(scenes / "test/generated" / folder / "scene-000.png", data / folder / "new.png")
    save(data / "masks/new.png", np.zeros((96, 96), np.uint8))
    metrics = scored("dpsnet_r18.py", dpsnet, data, tmp_path)["mine"]
    assert (metrics["images"], metrics["empty"], metrics["false_alarm_rate"]) == (1, 1, 1)


def test_config_of_the_other_model_is_refused(dcnet, scenes, tmp_path, capsys):
    assert mmcamo("test", "dpsnet_r18.py", dcnet, "--data", scenes, "--work-dir", tmp_path) == 1
    assert "is an mmdet model" in capsys.readouterr().err


def test_scores_go_beside_each_model(dpsnet, scenes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("seed0", "seed1"):
        (tmp_path / folder).mkdir()
    shutil.copy(dpsnet, "seed0")
    shutil.copy(dpsnet.with_name("iter_50.pth"), "seed1/early.pth")
    for model in ("seed0/model.pth", "seed1/early.pth"):
        assert mmcamo("test", "dpsnet_r18.py", model, "--data", scenes) == 0
    first, second = read(tmp_path / "seed0/metrics.json"), read(tmp_path / "seed1/metrics.json")
    assert first["generated"]["images"] == 5 and first != second
    assert read(tmp_path / "seed1/early.metrics.json") == second
    assert not (tmp_path / "work_dirs").exists()


@pytest.mark.parametrize(
    ("option", "folder", "file"),
    [
        ("--out", "data/masks", "data/masks/test/crabs/0.png"),
        ("--show-dir", "data/images", "data/images/test/crabs/0.jpg"),
        ("--work-dir", "paper", "paper/metrics.json"),
        ("--report", "paper", "paper/metrics.json"),
    ],
)
def test_no_output_replaces_a_users_file(option, folder, file, dpsnet, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for index, split in enumerate(("train", "test")):
        save(tmp_path / f"data/images/{split}/crabs/0.jpg", photo(index))
        save(tmp_path / f"data/masks/{split}/crabs/0.png", white(blob()))
    (tmp_path / "paper").mkdir()
    (tmp_path / "paper/metrics.json").write_text("my notes")
    before = (tmp_path / file).read_bytes()
    assert mmcamo("test", "dpsnet_r18.py", dpsnet, "--work-dir", "work", option, folder) == 1
    said = capsys.readouterr()
    assert f"will not write {file}" in said.err and "Model" not in said.out
    assert (tmp_path / file).read_bytes() == before
