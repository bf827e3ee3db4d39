import pytest
import torch
from helpers import CONFIGS, tiny_config
from mmengine.structures import PixelData
from mmseg.models import EncoderDecoder
from mmseg.structures import SegDataSample

from mmcamo.engine.planning import configs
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
