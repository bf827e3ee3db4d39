"""From a PyTorch network to an OpenVinoBackend, checked against PyTorch."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import nn

from mmcamo.data.scenes import generate_scene
from mmcamo.inference.backends.openvino_model import OpenVinoBackend, core, openvino, settings
from mmcamo.model.file import SavedModel
from mmcamo.stack.telemetry import import_openvino
from mmcamo.support.errors import first_line
from mmcamo.tasks.networks import as_tensors, run_network
from mmcamo.tasks.preprocessing import batched

_KNOWN_LIBRARIES = ("mmcamo", "torch", "timm", "mmengine", "mmcv", "mmseg", "mmdet")
# The largest mean error of the logits, as a share of their mean size. These catch a wrong graph, not rounding.
_TOLERANCE = {"float32": 0.001, "bfloat16": 0.1, "int8": 0.1}
_LEAST_WEIGHTS_FOR_INT8 = 100_000  # a smaller layer saves no time


class NotCompiled(Exception):
    """Its argument says why, for people."""


def compile_model(saved: SavedModel, precision: str) -> OpenVinoBackend:
    spec, network = saved.described(), saved.network().requires_grad_(False)
    for module in network.modules():
        # Tracing would freeze its branches, and the cache would miss its edits.
        if type(module).__module__.partition(".")[0] not in _KNOWN_LIBRARIES:
            raise NotCompiled(f"{type(module).__name__} is a part of your own")

    # Checked on another scene than it was traced on, so that anything frozen by tracing shows.
    random = np.random.default_rng(0)
    example, other = (batched([spec.prepare(generate_scene(random, 256)[0])]) for _ in range(2))
    expected = spec.task.object_logits(run_network(network, other))
    try:
        model = _converted(network, example)
        if precision == "int8":
            _quantise_linear_layers(model)
        unfused = {"SNIPPETS_MODE": "DISABLE"} if _has_as_many_heads_as_tokens(model) else {}
        compiled = core.compile_model(model, "CPU", {**settings(precision), **unfused})
        backend = OpenVinoBackend(compiled, spec, saved.fingerprint(), precision)
        logits = spec.task.object_logits(backend(*other))
    except Exception as error:  # the tracer's and OpenVINO's errors share no base class
        raise NotCompiled(f"OpenVINO cannot compile it ({first_line(error)})") from None
    if not np.abs(logits - expected).mean() <= _TOLERANCE[precision] * np.abs(expected).mean():
        raise NotCompiled(f"OpenVINO's result in {precision} differs from PyTorch's")
    return backend


def _converted(network: nn.Module, example: list[np.ndarray]) -> Any:
    """Not through `openvino.convert_model`, which reports its use if the program has imported OpenVINO by itself."""
    inputs = tuple(each.contiguous() for each in as_tensors(example))
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that shapes become constants, as is meant
        traced = torch.jit.trace(network, inputs, check_trace=False)
    decoders = import_openvino("openvino.frontend.pytorch.ts_decoder")
    decoder = decoders.TorchScriptPythonDecoder(traced, example_input=inputs, shared_memory=False)
    frontend = import_openvino("openvino.frontend").FrontEndManager().load_by_framework("pytorch")
    model = frontend.convert(frontend.load(decoder))
    for parameter, array in zip(model.get_parameters(), example, strict=True):
        parameter.set_element_type(openvino.Type.f32)
        parameter.set_partial_shape(openvino.PartialShape(list(array.shape)))
    model.validate_nodes_and_infer_types()
    return model


def _has_as_many_heads_as_tokens(model: Any) -> bool:
    """OpenVINO's fused attention then mixes up the two axes, by too little for our check to notice in bfloat16."""
    for node in model.get_ops():
        order = node.input_value(1).get_node() if node.get_type_name() == "Transpose" else None
        if order and order.get_type_name() == "Constant" and order.data.tolist() == [0, 2, 1, 3]:
            shape = node.get_output_partial_shape(0)
            if shape.is_static and shape[1] == shape[2]:
                return True
    return False


def _quantise_linear_layers(model: Any) -> None:
    """Store each row of weights as bytes between its least and its greatest.

    OpenVINO knows this pattern, and quantises the activations as they come, so no calibration photos are needed.
    """
    ops = import_openvino("openvino.opset13")
    for node in model.get_ops():
        if node.get_type_name() != "MatMul" or not node.get_attributes()["transpose_b"]:
            continue
        source = node.input_value(1).get_node()
        if source.get_type_name() != "Constant" or source.data.size < _LEAST_WEIGHTS_FOR_INT8:
            continue
        weights = source.data  # (outputs, inputs)
        low, high = weights.min(1, keepdims=True, initial=0), weights.max(1, keepdims=True, initial=1e-12)
        step = (high - low) / 255
        zero = np.rint(-low / step)
        levels = np.rint(weights / step + zero).clip(0, 255)
        levels, zero = (ops.convert(ops.constant(each.astype(np.uint8)), "f32") for each in (levels, zero))
        node.input(1).replace_source_output(ops.multiply(ops.subtract(levels, zero), ops.constant(step)).output(0))
