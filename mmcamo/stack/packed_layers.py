"""Convolutions and linear layers on a CPU, with their weights laid out for oneDNN once and not at every call.

These are the operators that torch.compile emits, used without its need for a C++ compiler. This can go when eager
PyTorch caches packed weights.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def can_pack() -> bool:
    return bool(torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled)  # type: ignore[no-untyped-call]


class PackedLayer:
    """Stands in for a frozen layer's arithmetic. `working_type` says which type to compute in at each call."""

    def __init__(self, layer: nn.Conv2d | nn.Linear, working_type: Callable[[], torch.dtype]) -> None:
        self.layer, self.working_type, self.relu = layer, working_type, False
        self.geometry = ([0, 0], [1, 1], [1, 1], 1)
        if isinstance(layer, nn.Conv2d):
            self.geometry = (list(map(int, layer.padding)), list(layer.stride), list(layer.dilation), layer.groups)
        self.packed: dict[torch.dtype, tuple[Tensor, Tensor | None]] = {}

    def convolve(self, maps: Tensor, *_: object) -> Tensor:
        dtype, ops = self.working_type(), torch.ops.mkldnn
        maps = maps.to(dtype).contiguous(memory_format=torch.channels_last)
        if dtype not in self.packed:
            weight, bias = self.layer.weight.to(dtype), self.layer.bias
            weight = (weight if weight.ndim == 4 else weight[..., None, None]).contiguous().to_mkldnn()
            weight = torch._C._nn.mkldnn_reorder_conv2d_weight(weight, *self.geometry, list(maps.shape))  # type: ignore[call-arg]
            self.packed[dtype] = weight, bias if bias is None else bias.to(dtype)
        return ops._convolution_pointwise(
            maps, *self.packed[dtype], *self.geometry, "relu" if self.relu else "none", [], ""
        )

    def multiply(self, inputs: Tensor) -> Tensor:
        image = inputs.reshape(1, -1, 1, inputs.shape[-1]).permute(0, 3, 1, 2)
        return self.convolve(image).permute(0, 2, 3, 1).reshape(*inputs.shape[:-1], -1)
