import json

import numpy as np
import onnxruntime
import pytest
from helpers import mmcamo
from PIL import Image

from mmcamo import Predictor, UserError
from mmcamo.data.images import read_image
from mmcamo.inference.backends.onnx_file import OnnxBackend


def photos(scenes):
    return [read_image(path) for path in sorted((scenes / "test/generated/images").iterdir())[:3]]


def test_dpsnet_in_onnx(dpsnet, scenes, tmp_path):
    assert mmcamo("export", dpsnet, tmp_path / "model.onnx") == 0
    metadata = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    assert [json.loads(metadata[key]) for key in ("size", "channel_order")] == [96, "RGB"]
    expected = Predictor(dpsnet, precision="float32")(photos(scenes))
    for batch in (1, 3):
        for ours, theirs in zip(
            expected, Predictor(tmp_path / "model.onnx", batch_size=batch)(photos(scenes)), strict=True
        ):
            np.testing.assert_allclose(theirs.probabilities, ours.probabilities, atol=1e-3)

    (tmp_path / "cut.onnx").write_bytes((tmp_path / "model.onnx").read_bytes()[:5000])
    with pytest.raises(UserError, match="truncated"):
        Predictor(tmp_path / "cut.onnx")


def test_dcnet_in_onnx_at_any_shape(dcnet, scenes, tmp_path):
    assert mmcamo("export", dcnet, tmp_path / "model.onnx") == 0
    inputs = [*photos(scenes), photos(scenes)[0][:, :60], photos(scenes)[1][30:60]]
    results = (
        Predictor(model, precision="float32", threshold=0.1)(inputs) for model in (dcnet, tmp_path / "model.onnx")
    )
    pairs = [
        pair for ours, theirs in zip(*results, strict=True) for pair in zip(ours.objects, theirs.objects, strict=True)
    ]
    assert len(pairs) >= 3
    assert all((a.mask & b.mask).sum() / (a.mask | b.mask).sum() > 0.98 for a, b in pairs)


def test_export_that_disagrees_leaves_no_file(dpsnet, tmp_path, monkeypatch, capsys):
    stock = OnnxBackend.__call__
    monkeypatch.setattr(OnnxBackend, "__call__", lambda self, image: (stock(self, image)[0] + 0.1,))
    assert mmcamo("export", dpsnet, tmp_path / "model.onnx") == 1
    assert "disagrees with PyTorch" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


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
