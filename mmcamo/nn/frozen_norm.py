"""Train a ResNet whose BatchNorm is frozen without running the BatchNorm."""

from itertools import pairwise

from torch import Tensor, nn

from mmcamo.nn.layers import BatchNorm2d


class FoldingConv(nn.Conv2d):
    """In training, applies its frozen norm to its weights and not to its maps, which saves their time and memory."""

    norm: tuple["FoldedNorm"]  # in a tuple, so that it is not registered twice

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training:
            return super().forward(maps)
        (norm,) = self.norm
        assert norm.running_mean is not None and norm.running_var is not None
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        return self._conv_forward(maps, self.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale)


class FoldedNorm(BatchNorm2d):
    conv: tuple[FoldingConv]

    def forward(self, inputs: Tensor) -> Tensor:
        return inputs if self.conv[0].training else super().forward(inputs)


def fold_frozen_norms(resnet: nn.Module) -> None:
    """Only for timm's ResNets, which define each norm right after the convolution that feeds it."""
    for conv, norm in pairwise(resnet.modules()):
        if type(conv) is nn.Conv2d and conv.bias is None and type(norm) is BatchNorm2d:
            conv.__class__, norm.__class__ = FoldingConv, FoldedNorm
            vars(conv)["norm"], vars(norm)["conv"] = (norm,), (conv,)
