"""From a PyTorch network to an OpenVINO graph."""

import warnings
from typing import Any

import numpy as np
import torch
from torch import nn

from mmcamo.inference.backends.openvino_compiler import Graph, NotCompiled, scene_inputs
from mmcamo.inference.backends.openvino_model import openvino
from mmcamo.model.file import SavedModel
from mmcamo.stack.telemetry import import_openvino
from mmcamo.support.errors import first_line
from mmcamo.tasks.networks import as_tensors, run_network

_KNOWN_LIBRARIES = ("mmcamo", "torch", "timm", "mmengine", "mmcv", "mmseg", "mmdet")


def trace(saved: SavedModel) -> Graph:
    spec, network = saved.described(), saved.network().requires_grad_(False)
    for module in network.modules():
        # Tracing would freeze its branches, and the cache would miss its edits.
        if type(module).__module__.partition(".")[0] not in _KNOWN_LIBRARIES:
            raise NotCompiled(f"{type(module).__name__} is a part of your own")

    expected = spec.task.object_logits(run_network(network, scene_inputs(spec)))
    try:
        # On another scene than the one that checks it, so that anything frozen by tracing shows.
        return Graph(_converted(network, scene_inputs(spec, seed=1)), expected)
    except Exception as error:  # the tracer's and OpenVINO's errors share no base class
        raise NotCompiled(f"OpenVINO cannot convert it ({first_line(error)})") from None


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
