"""What an mmdet user expects of our parts: attention that a config replaces, `metainfo`, and stock Mask2Former."""

import pytest
import torch
from helpers import coco, photo, save, tiny_config, write
from mmcv.ops import multi_scale_deform_attn
from mmdet.registry import MODELS
from mmengine.registry import DefaultScope
from torch import nn

from mmcamo import UserError
from mmcamo.det import CamoInstanceDataset
from mmcamo.model.vetting import vet
from mmcamo.stack import cuda_kernel
from mmcamo.support.colours import COLOURS
from mmcamo.tasks import TASKS

pytestmark = pytest.mark.stack


@MODELS.register_module(force=True)
class MeanOfPixels(nn.Module):
    def __init__(self, channels, heads, dropout):
        super().__init__()
        self.out = nn.Linear(channels, channels)

    def forward(self, queries, keys, values, attn_mask):
        return self.out(values.mean(1, keepdim=True)).expand_as(queries)


@MODELS.register_module(force=True)
class PixelGate(nn.Module):
    def __init__(self, in_channels, vector_channels, channels, dropout):
        super().__init__()
        self.out = nn.Conv2d(in_channels, 1, 1)

    def forward(self, features, vector):
        return self.out(features).sigmoid()


@pytest.mark.parametrize("head", ["DCNetHead", "SeededDCNetHead"])
def test_a_config_replaces_both_attentions(head):
    config = tiny_config("dcnet", f"model.panoptic_head.type={head}").model
    config.panoptic_head.attention, config.neck.attention = {"type": "MeanOfPixels"}, {"type": "PixelGate"}
    vet(config, TASKS["instances"])
    model = TASKS["instances"].build(config)
    _, masks = model(torch.randn(2, 3, 64, 64))
    masks[-1].sum().backward()
    own = [part for part in model.modules() if isinstance(part, MeanOfPixels | PixelGate)]
    assert len(own) == 2 + 3
    assert all(part.out.weight.grad.any() for part in own)


def test_the_papers_attentions_by_name():
    config = tiny_config("dcnet").model
    config.panoptic_head.attention = {"type": "ReferenceAttention", "references": 8}
    config.neck.attention = {"type": "DifferenceAttention", "channels": 16}
    vet(config, TASKS["instances"])
    model = TASKS["instances"].build(config)
    assert model.panoptic_head.layers[0].cross_attention.references == 8
    assert model.neck.attentions[0].key.out_features == 16


@pytest.fixture
def dataset(tmp_path):
    for name in ("a", "b"):
        save(tmp_path / f"train/images/{name}.jpg", photo(ord(name)))
    write(tmp_path / "train/annotations.json", coco(["a.jpg", "b.jpg"], [(1, "crab"), (2, "shrimp")]))

    def build(**settings):
        pipeline = [{"type": "LoadPhoto"}, {"type": "LoadCamoInstances"}]
        with DefaultScope.overwrite_default_scope("mmdet"):
            return CamoInstanceDataset(data_root=str(tmp_path), pipeline=pipeline, **settings)

    return build


def labels_of(dataset):
    return [dataset[index]["gt_bboxes_labels"].item() for index in range(len(dataset))]


def test_metainfo(dataset):
    assert dataset().metainfo == {"classes": ("crab", "shrimp"), "palette": COLOURS[:2]}
    metainfo = {"classes": ("shrimp", "eel", "crab"), "palette": [(1, 2, 3)] * 3, "site": "reef"}
    assert dataset(metainfo=metainfo).metainfo == dataset(metainfo=metainfo, lazy_init=True).metainfo == metainfo
    assert labels_of(dataset(metainfo=metainfo)) == [2, 0]
    assert dataset(metainfo={"palette": "random"}).metainfo == {"classes": ("crab", "shrimp"), "palette": "random"}
    assert dataset(metainfo={"classes": "animal"}).metainfo["classes"] == ("animal",)
    assert labels_of(dataset(metainfo={"classes": ("animal",)})) == [0, 0]


def test_a_category_that_is_no_class_is_named(dataset):
    with pytest.raises(UserError, match=r"b\.jpg has a 'shrimp', which is not among the classes crab, eel"):
        labels_of(dataset(metainfo={"classes": ("crab", "eel")}))


class PretendKernel:
    """Like mmcv's: one type for all, and not bfloat16."""

    @staticmethod
    def ms_deform_attn_forward(values, shapes, starts, locations, weights, im2col_step):
        assert values.dtype == locations.dtype == weights.dtype != torch.bfloat16
        return multi_scale_deform_attn.multi_scale_deformable_attn_pytorch(values, shapes, locations, weights)

    @staticmethod
    def ms_deform_attn_backward(values, *others, im2col_step):
        grad_output, grad_values = others[4:6]
        assert values.dtype == grad_output.dtype != torch.bfloat16
        grad_values.fill_(1)


class OnPretendGPU(torch.Tensor):
    is_cuda = True


def test_stock_attention_gives_the_kernel_no_bfloat16(monkeypatch):
    stock = multi_scale_deform_attn
    layer = stock.MultiScaleDeformableAttention(16, 2, num_levels=1, dropout=0.0, batch_first=True)
    tokens = torch.randn(1, 12, 16)
    inputs = {"reference_points": torch.rand(1, 12, 1, 2), "spatial_shapes": torch.tensor([[3, 4]])}
    expected = layer(tokens, **inputs)

    monkeypatch.setattr(cuda_kernel, "has_cuda_kernel", lambda: True)
    monkeypatch.setattr(stock, "IS_CUDA_AVAILABLE", True)
    monkeypatch.setattr(stock, "ext_module", PretendKernel)
    monkeypatch.setattr(stock, "MultiScaleDeformableAttnFunction", stock.MultiScaleDeformableAttnFunction)
    cuda_kernel.let_stock_attention_run_on_any_gpu()
    tokens, inputs["level_start_index"] = tokens.as_subclass(OnPretendGPU), torch.tensor([0])
    layer(tokens, **inputs).sum().backward()
    assert layer.value_proj.bias.grad.tolist() == [12] * 16  # the pretend kernel's gradient, so it is reached

    with torch.autocast("cpu", torch.bfloat16):
        attended = layer(tokens, **inputs)
    torch.testing.assert_close(attended.as_subclass(torch.Tensor), expected, atol=0.05, rtol=0)
    attended.sum().backward()
