"""Configs with mmseg's own dataset and steps."""

import numpy as np
import pytest
import torch
from helpers import blob, mmcamo, photo, read, save
from hypothesis import given
from hypothesis import strategies as st
from mmcv.transforms import Pad, Resize

from mmcamo.engine.padding import remember_padding
from mmcamo.engine.planning.options import Options
from mmcamo.engine.planning.plan import plan_training
from mmcamo.model.file import read_spec
from mmcamo.stack.narrow_convolutions import protect_narrow_convolutions
from mmcamo.support.errors import UserError
from mmcamo.tasks.resize_steps import StockResize

pytestmark = pytest.mark.stack

CONFIG = """
custom_imports = dict(imports=["mmcamo.seg"])
default_scope = "mmseg"
model = dict(
    type="DPSNet",
    data_preprocessor=dict(type="SegDataPreProcessor", size_divisor=1),
    backbone=dict(type="TimmBackbone", model_name="test_resnet", pretrained=False),
    decode_head=dict(type="DPSHead", channels=16, patches=2, num_classes=len({classes})),
    test_cfg=dict(mode="whole"),
)
load, labels, pack = (dict(type=name) for name in ("LoadImageFromFile", "LoadAnnotations", "PackSegInputs"))
data = dict(
    type="BaseSegDataset", data_prefix=dict(img_path="images", seg_map_path="masks"), metainfo=dict(classes={classes})
)
train_dataloader = dict(
    batch_size=2, sampler=dict(type="InfiniteSampler"), dataset=dict(data, pipeline=[load, labels, pack])
)
test_dataloader = dict(
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(data, pipeline=[load, dict(type="Resize", scale=(64, 64)), labels, pack]),
)
test_evaluator, test_cfg = dict(type="IoUMetric"), dict(type="TestLoop")
train_cfg = dict(type="IterBasedTrainLoop", max_iters=1)
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-3))
"""


@pytest.fixture
def stock(tmp_path, monkeypatch):
    """Writes a config, and a photo for each mask value. Returns the config's path."""
    monkeypatch.chdir(tmp_path)

    def write(values, classes=("ground", "moth")):
        for index, value in enumerate(values):
            save(tmp_path / f"images/{index}.jpg", photo(index))
            save(tmp_path / f"masks/{index}.png", (blob() * value).astype(np.uint8))
        (tmp_path / "stock.py").write_text(CONFIG.format(classes=classes))
        return tmp_path / "stock.py"

    return write


@pytest.mark.parametrize(
    ("values", "words"), [([255, 0, 255], 'reads their 255 as "ignore"'), ([128, 255], "holds the value 128")]
)
def test_masks_that_hide_every_object_are_refused(stock, values, words):
    with pytest.raises(UserError, match=words):
        plan_training(Options(stock(values), device="cpu"))


def test_one_object_among_ignored_areas_is_enough_and_the_seed_is_0(stock):
    config = stock([255] * 9 + [1])
    assert plan_training(Options(config, device="cpu")).config.randomness.seed == 0
    assert plan_training(Options(config, device="cpu", seed=5)).config.randomness.seed == 5
    assert plan_training(Options(config, device="cpu", cfg_options={"randomness.seed": 7})).config.randomness.seed == 7


def test_several_classes_train_and_test_but_do_not_predict(stock, tmp_path, capsys):
    classes = ("ground", "moth", "leaf", "twig")
    assert mmcamo("train", stock([1, 2, 3], classes), "--work-dir", "work", "--device", "cpu") == 0
    assert read_spec("work/model.pth").classes == list(classes)
    assert mmcamo("test", "stock.py", "work/model.pth", "--device", "cpu") == 0
    assert "mIoU" in read(tmp_path / "work/metrics.json")["test"]
    capsys.readouterr()
    for command in ("predict", "explain"):
        assert mmcamo(command, "work/model.pth", "images/0.jpg", "--out", "out") == 1
        assert "a DPSHead of 4 classes" in capsys.readouterr().err


def test_mirroring_after_a_pad_is_refused():
    steps = [{"type": "Resize", "scale": 64}, {"type": "Pad", "size_divisor": 48}, {"type": "TestTimeAug"}]
    with pytest.raises(UserError, match="--tta cannot mirror"):
        remember_padding({"dataset": {"pipeline": steps}})


sides = st.tuples(st.integers(8, 70), st.integers(8, 70))
pads = st.sampled_from(
    [None, {"size_divisor": 16}, {"size": (80, 72)}, {"size": (20, 90)}, {"pad_to_square": True, "size_divisor": 8}]
)


@given(sides, sides, st.booleans(), st.sampled_from(["bilinear", "area"]), pads, st.sampled_from([114, (9, 90, 200)]))
def test_resize_and_pad_equal_mmcvs(shape, scale, keep_ratio, interpolation, pad, colour):
    rgb, resize = photo(shape=shape), {"scale": scale, "keep_ratio": keep_ratio, "interpolation": interpolation}
    steps, expected = [{"type": "Resize", **resize}], Resize(**resize)({"img": rgb[..., ::-1].copy()})
    if pad:
        pad = {**pad, "pad_val": {"img": colour}}
        steps, expected = [*steps, {"type": "Pad", **pad}], Pad(**pad)(expected)
    ours = StockResize.from_steps(steps)
    np.testing.assert_array_equal(ours.pad(ours.resize(rgb)), expected["img"][..., ::-1])
    if ours.has_one_shape:
        assert ours.pad(ours.resize(photo(shape=(9, 50)))).shape == expected["img"].shape


def test_a_protected_convolution_gives_the_same():
    layer, maps = torch.nn.Conv2d(3, 5, 1, stride=(2, 3)), torch.rand(2, 3, 9, 10)
    expected = layer(maps)
    for _ in range(2):
        protect_narrow_convolutions(layer)
    assert layer.stride == (1, 1)
    torch.testing.assert_close(layer(maps), expected)
