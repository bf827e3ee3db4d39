"""The DPS transformer's aggregator (section 3.3)."""

import math

import torch
from torch import Tensor, nn

from mmcamo.nn.layers import Linear, attend
from mmcamo.seg.dpsnet.blocks import mlp


class SelfAttention(nn.Module):
    """Pre-norm and residual, with heads of 32. (B, tokens, C) -> the same"""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.heads = channels // 32 if channels % 32 == 0 else 1
        self.norm = nn.LayerNorm(channels)
        self.qkv = Linear(channels, 3 * channels)
        self.out = Linear(channels, channels)

    def forward(self, tokens: Tensor) -> Tensor:
        queries, keys, values = self.qkv(self.norm(tokens)).chunk(3, dim=-1)
        return tokens + self.out(attend(queries, keys, values, self.heads))


class LocalContext(nn.Module):
    """Pool the local templates along one axis, and let each global template gather from the result."""

    def __init__(self, channels: int, axis: int) -> None:
        super().__init__()
        self.axis, self.scale = axis, 1 / math.sqrt(channels)
        # No last biases here: the softmax that follows would cancel them.
        self.score = nn.Linear(channels, 1, bias=False)
        self.key = mlp(channels, channels, channels, bias=False)
        self.value = mlp(channels, channels, channels)

    def forward(self, queries: Tensor, local: Tensor) -> Tensor:
        """(B, C, C) and (B, patches, points, C) -> (B, C, C)"""
        pooled = (self.score(local).softmax(self.axis) * local).sum(self.axis)
        return (queries @ self.key(pooled).transpose(1, 2) * self.scale).softmax(-1) @ self.value(pooled)


class Aggregator(nn.Module):
    """Global (B, C, C) and local (B, patches, points, C) templates -> (B, C templates, C)"""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.global_attention, self.local_attention = SelfAttention(channels), SelfAttention(channels)
        self.query = mlp(channels, channels, channels)
        self.inter_patch, self.intra_patch = LocalContext(channels, axis=1), LocalContext(channels, axis=2)
        self.fuse = mlp(2 * channels, channels, channels)

    def forward(self, templates: Tensor, local: Tensor) -> Tensor:
        templates = self.global_attention(templates)
        local = self.local_attention(local.flatten(0, 1)).reshape(local.shape)
        queries = self.query(templates)
        return templates + self.fuse(
            torch.cat([self.inter_patch(queries, local), self.intra_patch(queries, local)], -1)
        )
