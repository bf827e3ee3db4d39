"""The network alone: the default way of predicting against the other ways to run the same weights on a CPU."""

import gc
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from torch import nn

from mmcamo.model.file import read_model
from mmcamo.model.names import ModelName
from mmcamo.nn.layers import Linear
from mmcamo.stack.telemetry import import_openvino
from mmcamo.studies.benchmark.bench import Bench
from mmcamo.studies.benchmark.measuring import Comparison, Job, interleaved
from mmcamo.support.console import say
from mmcamo.tasks.networks import run_network

_PAPERS_CONFIGS = ("dpsnet_res2net", "dpsnet_swin", "dpsnet_pvt", "dcnet_r50")


def networks(bench: Bench) -> Iterator[Comparison]:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        say("the onnx extra is not installed, so the runtimes are not compared", "Note")
        return
    yield from _compare(bench, "camo-base", "camo-base")
    for name in _PAPERS_CONFIGS:
        gc.collect()
        yield from _compare(bench, name, bench.model_file(bench.config(name)))


def _compare(bench: Bench, name: str, model: ModelName) -> Iterator[Comparison]:
    from mmcamo.inference.backends import onnx_file

    predictor, saved, exported = bench.predictor(model), read_model(model), bench.scratch / "exported.onnx"
    inputs = [each[:1] for each in bench.inputs(predictor)]
    network = saved.network().requires_grad_(False)
    onnx_file.write(network, saved.described(), inputs, exported)
    for layer in network.modules():
        if type(layer) is Linear:
            layer.__class__ = nn.Linear  # type: ignore[assignment]
    baselines: dict[str, Job] = {
        "eager PyTorch, float32": partial(run_network, network, inputs),
        "ONNX Runtime": partial(onnx_file.load(exported, "cpu"), *inputs),
        "OpenVINO": _openvino(exported, inputs),
    }
    seconds = interleaved({"ours": partial(predictor.backend, *inputs), **baselines}, bench.repeats)
    for against in baselines:
        yield Comparison(f"{name}, {predictor.backend.precision}", against, seconds["ours"], seconds[against])


def _openvino(exported: Path, inputs: list[np.ndarray]) -> Job:
    """At its best: compiled for this one shape, and in bfloat16 where that is native."""
    core = import_openvino().Core()
    model = core.read_model(exported)
    model.reshape({index: list(each.shape) for index, each in enumerate(inputs)})
    precision = "bf16" if "BF16" in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES") else "f32"
    compiled = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": precision})
    return partial(compiled.create_infer_request().infer, [np.ascontiguousarray(each) for each in inputs])
