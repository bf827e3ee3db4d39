"""The built-in models' graphs ship ready traced, so that even their first run needs no PyTorch.

A stored graph has no weights. Each is an extra input, named as in the head's or the backbone's file.
"""

import hashlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from safetensors.numpy import load_file

from mmcamo.inference.backends.openvino_compiler import Graph, NotCompiled
from mmcamo.inference.backends.openvino_model import core, openvino
from mmcamo.model import builtin
from mmcamo.stack.telemetry import import_openvino
from mmcamo.support.errors import first_line
from mmcamo.support.files import replacing

ops = import_openvino("openvino.opset13")
_PRETRAINED_SIZE = 518  # of every DINOv2


def graph_file(name: str) -> Path:
    return builtin.HEADS / f"{name}.graph.npz"


def load(name: str) -> Graph:
    weights = _stored_weights(name)
    with np.load(graph_file(name)) as stored:
        try:
            model = core.read_model(stored["xml"].tobytes(), stored["constants"].tobytes())
        except RuntimeError as error:
            raise NotCompiled(f"this OpenVINO cannot read its graph ({first_line(error)})") from None
        expected = stored["expected"].astype(np.float32)
    for parameter in model.get_parameters()[1:]:
        constant = ops.constant(weights[parameter.get_friendly_name()], shared_memory=True)
        parameter.output(0).replace(constant.output(0))
        model.remove_parameter(parameter)
    model.validate_nodes_and_infer_types()
    return Graph(model, expected, slack=0.02)  # another OpenCV draws the scene a little differently


def save(name: str) -> None:
    """Trace the model as its head now is. This needs PyTorch."""
    import torch

    from mmcamo.inference.backends.openvino_tracing import trace
    from mmcamo.model.file import SavedModel

    spec, weights = builtin.spec_of(name), _stored_weights(name)
    # Built for the size that its weights are stored for, so that resampling the positions is part of the graph.
    spec = replace(spec, model={**spec.model, "backbone": {**spec.model["backbone"], "size": _PRETRAINED_SIZE}})
    model, expected, _ = trace(SavedModel(name, spec, {key: torch.from_numpy(each) for key, each in weights.items()}))

    keys = {_digest(array): key for key, array in weights.items() if array.dtype == np.float32}
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Constant" and (key := keys.get(_digest(node.data))):
            parameter = ops.parameter(list(node.data.shape), np.float32)
            node.output(0).replace(parameter.output(0))
            parameter.set_friendly_name(key)
            model.add_parameters([parameter])

    with TemporaryDirectory() as folder:
        openvino.save_model(model, Path(folder, "graph.xml"), compress_to_fp16=False)
        xml, constants = (np.fromfile(Path(folder, each), np.uint8) for each in ("graph.xml", "graph.bin"))
    with replacing(graph_file(name)) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, xml=xml, constants=constants, expected=expected.astype(np.float16))


def _stored_weights(name: str) -> dict[str, np.ndarray]:
    head, backbone = load_file(builtin.head_file(name)), load_file(builtin.backbone_file(name))
    weights = {key: array.astype(np.float32) if array.dtype == np.float16 else array for key, array in head.items()}
    return weights | {builtin.FROZEN + key: array for key, array in backbone.items()}


def _digest(array: np.ndarray) -> tuple[object, ...]:
    return array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()
