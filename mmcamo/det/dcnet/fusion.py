"""PCD's fusion layer: Mask2Former's pixel decoder, with mmdet's weights and our sampling function."""

from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models.layers import MSDeformAttnPixelDecoder
from mmdet.registry import MODELS
from mmengine import ConfigDict
from torch import Tensor, nn

from mmcamo.nn.dropout import relu_dropout
from mmcamo.nn.layers import adopt_layers, pixel_centres, resize, short_softmax, to_maps, to_tokens
from mmcamo.nn.precision import autocast, at_least_float32
from mmcamo.nn.sampling import Shapes, sample_deformable
from mmcamo.stack.autocast import autocast_type


def sine_positions(encoding: nn.Module, maps: Tensor) -> Tensor:
    """(1, H * W, C), the same for every image since nothing is masked."""
    return to_tokens(encoding(torch.zeros_like(maps[:1, 0], dtype=torch.bool)))


@MODELS.register_module()
class DeformableFusion(MSDeformAttnPixelDecoder):
    """Four maps, finest first -> mask features at stride 4, and the fused maps at strides 32, 16 and 8.

    mmdet's forward pass reads shapes back from the GPU, and always calls mmcv's compiled op there.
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
        dtype = torch.bfloat16 if autocast_type(levels[0].device) == torch.bfloat16 else torch.float32
        with autocast(levels[0].device, dtype):
            return self._fuse(levels if dtype == torch.bfloat16 else [at_least_float32(level) for level in levels])

    def _fuse(self, levels: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        maps = [conv(level) for conv, level in zip(self.input_convs, levels[:0:-1], strict=True)]
        shapes = [(level.shape[2], level.shape[3]) for level in maps]
        tokens = at_least_float32(torch.cat([to_tokens(level) for level in maps], dim=1))
        embeddings = zip(maps, self.level_encoding.weight, strict=True)
        positions = torch.cat(
            [sine_positions(self.postional_encoding, level) + own for level, own in embeddings], dim=1
        )
        grids = [pixel_centres(shape, tokens.device).flatten(0, 1) for shape in shapes]
        # Laid out like an attention layer's offsets, so that turning those into locations is one operation.
        first = self.encoder.layers[0].self_attn
        centres = torch.cat(grids).repeat(1, first.num_heads * first.num_levels * first.num_points)
        pixel_sizes = torch.cat([(2 * grid[0]).repeat(first.num_points) for grid in grids]).repeat(first.num_heads)

        for layer in self.encoder.layers:
            tokens = layer.norms[0](tokens + _attend(layer.self_attn, tokens, positions, centres, pixel_sizes, shapes))
            tokens = layer.norms[1](tokens + _feed_forward(layer.ffn.layers, tokens))

        fused, start = [], 0
        for height, width in shapes:
            level = tokens[:, start : start + height * width].clone(memory_format=torch.contiguous_format)
            fused.append(to_maps(level, (height, width)))
            start = start + height * width
        lateral = self.lateral_convs[0](levels[0])
        finest = self.output_convs[0](lateral + resize(fused[-1].to(lateral.dtype), lateral.shape[2:]))
        return self.mask_feature(finest), fused


def _feed_forward(layers: Any, tokens: Tensor) -> Tensor:
    if not layers.training:
        return layers(tokens)
    (widen, _, dropout), narrow, last_dropout = layers
    return last_dropout(narrow(relu_dropout(widen(tokens), dropout.p)))


def _attend(
    attention: Any, tokens: Tensor, positions: Tensor, centres: Tensor, pixel_sizes: Tensor, shapes: Shapes
) -> Tensor:
    queries = tokens + positions
    by_head = (tokens.shape[0], tokens.shape[1], attention.num_heads)
    by_point = (*by_head, attention.num_levels, attention.num_points)
    locations = torch.addcmul(centres, at_least_float32(attention.sampling_offsets(queries)), pixel_sizes)
    weights = short_softmax(at_least_float32(attention.attention_weights(queries)).reshape(*by_head, -1))
    values = attention.value_proj(tokens).reshape(*by_head, attention.embed_dims // attention.num_heads)
    sampled = sample_deformable(values, shapes, locations.reshape(*by_point, 2), weights.reshape(by_point))
    return attention.dropout(attention.output_proj(sampled))
