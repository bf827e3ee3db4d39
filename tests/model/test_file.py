import sys

import pytest
import torch
from helpers import REPOSITORY, mmcamo, photo, save, tiny

from mmcamo import UserError
from mmcamo.model.file import read_model
from mmcamo.model.migrations import FORMAT
from mmcamo.model.size_limit import SizeLimit, TooLarge

pytestmark = pytest.mark.stack

SMALL = REPOSITORY / "tests/fixtures/release-0.1.0/dpsnet/model.pth"


class Call:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def changed(source, target, *changes):
    content = torch.load(source, weights_only=True)
    content["mmcamo"] = read_model(source).spec.stored()
    for change in changes:
        change(content)
    torch.save(content, target)
    return target


def spec(**settings):
    return lambda content: content["mmcamo"].update(settings)


def head(**settings):
    return lambda content: content["mmcamo"]["model"]["decode_head"].update(settings)


def backbone(**settings):
    return lambda content: content["mmcamo"]["model"]["backbone"].update(settings)


def billion_laughs():
    nest = [0] * 10
    for _ in range(9):
        nest = [nest] * 10
    return nest


def loop():
    nest = []
    nest.append(nest)
    return nest


def test_nothing_in_a_model_file_runs(scenes, tmp_path, capsys):
    trace = tmp_path / "ran"
    for change, message in [
        (lambda content: content.update(extra=Call(trace)), "pickled code"),
        (head(loss_boundary={"type": "io.open", "file": str(trace), "mode": "w"}), "unregistered type 'io.open'"),
    ]:
        path = changed(SMALL, tmp_path / "model.pth", change)
        assert mmcamo("predict", path, scenes, "--out", tmp_path / "out") == 1
        assert mmcamo("test", "dpsnet_r18.py", path, "--data", scenes, "--work-dir", tmp_path) == 1
        assert capsys.readouterr().err.count(message) == 2
    assert not trace.exists()


def test_steps_in_a_model_file_are_vetted_too(scenes, tmp_path, capsys):
    steps = [{"type": "io.open", "file": str(tmp_path / "ran"), "mode": "w"}, {"type": "ResizePhoto", "size": 64}]
    path = changed(SMALL, tmp_path / "model.pth", spec(photo_steps=steps))
    assert mmcamo("test", "dpsnet_r18.py", path, "--data", scenes, "--work-dir", tmp_path) == 1
    assert "unregistered type 'io.open'" in capsys.readouterr().err
    assert not (tmp_path / "ran").exists()


def test_resuming_runs_no_text(scenes, tmp_path):
    assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path, "--steps", 1)) == 0
    code, checkpoint = f"open({str(tmp_path / 'ran')!r}, 'w').close()", tmp_path / "iter_1.pth"
    changed(checkpoint, checkpoint, lambda content: content["meta"].update(config=code, cfg=code))
    assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path, "--steps", 2, "--resume")) == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (head(loss_decode={"type": "CrossEntropyLoss", "class_weight": "weights.pkl"}), "a path"),
        (lambda content: content["mmcamo"]["model"]["test_cfg"].update({"a': 1, 'b": 2}), "no plain word"),
        (head(_scope_="antigravity"), "the package"),
        (head(type="antigravity.DPSHead"), "unregistered type"),
        (backbone(model_name="hf-hub:someone/model"), "a path"),
        (backbone(checkpoint_path="weights"), "timm option"),
        (backbone(type="TIMMBackbone"), "type 'TIMMBackbone'"),
        (head(channels=64), "do not fit"),
        (head(unknown=1), "cannot build"),
        (head(unknown=billion_laughs()), "damaged"),
        (head(unknown=loop()), "damaged"),
        (spec(format=FORMAT + 1), "newer"),
        (spec(size=10**6), "damaged"),
        (spec(scope="os"), "damaged"),
        (spec(classes=[]), "damaged"),
        (spec(value_range=(9, 1)), "damaged"),
        (spec(imports=["x; rm -r ."]), "damaged"),
        (lambda content: content["mmcamo"]["model"]["data_preprocessor"].update(mean=[1, 2]), "damaged"),
        (lambda content: content["state_dict"].update(x=torch.ones(1).expand(10**6, 10**6)), "no weights"),
        (lambda content: content.pop("mmcamo"), "does not describe"),
    ],
)
def test_refusals(tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        read_model(changed(SMALL, tmp_path / "model.pth", change)).build()
    assert "antigravity" not in sys.modules


@pytest.mark.parametrize("kept", [0, 100, 100_000])
def test_truncated(tmp_path, kept):
    (tmp_path / "model.pth").write_bytes(SMALL.read_bytes()[:kept])
    with pytest.raises(UserError, match="truncated"):
        read_model(tmp_path / "model.pth")


@pytest.mark.parametrize(
    "change",
    [
        head(channels=16384),
        backbone(type="ViTPyramid", model_name="test_vit", size=100_000, blocks=(1,), scales=(1,), out_indices=None),
    ],
)
def test_a_small_file_builds_no_large_model(tmp_path, scenes, change, capsys):
    path = changed(
        SMALL, tmp_path / "model.pth", change, lambda content: content.update(state_dict={"x": torch.ones(1)})
    )
    assert mmcamo("predict", path, scenes, "--out", tmp_path / "out") == 1
    assert mmcamo("test", "dpsnet_r18.py", path, "--data", scenes, "--work-dir", tmp_path) == 1
    assert capsys.readouterr().err.count("far larger") == 2


def test_the_size_limit_counts_tiny_layers_too():
    layers = []
    with pytest.raises(TooLarge), SizeLimit([]):
        layers.extend(torch.empty(1) for _ in range(10**6))
    assert 10_000 < len(layers) < 100_000


@pytest.mark.parametrize(("command", "by_file"), [("predict", False), ("explain", True), ("export", False)])
def test_own_parts_are_imported_only_when_the_user_asks(command, by_file, tmp_path, monkeypatch, capsys):
    if command == "export":
        pytest.importorskip("onnx")
        pytest.importorskip("onnxruntime")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    module, kind = f"parts_to_{command}", f"HeadTo{command}"
    source = tmp_path / ("elsewhere" if by_file else "") / f"{module}.py"
    source.parent.mkdir(exist_ok=True)
    source.write_text(
        "from mmseg.registry import MODELS\nfrom mmcamo.seg import DPSHead\n"
        f"@MODELS.register_module()\nclass {kind}(DPSHead): pass\n"
    )
    changed(SMALL, tmp_path / "model.pth", head(type=kind), spec(imports=[module]))
    save(tmp_path / "crab.png", photo())
    arguments = [command, "model.pth", *(["model.onnx"] if command == "export" else ["crab.png", "--out", "out"])]

    assert mmcamo(*arguments) == 1
    assert f"--import {module}" in capsys.readouterr().err
    assert module not in sys.modules
    assert mmcamo(*arguments, "--import", source if by_file else module) == 0
    written = {"predict": "out/masks/crab.png", "explain": "out/points.png", "export": "model.onnx"}[command]
    assert (tmp_path / written).is_file()
