"""The default way of predicting masks on a CPU, and its cache."""

import os
import shutil
import sys

import numpy as np
import pytest
import torch
from helpers import CONFIGS, SMALL, photo, run, save

from mmcamo import Predictor, UserError
from mmcamo.engine.planning import configs
from mmcamo.inference.backends import openvino_cache, openvino_int8, openvino_tracing
from mmcamo.inference.backends.cpu import openvino_precision
from mmcamo.inference.backends.openvino_compiler import compile_graph
from mmcamo.inference.backends.openvino_model import core, openvino
from mmcamo.model.file import SavedModel, read_model, save_model
from mmcamo.model.spec import ModelSpec
from mmcamo.support.parallel import cores, in_threads
from mmcamo.tasks.networks import run_network
from mmcamo.tasks.preprocessing import batched

pytestmark = pytest.mark.stack


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MMCAMO_COMPILED_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def scene(seed=0):
    pixels = photo(seed, (64, 64)).copy()
    pixels[10:30, 20:50] = (250, 240, 30)
    return pixels


def probabilities(model, **settings):
    return Predictor(model, "cpu", "float32", **settings)(scene()).probabilities


def untrained(name, **backbone):
    torch.manual_seed(0)
    settings = {f"model.backbone.{key}": value for key, value in backbone.items()}
    config = configs.load_config(CONFIGS / f"{name}.py", {**settings, "model.decode_head.channels": 32})
    configs.set_size(config, 112)
    spec = ModelSpec.from_config(config, ["object"])
    return SavedModel(name, spec, spec.task.build(spec.model).state_dict())


def relative_error(saved, precision):
    inputs = batched([saved.spec.prepare(scene(seed)) for seed in range(2)])
    (logits,) = compile_graph(openvino_tracing.trace(saved), saved.spec, "", precision)(*inputs)
    (expected,) = run_network(saved.network(), inputs)
    return np.abs(logits - expected).mean() / expected.std()


@pytest.mark.parametrize(
    ("name", "backbone"),
    [
        ("dpsnet_pvt", {"model_name": "pvt_v2_b0"}),
        ("dpsnet_swin", {"model_name": "swin_tiny_patch4_window7_224"}),
        ("dpsnet_res2net", {}),
    ],
)
def test_the_papers_backbones_compile(name, backbone):
    assert relative_error(untrained(name, **backbone), "float32") < 1e-3


def test_int8_is_close_but_not_the_same(monkeypatch):
    monkeypatch.setattr("mmcamo.inference.backends.openvino_model.cpu_has_bfloat16", lambda: False)
    saved = untrained("dpsnet_dinov2_small", depth=2, blocks=(1, 2), scales=(2, 1), init_values=1.0)
    assert 10 * relative_error(saved, "float32") < relative_error(saved, "int8") < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_a_layer_with_known_ranges_computes_its_formula_in_bytes(seed):
    """With channels that differ a hundredfold in size, and do not lie round 0."""
    random, ops = np.random.default_rng(seed), openvino_int8.ops
    sizes = 10 ** random.uniform(-1, 1, 384)
    tokens = (sizes * (random.normal(size=(1, 50, 384)) + random.normal(0, 3, 384))).astype(np.float32)
    weights, bias = (random.normal(size=(512, 384)) / sizes).astype(np.float32), random.normal(0, 20, 512)
    inputs = ops.parameter([1, 50, 384], np.float32)
    model = openvino.Model([ops.add(ops.matmul(inputs, weights, False, True), bias.astype(np.float32))], [inputs])
    ranges = np.stack([tokens[0].min(0), tokens[0].max(0)])
    assert openvino_int8.quantise_with_ranges(model, {openvino_int8.layer_key(weights + 1e-3): ranges}) == 0
    assert openvino_int8.quantise_with_ranges(model, {openvino_int8.layer_key(weights): ranges}) == 1
    outputs = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(tokens)[0]
    expected = tokens @ weights.T + bias
    assert 0.001 < np.abs(outputs - expected).mean() / expected.std(axis=1).mean() < 0.05


@pytest.mark.parametrize(
    ("machine", "native", "capabilities", "expected"),
    [
        ("AMD64", openvino.Type.f32, ["FP32", "INT8"], ("int8", "float32")),  # as Windows names it
        ("AMD64", openvino.Type.f32, ["BF16", "FP32", "INT8"], ("int8", "float32")),  # emulated
        ("x86_64", openvino.Type.bf16, ["BF16", "FP32", "INT8"], ("int8", "bfloat16")),
        ("arm64", openvino.Type.f16, ["FP32", "FP16", "INT8"], ("float32", "float32")),
    ],
)
def test_the_precision_follows_what_the_runtime_says(machine, native, capabilities, expected, monkeypatch):
    answers = {"INFERENCE_PRECISION_HINT": native, "OPTIMIZATION_CAPABILITIES": capabilities}
    monkeypatch.setattr("mmcamo.stack.processors._openvino_says", answers.get)
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.delenv("ONEDNN_MAX_CPU_ISA", raising=False)
    assert (openvino_precision("auto", built_in=True), openvino_precision("auto", built_in=False)) == expected
    if "FP16" in capabilities:
        assert openvino_precision("float16", built_in=True) == "float16"
    else:
        with pytest.raises(UserError, match="cannot run in float16 on cpu"):
            openvino_precision("float16", built_in=True)


def test_from_the_second_run_on_neither_pytorch_nor_openmmlab_is_loaded(cache, tmp_path):
    first = Predictor(SMALL, "cpu")
    save(tmp_path / "photo.png", scene())
    script = """
import sys
from mmcamo.cli import main
assert main(["predict", sys.argv[1], "photo.png", "--out", "found", "--device", "cpu"]) == 0
print("loaded", *sorted({"torch", "timm", "mmengine", "openvino"} & sys.modules.keys()))
"""
    assert run(sys.executable, "-c", script, SMALL, cwd=tmp_path).stdout.splitlines()[-1] == "loaded openvino"
    second = Predictor(SMALL, "cpu")
    np.testing.assert_array_equal(first(scene()).probabilities, second(scene()).probabilities)
    assert first.fingerprint == second.fingerprint == Predictor(SMALL, "cpu", runtime="pytorch").fingerprint


def test_a_replaced_model_is_compiled_again(cache, tmp_path):
    path = shutil.copy(SMALL, tmp_path / "model.pth")
    before, status = probabilities(path), path.stat()
    saved = read_model(path)
    saved.weights["decode_head.conv_seg.bias"] += 1
    save_model(path, saved.weights, saved.spec)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = probabilities(path)
    assert np.abs(after - before).max() > 0.1
    np.testing.assert_allclose(after, probabilities(path, runtime="pytorch"), atol=1e-4)


def test_an_edit_of_the_code_changes_the_entry(tmp_path, monkeypatch):
    (tmp_path / "some_library").mkdir()
    (tmp_path / "some_library/__init__.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(openvino_cache, "_LIBRARIES", ["some_library"])
    before = openvino_cache.entry_for(SMALL, "float32")
    assert before == openvino_cache.entry_for(SMALL, "float32") != openvino_cache.entry_for(SMALL, "bfloat16")
    (tmp_path / "some_library/__init__.py").write_text("edited = True")
    assert openvino_cache.entry_for(SMALL, "float32") != before


def test_a_damaged_or_unwritable_cache_changes_nothing(cache):
    expected = probabilities(SMALL)
    (entry,) = cache.glob("*.compiled")
    code = bytearray(entry.read_bytes())
    code[len(code) // 3 : len(code) // 2] = bytes(len(code) // 2 - len(code) // 3)
    entry.write_bytes(code)
    np.testing.assert_array_equal(probabilities(SMALL), expected)
    shutil.rmtree(cache)
    cache.touch()
    np.testing.assert_array_equal(probabilities(SMALL), expected)


@pytest.mark.parametrize("fault", ["wrong", "unsupported"])
def test_what_openvino_gets_wrong_runs_in_pytorch(fault, cache, monkeypatch, capsys):
    convert = openvino_tracing._converted

    def faulty(network, example):
        if fault == "unsupported":
            raise RuntimeError("no such operation")
        network.model.decode_head.conv_seg.bias += 1
        return convert(network, example)

    monkeypatch.setattr(openvino_tracing, "_converted", faulty)
    np.testing.assert_array_equal(probabilities(SMALL), probabilities(SMALL, runtime="pytorch"))
    assert "runs in PyTorch: OpenVINO" in capsys.readouterr().out
    assert not [path for path in cache.rglob("[!.]*") if path.is_file()]


def test_without_openvino_pytorch_runs_the_model(cache, tmp_path):
    script = """
import sys
sys.modules["openvino"] = None  # as if it were not installed
from mmcamo import Predictor
predictor = Predictor(sys.argv[1], "cpu")
print(predictor.backend.description, predictor(sys.argv[2]).mask[20, 35])
"""
    said = run(sys.executable, "-c", script, SMALL, save(tmp_path / "photo.png", scene()), cwd=tmp_path).stdout
    assert said.splitlines()[-1].endswith("PyTorch True")


@pytest.mark.parametrize("run_number", [1, 2])
def test_photos_go_side_by_side_whether_just_compiled_or_from_the_cache(run_number, cache, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    *_, predictor = (Predictor(SMALL, "cpu") for _ in range(run_number))
    photos = [scene(seed) for seed in range(7)]
    assert len(predictor.backend.lanes) == min(cores(), 2)
    for together, alone in zip(predictor(photos), map(predictor, photos), strict=True):
        np.testing.assert_array_equal(together.probabilities, alone.probabilities)


def test_threads_may_share_a_predictor():
    predictor, photos = Predictor(SMALL, "cpu"), [scene(seed) for seed in range(12)]
    for together, alone in zip(in_threads(predictor, photos, jobs=4), predictor(photos), strict=True):
        np.testing.assert_array_equal(together.probabilities, alone.probabilities)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"precision": "int4"}, "cannot run in int4 on cpu"),
        ({"precision": "int8", "runtime": "pytorch"}, "has no int8"),
        ({"runtime": "tensorrt"}, "auto or pytorch"),
    ],
)
def test_what_cannot_run_is_named(settings, message):
    with pytest.raises(UserError, match=message):
        Predictor(SMALL, "cpu", **settings)
