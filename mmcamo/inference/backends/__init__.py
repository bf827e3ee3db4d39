"""What runs a network. Each runtime is imported only when it is chosen."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, cast

import numpy as np

from mmcamo.model.names import ModelName
from mmcamo.model.spec import ModelSpec
from mmcamo.stack.processors import may_have_gpu
from mmcamo.support.errors import UserError

if TYPE_CHECKING:
    from torch import nn

# A file's ending, and the module that is its ExportFormat.
EXPORT_FORMATS = {".onnx": "mmcamo.inference.backends.onnx_file"}
RUNTIMES = ("auto", "pytorch")
_SHORT_NAMES = {"fp32": "float32", "bf16": "bfloat16", "fp16": "float16"}


class Backend(Protocol):
    spec: ModelSpec
    device: str  # such as "cpu" or "cuda:1"
    precision: str  # such as "bfloat16"
    description: str  # of those two and the runtime, for people
    fingerprint: str  # differs between models with other weights

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """A batch of `spec.prepare`'s inputs -> the outputs that `spec.task.output_names` lists."""

    @property
    def lanes(self) -> Sequence["Backend"]:
        """What can work side by side, each with a share of the device. They all give this one's results."""


class ExportFormat(Protocol):
    def write(self, network: "nn.Module", spec: ModelSpec, inputs: Sequence[np.ndarray], path: Path) -> None:
        """Save the network with its spec. `inputs` is an example batch."""

    def load(self, path: Path, device: str) -> Backend: ...


def export_format(name: ModelName) -> ExportFormat | None:
    """None if the name does not end as an exported file's does."""
    module = EXPORT_FORMATS.get(Path(name).suffix.lower())
    return cast(ExportFormat, import_module(module)) if module else None


def open_backend(name: ModelName, device: str | None, precision: str, runtime: str, compile: bool) -> Backend:
    """An exported file runs in its format's runtime; any other model in the fastest one for it on this device."""
    if runtime not in RUNTIMES:
        raise UserError(f"there is no runtime {runtime!r}", f"Use {' or '.join(RUNTIMES)}.")
    device, precision = _chosen_device(device), _SHORT_NAMES.get(precision, precision)
    if exported := export_format(name):
        backend = exported.load(Path(name), device)
        if precision not in ("auto", backend.precision):
            raise UserError(f"{name} runs in {backend.precision}", "Leave --precision out.")
        return backend
    if device == "cpu" and runtime == "auto" and not compile and find_spec("openvino"):  # some systems have no wheel
        from mmcamo.inference.backends.cpu import fastest_on_cpu

        return fastest_on_cpu(name, precision)

    from mmcamo.inference.backends.pytorch import TorchBackend
    from mmcamo.model.file import read_model

    return TorchBackend(read_model(name), device, precision, compile)


def _chosen_device(name: str | None) -> str:
    if name == "cpu" or (name is None and "torch" not in sys.modules and not may_have_gpu()):
        return "cpu"
    from mmcamo.nn.precision import choose_device

    device = choose_device(name)
    return "cpu" if device.type == "cpu" else str(device)
