"""Run a ResNet whose BatchNorm is frozen without running the BatchNorm."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from mmcamo.nn.layers import BatchNorm2d


class FoldingConv(nn.Conv2d):
    """In training, applies its frozen norm to its weights and not to its maps, which saves their time and memory."""

    norm: tuple["FoldedNorm"]  # in a tuple, so that it is not registered twice

    def folded_weights(self) -> tuple[Tensor, Tensor]:
        (norm,) = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return self.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale

    def forward(self, maps: Tensor) -> Tensor:
        return self._conv_forward(maps, *self.folded_weights()) if self.training else super().forward(maps)


class FoldedNorm(BatchNorm2d):
    conv: tuple[FoldingConv]

    def forward(self, inputs: Tensor) -> Tensor:
        (conv,) = self.conv
        # The convolution has a bias only once the norm is folded into it for good.
        return inputs if conv.training or conv.bias is not None else super().forward(inputs)


def fold_frozen_norms(resnet: nn.Module) -> None:
    """Only for timm's ResNets, which define each norm right after the convolution that feeds it."""
    for conv, norm in pairwise(resnet.modules()):
        if type(conv) is nn.Conv2d and conv.bias is None and type(norm) is BatchNorm2d:
            conv.__class__, norm.__class__ = FoldingConv, FoldedNorm
            vars(conv)["norm"], vars(norm)["conv"] = (norm,), (conv,)


def fold_for_predicting(network: nn.Module, dtype: torch.dtype) -> None:
    """Fold each frozen norm for good, and keep the weights in the type that they run in. It cannot train afterwards."""
    for conv in network.modules():
        if isinstance(conv, FoldingConv):
            conv.weight, conv.bias = (nn.Parameter(each.to(dtype), False) for each in conv.folded_weights())
