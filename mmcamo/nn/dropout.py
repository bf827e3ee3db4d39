"""Dropout that is quick on a CPU, where drawing random numbers is most of its cost."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmcamo.stack.compiling import is_compiling


class Dropout(nn.Dropout):
    def forward(self, inputs: Tensor) -> Tensor:
        if self.training and _ours_is_quicker(inputs, self.p):
            return inputs * _kept(inputs, self.p).div_(1 - self.p)
        return super().forward(inputs)


class _ReluDropout(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, rate: float) -> Tensor:
        ctx.scale = 1 / (1 - rate)
        outputs = _kept(inputs, rate).mul_(inputs).relu_().mul_(ctx.scale)
        ctx.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.threshold_backward(grad, ctx.saved_tensors[0], 0).mul_(ctx.scale), None


def relu_dropout(inputs: Tensor, rate: float) -> Tensor:
    """Both in one. On a CPU, keeps only the output for the backward pass: a third of the memory."""
    if _ours_is_quicker(inputs, rate):
        return _ReluDropout.apply(inputs, rate)
    return F.dropout(inputs.relu(), rate)


def _ours_is_quicker(inputs: Tensor, rate: float) -> bool:
    """A GPU has a fused kernel, and torch.compile makes one, but cannot trace ours."""
    return 0 < rate < 1 and inputs.device.type == "cpu" and not is_compiling()


def _kept(inputs: Tensor, rate: float) -> Tensor:
    """Ones and zeros. Each random number gives four draws."""
    draws = inputs.new_empty(-(-inputs.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    kept = draws.view(torch.int16)[: inputs.numel()].view(inputs.shape) >= round(rate * 2**16) - 2**15
    return kept.view(torch.uint8).to(inputs.dtype)
