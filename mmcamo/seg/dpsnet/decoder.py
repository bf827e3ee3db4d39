"""The FPN decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mmcamo.nn.layers import resize
from mmcamo.seg.dpsnet.blocks import conv_bn_relu


class FPNDecoder(nn.Module):
    """Top-down: upsample, add, convolve. A guide map (B, 1, H, W), if any, is concatenated at each step."""

    def __init__(self, channels: int, levels: int, guided: bool) -> None:
        super().__init__()
        inputs = channels + 1 if guided else channels
        self.convs = nn.ModuleList(conv_bn_relu(inputs, channels, 3) for _ in range(levels - 1))

    def forward(self, levels: Sequence[Tensor], guide: Tensor | None = None) -> Tensor:
        decoded = levels[-1]
        for conv, level in zip(self.convs, reversed(levels[:-1]), strict=True):
            merged = level + resize(decoded, level.shape[2:])
            if guide is not None:
                merged = torch.cat([merged, resize(guide, level.shape[2:]).to(merged.dtype)], dim=1)
            decoded = conv(merged)
        return decoded
