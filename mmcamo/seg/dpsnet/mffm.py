"""The multi-scale feature fusion module (section 3.2)."""

from collections.abc import Sequence

from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcamo.seg.dpsnet.blocks import conv_bn, conv_bn_relu


@MODELS.register_module()
class MFFM(nn.Module):
    """Ever wider dilated convolutions, each building on the last. (B, in_channels, H, W) -> (B, channels, H, W)

    Args:
        in_channels: The channels of the backbone's map.
        channels: The channels of the result.
        dilations: The dilation of each 3×3 convolution, in order.
    """

    def __init__(self, in_channels: int, channels: int, dilations: Sequence[int] = (6, 12, 18)) -> None:
        super().__init__()
        self.reduce = conv_bn_relu(in_channels, channels)
        self.dilated = nn.ModuleList(conv_bn(channels, channels, 3, dilation) for dilation in dilations)
        self.shortcut = conv_bn(in_channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.reduce(features)
        context = None
        for conv in self.dilated:
            context = conv(reduced if context is None else reduced + context)
        return (self.shortcut(features) + context).relu_()
