import copy

import pytest
import torch
from helpers import CONFIGS
from hypothesis import example, given, settings
from hypothesis import strategies as st
from torch import nn

from mmcamo.engine import configs
from mmcamo.inference import winograd
from mmcamo.inference.tuning import tune
from mmcamo.tasks import TASKS

pytestmark = pytest.mark.stack
CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("name", "backbone"),
    [
        ("dpsnet_res2net", None),
        ("dpsnet_pvt", "pvt_v2_b0"),
        ("dpsnet_r18", None),
        ("ablations/stock_fpn_r18", None),
        ("dpsnet_dinov2_finetune", None),
    ],
)
@torch.no_grad()
def test_tuning_keeps_the_function(name, backbone):
    torch.manual_seed(0)
    config = configs.load_config(CONFIGS / f"{name}.py", backbone and {"model.backbone.model_name": backbone})
    model, images = TASKS["masks"].build(config.model).eval(), torch.randn(2, 3, 84, 98)
    for key, value in model.state_dict().items():
        if value.ndim == 1:  # norms that do something
            value += 0.1 * torch.rand_like(value) - 0.05 * ("running_var" not in key)
    expected = model(images)
    torch.testing.assert_close(tune(model, CPU)(images), expected, atol=1e-4 * expected.abs().max().item(), rtol=0)


@settings(max_examples=30)
@given(
    shape=st.tuples(st.integers(1, 60), st.integers(15, 60)),
    dilation=st.sampled_from([1, 2, 6, 18]),
    batch=st.integers(1, 2),
    bias=st.booleans(),
    activation=st.sampled_from([nn.Identity(), nn.ReLU(), nn.GELU(), nn.GELU("tanh")]),
)
@example(shape=(44, 44), dilation=18, batch=1, bias=True, activation=nn.ReLU())  # the smaller tile
@torch.no_grad()
def test_tuned_convolution_equals_a_plain_one(shape, dilation, batch, bias, activation):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(96, 5, 3, padding=dilation, dilation=dilation, bias=bias), activation)
    maps = torch.randn(batch, 96, *shape)
    expected = copy.deepcopy(layers).double()(maps.double()).float()
    torch.testing.assert_close(tune(layers, CPU)(maps), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("side", "bfloat16", "used"), [(40, False, True), (40, True, False), (8, False, False)])
@torch.no_grad()
def test_winograd_is_for_large_float32_maps(side, bfloat16, used):
    winograd._tables.cache_clear()
    with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
        tune(nn.Sequential(nn.Conv2d(96, 5, 3, padding=1)), CPU)(torch.randn(1, 96, side, side))
    assert winograd._tables.cache_info().currsize == used
