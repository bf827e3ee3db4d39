"""Convolutions and linear layers on a CPU, with their weights laid out for oneDNN once and not at every call.

These are the operators that torch.compile emits, used without its need for a C++ compiler. This can go when eager
PyTorch caches packed weights.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import torch
from torch import Tensor


def can_pack() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled)  # type: ignore[no-untyped-call]


@cache
def can_pack_bfloat16() -> bool:
    """oneDNN has no bfloat16 below AVX-512, and ONEDNN_MAX_CPU_ISA can hold it there on any processor."""
    return can_pack() and bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())


@dataclass
class PackedLayer:
    """Stands in for a frozen layer's arithmetic. `working_type` says which type to compute in at each call."""

    weight: Callable[[], Tensor]  # asked for when first needed, so that only the packed copy is kept
    bias: Tensor | None
    working_type: Callable[[], torch.dtype]
    padding: Sequence[int] = (0, 0)
    stride: Sequence[int] = (1, 1)
    dilation: Sequence[int] = (1, 1)
    groups: int = 1
    activation: str = "none"  # or "relu" or "gelu"
    packed: dict[torch.dtype, tuple[Tensor, Tensor | None]] = field(default_factory=dict)

    def convolve(self, maps: Tensor, *_: object) -> Tensor:
        dtype = self.working_type()
        if dtype == torch.bfloat16 and not can_pack_bfloat16():
            return self._convolve_as(torch.float32, maps).to(dtype)
        return self._convolve_as(dtype, maps)

    def _convolve_as(self, dtype: torch.dtype, maps: Tensor) -> Tensor:
        geometry = self.padding, self.stride, self.dilation, self.groups
        maps = maps.to(dtype).contiguous(memory_format=torch.channels_last)
        if dtype not in self.packed:
            weight = self.weight().to(dtype)
            weight = (weight if weight.ndim == 4 else weight[..., None, None]).contiguous().to_mkldnn()
            weight = torch._C._nn.mkldnn_reorder_conv2d_weight(weight, *geometry, list(maps.shape))  # type: ignore[call-arg,arg-type]
            self.packed[dtype] = weight, None if self.bias is None else self.bias.to(dtype)
        exact_gelu = "none" if self.activation == "gelu" else ""
        convolution = torch.ops.mkldnn._convolution_pointwise.default
        return convolution(maps, *self.packed[dtype], *geometry, self.activation, [], exact_gelu)

    def multiply(self, inputs: Tensor) -> Tensor:
        image = inputs.reshape(1, -1, 1, inputs.shape[-1]).permute(0, 3, 1, 2)
        return self.convolve(image).permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)
