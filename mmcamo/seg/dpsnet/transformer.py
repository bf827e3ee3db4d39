"""The deformable point sampling transformer, and its correlation map generator (section 3.3)."""

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcamo.nn.layers import batched_linear, to_maps, to_tokens
from mmcamo.nn.precision import at_least_float32
from mmcamo.seg.dpsnet.aggregator import Aggregator
from mmcamo.seg.dpsnet.extractors import LocalExtractor, global_templates


class Correlation(nn.Module):
    """A 1×1 convolution of the features together with their cosine to each template.

    (B, C, H, W) and (B, C templates, C) -> (B, C, H, W)
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.from_features = nn.Conv2d(channels, channels, 1)
        self.from_cosines = nn.Linear(channels, channels, bias=False)

    def forward(self, features: Tensor, templates: Tensor) -> Tensor:
        # Both steps are linear, so the convolution is applied to the C templates and not to the H·W cosines.
        kernels = self.from_cosines(F.normalize(at_least_float32(templates), dim=-1).transpose(1, 2))
        pixels = to_tokens(features)
        lengths = torch.linalg.vector_norm(pixels, dim=-1, keepdim=True).clamp(min=1e-3)
        products = batched_linear(pixels, kernels)  # (B, H·W, C)
        return self.from_features(features) + to_maps(products / lengths.to(products.dtype), features.shape[2:])


@MODELS.register_module()
class DPSTransformer(nn.Module):
    """Compare each pixel with templates made from the whole map and from sampled points. (B, C, H, W) -> the same

    Args:
        channels: The channels of the map.
        patches: The local extractor's patches along each side of the map.
        points: The points that it samples along each side of a patch. None takes every pixel.
        deformable: Move those points by learned offsets.
        offset_scale: The largest offset, as a share of a patch's side.
    """

    def __init__(
        self,
        channels: int,
        patches: int = 12,
        points: int | None = 3,
        deformable: bool = True,
        offset_scale: float = 1 / 3,
    ) -> None:
        super().__init__()
        self.local_extractor = LocalExtractor(channels, patches, points, deformable, offset_scale)
        self.aggregator = Aggregator(channels)
        self.correlation = Correlation(channels)

    def forward(self, features: Tensor) -> Tensor:
        templates = self.aggregator(global_templates(features), self.local_extractor(features))
        return self.correlation(features, templates)
