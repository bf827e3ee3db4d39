"""What every model must pass. To add a model, give it a config in CONFIGS below."""

import re
from functools import partial

import numpy as np
import pytest
import torch
from helpers import REPOSITORY, mmcamo, photo
from mmengine import Config
from mmengine.evaluator import Evaluator
from torch._subclasses.fake_tensor import FakeTensorMode

from mmcamo import Predictor
from mmcamo.data.images.photos import read_image
from mmcamo.model.file import read_model, save_model
from mmcamo.model.parts import import_parts
from mmcamo.model.spec import ModelSpec
from mmcamo.tasks.networks import as_tensors, run_network
from mmcamo.tasks.preprocessing import batched

EXAMPLES = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", (REPOSITORY / "docs/embedding.md").read_text(), re.DOTALL))

SEEDED = """
_base_ = "mmcamo::dcnet_dinov2.py"
model = dict(
    data_preprocessor=dict(pad_size_divisor=16),
    backbone=dict(model_name="test_vit", blocks=(1, 2, 3, 4), scales=(2, 1, 1, 1)),
    panoptic_head=dict(num_queries=4, channels=32, layers=1),
    train_cfg=dict(num_points=64),
)
"""
# Put in place of the test pipeline's resize, in the model file and in the config beside it.
STOCK_STEPS = [
    {"type": "Resize", "scale": (90, 70), "keep_ratio": True},
    {"type": "Pad", "size_divisor": 32, "pad_val": {"img": (9, 90, 200)}},
]
OTHER_STEPS = {
    "stock_dpsnet": ("dpsnet", STOCK_STEPS),
    "stock_dcnet": ("dcnet", STOCK_STEPS),
    "squashed_dcnet": ("seeded_dcnet", [{"type": "ResizePhoto", "size": 64}]),
}

# Tiny forms of each model. None stands for the trained fixture of that name.
CONFIGS = {
    "dpsnet": None,
    "dcnet": None,
    "own_parts": EXAMPLES["my_model.py"],
    "frozen_vit": """
_base_ = "mmcamo::dpsnet_r18.py"
model = dict(
    backbone=dict(type="FrozenViT", model_name="test_vit", size=64, blocks=(1, 2), scales=(2, 1), channels=16),
    decode_head=dict(channels=16, patches=2),
)
""",
    "seeded_dcnet": SEEDED,
    "foreground_dcnet": SEEDED.replace("dcnet_dinov2.py", "dcnet_dinov2_camo.py"),
    "mask2former": """
_base_ = "mmcamo::mask2former_r18.py"
model = dict(
    backbone=dict(model_name="test_resnet"),
    panoptic_head=dict(
        in_channels=[32, 48, 192, 96],
        pixel_decoder=dict(encoder=dict(num_layers=1)),
        transformer_decoder=dict(num_layers=1),
    ),
    train_cfg=dict(num_points=64),
)
optim_wrapper = dict(optimizer=dict(lr=1e-7))  # first steps at the full rate leave every mask empty
""",
}
# mmdet's own head reads shapes back from its tensors, which fake tensors and a single graph do not allow.
OURS = [name for name in CONFIGS if name != "mask2former"]

every_model = pytest.mark.parametrize("model", CONFIGS, indirect=True)
our_models = pytest.mark.parametrize("model", OURS, indirect=True)
every_model_and_resize = pytest.mark.parametrize("model", [*CONFIGS, *OTHER_STEPS], indirect=True)


@pytest.fixture
def model(request, once, scenes):
    """The file of a trained model, with the config.py of its run beside it."""

    def trained(name):
        if CONFIGS[name] is None:
            return request.getfixturevalue(name)
        folder = once(f"contract-{name}", partial(train, name, scenes))
        import_parts([str(folder / "my_parts.py")])
        return folder / "work" / "model.pth"

    if request.param in CONFIGS:
        return trained(request.param)
    name, steps = OTHER_STEPS[request.param]
    return once(f"contract-{request.param}", partial(copy_with_steps, trained(name), steps)) / "model.pth"


def train(name, scenes, folder):
    folder.mkdir()
    (folder / "my_parts.py").write_text(EXAMPLES["my_parts.py"])
    (folder / f"{name}.py").write_text(CONFIGS[name])
    options = ["--steps", 2, "--size", 64, "--batch-size", 2, "--no-pretrained", "--device", "cpu"]
    assert mmcamo("train", folder / f"{name}.py", "--data", scenes, "--work-dir", folder / "work", *options) == 0
    if name == "foreground_dcnet":  # after two steps its map is still empty, and there would be nothing to compare
        saved = read_model(folder / "work/model.pth")
        saved.weights["panoptic_head.foreground.out.bias"].fill_(4)
        save_model(folder / "work/model.pth", saved.weights, saved.spec)


def copy_with_steps(source, steps, folder):
    folder.mkdir()
    saved, config = read_model(source), Config.fromfile(source.with_name("config.py"))
    config.test_dataloader.dataset.pipeline[1:2] = steps
    config.dump(folder / "config.py")
    save_model(folder / "model.pth", saved.weights, ModelSpec.from_config(config, saved.spec.classes))


def predictor_of(model, **settings):
    return Predictor(model, "cpu", "float32", threshold=0.01, **settings)


def photos_of_many_shapes(scenes):
    first, second, third = map(read_image, sorted((scenes / "test/generated/images").iterdir())[:3])
    return [first, second, third, first[:, :60], second[30:60], photo(shape=(1, 300))]


def assert_same_objects(scores, masks, result):
    assert len(scores) == len(result.objects)
    np.testing.assert_allclose(scores, [each.score for each in result.objects], atol=0.01)
    for score, mask in zip(scores, masks, strict=True):
        # Objects of nearly one score may swap places.
        candidates = [each.mask for each in result.objects if abs(each.score - score) <= 0.01]
        assert max((mask & other).sum() / (mask | other).sum() for other in candidates) > 0.98


def assert_same_results(ours, theirs):
    for first, second in zip(ours, theirs, strict=True):
        if first.probabilities is None:
            assert_same_objects([each.score for each in first.objects], [each.mask for each in first.objects], second)
        else:
            np.testing.assert_allclose(first.probabilities, second.probabilities, atol=1e-3)
    assert sum(len(each.objects) for each in ours) >= 3


@every_model
def test_saving_and_loading_change_nothing(model, tmp_path):
    saved = read_model(model)
    save_model(tmp_path / "again.pth", saved.build().state_dict(), saved.spec)
    again = read_model(tmp_path / "again.pth")
    assert again.spec == saved.spec
    torch.testing.assert_close(again.weights, saved.weights, atol=0, rtol=0)
    assert len(saved.spec.trained_on) == 32


@every_model_and_resize
def test_testing_equals_predicting(model, scenes, tmp_path, monkeypatch):
    tested, process = [], Evaluator.process

    def keep_samples(self, data_samples, data_batch=None):
        tested.extend(data_samples)
        process(self, data_samples, data_batch)

    monkeypatch.setattr(Evaluator, "process", keep_samples)
    assert mmcamo("test", model.with_name("config.py"), model, "--data", scenes, "--work-dir", tmp_path) == 0
    results = predictor_of(model)([sample.img_path for sample in tested])
    assert len(tested) == 5 and sum(len(each.objects) for each in results) >= 3
    for sample, result in zip(tested, results, strict=True):
        if result.probabilities is None:
            objects = sample.pred_instances[sample.pred_instances.scores.argsort(descending=True)]
            objects = objects[objects.scores >= 0.01]
            assert_same_objects(objects.scores.tolist(), objects.masks.numpy(), result)
        else:
            logits = sample.seg_logits.data  # with one channel, mmseg has applied the sigmoid
            expected = logits[0] if len(logits) == 1 else logits.softmax(0)[1]
            np.testing.assert_allclose(result.probabilities, expected, atol=1e-4)


@every_model
def test_any_size_alone_and_in_a_batch(model, scenes):
    photos = photos_of_many_shapes(scenes)
    predictor = predictor_of(model, batch_size=4)
    together = predictor(photos)
    assert [each.mask.shape for each in together] == [each.shape[:2] for each in photos]
    assert_same_results(together, [predictor(each) for each in photos])


@every_model_and_resize
def test_the_default_runtime_equals_pytorch(model, scenes, request):
    predictor, photos = predictor_of(model), photos_of_many_shapes(scenes)
    compiles = request.node.callspec.params["model"] in ("dpsnet", "frozen_vit", "squashed_dcnet", "foreground_dcnet")
    assert predictor.backend.description.endswith("OpenVINO" if compiles else "PyTorch")
    expected = predictor_of(model, runtime="pytorch")(photos)
    assert_same_results(predictor(photos), expected)
    if compiles:  # again, from the cache
        assert_same_results(predictor_of(model)(photos), expected)


@pytest.mark.parametrize("model", [*OURS, *OTHER_STEPS], indirect=True)
def test_onnx_equals_pytorch(model, scenes, tmp_path):
    assert mmcamo("export", model, tmp_path / "model.onnx") == 0
    photos = photos_of_many_shapes(scenes)
    expected = predictor_of(model, runtime="pytorch")(photos)
    for batch_size in (1, 3):
        assert_same_results(expected, predictor_of(tmp_path / "model.onnx", batch_size=batch_size)(photos))


@our_models
@torch.no_grad()
def test_one_graph_under_compile(model):
    saved = read_model(model)
    network, inputs = saved.network(), batched([saved.spec.prepare(photo(seed)) for seed in range(2)])
    torch.compiler.reset()
    compiled = torch.compile(network, backend="eager", fullgraph=True)
    assert saved.spec.task.compare([(run_network(network, inputs), run_network(compiled, inputs))]).close_enough


@our_models
def test_compile_reaches_every_part_that_training_runs(model, scenes, tmp_path, monkeypatch):
    wrapped, called = set(), set()

    def spy(method):
        wrapped.add(method)
        return lambda *inputs, **more: called.add(method) or method(*inputs, **more)

    monkeypatch.setattr(torch, "compile", spy)
    options = ["--data", scenes, "--work-dir", tmp_path, "--steps", 1, "--batch-size", 2, "--device", "cpu"]
    assert mmcamo("train", model.with_name("config.py"), *options, "--compile") == 0
    learning = {method for method in wrapped if any(True for _ in method.__self__.parameters())}
    assert len(learning) >= 2 and called == learning


@every_model
def test_explain_draws_the_prediction(model, scenes, tmp_path):
    assert mmcamo("explain", model, scenes / "test/generated/images/scene-000.png", "--out", tmp_path) == 0
    assert {"prediction", "overview"} <= {path.stem for path in tmp_path.glob("*.png")}


@pytest.fixture
def pretend_gpu(monkeypatch):
    """Lets autocast take "cuda" for its device."""
    monkeypatch.setattr("torch.cuda.amp.common.amp_definitely_not_available", lambda: False)
    monkeypatch.setattr("torch.cuda.is_bf16_supported", lambda *args, **kwargs: True)
    monkeypatch.setattr("mmcamo.nn.sampling.has_cuda_kernel", lambda: False)  # it has no fake form


def on_fake_gpu(network, inputs, dtype):
    """Run on tensors that have a device, a shape and a type but no values. Mixing devices raises."""
    tensors = dict([*network.named_parameters(), *network.named_buffers()])
    with FakeTensorMode(), torch.no_grad(), torch.autocast("cuda", dtype):
        state = {name: torch.empty(each.shape, dtype=each.dtype, device="cuda") for name, each in tensors.items()}
        probe = torch.empty(2, 2, device="cuda")
        assert (probe @ probe).dtype == dtype
        fakes = tuple(torch.empty(each.shape, device="cuda") for each in inputs)
        return torch.func.functional_call(network, state, fakes)


@our_models
@pytest.mark.parametrize(("dtype", "training"), [(torch.float16, True), (torch.bfloat16, False)])
def test_forward_pass_on_a_fake_gpu(model, dtype, training, pretend_gpu):
    saved = read_model(model)
    network, inputs = saved.network(), as_tensors(batched([saved.spec.prepare(photo())] * 2))
    with torch.no_grad():
        expected = network(*inputs)
    network.train(training)
    for backbone in (module for module in network.modules() if type(module).__name__ == "FrozenViT"):
        backbone.eval()  # in training it looks at its images' values, to find them in its cache
    outputs = on_fake_gpu(network, inputs, dtype)
    assert [(each.device.type, each.dtype, each.shape) for each in outputs] == [
        ("cuda", torch.float32, each.shape) for each in expected
    ]


def test_the_fake_gpu_catches_a_tensor_left_on_the_cpu(pretend_gpu):
    class Careless(torch.nn.Module):
        def forward(self, images):
            return images + torch.ones(images.shape)

    with pytest.raises(RuntimeError, match="device"):
        on_fake_gpu(Careless(), [torch.zeros(1, 3, 4, 4)], torch.float16)
