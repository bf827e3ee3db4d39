"""Rewrite a trained network so that it predicts the same, faster. It cannot be trained afterwards."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmcamo.nn.frozen_norm import FoldingConv
from mmcamo.nn.layers import BatchNorm2d, Linear
from mmcamo.nn.precision import autocast_type
from mmcamo.stack.packed_layers import PackedLayer, can_pack

_Link = tuple[nn.Module, str]  # a layer's owner and its name there


def tune(network: nn.Module, device: torch.device, prepack: bool = True) -> nn.Module:
    network.eval().requires_grad_(False)
    chains = [chain for module in network.modules() for chain in _chains(module)]
    for conv, norm in (pair for chain in chains for pair in pairwise(chain)):
        _fold(getattr(*conv), norm)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if prepack and device.type == "cpu" and can_pack():
        packed = {
            layer: _pack(layer) for layer in network.modules() if type(layer) is Linear or _is_ordinary_conv(layer)
        }
        for chain in chains:
            remaining = [link for link in chain if not isinstance(getattr(*link), nn.Identity)]
            for first, second in pairwise(remaining):
                if (
                    type(getattr(*first)) in (nn.Conv2d, FoldingConv, Linear)
                    and type(getattr(*second)) is nn.ReLU
                    and getattr(*first) in packed
                ):
                    packed[getattr(*first)].relu = True
                    setattr(*second, nn.Identity())
    return network


def _chains(module: nn.Module) -> Iterator[list[_Link]]:
    """Runs of layers in which each one's output goes to the next alone."""
    kind = type(module).__module__, type(module).__name__
    names = {
        ("timm.models._features", "FeatureListNet"): ["conv1 bn1 act1"],
        ("timm.models.resnet", "BasicBlock"): ["conv1 bn1 act1", "conv2 bn2"],
        ("timm.models.resnet", "Bottleneck"): ["conv1 bn1 act1", "conv2 bn2 act2", "conv3 bn3"],
        ("timm.models.res2net", "Bottle2neck"): ["conv1 bn1", "conv3 bn3"],
    }.get(kind, [])
    if type(module).forward is nn.Sequential.forward:
        names = [" ".join(module._modules)]
    yield from (
        [(module, name) for name in run.split()] for run in names if all(hasattr(module, name) for name in run.split())
    )
    if kind[1] == "Bottle2neck":
        convs, norms = module.get_submodule("convs"), module.get_submodule("bns")
        yield from ([(convs, name), (norms, name)] for name in convs._modules)


def _is_ordinary_conv(layer: nn.Module) -> bool:
    ours_or_torch = type(layer).__module__.startswith(("torch.", "mmcamo.", "mmcv.cnn.bricks.wrappers"))
    return (
        isinstance(layer, nn.Conv2d)
        and ours_or_torch
        and layer.padding_mode == "zeros"
        and not isinstance(layer.padding, str)
    )


def _fold(conv: Any, link: _Link) -> None:
    norm = getattr(*link)
    if (
        _is_ordinary_conv(conv)
        and isinstance(norm, BatchNorm2d)
        and norm.running_mean is not None
        and norm.running_var is not None
    ):
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)
        setattr(*link, nn.Identity())


def _pack(layer: Any) -> PackedLayer:
    packed = PackedLayer(layer, partial(autocast_type, torch.device("cpu")))
    if isinstance(layer, nn.Conv2d):
        layer._conv_forward = packed.convolve  # type: ignore[method-assign,assignment]
    else:
        layer.forward = packed.multiply
    return packed
