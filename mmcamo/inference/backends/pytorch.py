"""Run a model file with PyTorch."""

from typing import Any

import numpy as np
import torch

from mmcamo.model.file import SavedModel
from mmcamo.nn.frozen_norm import fold_for_predicting
from mmcamo.nn.precision import autocast, choose_precision, describe_device, type_name
from mmcamo.support.errors import UserError
from mmcamo.tasks.networks import as_tensors


class TorchBackend:
    def __init__(self, saved: SavedModel, device: str, precision: str, compile: bool = False) -> None:
        if precision == "int8":
            remedy = "Leave --precision out: int8 needs OpenVINO, a CPU and a model whose input has one shape."
            raise UserError(f"{saved.name} runs in PyTorch here, which has no int8", remedy)
        self.spec, self.fingerprint = saved.described(), saved.fingerprint()
        self.torch_device = torch.device(device)
        self.dtype = choose_precision(precision, self.torch_device)
        self.device, self.precision = device, type_name(self.dtype)
        self.description = f"{describe_device(self.torch_device, self.dtype)}; PyTorch"

        self.module = saved.network().requires_grad_(False)
        fold_for_predicting(self.module, self.dtype)
        self.module.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.network: Any = torch.compile(self.module) if compile else self.module

    @torch.no_grad()
    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        tensors = as_tensors(inputs)
        if self.torch_device.type == "cuda":
            tensors = tuple(each.pin_memory().to(self.device, non_blocking=True) for each in tensors)
        with autocast(self.torch_device, self.dtype):
            outputs = self.network(*(each.to(self.device) for each in tensors))
        return [output.cpu().numpy() for output in outputs]

    @property
    def lanes(self) -> list["TorchBackend"]:
        return [self]
