"""Make the large linear layers of an OpenVINO graph compute in bytes.

With the range of its inputs known, a layer is quicker on every x86 CPU. The ranges of the built-in models' backbones
ship with the package; `tools/calibrate_int8.py` measures them.
"""

import hashlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from mmcamo.model.builtin import HEADS
from mmcamo.stack.telemetry import import_openvino

ops = import_openvino("openvino.opset13")
RANGES = HEADS / "int8-ranges.safetensors"  # for each layer, the least and the greatest value of each input channel
_LEAST_WEIGHTS = 100_000  # a smaller layer saves no time
_SMOOTHING = 0.6  # how much of the channels' unevenness moves from the inputs to the weights (Xiao et al., SmoothQuant)
_LARGEST_WEIGHT = 110  # below 127, since a CPU without VNNI adds two products in 16 bits


def quantise(model: Any) -> None:
    if not quantise_with_ranges(model, load_file(RANGES)):
        for layer, weights in linear_layers(model):
            _quantise_weights(layer, weights)


def linear_layers(model: Any) -> Iterator[tuple[Any, np.ndarray]]:
    """Each large one's node, and its weights (outputs, inputs)."""
    for node in model.get_ordered_ops():
        if node.get_type_name() == "MatMul" and node.get_attributes()["transpose_b"]:
            source = node.input_value(1).get_node()
            if source.get_type_name() == "Constant" and source.data.size >= _LEAST_WEIGHTS:
                yield node, source.data


def layer_key(weights: np.ndarray) -> str:
    """A layer is known by its weights, so one that has learnt since does not get its old ranges."""
    return hashlib.sha256(weights[:: len(weights) // 8].tobytes()).hexdigest()[:16]


def quantise_with_ranges(model: Any, ranges: Mapping[str, np.ndarray]) -> int:
    """Returns the number of layers that had ranges. The others stay as they are."""
    known = [(layer, weights) for layer, weights in linear_layers(model) if layer_key(weights) in ranges]
    for layer, weights in known:
        low, high = ranges[layer_key(weights)].astype(np.float32)
        _quantise_layer(layer, weights, low, high)
    return len(known)


def _quantise_layer(layer: Any, weights: np.ndarray, low: np.ndarray, high: np.ndarray) -> None:
    (bias_input,) = layer.output(0).get_target_inputs()
    with_bias = bias_input.get_node()
    bias = with_bias.input_value(1 - bias_input.get_index()).get_node().data.ravel()

    # Each input channel gets a step and a zero of its own. The weights and the bias then undo both.
    span = np.maximum(high - low, 1e-3)
    step = span**_SMOOTHING / np.sqrt(np.einsum("oi,oi->i", weights, weights)).clip(min=1e-4) ** (1 - _SMOOTHING)
    step *= (span / step).max() / 255
    zero = np.rint(127.5 - (low + high) / 2 / step)
    levels = weights * step
    scale = np.maximum(levels.max(1), -levels.min(1)).clip(min=1e-12) / _LARGEST_WEIGHT
    np.rint(np.divide(levels, scale[:, None], out=levels), out=levels)
    bias = bias - scale * (levels @ zero)

    inputs, (outputs, channels) = layer.input_value(0), weights.shape
    limits = (each.reshape(1, 1, -1) for each in (-zero * step, (255 - zero) * step))
    inputs = ops.fake_quantize(inputs, *limits, np.float32(0), np.float32(255), levels=256)
    # As a convolution: without VNNI, OpenVINO's matrix product in bytes is slower than that in floats.
    image = ops.transpose(ops.reshape(inputs, [1, 1, -1, channels], special_zero=False), [0, 3, 1, 2])
    kernel = ops.convert(ops.constant(levels.astype(np.int8)[..., None, None]), "f32")
    kernel = ops.multiply(kernel, scale.reshape(outputs, 1, 1, 1))
    image = ops.add(ops.convolution(image, kernel, [1, 1], [0, 0], [0, 0], [1, 1]), bias.reshape(1, outputs, 1, 1))
    result = ops.reshape(ops.transpose(image, [0, 2, 3, 1]), list(with_bias.output(0).shape), special_zero=False)
    with_bias.output(0).replace(result.output(0))


def _quantise_weights(layer: Any, weights: np.ndarray) -> None:
    """Store each row as bytes between its least and its greatest. OpenVINO then quantises the inputs as they come."""
    low, high = weights.min(1, keepdims=True, initial=0), weights.max(1, keepdims=True, initial=1e-12)
    step = (high - low) / 255
    zero = np.rint(-low / step)
    levels = np.rint(weights / step + zero).clip(0, 255)
    levels, zero = (ops.convert(ops.constant(each.astype(np.uint8)), "f32") for each in (levels, zero))
    layer.input(1).replace_source_output(ops.multiply(ops.subtract(levels, zero), ops.constant(step)).output(0))
