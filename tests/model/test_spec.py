from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import CONFIGS, SMALL, mmcamo, photo, save, tiny_config
from mmengine import Config
from mmseg.structures import SegDataSample
from PIL import Image

from mmcamo import Predictor, UserError
from mmcamo.data.images.resizing import resize_photo
from mmcamo.model.file import read_model, save_model
from mmcamo.model.spec import ModelSpec

pytestmark = pytest.mark.stack

LOAD, PACK = {"type": "LoadPhoto"}, {"type": "PackCamoInputs"}
CLAHE = {"type": "CLAHE", "clip_limit": 3.0}


def resize(size):
    return {"type": "ResizePhoto", "size": size}


def spec_of(model="dpsnet", *overrides, pipeline=None, **settings):
    config = tiny_config(model, *overrides)
    if pipeline:
        config.test_dataloader.dataset.pipeline = pipeline
    return ModelSpec.from_config(config, ["object"], **settings)


def saved(spec, folder):
    torch.manual_seed(0)
    model = spec.task.build(spec.model).eval()
    save_model(folder / "model.pth", model.state_dict(), spec)
    return folder / "model.pth", model


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("*.py")), ids=lambda path: path.stem)
def test_each_of_our_configs_gives_a_model_that_predicts(path):
    spec = ModelSpec.from_config(Config.fromfile(path), ["object"])
    assert spec.predict_refusal() is None
    assert ModelSpec.from_stored(spec.stored(), "model.pth") == spec


@pytest.mark.parametrize(
    "base",
    [
        "mmdet::regnet/mask-rcnn_regnetx-3.2GF_fpn_1x_coco.py",
        "mmseg::mask2former/mask2former_r50_8xb2-160k_ade20k-512x512.py",
    ],
)
def test_stock_models_can_be_stored(base, tmp_path):
    library = base.partition(":")[0]
    if not (Path(import_module(library).__file__).parent / ".mim" / "configs").is_dir():
        pytest.skip(f"this {library} was installed without its configs")
    (tmp_path / "stock.py").write_text(f"_base_ = {base!r}\n")
    spec = ModelSpec.from_config(Config.fromfile(tmp_path / "stock.py"), ["object"])
    assert ("a Mask2FormerHead of 150 classes" if library == "mmseg" else "MaskRCNN") in spec.predict_refusal()
    assert ModelSpec.from_stored(spec.stored(), "model.pth") == spec


@pytest.mark.parametrize("command", ["predict", "explain", "export"])
def test_a_step_that_cannot_be_repeated_is_refused_by_name(command, tmp_path, capsys):
    path, _ = saved(spec_of(pipeline=[LOAD, CLAHE, resize(64), PACK]), tmp_path)
    rest = (
        [tmp_path / "m.onnx"] if command == "export" else [save(tmp_path / "a.png", photo()), "--out", tmp_path / "o"]
    )
    if command == "export":
        pytest.importorskip("onnxruntime")
    assert mmcamo(command, path, *rest) == 1
    assert "cannot repeat the step CLAHE" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "overrides", "pipeline", "named"),
    [
        ("dpsnet", [], [LOAD, resize(64), resize(32), PACK], "the step ResizePhoto"),
        ("dpsnet", [], [LOAD, {"type": "Resize", "scale_factor": 0.5}, PACK], "the step Resize"),
        ("dpsnet", [], [LOAD, {"type": "Resize", "scale": 64}, CLAHE, PACK], "repeat the step CLAHE, which"),
        ("dpsnet", ["model.decode_head.num_classes=4"], None, "a DPSHead of 4 classes"),
        ("dpsnet", [], [{"type": "LoadImageFromFile", "color_type": "grayscale"}, resize(64)], "LoadImageFromFile"),
        ("dpsnet", ["model.data_preprocessor.test_cfg.size_divisor=100"], None, "data_preprocessor.test_cfg"),
        ("dpsnet", ["model.data_preprocessor.type=ImgDataPreprocessor"], None, "ImgDataPreprocessor"),
        ("dcnet", ["model.data_preprocessor.pad_value=114"], None, "pad_value"),
        ("dcnet", ["model.test_cfg.flip=True"], None, "test_cfg.flip"),
    ],
)
def test_other_differences_from_testing_are_named(model, overrides, pipeline, named):
    assert named in spec_of(model, *overrides, pipeline=pipeline).predict_refusal()


@torch.no_grad()
def test_predicting_follows_the_models_own_settings(tmp_path):
    spec = spec_of(
        "dpsnet",
        *("model.data_preprocessor.bgr_to_rgb=False", "model.data_preprocessor.mean=[10.0,90.0,200.0]"),
        *("model.test_cfg.mode=slide", "model.test_cfg.crop_size=(40,40)", "model.test_cfg.stride=(24,24)"),
        "model.decode_head.align_corners=True",
        pipeline=[LOAD, resize(64), PACK],
    )
    path, model = saved(spec, tmp_path)
    rgb = photo(shape=(90, 70))
    bgr = torch.tensor(resize_photo(rgb, (64, 64))).flip(2).permute(2, 0, 1)
    shapes = SegDataSample(metainfo={"img_shape": (64, 64), "ori_shape": (90, 70)})
    (sample,) = model.test_step({"inputs": [bgr], "data_samples": [shapes]})
    expected = sample.seg_logits.data[0]
    assert expected.std() > 1e-4
    np.testing.assert_allclose(Predictor(path, "cpu", "float32")(rgb).probabilities, expected, atol=2e-6)


def test_testing_takes_the_models_steps_and_keeps_what_the_user_added():
    with_clahe = spec_of(pipeline=[LOAD, CLAHE, resize(64), PACK], value_range=(0, 4095))
    pipeline, note = with_clahe.test_pipeline([LOAD, resize(352), PACK])
    assert pipeline == [{**LOAD, "value_range": (0, 4095)}, CLAHE, resize(64), PACK]
    assert "CLAHE" in note
    assert with_clahe.test_pipeline([LOAD, CLAHE, resize(352), PACK]) == (pipeline, None)

    pipeline, note = spec_of(pipeline=[LOAD, resize(64), PACK]).test_pipeline([LOAD, CLAHE, resize(352), PACK], size=96)
    assert pipeline == [LOAD, CLAHE, resize(96), PACK]
    assert "the config's steps (CLAHE, ResizePhoto)" in note


def test_deep_photos_are_scaled_as_in_training(tmp_path):
    path, _ = saved(spec_of(pipeline=[LOAD, resize(32), PACK], value_range=(1000, 1510)), tmp_path)
    grey = photo()[..., 0] // 2
    file = save(tmp_path / "deep.png", 1000 + 2 * grey.astype(np.uint16))
    np.testing.assert_array_equal(Predictor(path)(file).photo[..., 0], grey)
    np.testing.assert_array_equal(Predictor(path, value_range=(1000, 1255))(file).photo[..., 0], 2 * grey)


def test_timm_options_are_kept(tmp_path):
    spec = spec_of("dpsnet", "model.backbone.drop_block_rate=0.1", "model.backbone.act_layer=gelu")
    network = Predictor(saved(spec, tmp_path)[0], compile=True).backend.module
    assert {"DropBlock2d", "GELU"} <= {type(each).__name__ for each in network.model.backbone.modules()}


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["model.backbone.checkpoint_path=mine"], "timm option 'checkpoint_path'"),
        (["model.decode_head.type=DSPHead"], "unregistered type 'DSPHead'"),
    ],
)
def test_what_would_fail_later_is_refused_at_once(overrides, message):
    with pytest.raises(UserError, match=message):
        spec_of("dpsnet", *overrides)


def test_a_padded_photos_mask_lies_on_its_object(tmp_path):
    trained = read_model(SMALL)
    steps = [{"type": "Resize", "scale": 64, "keep_ratio": True}, {"type": "Pad", "size": (96, 96)}]
    save_model(tmp_path / "model.pth", trained.weights, replace(trained.spec, photo_steps=steps))
    data = SMALL.parents[1] / "data/test"
    mask = Predictor(tmp_path / "model.pth", "cpu", "float32", runtime="pytorch")(data / "images/0.png").mask
    truth = np.asarray(Image.open(data / "masks/0.png")) > 0
    assert (mask & truth).sum() / (mask | truth).sum() > 0.7
