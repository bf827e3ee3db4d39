"""Rewrite a trained network so that it predicts the same, faster. It cannot be trained afterwards."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmcamo.inference.winograd import WinogradLayer
from mmcamo.nn.frozen_norm import FoldingConv
from mmcamo.nn.layers import BatchNorm2d, Linear
from mmcamo.stack.autocast import autocast_type
from mmcamo.stack.packed_layers import PackedLayer, can_pack

_Link = tuple[nn.Module, str]  # a layer's owner and its name there
_ACTIVATIONS = {nn.ReLU: "relu", nn.GELU: "gelu"}


def tune(network: nn.Module, device: torch.device, prepack: bool = True) -> nn.Module:
    network.eval().requires_grad_(False)
    chains = [chain for module in network.modules() for chain in _chains(module)]
    for conv, norm in (pair for chain in chains for pair in pairwise(chain)):
        _fold(getattr(*conv), norm)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if prepack and device.type == "cpu" and can_pack():
        layers = [layer for layer in network.modules() if type(layer) is Linear or _is_ordinary_conv(layer)]
        packed = {layer: _pack(layer) for layer in layers}
        for chain in chains:
            _fuse_activations(chain, packed)
    return network


def _chains(module: nn.Module) -> Iterator[list[_Link]]:
    """Runs of layers in which each one's output goes to the next alone."""
    kind = type(module).__module__, type(module).__name__
    names = {
        ("timm.models._features", "FeatureListNet"): ["conv1 bn1 act1"],
        ("timm.models.resnet", "BasicBlock"): ["conv1 bn1 act1", "conv2 bn2"],
        ("timm.models.resnet", "Bottleneck"): ["conv1 bn1 act1", "conv2 bn2 act2", "conv3 bn3"],
        ("timm.models.res2net", "Bottle2neck"): ["conv1 bn1", "conv3 bn3"],
        ("timm.models.pvt_v2", "MlpWithDepthwiseConv"): ["dwconv act"],
        ("timm.layers.mlp", "Mlp"): ["fc1 act"],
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
    settings = lambda: layer.weight, layer.bias, partial(autocast_type, torch.device("cpu"))
    if type(layer) is Linear:
        packed = PackedLayer(*settings)
        layer.forward = packed.multiply  # type: ignore[method-assign]
    else:
        packed = PackedLayer(*settings, layer.padding, layer.stride, layer.dilation, layer.groups)
        layer._conv_forward = (WinogradLayer(packed) if WinogradLayer.suits(layer) else packed).convolve
    return packed


def _fuse_activations(chain: list[_Link], packed: dict[nn.Module, PackedLayer]) -> None:
    remaining = [link for link in chain if not isinstance(getattr(*link), nn.Identity)]
    for first, second in pairwise(remaining):
        layer, following = getattr(*first), getattr(*second)
        activation = _ACTIVATIONS.get(type(following))
        exact = getattr(following, "approximate", "none") == "none"
        # Other subclasses may compute without the packed layer.
        if activation and exact and type(layer) in (nn.Conv2d, FoldingConv, Linear) and layer in packed:
            packed[layer].activation = activation
            setattr(*second, nn.Identity())
