"""The boundary decoder and the boundary fusion module (sections 3.4 and 3.5)."""

from collections.abc import Sequence

import torch
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcamo.nn.layers import resize
from mmcamo.nn.precision import at_least_float32
from mmcamo.seg.dpsnet.blocks import conv_bn_relu, mlp


@MODELS.register_module()
class BoundaryDecoder(nn.Module):
    """Each level's (B, C, h, w) -> boundary logits (B, 1, H, W) at the first level's size.

    Args:
        channels: The channels of each level.
        levels: The number of levels.
    """

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        width = max(channels // 4, 8)
        self.convs = nn.ModuleList(conv_bn_relu(channels, width, 3) for _ in range(levels))
        self.out = nn.Conv2d(levels * width, 1, 3, padding=1)
        nn.init.constant_(self.out.bias, -3)  # type: ignore[arg-type]  # few pixels are boundary

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        finest, *coarser = (conv(level) for conv, level in zip(self.convs, levels, strict=True))
        return self.out(torch.cat([finest, *(resize(level, finest.shape[2:]) for level in coarser)], dim=1))


@MODELS.register_module()
class BFM(nn.Module):
    """Strengthen the channels that respond along the boundary.

    Features (B, C, h, w) and the boundary's probabilities (B, 1, H, W) -> (B, C, h, w)

    Args:
        channels: The channels of the features.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.attention = mlp(channels, channels // 2, channels).append(nn.Sigmoid())
        self.out = nn.Conv2d(channels, channels, 1)

    def forward(self, features: Tensor, boundary: Tensor) -> Tensor:
        boundary = resize(boundary, features.shape[2:])
        along = features * boundary.to(features.dtype)
        mean = at_least_float32(along.mean((2, 3))) / (boundary.mean((2, 3)) + 1e-6)
        return self.out(torch.addcmul(features, self.attention(mean)[:, :, None, None].to(along.dtype), along))
