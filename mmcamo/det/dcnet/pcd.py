"""Pixel-level camouflage decoupling: stress the pixels that differ from the photo's overall look."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.registry import MODELS
from mmengine.model import BaseModule, ModuleList
from torch import Tensor, nn

from mmcamo.nn.layers import Linear, to_maps, to_tokens
from mmcamo.nn.precision import at_least_float32


@MODELS.register_module()
class DifferenceAttention(nn.Module):
    """How far each pixel is from the camouflage vector. (B, in_channels, H, W) and (B, V) -> (B, 1, H, W)

    Args:
        in_channels: The channels of the map.
        vector_channels: The length of the vector, V.
        channels: The width in which the two are compared.
        dropout: The dropout rate on the result.
    """

    def __init__(self, in_channels: int, vector_channels: int, channels: int = 256, dropout: float = 0.0) -> None:
        super().__init__()
        self.pixel_projection, self.key = nn.Conv2d(in_channels, channels, 1), Linear(channels, channels)
        self.vector_projection, self.query = nn.Linear(vector_channels, channels), nn.Linear(channels, channels)
        self.dropout = nn.Dropout(dropout)
        self.scale = 1 / math.sqrt(channels)

    def forward(self, features: Tensor, vector: Tensor) -> Tensor:
        keys = self.key(to_tokens(self.pixel_projection(features)))
        query = self.query(self.vector_projection(vector))[:, None]
        distances = at_least_float32(query - keys).square().sum(-1, keepdim=True) * self.scale
        return to_maps(self.dropout(distances), features.shape[2:])


@MODELS.register_module()
class CamouflageDecoupling(BaseModule):
    """Multiply every map but the finest by its difference map.

    Args:
        in_channels: The channels of the main backbone's maps. DCNet hands on its head's.
        backbone: The config of the second backbone, which makes the camouflage vector. It needs `out_channels`.
        channels: The width in which pixels are compared with that vector.
        dropout: The dropout rate on the difference maps.
        source: What the second backbone looks at: the "amplitude" image, the "phase" image or the "photo".
        attention: A config in place of DifferenceAttention. It gets the same four arguments.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        backbone: dict[str, Any],
        channels: int = 256,
        dropout: float = 0.1,
        source: str = "amplitude",
        attention: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if source not in ("amplitude", "phase", "photo"):
            raise ValueError(f'source must be "amplitude", "phase" or "photo", not {source!r}')
        self.source = source
        self.backbone = MODELS.build(backbone)
        config = {
            "type": "DifferenceAttention",
            "vector_channels": self.backbone.out_channels[-1],
            "channels": channels,
            "dropout": dropout,
            **(attention or {}),
        }
        self.attentions = ModuleList(MODELS.build({"in_channels": each, **config}) for each in in_channels[1:])

    def camouflage_vector(self, camouflage: Tensor) -> Tensor:
        return self.backbone(camouflage)[-1].mean((2, 3))

    def forward(self, levels: Sequence[Tensor], camouflage: Tensor) -> list[Tensor]:
        vector = self.camouflage_vector(camouflage)
        stressed = [levels[0]]
        for level, attention in zip(levels[1:], self.attentions, strict=True):
            difference = attention(level, vector)
            if level.dtype != torch.float16:  # in which the product would overflow
                difference = difference.to(level.dtype)
            stressed.append(level * difference)
        return stressed
