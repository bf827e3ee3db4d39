import re

import pytest
from helpers import CONFIGS, TINY, mmcamo, read

from mmcamo.cli import studies
from mmcamo.engine.planning.configs import find_config
from mmcamo.studies.reproduce import STUDIES


def test_config_names_are_unique():
    names = [path.name for path in CONFIGS.rglob("*.py")]
    assert len(names) == len(set(names))


def test_every_table_has_its_configs():
    assert set(studies.TABLES) == STUDIES.keys()
    used = {
        find_config(CONFIGS.parent / config).name for study in STUDIES.values() for config, _ in study.rows.values()
    }
    assert used >= {path.name for path in CONFIGS.glob("ablations/*.py")}


def test_reproduce_prints_ours_beside_the_published(scenes, tmp_path, capsys, monkeypatch):
    study = STUDIES["dpsnet-2"]
    monkeypatch.setitem(STUDIES, "dpsnet-2", study._replace(rows={row: study.rows[row] for row in ("(a)", "(g)")}))
    (tmp_path / "data/test").mkdir(parents=True)
    (tmp_path / "data/train").symlink_to(scenes / "train")
    (tmp_path / "data/test/CAMO").symlink_to(scenes / "test/generated")
    options = ["--data", tmp_path / "data", "--work-dir", tmp_path, "--steps", 1, "--size", 32, "--no-pretrained"]
    for _ in range(2):
        assert mmcamo("reproduce", "dpsnet-2", *options, "--cfg-options", *TINY["dpsnet"][1:]) == 0
        said = capsys.readouterr().out
        ours = read(tmp_path / "dpsnet_table2_g/metrics.json")["CAMO"]
        assert re.search(
            rf"\(g\) \(ours\) +5 +{ours['S']:.3f} +{ours['MAE']:.3f}\s+CAMO +\(g\) \(published\) +0\.818 +0\.071", said
        )
        assert "do not compare" in said
    assert said.count("Resume") == 2

    (tmp_path / "dpsnet_table2_g/iter_2.pth").write_text("damaged")
    assert mmcamo("reproduce", "dpsnet-2", *options, "--cfg-options", *TINY["dpsnet"][1:]) == 0
    assert len(re.findall(r"Resume +from \S+iter_1\.pth", capsys.readouterr().out)) == 2

    # The real run must not pass off the rehearsal's models as its own.
    for real in (options[:4] + options[6:], options[:-1]):
        assert mmcamo("reproduce", "dpsnet-2", *real, "--cfg-options", *TINY["dpsnet"][1:]) == 1
        assert re.search(r"other options \((steps 1|pretrained False)\)", capsys.readouterr().err)


def test_benchmark_measures_dcnet(tmp_path):
    assert mmcamo("benchmark", "dcnet_r18.py", "--size", 64, "--repeats", 1, "--json", tmp_path / "b.json") == 0
    assert read(tmp_path / "b.json")["models"]["dcnet_r18"]["predicting"]["time_by_part"].keys() == {
        "backbone",
        "neck",
        "pixel decoder",
        "ICS decoder",
    }


def test_benchmark_counts_what_a_model_holds(tmp_path):
    options = ["--size", 64, "--repeats", 1, "--compare", "loading", "--json", tmp_path / "b.json"]
    assert mmcamo("benchmark", "dpsnet_r18.py", *options) == 0
    results = read(tmp_path / "b.json")
    model = results["models"]["dpsnet_r18"]
    assert model["multiply_adds"] > 1.81e9 * (64 / 224) ** 2  # ResNet-18 alone, as published
    assert (
        model["training"]["peak_megabytes"] > 4 * 4 * model["parameters"] / 1e6
    )  # weights, gradients, Adam's two moments
    assert {"backbone", "DPS transformers"} < model["predicting"]["time_by_part"].keys()
    assert len(results["baselines"]) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "dpsnet_r18.py"], "there is no dataset at data"),
        (["train", "nothing.py"], "dpsnet_pvt.py"),
        (["train", "dpsnet_r18.py", "--device", "cuda:99"], "no device"),
        (["train", "dpsnet_r18.py", "--cfg-options", "lr"], "KEY=VALUE"),
        (["test", "dpsnet_r18.py", "model.pth"], "there is no file model.pth"),
        (["predict", "model.onnx", ".", "--out", "out"], "there is no file"),
        (["evaluate", ".", "."], "found no masks"),
    ],
)
def test_mistakes_end_in_a_short_message(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert mmcamo(*arguments) == 1
    said = capsys.readouterr().err
    assert message in said
    assert len(said.splitlines()) == 2
    assert not list(tmp_path.iterdir())


@pytest.mark.stack
def test_info(capsys):
    assert mmcamo("info") == 0
    assert re.search(r"mmdet +3\.3\.0.*Sampling +\w+.*camo-base +\w+.*MB", capsys.readouterr().out, re.DOTALL)


def test_demo_learns(tmp_path):
    assert mmcamo("demo", "--work-dir", tmp_path) == 0
    assert read(tmp_path / "metrics.json")["generated"]["Dice"] > 0.8
    assert (tmp_path / "demo.png").exists()
    assert len(read(tmp_path / "predictions/results.json")["images"]) == 24
