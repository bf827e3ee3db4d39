import json

import numpy as np
import pytest
from helpers import SMALL, mmcamo, photo
from PIL import Image

from mmcamo import Predictor, UserError
from mmcamo.inference.backends.onnx_file import OnnxBackend, onnxruntime


def test_another_program_can_run_an_export_from_its_metadata(tmp_path):
    assert mmcamo("export", SMALL, tmp_path / "model.onnx") == 0
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    assert [metadata[key] for key in ("size", "channel_order", "pad_to", "classes")] == [64, "RGB", 1, ["object"]]
    rgb = photo(shape=(64, 64)).copy()
    rgb[10:30, 20:50] = (250, 240, 30)
    image = ((rgb - metadata["mean"]) / metadata["std"]).transpose(2, 0, 1)[None].astype(np.float32)
    (probabilities,) = session.run(["probabilities"], {"image": image})
    assert probabilities.max() > 0.5
    np.testing.assert_allclose(probabilities[0, 0], Predictor(SMALL, precision="float32")(rgb).probabilities, atol=1e-4)

    (tmp_path / "cut.onnx").write_bytes((tmp_path / "model.onnx").read_bytes()[:5000])
    with pytest.raises(UserError, match="truncated"):
        Predictor(tmp_path / "cut.onnx")


def test_export_that_disagrees_leaves_no_file(tmp_path, monkeypatch, capsys):
    stock = OnnxBackend.__call__
    monkeypatch.setattr(OnnxBackend, "__call__", lambda self, image: (stock(self, image)[0] + 20,))
    assert mmcamo("export", SMALL, tmp_path / "model.onnx") == 1
    assert "disagrees with PyTorch" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_export_that_runs_on_the_cpu_does_not_say_cuda(monkeypatch, capsys):
    """As with a GPU build of ONNX Runtime that cannot load CUDA's libraries."""
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        backend = OnnxBackend(SMALL.with_suffix(".onnx"), "cuda:1")
    assert backend.device == "cpu" and backend.description.startswith("CPU")
    assert "cannot use cuda:1" in capsys.readouterr().out


def test_export_keeps_a_users_config(tmp_path, capsys):
    (tmp_path / "model.py").write_text("# mine")
    assert mmcamo("export", SMALL, tmp_path / "model.pth") == 1
    assert "will not write" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["# mine"]


@pytest.mark.parametrize(
    ("model", "names"),
    [
        ("dpsnet", {"global", "local", "aggregated", "boundary", "points"}),
        ("dcnet", {"amplitude", "difference", "references", "attention"}),
    ],
)
def test_explain(model, names, scenes, tmp_path, request):
    assert (
        mmcamo(
            "explain", request.getfixturevalue(model), scenes / "test/generated/images/scene-000.png", "--out", tmp_path
        )
        == 0
    )
    pictures = {path.stem: np.asarray(Image.open(path)) for path in tmp_path.glob("*.png")}
    assert pictures.keys() == {*names, "prediction", "overview"}
    assert len({picture.tobytes() for picture in pictures.values()}) == len(pictures)
