from dataclasses import replace

import torch
from helpers import REPOSITORY, mmcamo

from mmcamo.model.card import card_text
from mmcamo.model.file import read_model, read_spec, save_model

RELEASE = REPOSITORY / "tests/fixtures/release-0.1.0"


def lines_of_info(model, capsys):
    assert mmcamo("info", model) == 0
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_info_of_a_trained_model(dcnet, capsys):
    assert {
        *("is DCNet on test_resnet", "finds instances of object", "size 96", "steps 120", "seed 0", "batch size 4"),
        *("known to have seen 32 photos, by fingerprint", f"torch {torch.__version__}"),
    } <= set(lines_of_info(dcnet, capsys))


def test_info_of_old_files(capsys):
    assert {"is DPSNet on test_resnet", "mmcamo 0.1.0"} <= set(lines_of_info(RELEASE / "dpsnet/model.pth", capsys))
    assert {"size 64", "known to have seen not recorded"} <= set(lines_of_info(RELEASE / "dcnet/model.onnx", capsys))


def test_info_needs_none_of_a_models_own_parts(tmp_path, capsys):
    saved = read_model(RELEASE / "dpsnet/model.pth")
    saved.spec.model["decode_head"]["type"], saved.spec.imports = "NotImportedHead", ["not_imported"]
    save_model(tmp_path / "model.pth", saved.weights, saved.spec)
    lines = lines_of_info(tmp_path / "model.pth", capsys)
    assert {"is NotImportedHead on test_resnet", "needs --import not_imported"} <= set(lines)


def test_the_card_holds_scores_and_keeps_names_as_text():
    training = {"validation": {"S": 0.5, "val/S": 0.5, "val/MAE": 0.25}, "terms": "for research"}
    spec = replace(read_spec(RELEASE / "dpsnet/model.pth"), classes=["<img src=x>\n# [a](b)"], training=training)
    lines = card_text(spec, {"CAMO": {"images": 248, "S": 0.81234, "wF": None}}).splitlines()
    assert r"- **finds:** masks of \<img src=x\> # \[a\](b)" in lines
    assert {"- **val:** S 0.500, MAE 0.250", "- **CAMO:** images 248, S 0.812", "- **terms:** for research"} <= set(
        lines
    )
