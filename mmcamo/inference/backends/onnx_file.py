"""Write ONNX files, and run them with ONNX Runtime. Running one needs no OpenMMLab."""

import hashlib
import inspect
import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mmcamo.model.migrations import FORMAT, from_onnx_format_1, refuse_newer_format
from mmcamo.model.spec import ModelSpec
from mmcamo.stack.telemetry import import_onnxruntime
from mmcamo.support.console import say
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import cores

if TYPE_CHECKING:
    from torch import nn

onnxruntime = import_onnxruntime()
_FORMAT_KEY, _SPEC_KEY = "mmcamo_format", "mmcamo_spec"


class OnnxBackend:
    precision = "float32"

    def __init__(self, path: Path, device: str) -> None:
        if not path.is_file():
            raise UserError(f"there is no file {path}", "`mmcamo export` writes ONNX files.")
        providers: list[Any] = ["CPUExecutionProvider"]
        if device.startswith("cuda") and "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": int(device.partition(":")[2] or 0)}))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores(), 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # decoding and writing want the cores
        content = path.read_bytes()
        try:
            self.session = onnxruntime.InferenceSession(content, options, providers=providers)
        except Exception:  # ONNX Runtime's errors share no base class
            raise UserError(f"{path} is truncated, damaged or not an ONNX file", "Export it again.") from None
        # ONNX Runtime falls back on the CPU by itself, as when CUDA's libraries are missing, so only it can say.
        self.session.disable_fallback()
        self.device = device if "CUDAExecutionProvider" in self.session.get_providers() else "cpu"
        if self.device != device:
            say(f"this ONNX Runtime cannot use {device}, so {path.name} runs on the CPU", "Note")
        processor = f"CPU, {counted(cores(), 'thread')}" if self.device == "cpu" else self.device
        self.description = f"{processor}; {self.precision}; ONNX Runtime"
        self.spec = _spec_in(self.session.get_modelmeta().custom_metadata_map, path)
        self.spec.refuse_if_unrepeatable(str(path))
        self.fingerprint = hashlib.sha256(content).hexdigest()[:16]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        names = [each.name for each in self.session.get_inputs()]
        feed = {name: np.ascontiguousarray(array) for name, array in zip(names, inputs, strict=True)}
        return self.session.run(list(self.spec.task.output_names), feed)

    @property
    def lanes(self) -> list["OnnxBackend"]:
        return [self]


def _spec_in(metadata: dict[str, str], path: Path) -> ModelSpec:
    try:
        version = int(metadata[_FORMAT_KEY])
        refuse_newer_format(version, str(path))
        stored = from_onnx_format_1(metadata) if version == 1 else json.loads(metadata[_SPEC_KEY])
    except (KeyError, ValueError, TypeError, RecursionError):
        raise UserError(f"{path} does not say how to prepare its input", "Write it with `mmcamo export`.") from None
    return ModelSpec.from_stored(stored, str(path))


def load(path: Path, device: str) -> OnnxBackend:
    return OnnxBackend(path, device)


def write(network: "nn.Module", spec: ModelSpec, inputs: Sequence[np.ndarray], path: Path) -> None:
    import onnx
    import torch

    input_names = ["image"]
    if spec.preprocess.camouflage:
        input_names.append(spec.preprocess.camouflage)
    network, output_names = spec.task.for_export(network)
    # The tracing exporter is the one that every supported PyTorch has.
    tracer: dict[str, Any] = {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            network,
            tuple(torch.from_numpy(each).contiguous() for each in inputs),
            str(path),
            input_names=input_names,
            output_names=list(output_names),
            dynamic_axes=_free_axes(spec, input_names, output_names),
            opset_version=17,
            **tracer,
        )
    written = onnx.load_from_string(path.read_bytes())
    onnx.helper.set_model_props(written, {key: json.dumps(value) for key, value in _metadata(spec).items()})
    path.write_bytes(written.SerializeToString())


def _free_axes(spec: ModelSpec, inputs: Sequence[str], outputs: Sequence[str]) -> dict[str, dict[int, str]]:
    """For each input and output, the axes that may have any length, and their names."""
    axes = {name: {0: "batch"} for name in (*inputs, *outputs)}
    if not spec.preprocess.has_one_shape:
        for name in inputs:
            axes[name].update({2: "height", 3: "width"})
        for name in spec.task.map_outputs:
            axes[name].update({2: "mask_height", 3: "mask_width"})
    return axes


def _metadata(spec: ModelSpec) -> dict[str, Any]:
    """We read the spec. The other keys spell it out for programs that run the file themselves."""
    return {
        _FORMAT_KEY: FORMAT,
        _SPEC_KEY: replace(spec, trained_on=None).stored(),  # an exported file cannot be tested
        "task": spec.task.name,
        "classes": spec.classes,
        "resize": spec.preprocess.resize_in_words,
        "value_range": spec.value_range,
        **asdict(spec.preprocess),
    }
