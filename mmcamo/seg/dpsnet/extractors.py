"""The DPS transformer's global and local extractors (section 3.3)."""

import math

import torch
from torch import Tensor, nn

from mmcamo.nn.layers import pixel_centres, resize, to_tokens
from mmcamo.nn.precision import at_least_float32
from mmcamo.nn.sampling import sample_deformable


def global_templates(features: Tensor) -> Tensor:
    """One template for each channel: the mean of the features where that channel fires (eq. 1).

    (B, C, H, W) -> (B, C templates, C)
    """
    pixels = to_tokens(features)
    return pixels.softmax(dim=1).transpose(1, 2) @ pixels


class LocalExtractor(nn.Module):
    """Sample a few points in each patch, moved by learned offsets (eq. 2). `points=None` takes every pixel.

    (B, C, H, W) -> (B, patches², points², C)
    """

    def __init__(self, channels: int, patches: int, points: int | None, deformable: bool, offset_scale: float) -> None:
        super().__init__()
        self.patches, self.points, self.offset_scale = patches, points, offset_scale
        self.offset_encoder = None
        if deformable:
            hidden = max(channels // 4, 8)
            last = nn.Conv2d(hidden, 2, 1)
            nn.init.zeros_(last.weight)
            nn.init.zeros_(last.bias)  # type: ignore[arg-type]
            self.offset_encoder = nn.Sequential(nn.Conv2d(channels, hidden, 3, padding=1), nn.GELU(), last)

    def locations(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The evenly spaced points (S, S, 2) and where they move to (B, S, S, 2), as x and y from 0 to 1."""
        height, width = features.shape[2:]  # not as ints, which would fix the shape of an exported model
        side = self.patches * (self.points or math.ceil(max(height, width) / self.patches))
        grid = pixel_centres((side, side), features.device)
        moved = grid.expand(features.shape[0], -1, -1, -1)
        if self.offset_encoder is not None:
            field = at_least_float32(self.offset_encoder(resize(features, (side, side))))
            moved = grid + field.tanh().permute(0, 2, 3, 1) * (self.offset_scale / self.patches)
        # Past the outermost pixel centres a sample would fade into the zeros outside.
        x, y = moved.unbind(-1)
        return grid, torch.stack([x.clamp(0.5 / width, 1 - 0.5 / width), y.clamp(0.5 / height, 1 - 0.5 / height)], -1)

    def forward(self, features: Tensor) -> Tensor:
        _, moved = self.locations(features)
        _, channels, height, width = features.shape
        points = int(moved.shape[1]) // self.patches
        by_patch = moved.reshape(-1, self.patches, points, self.patches, points, 2).transpose(2, 3)
        locations = by_patch.reshape(-1, (self.patches * points) ** 2, 1, 1, 1, 2)
        values, weights = to_tokens(features)[:, :, None], torch.ones_like(locations[..., 0])
        samples = sample_deformable(values, [(height, width)], locations, weights)
        return samples.reshape(-1, self.patches**2, points**2, channels)
