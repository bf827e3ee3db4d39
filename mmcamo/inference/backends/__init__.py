"""What runs a network: PyTorch for a model file, and for each exported format its own runtime."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

import torch
from torch import Tensor, nn

from mmcamo.errors import UserError
from mmcamo.model.file import ModelName, read_model
from mmcamo.model.spec import ModelSpec
from mmcamo.nn.precision import choose_device, choose_precision, type_name

# A file's ending, and the module that is its ExportFormat. Each is imported when needed, as are its libraries.
EXPORT_FORMATS = {".onnx": "mmcamo.inference.backends.onnx_file"}


class Backend(Protocol):
    spec: ModelSpec
    device: torch.device
    dtype: torch.dtype
    fingerprint: str  # differs between models with other weights

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        """A batch of `spec.prepare`'s inputs, on the CPU -> the outputs that `spec.task.output_names` lists."""


class ExportFormat(Protocol):
    def write(self, network: nn.Module, spec: ModelSpec, inputs: Sequence[Tensor], path: Path) -> None:
        """Save the network with its spec. `inputs` is an example batch."""

    def load(self, path: Path, device: torch.device) -> Backend: ...

    def is_exported(self, path: Path) -> bool:
        """Whether `mmcamo export`, of any release, wrote this file."""


def export_format(name: ModelName) -> ExportFormat | None:
    """None if the name does not end as an exported file's does."""
    module = EXPORT_FORMATS.get(Path(name).suffix.lower())
    return cast(ExportFormat, import_module(module)) if module else None


def open_backend(name: ModelName, device_name: str | None, precision: str, compile: bool) -> Backend:
    device = choose_device(device_name)
    dtype = choose_precision(precision, device)
    if exported := export_format(name):
        backend = exported.load(Path(name), device)
        if precision != "auto" and dtype != backend.dtype:
            raise UserError(f"{name} runs in {type_name(backend.dtype)}", "Leave --precision out.")
        return backend

    from mmcamo.inference.backends.pytorch import TorchBackend

    return TorchBackend(read_model(name), device, dtype, compile)
