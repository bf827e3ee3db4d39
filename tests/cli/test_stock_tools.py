"""mmseg's and mmdet's own functions, inferencers and scripts, on our configs and model files."""

import shutil
import sys

import numpy as np
import pytest
import torch
from helpers import exif, mmcamo, own_config, run, save
from mmdet.apis import DetInferencer, inference_detector, init_detector
from mmengine import Config, analysis
from mmseg.apis import MMSegInferencer, inference_model, init_model
from PIL import Image

from mmcamo import Predictor

pytestmark = pytest.mark.stack


@pytest.fixture
def photos(scenes, tmp_path):
    """One scene as a PNG, turned by its EXIF tag, and with 12 bits, of which OpenCV would read only the top four."""
    scene = np.asarray(Image.open(scenes / "test/generated/images/scene-000.png").convert("RGB"))[:, :80]
    return [
        str(save(tmp_path / "plain.png", scene)),
        str(save(tmp_path / "turned.jpg", np.rot90(scene).copy(), exif=exif(6), quality=95)),
        str(save(tmp_path / "deep.png", scene[..., 1].astype(np.uint16) * 16)),
    ]


def one_look(model):
    return Predictor(model, runtime="pytorch", precision="float32", min_area=1)


def as_bgr(path):
    return np.asarray(Image.open(path))[..., ::-1].copy()


def assert_same_masks(masks, expected):
    assert expected[0].any()
    for mask, ours in zip(masks, expected, strict=True):
        assert (np.asarray(mask, bool) != ours).sum() <= 2


def test_mmsegs_functions_and_inferencer_agree_with_predict(dpsnet, photos, tmp_path):
    expected = [result.mask for result in one_look(dpsnet)(photos)]
    inputs, expected = [*photos, as_bgr(photos[0])], [*expected, expected[0]]
    config = str(dpsnet.parent / "config.py")

    model = init_model(config, str(dpsnet), device="cpu")
    assert_same_masks([inference_model(model, each).pred_sem_seg.data[0] for each in inputs], expected)

    inferencer = MMSegInferencer(config, str(dpsnet), device="cpu")
    results = inferencer(inputs, batch_size=2, out_dir=str(tmp_path / "out"))
    assert_same_masks(results["predictions"], expected)
    tinted = (np.asarray(Image.open(tmp_path / "out/vis/plain.png")) != np.asarray(Image.open(photos[0]))).any(2)
    assert np.array_equal(tinted, results["predictions"][0] == 1)


def test_mmdets_functions_and_inferencer_agree_with_predict(dcnet, photos, tmp_path):
    expected = [result.mask for result in one_look(dcnet)(photos)]
    inputs, expected = [*photos, as_bgr(photos[0])], [*expected, expected[0]]
    config = str(dcnet.parent / "config.py")

    def united(sample):
        return sample.pred_instances.masks[sample.pred_instances.scores >= 0.5].any(0)

    model = init_detector(config, str(dcnet), device="cpu")
    assert_same_masks([united(inference_detector(model, each)) for each in inputs], expected)

    inferencer = DetInferencer(config, str(dcnet), device="cpu")
    assert_same_masks(map(united, inferencer(inputs, batch_size=2, return_datasamples=True)["predictions"]), expected)
    inferencer(photos[0], out_dir=str(tmp_path / "out"), no_save_pred=False)
    assert {path.name for path in (tmp_path / "out").glob("*/*")} == {"plain.png", "plain.json"}


@pytest.mark.parametrize(("model", "inferencer"), [("dpsnet", MMSegInferencer), ("dcnet", DetInferencer)])
def test_a_config_without_a_visualizer(request, photos, tmp_path, model, inferencer):
    weights = request.getfixturevalue(model)
    config = Config.fromfile(weights.parent / "config.py")
    config.pop("visualizer")
    inferencer(config, str(weights), device="cpu")(photos[0], out_dir=str(tmp_path))
    assert Image.open(tmp_path / "vis/plain.png").size == (80, 96)


def test_the_inferencers_still_build_a_stock_pipeline_themselves(dpsnet, photos):
    config = Config.fromfile(dpsnet.parent / "config.py")
    config.test_dataloader.dataset.pipeline[0] = {"type": "LoadImageFromFile"}
    inferencer = MMSegInferencer(config, str(dpsnet), device="cpu")
    assert type(inferencer.pipeline.transforms[0]).__name__ == "InferencerLoader"
    assert_same_masks([inferencer(photos[0])["predictions"]], [one_look(dpsnet)(photos[0]).mask])


@pytest.fixture
def project(scenes, tmp_path, monkeypatch):
    for split in ("train", "val", "test"):
        shutil.copytree(scenes / "test/generated", tmp_path / "data" / split)
    monkeypatch.chdir(tmp_path)
    for owner, name in ((sys, "argv"), (analysis, "get_model_complexity_info")):  # the command changes these
        monkeypatch.setattr(owner, name, getattr(owner, name))
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


LIBRARIES = pytest.mark.parametrize(("model", "library"), [("dpsnet", "mmseg"), ("dcnet", "mmdet")])
SMALL = """
from mmcamo import set_test_size
set_test_size(_base_, 96)
val_dataloader = dict(num_workers=0)
test_dataloader = dict(num_workers=0)
"""


@LIBRARIES
def test_stock_test_script_scores_as_ours_and_draws(project, request, model, library):
    """In a new process, where nothing has imported mmcamo before the script's own imports."""
    weights, config = request.getfixturevalue(model), own_config(project / "tiny.py", model, SMALL)
    shown = project / "shown"
    printed = run(
        sys.executable, "-m", "mmcamo", "run", library, "test", config, weights, "--show-dir", shown, cwd=project
    )
    assert len(list(shown.rglob("*.png"))) == 5

    assert mmcamo("test", config, weights, "--work-dir", "ours") == 0
    measure = "S" if model == "dpsnet" else "AP"
    (scores,) = (each for each in Config.fromfile("ours/metrics.json").values() if measure in each)
    assert f" {measure}: {scores[measure]:.4f}" in printed.stdout


@LIBRARIES
def test_browse_dataset(project, model, library):
    config = own_config(project / "tiny.py", model)
    assert mmcamo("run", library, "browse_dataset", config, "--not-show", "--output-dir", "browsed") == 0
    assert sorted(path.name for path in (project / "browsed").iterdir()) == [f"scene-00{n}.png" for n in range(5)]


@LIBRARIES
def test_get_flops(project, request, capsys, model, library):
    config = own_config(project / "tiny.py", model, SMALL)
    options = ["--shape", 96] if library == "mmseg" else ["--num-images", 1]
    assert mmcamo("run", library, "get_flops.py", config, *options) == 0
    trained = Predictor(request.getfixturevalue(model), runtime="pytorch").backend.module
    assert f"Params: {sum(map(torch.numel, trained.parameters())) / 1e6:.3f}".rstrip("0") in capsys.readouterr().out


def test_an_unknown_tool(capsys):
    assert mmcamo("run", "mmseg", "tset") == 1
    assert "mmseg has no tool named 'tset'" in capsys.readouterr().err
