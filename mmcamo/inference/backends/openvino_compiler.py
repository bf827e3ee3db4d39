"""From an OpenVINO graph to a backend for this CPU, checked against PyTorch's result."""

from typing import Any, NamedTuple

import numpy as np

from mmcamo.data.scenes import generate_scene
from mmcamo.inference.backends.openvino_int8 import quantise
from mmcamo.inference.backends.openvino_model import OpenVinoBackend, core, settings
from mmcamo.model.spec import ModelSpec
from mmcamo.support.errors import first_line
from mmcamo.tasks.preprocessing import batched

# The largest mean error of the logits, as a share of their mean size. These catch a wrong graph, not rounding.
_TOLERANCE = {"float32": 0.001, "bfloat16": 0.1, "float16": 0.1, "int8": 0.15}


class NotCompiled(Exception):
    """Its argument says why, for people."""


class Graph(NamedTuple):
    model: Any  # OpenVINO's, in float32
    expected: np.ndarray  # the object logits that PyTorch gives for `scene_inputs`
    slack: float = 0.0  # added to the tolerance


def scene_inputs(spec: ModelSpec, seed: int = 0) -> list[np.ndarray]:
    return batched([spec.prepare(generate_scene(np.random.default_rng(seed), 256)[0])])


def compile_graph(graph: Graph, spec: ModelSpec, fingerprint: str, precision: str) -> OpenVinoBackend:
    try:
        if precision == "int8":
            quantise(graph.model)
        unfused = {"SNIPPETS_MODE": "DISABLE"} if _has_as_many_heads_as_tokens(graph.model) else {}
        compiled = core.compile_model(graph.model, "CPU", {**settings(precision), **unfused})
        code = np.frombuffer(compiled.export_model().getbuffer(), np.uint8)
        backend = OpenVinoBackend(code, spec, fingerprint, precision, compiled)
        logits = spec.task.object_logits(backend(*scene_inputs(spec)))
    except Exception as error:  # OpenVINO's errors share no base class
        raise NotCompiled(f"OpenVINO cannot compile it ({first_line(error)})") from None
    tolerance = _TOLERANCE[precision] + graph.slack
    if not np.abs(logits - graph.expected).mean() <= tolerance * np.abs(graph.expected).mean():
        raise NotCompiled(f"OpenVINO's result in {precision} differs from PyTorch's")
    return backend


def _has_as_many_heads_as_tokens(model: Any) -> bool:
    """OpenVINO's fused attention then mixes up the two axes, by too little for our check to notice in bfloat16."""
    for node in model.get_ops():
        order = node.input_value(1).get_node() if node.get_type_name() == "Transpose" else None
        if order and order.get_type_name() == "Constant" and order.data.tolist() == [0, 2, 1, 3]:
            shape = node.get_output_partial_shape(0)
            if shape.is_static and shape[1] == shape[2]:
                return True
    return False
