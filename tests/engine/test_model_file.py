import pytest
import torch
from helpers import mmcamo, tiny

from mmcamo import UserError
from mmcamo.engine.model_file import load_model

pytestmark = pytest.mark.stack


class Call:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return open, (self.path, "w")


def changed(source, target, change):
    content = torch.load(source, weights_only=True)
    change(content)
    torch.save(content, target)
    return target


def head(**settings):
    return lambda content: content["mmcamo"]["model"]["decode_head"].update(settings)


def backbone(**settings):
    return lambda content: content["mmcamo"]["model"]["backbone"].update(settings)


def test_nothing_in_a_model_file_runs(dpsnet, scenes, tmp_path, capsys):
    trace = tmp_path / "ran"
    for change, message in [
        (lambda content: content.update(extra=Call(trace)), "pickled code"),
        (head(loss_boundary={"type": "io.open", "file": str(trace), "mode": "w"}), "unregistered type 'io.open'"),
    ]:
        path = changed(dpsnet, tmp_path / "model.pth", change)
        assert mmcamo("predict", path, scenes, "--out", tmp_path / "out") == 1
        assert mmcamo("test", "dpsnet_r18.py", path, "--data", scenes, "--work-dir", tmp_path) == 1
        assert capsys.readouterr().err.count(message) == 2
    assert not trace.exists()


def test_resuming_runs_no_text(scenes, tmp_path):
    assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path, "--steps", 1)) == 0
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
    changed(
        tmp_path / "iter_1.pth", tmp_path / "iter_1.pth", lambda content: content["meta"].update(config=code, cfg=code)
    )
    assert mmcamo("train", *tiny("dpsnet", scenes, tmp_path, "--steps", 2, "--resume")) == 0
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (head(loss_decode={"type": "CrossEntropyLoss", "class_weight": "weights.pkl"}), "a path"),
        (head(_scope_="antigravity"), "the package"),
        (backbone(model_name="hf-hub:someone/model"), "a path"),
        (backbone(checkpoint_path="weights"), "timm option"),
        (backbone(type="TIMMBackbone"), "type 'TIMMBackbone'"),
        (head(channels=64), "do not fit"),
        (head(unknown=1), "cannot build"),
        (lambda content: content["mmcamo"].update(format=2), "newer"),
        (lambda content: content["mmcamo"].update(size=10**6), "damaged"),
        (lambda content: content["mmcamo"].update(scope="os"), "damaged"),
        (lambda content: content.pop("mmcamo"), "does not describe"),
    ],
)
def test_refusals(dpsnet, tmp_path, change, message):
    with pytest.raises(UserError, match=message):
        load_model(changed(dpsnet, tmp_path / "model.pth", change))


@pytest.mark.parametrize("kept", [0, 100, 200_000])
def test_truncated(dpsnet, tmp_path, kept):
    (tmp_path / "model.pth").write_bytes(dpsnet.read_bytes()[:kept])
    with pytest.raises(UserError, match="truncated"):
        load_model(tmp_path / "model.pth")
