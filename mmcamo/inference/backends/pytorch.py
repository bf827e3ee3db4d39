"""Run a model file with PyTorch."""

from typing import Any

import torch
from torch import Tensor

from mmcamo.inference.tuning import tune
from mmcamo.model.file import SavedModel
from mmcamo.nn.precision import autocast


class TorchBackend:
    def __init__(self, saved: SavedModel, device: torch.device, dtype: torch.dtype, compile: bool = False) -> None:
        self.spec, self.device, self.dtype = saved.described(), device, dtype
        self.module = tune(saved.network(), device, prepack=not compile)
        self.network: Any = torch.compile(self.module) if compile else self.module
        self.fingerprint = saved.fingerprint()

    @torch.no_grad()
    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        if self.device.type == "cuda":
            inputs = tuple(each.pin_memory().to(self.device, non_blocking=True) for each in inputs)
        with autocast(self.device, self.dtype):
            return self.network(*(each.to(self.device) for each in inputs))
