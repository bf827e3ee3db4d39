"""The multi-scale feature fusion module (section 3.2)."""

from collections.abc import Sequence

from torch import Tensor, nn

from mmcamo.seg.dpsnet.blocks import conv_bn, conv_bn_relu


class MFFM(nn.Module):
    """Ever wider dilated convolutions, each building on the last. (B, inputs, H, W) -> (B, C, H, W)"""

    def __init__(self, inputs: int, channels: int, dilations: Sequence[int] = (6, 12, 18)) -> None:
        super().__init__()
        self.reduce = conv_bn_relu(inputs, channels)
        self.dilated = nn.ModuleList(conv_bn(channels, channels, 3, dilation) for dilation in dilations)
        self.shortcut = conv_bn(inputs, channels)

    def forward(self, features: Tensor) -> Tensor:
        reduced = self.reduce(features)
        context = None
        for conv in self.dilated:
            context = conv(reduced if context is None else reduced + context)
        return (self.shortcut(features) + context).relu_()
