"""Instance-level camouflage suppression: the decoder layer in which prototypes gather their pixels."""

import math
from typing import Any

import torch.nn.functional as F
from mmdet.registry import MODELS
from torch import Tensor, nn

from mmcamo.nn.layers import Linear, merge_heads, split_heads


@MODELS.register_module()
class PlainAttention(nn.Module):
    """Multi-head attention on (B, tokens, C). `attn_mask` (B, queries, keys) is true where a query may not look.

    Args:
        channels: The width of queries, keys, values and the result.
        heads: The number of attention heads.
        dropout: The dropout rate on the attention weights.
    """

    def __init__(self, channels: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.heads, self.scale = heads, 1 / math.sqrt(channels // heads)
        self.query, self.key, self.value, self.out = (Linear(channels, channels) for _ in range(4))
        self.dropout = nn.Dropout(dropout)

    def project(self, queries: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        return self._heads(self.query, queries), self._heads(self.key, keys)

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        """(B, heads, queries, keys)"""
        queries, keys = self.project(queries, keys)
        return queries @ keys.transpose(2, 3) * self.scale

    def weights(self, queries: Tensor, keys: Tensor, attn_mask: Tensor | None) -> Tensor:
        scores = self.scores(queries, keys)
        if attn_mask is not None:
            scores = scores.masked_fill(attn_mask[:, None], -math.inf)
        return scores.softmax(-1)

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, attn_mask: Tensor | None = None) -> Tensor:
        weights = self.dropout(self.weights(queries, keys, attn_mask))
        return self.out(merge_heads(weights @ self._heads(self.value, values)))

    def _heads(self, projection: nn.Module, tokens: Tensor) -> Tensor:
        return split_heads(projection(tokens), self.heads)


@MODELS.register_module()
class ReferenceAttention(PlainAttention):
    """Compare a prototype with a pixel through their similarities to the same reference pixels.

    Args:
        channels: As for PlainAttention, and so are the next two.
        heads: The number of attention heads.
        dropout: The dropout rate on the attention weights.
        references: The number of reference pixels that each head chooses.
    """

    def __init__(self, channels: int, heads: int, dropout: float = 0.0, references: int = 64) -> None:
        super().__init__(channels, heads, dropout)
        self.references, depth = references, channels // heads
        self.second_key = Linear(channels, channels)
        self.prototype_side, self.pixel_side = (
            nn.Sequential(nn.Linear(references, depth), nn.ReLU(), nn.LayerNorm(depth), nn.Linear(depth, depth))
            for _ in range(2)
        )

    def choose_references(self, prototypes: Tensor, pixels: Tensor) -> Tensor:
        """(B, heads, references): the pixels that matter most to all prototypes together, in falling order.

        A map with too few pixels gets indices past its end for the rest.
        """
        contributions = (prototypes @ pixels.transpose(2, 3)).detach().sum(2)
        return F.pad(contributions, (0, self.references), value=-math.inf).topk(self.references).indices

    def scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        prototypes, pixels = self.project(queries, keys)  # (B, heads, N, D) and (B, heads, HW, D)
        chosen = self.choose_references(prototypes, pixels)[..., None].expand(-1, -1, -1, pixels.shape[-1])
        # (B, heads, D, references). The padding gives zeros for the references that a small map lacks.
        references = F.pad(pixels, (0, 0, 0, self.references)).gather(2, chosen).transpose(2, 3) * self.scale
        prototype_views = self.prototype_side(prototypes @ references)
        pixel_views = self.pixel_side(self._heads(self.second_key, keys) @ references)
        return prototype_views @ pixel_views.transpose(2, 3) * self.scale


class ICSLayer(nn.Module):
    """Self-attention, attention to the pixels, and a feed-forward network, each followed by its norm."""

    def __init__(self, channels: int, heads: int, feedforward: int, dropout: float, attention: dict[str, Any]) -> None:
        super().__init__()
        self.self_attention = PlainAttention(channels, heads, dropout)
        self.cross_attention = MODELS.build({"channels": channels, "heads": heads, "dropout": dropout, **attention})
        self.feedforward = nn.Sequential(
            nn.Linear(channels, feedforward), nn.ReLU(), nn.Dropout(dropout), nn.Linear(feedforward, channels)
        )
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(3))
        self.dropout = nn.Dropout(dropout)

    def forward(
        self, prototypes: Tensor, positions: Tensor, keys: Tensor, pixels: Tensor, attn_mask: Tensor | None
    ) -> Tensor:
        """Prototypes and their positions (B, N, C); pixels, and as keys with their positions added, (B, HW, C)."""
        placed = prototypes + positions
        prototypes = self.norms[0](prototypes + self.dropout(self.self_attention(placed, placed, prototypes)))
        gathered = self.cross_attention(prototypes + positions, keys, pixels, attn_mask)
        prototypes = self.norms[1](prototypes + self.dropout(gathered))
        return self.norms[2](prototypes + self.dropout(self.feedforward(prototypes)))
