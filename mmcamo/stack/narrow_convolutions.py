"""Keep narrow convolutions away from a kernel that corrupts memory.

On a CPU with AVX2 and no AVX-512, oneDNN's backward pass of a strided 1×1 convolution writes outside its buffers if
the maps are channels-last and have fewer than 8 channels. This can go when PyTorch ships a oneDNN without that fault.
"""

from functools import partial

from torch import Tensor, nn

_LEAST_SAFE_CHANNELS = 8


def protect_narrow_convolutions(network: nn.Module) -> None:
    """Such a layer now skips the pixels first, and has a stride of 1. Its weights and results stay the same."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d) and _is_at_risk(layer):
            layer.register_forward_pre_hook(partial(_skip_pixels, layer.stride))
            layer.stride = (1, 1)


def _is_at_risk(layer: nn.Conv2d) -> bool:
    is_narrow = layer.in_channels // layer.groups < _LEAST_SAFE_CHANNELS
    return is_narrow and layer.kernel_size == (1, 1) and layer.stride != (1, 1) and layer.padding in ((0, 0), "valid")


def _skip_pixels(stride: tuple[int, ...], layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0][..., :: stride[0], :: stride[1]]
