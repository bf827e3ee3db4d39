"""Rewrite a trained network so that it predicts the same, faster. It cannot be trained afterwards."""

from collections.abc import Iterator
from itertools import pairwise

import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from mmcamo.nn.layers import BatchNorm2d


def tune(network: nn.Module, device: torch.device, dtype: torch.dtype, prepack: bool = True) -> nn.Module:
    network.eval().requires_grad_(False)
    for module in list(network.modules()):
        for conv, owner, name in list(_followed_by_norm(module)):
            _fold(conv, owner, name)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    return network


def _followed_by_norm(module: nn.Module) -> Iterator[tuple[nn.Module | None, nn.Module, str]]:
    """Layers whose output goes to one other layer alone, with the owner and the name of that one."""
    if type(module) is nn.Sequential:
        for (_, layer), (name, _) in pairwise(module.named_children()):
            yield layer, module, name
    elif type(module).__module__.startswith(("timm.models.resnet", "timm.models.res2net", "timm.models._features")):
        for number in "123":
            yield getattr(module, f"conv{number}", None), module, f"bn{number}"
        for index, conv in enumerate(getattr(module, "convs", ())):
            yield conv, module.get_submodule("bns"), str(index)


def _fold(conv: nn.Module | None, owner: nn.Module, name: str) -> None:
    norm = getattr(owner, name, None)
    ordinary = isinstance(conv, nn.Conv2d) and type(conv).__module__.startswith(("torch.", "mmcamo."))
    if ordinary and isinstance(conv, nn.Conv2d) and isinstance(norm, BatchNorm2d) and norm.running_var is not None:
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        conv.weight, conv.bias = fuse_conv_bn_weights(conv.weight, conv.bias, *statistics)  # type: ignore[arg-type]
        setattr(owner, name, nn.Identity())
