"""PCD's fusion layer: Mask2Former's pixel decoder, with mmdet's weights and our sampling function."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.layers import MSDeformAttnPixelDecoder
from mmdet.registry import MODELS
from mmengine import ConfigDict
from torch import Tensor, nn

from mmcamo.nn.layers import adopt_layers, pixel_centres, resize, short_softmax, to_maps, to_tokens
from mmcamo.nn.precision import at_least_float32, full_precision
from mmcamo.nn.sampling import Shapes, sample_deformable
from mmcamo.stack.autocast import autocast_type


def sine_positions(encoding: nn.Module, maps: Tensor) -> Tensor:
    """(1, H * W, C), the same for every image since nothing is masked."""
    return to_tokens(encoding(torch.zeros_like(maps[:1, 0], dtype=torch.bool)))


@MODELS.register_module()
class DeformableFusion(MSDeformAttnPixelDecoder):
    """Four maps, finest first -> mask features at stride 4, and the fused maps at strides 32, 16 and 8.

    mmdet's forward pass reads shapes back from the GPU, and always calls mmcv's compiled op there.

    Args:
        in_channels: The channels of the four maps.
        channels: The width of the fused maps. A multiple of 32, for GroupNorm.
        layers: The number of deformable attention layers.
        heads: The attention heads in each.
        points: The points that each head samples on each level.
        feedforward: The width of the layers' feed-forward networks.
        dropout: The dropout rate, in attention and feed-forward networks alike.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        channels: int = 256,
        layers: int = 6,
        heads: int = 8,
        points: int = 4,
        feedforward: int = 1024,
        dropout: float = 0.1,
    ) -> None:
        attention = {"num_heads": heads, "num_levels": 3, "num_points": points, "dropout": dropout, "batch_first": True}
        layer = {
            "self_attn_cfg": {"embed_dims": channels, **attention},
            "ffn_cfg": {"embed_dims": channels, "feedforward_channels": feedforward, "ffn_drop": dropout},
        }
        super().__init__(
            list(in_channels),
            feat_channels=channels,
            out_channels=channels,
            encoder=ConfigDict(num_layers=layers, layer_cfg=layer),
            positional_encoding={"num_feats": channels // 2, "normalize": True},
        )
        for module in self.modules():
            if isinstance(module, nn.Linear):  # mmcv's own subclass only adds support for empty batches
                module.__class__ = nn.Linear
        adopt_layers(self)

    def forward(self, levels: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        # The difference maps take the features past float16's range; bfloat16 has float32's.
        if autocast_type(levels[0].device) == torch.bfloat16:
            return self._fuse(levels)
        with full_precision(levels[0].device):
            return self._fuse([at_least_float32(level) for level in levels])

    def _fuse(self, levels: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        finest, *coarser = levels
        maps = [conv(level) for conv, level in zip(self.input_convs, reversed(coarser), strict=True)]
        shapes = [(level.shape[2], level.shape[3]) for level in maps]  # at strides 32, 16 and 8
        tokens = at_least_float32(torch.cat([to_tokens(level) for level in maps], dim=1))  # (B, pixels, C)
        positions = self._positions(maps)
        centres, pixel_sizes = self._sampling_grid(shapes, tokens.device)

        for layer in self.encoder.layers:
            tokens = layer.norms[0](tokens + _attend(layer.self_attn, tokens, positions, centres, pixel_sizes, shapes))
            tokens = layer.norms[1](tokens + layer.ffn.layers(tokens))

        fused = _split_levels(tokens, shapes)
        lateral = self.lateral_convs[0](finest)  # one FPN step, from stride 8 to stride 4
        merged = self.output_convs[0](lateral + resize(fused[-1].to(lateral.dtype), lateral.shape[2:]))
        return self.mask_feature(merged), fused

    def _positions(self, maps: Sequence[Tensor]) -> Tensor:
        """(1, pixels, C): each pixel's sine position plus its level's embedding."""
        positions = [
            sine_positions(self.postional_encoding, level) + embedding  # "postional" is mmdet's spelling
            for level, embedding in zip(maps, self.level_encoding.weight, strict=True)
        ]
        return torch.cat(positions, dim=1)

    def _sampling_grid(self, shapes: Shapes, device: torch.device) -> tuple[Tensor, Tensor]:
        """Each token's centre, and the size of a pixel on each level, as x and y from 0 to 1 across a map.

        Both are repeated into the layout of a layer's offsets, (heads · levels · points · 2), so that
        `centres + offsets · pixel_sizes` is one operation.
        """
        attention = self.encoder.layers[0].self_attn
        heads, points = attention.num_heads, attention.num_points
        grids = [pixel_centres(shape, device).flatten(0, 1) for shape in shapes]
        centres = torch.cat(grids).repeat(1, heads * len(shapes) * points)
        # The first pixel's centre lies half a pixel from the corner.
        pixel_sizes = torch.cat([(2 * grid[0]).repeat(points) for grid in grids]).repeat(heads)
        return centres, pixel_sizes


def _split_levels(tokens: Tensor, shapes: Shapes) -> list[Tensor]:
    """(B, pixels of all levels, C) -> each level's (B, C, H, W)"""
    maps, start = [], 0
    for height, width in shapes:
        level = tokens[:, start : start + height * width].clone(memory_format=torch.contiguous_format)
        maps.append(to_maps(level, (height, width)))
        start = start + height * width
    return maps


def _attend(
    attention: Any, tokens: Tensor, positions: Tensor, centres: Tensor, pixel_sizes: Tensor, shapes: Shapes
) -> Tensor:
    """Deformable self-attention with the weights of mmcv's layer. (B, pixels, C) -> the same"""
    queries = tokens + positions
    by_head = (tokens.shape[0], tokens.shape[1], attention.num_heads)
    by_point = (*by_head, attention.num_levels, attention.num_points)
    locations = torch.addcmul(centres, at_least_float32(attention.sampling_offsets(queries)), pixel_sizes)
    weights = short_softmax(at_least_float32(attention.attention_weights(queries)).reshape(*by_head, -1))
    values = attention.value_proj(tokens).reshape(*by_head, attention.embed_dims // attention.num_heads)
    sampled = sample_deformable(values, shapes, locations.reshape(*by_point, 2), weights.reshape(by_point))
    return attention.dropout(attention.output_proj(sampled))
