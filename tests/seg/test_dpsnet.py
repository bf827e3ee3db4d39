import pytest
import torch
from helpers import CONFIGS, tiny_config
from mmengine.model import BaseModule
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import nn

from mmcamo import UserError
from mmcamo.engine.planning import configs
from mmcamo.model.vetting import vet
from mmcamo.seg import BinaryTTAModel, CamoMetric, DPSHead
from mmcamo.tasks import TASKS


def assert_all_learn(model, batch, shape):
    """On the second step, since the offset encoder's last layer starts at zero."""
    torch.manual_seed(0)
    model.init_weights()
    samples = [SegDataSample(gt_sem_seg=PixelData(data=torch.randint(2, (1, *shape)))) for _ in range(batch)]
    optimiser = torch.optim.SGD(model.parameters(), 1e-2)
    for _ in range(2):
        optimiser.zero_grad()
        sum(model(torch.randn(batch, 3, *shape), samples, mode="loss").values()).backward()
        optimiser.step()
    learning = {name: parameter.grad for name, parameter in model.named_parameters() if parameter.requires_grad}
    assert not [name for name, grad in learning.items() if grad is None or not grad.isfinite().all()]
    return [name for name, grad in learning.items() if not grad.any()]


@pytest.mark.parametrize("path", sorted(CONFIGS.glob("ablations/dpsnet_*.py")), ids=lambda path: path.stem)
def test_every_parameter_of_every_ablation_gets_a_gradient(path):
    config = tiny_config("dpsnet")
    head = config.model.decode_head = {**configs.load_config(path).model.decode_head, "channels": 32, "patches": 3}
    idle = assert_all_learn(TASKS["masks"].build(config.model), 2, (96, 96))
    # With one point to a patch, a softmax over the points is constant.
    constant = ("inter_patch.key", "intra_patch.score") if head.get("points", 3) in (1, None) else ()
    assert not [name for name in idle if not any(part in name for part in constant)]


@pytest.mark.parametrize(("batch", "shape"), [(1, (16, 16)), (1, (1, 300)), (3, (37, 101))])
def test_any_size_and_batch(batch, shape):
    model = TASKS["masks"].build(tiny_config("dpsnet").model)
    assert_all_learn(model, batch, shape)
    assert model.eval().predict(torch.randn(batch, 3, *shape))[0].seg_logits.shape == shape


@pytest.mark.parametrize(
    ("name", "published"), [("res2net", 41.9e6), ("pvt", 76.7e6), ("swin", None), ("dinov2_finetune", None)]
)
def test_real_backbones(name, published):
    config = configs.load_config(CONFIGS / f"dpsnet_{name}.py")
    model = TASKS["masks"].build(config.model)
    assert isinstance(model, EncoderDecoder)
    assert published is None or sum(map(torch.numel, model.parameters())) == pytest.approx(published, rel=0.05)
    sum(
        each.mean() for each in model.decode_head.mask_and_boundary(model.extract_feat(torch.randn(1, 3, 70, 100)))
    ).backward()
    assert not [
        name for name, parameter in model.named_parameters() if parameter.requires_grad and parameter.grad is None
    ]


def test_pvt_compiles_without_a_graph_break():
    config = tiny_config("dpsnet", "model.backbone.model_name=pvt_v2_b0")
    model, images = TASKS["masks"].build(config.model).eval(), torch.randn(2, 3, 64, 64)
    compiled = torch.compile(model.backbone, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(images), model.backbone(images), atol=1e-4, rtol=1e-4)


@MODELS.register_module(force=True)
class OneConvolution(BaseModule):
    """Stands in for any block: it takes the first map that it is given."""

    def __init__(self, channels, in_channels=None, levels=None, **kwargs):
        super().__init__(**kwargs)
        self.conv = nn.Conv2d(in_channels or channels, 1 if levels else channels, 1)

    def forward(self, features, boundary=None):
        return self.conv(features[0] if isinstance(features, list) else features)


@pytest.mark.parametrize("block", ["mffm", "transformer", "boundary_decoder", "bfm"])
def test_a_config_replaces_each_block(block):
    config = tiny_config("dpsnet").model
    config.decode_head[block] = {"type": "OneConvolution"}
    vet(config, TASKS["masks"])
    config.decode_head[block]["init_cfg"] = {"type": "Constant", "layer": "Conv2d", "val": 0.01, "bias": 7}
    model = TASKS["masks"].build(config)
    assert not assert_all_learn(model, 2, (64, 64))
    replaced = {name: part for name, part in model.decode_head.named_modules() if isinstance(part, OneConvolution)}
    assert list(replaced) == ([block] if block == "boundary_decoder" else [f"{block}s.{level}" for level in range(4)])
    assert all(part.conv.bias.min() > 5 for part in replaced.values())


def test_the_papers_blocks_by_name_are_the_default_ones():
    named = {"mffm": "MFFM", "transformer": "DPSTransformer", "boundary_decoder": "BoundaryDecoder", "bfm": "BFM"}
    blocks = {key: {"type": name} for key, name in named.items()}
    vet(blocks, TASKS["masks"])
    default, by_name = (DPSHead([8, 8], 16, patches=2, **settings).eval() for settings in ({}, blocks))
    by_name.load_state_dict(default.state_dict())
    levels = [torch.randn(1, 8, 9, 9), torch.randn(1, 8, 5, 5)]
    assert torch.equal(by_name(levels), default(levels))
    assert len(DPSHead([8], 16, mffm={"dilations": [2, 4]}).mffms[0].dilated) == 2


@pytest.mark.parametrize(
    "settings",
    [
        {"boundary": "concat", "bfm": {"type": "BFM"}},
        {"boundary": None, "boundary_decoder": {"type": "BoundaryDecoder"}},
        {"num_classes": 4, "out_channels": 1},
    ],
)
def test_settings_that_could_not_take_effect_are_refused(settings):
    with pytest.raises(ValueError, match="DPSHead"):
        DPSHead([8], 16, **settings)


def test_several_classes_are_learnt():
    torch.manual_seed(0)
    head = TASKS["masks"].build({"type": "DPSHead", "in_channels": [4], "channels": 16, "patches": 2, "num_classes": 4})
    labels = torch.randint(4, (2, 1, 4, 4)).repeat_interleave(3, 2).repeat_interleave(3, 3)
    features = [(labels == torch.arange(4)[:, None, None]).float()]
    samples = [SegDataSample(gt_sem_seg=PixelData(data=each)) for each in labels]
    optimiser = torch.optim.Adam(head.parameters(), 1e-2)
    for _ in range(25):
        optimiser.zero_grad()
        losses = head.loss(features, samples, None)
        (losses["loss_ce"] + losses["loss_boundary"]).backward()
        optimiser.step()
    assert torch.equal(head(features).argmax(1, keepdim=True), labels)


def test_parts_for_two_classes_refuse_more_by_name():
    model = TASKS["masks"].build(tiny_config("dpsnet", "model.decode_head.num_classes=4").model)
    with pytest.raises(UserError, match="WeightedBCELoss takes one or two output channels, but the head has 4"):
        assert_all_learn(model, 2, (32, 32))
    (sample,) = model.eval().predict(torch.randn(1, 3, 32, 32))
    sample.gt_sem_seg = sample.pred_sem_seg
    with pytest.raises(UserError, match=r"CamoMetric .* has 4"):
        CamoMetric().process(None, [sample.to_dict()])
    with pytest.raises(UserError, match=r"BinaryTTAModel .* has 4"):
        BinaryTTAModel(model).merge_preds([[sample]])


def test_calibration_changes_the_logits_outside_training_alone():
    torch.manual_seed(0)
    head, levels = DPSHead([8, 8], 32, patches=2), [torch.randn(2, 8, side, side) for side in (8, 4)]
    calibrated = DPSHead([8, 8], 32, patches=2, calibration=(2, -1))
    calibrated.load_state_dict(head.state_dict())
    torch.testing.assert_close(calibrated(levels), head(levels))
    torch.testing.assert_close(calibrated.eval()(levels), 2 * head.eval()(levels) - 1)
