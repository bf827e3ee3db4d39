"""A vision transformer that does not learn, under a few small layers that do."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from torch import Tensor, nn

from mmcamo.nn.backbones import TimmNetwork
from mmcamo.nn.feature_cache import FeatureCache, weights_digest
from mmcamo.nn.layers import BatchNorm2d, resize
from mmcamo.stack.autocast import autocast_type


class Projection(nn.Module):
    """Narrow a block's tokens and enlarge their grid. (B, inputs, h, w) -> (B, channels, h · scale, w · scale)

    A token knows where in its patch an edge lies, so each part of the patch gets channels of its own.
    """

    def __init__(self, inputs: int, channels: int, scale: int) -> None:
        super().__init__()
        self.scale = scale
        self.whole = nn.Conv2d(inputs, channels, 1, bias=False)
        self.parts = nn.Conv2d(inputs, channels * scale**2, 1, bias=False) if scale > 1 else None
        if self.parts is not None:
            nn.init.zeros_(self.parts.weight)  # starts as plain bilinear enlarging
        self.norm = BatchNorm2d(channels)

    def forward(self, tokens: Tensor) -> Tensor:
        maps = self.whole(tokens)
        if self.parts is not None:
            parts = F.pixel_shuffle(self.parts(tokens), self.scale)
            maps = resize(maps, parts.shape[2:]) + parts
        return self.norm(maps)


@MODELS.register_module()
class FrozenViT(TimmNetwork):
    """A backbone whose features can be computed once; FeatureCacheHook keeps them. Gives one map for each block.

    Args:
        model_name: One of timm's plain vision transformers.
        size: The side of the inputs that it is built for. Others work too.
        blocks: The blocks whose tokens are taken, counting from 1.
        scales: How much each block's grid is enlarged.
        channels: The width of the maps.
        dropout: The share of the tokens' channels that each training step leaves out.
        centring: The share of a photo's mean token that is taken from each of its tokens. What is left says how a spot
            differs from its scene, and carries over better to new scenes. At 1, an object that fills the photo is lost.
        extra_map: Give one more map, from the last block and never centred, for `DPSHead`'s `presence`.
        extra_dropout: As `dropout`, for that map.
        pad: Pad a smaller input to `size` squared for the transformer. Its positions then need no resampling, which
            ONNX cannot hold, and a detector's photos are seen as in training.
        pretrained: Whether to fetch timm's weights, or a file that holds them.
        options: Passed on to timm.
    """

    def __init__(
        self,
        model_name: str,
        size: int,
        blocks: Sequence[int] = (6, 8, 10, 12),
        scales: Sequence[int] = (2, 1, 1, 1),
        channels: int = 64,
        dropout: float = 0.0,
        pad: bool = False,
        pretrained: bool | str = True,
        centring: float = 0.0,
        extra_map: bool = False,
        extra_dropout: float = 0.0,
        **options: Any,
    ) -> None:
        super().__init__(model_name, pretrained, img_size=size, dynamic_img_size=True, num_classes=0, **options)
        self.network.requires_grad_(False).eval()
        self.size, self.pad = size // self.patch * self.patch, pad
        self.blocks = [block - 1 for block in blocks]
        self.dropout = nn.Dropout2d(dropout)
        self.projections = nn.ModuleList(
            Projection(self.network.embed_dim, channels, scale) for _, scale in zip(blocks, scales, strict=True)
        )
        self.centring = centring
        self.extra_dropout = nn.Dropout2d(extra_dropout)
        self.extra_projection = Projection(self.network.embed_dim, channels, 1) if extra_map else None
        self.out_channels = [channels] * (len(blocks) + extra_map)
        self.cache: FeatureCache | None = None

    def train(self, mode: bool = True) -> "FrozenViT":
        super().train(mode)
        self.network.eval()
        return self

    def forward(self, images: Tensor) -> list[Tensor]:
        if self.training:
            return self._training_maps(images)
        return self.project(self.encode(images) if self.cache is None else self.stored_levels(images))

    def _training_maps(self, images: Tensor) -> list[Tensor]:
        """An image and its mirror image share their features, so that flipping costs nothing.

        Of the two, the one whose left half is darker goes through the network. The other gets its maps mirrored, after
        the projection: a token says on which side of its patch an edge lies, and moving the token does not change that.
        """
        half = images.shape[3] // 2
        mirrored = images.flip(3)
        flip = images[..., :half].sum((1, 2, 3), keepdim=True) > mirrored[..., :half].sum((1, 2, 3), keepdim=True)
        maps = self.project(self.stored_levels(torch.where(flip, mirrored, images)))
        return [torch.where(flip, each.flip(3), each) for each in maps]

    def project(self, levels: list[Tensor]) -> list[Tensor]:
        maps = []
        for projection, level in zip(self.projections, levels, strict=True):
            tokens = level - self.centring * level.mean((2, 3), keepdim=True) if self.centring else level
            maps.append(projection(self.dropout(tokens)))
        if self.extra_projection is not None:
            maps.append(self.extra_projection(self.extra_dropout(levels[-1])))
        return maps

    def encode(self, images: Tensor) -> list[Tensor]:
        """(B, 3, H, W) -> each block's (B, C, h, w)"""
        images = self.prepare(images)
        height, width = images.shape[2:]
        if self.pad:
            images = F.pad(images, (0, max(self.size - width, 0), 0, max(self.size - height, 0)))
        levels = self.network.forward_intermediates(
            images, self.blocks, norm=True, stop_early=True, intermediates_only=True
        )
        if self.pad:
            return [level[:, :, : height // self.patch, : width // self.patch] for level in levels]
        return levels

    @torch.compiler.disable
    def stored_levels(self, images: Tensor) -> list[Tensor]:
        """Like `encode`, through the cache, and in the type that the next layer computes in."""
        dtype = autocast_type(images.device)
        by_block = zip(*(self.stored_features(image).to(dtype) for image in images), strict=True)
        return [torch.stack(level).permute(0, 3, 1, 2) for level in by_block]

    def stored_features(self, image: Tensor) -> Tensor:
        """(3, H, W) -> (blocks, h, w, C) in float16, the same with a cache and without."""
        if self.cache is None:
            return self._encode_for_storing(image)
        path = self.cache.path_for(image, autocast_type(image.device))
        features = self.cache.load(path)
        if features is None:
            features = self._encode_for_storing(image)
            self.cache.save(path, features)
        return features.to(image.device)

    def _encode_for_storing(self, image: Tensor) -> Tensor:
        with torch.no_grad():
            levels = self.encode(image[None])
        return torch.stack([level[0].permute(1, 2, 0) for level in levels]).half()

    def network_id(self) -> str:
        """All that the features depend on, beside the image and the precision."""
        settings = f"{self.model_name} {sorted(self.options.items())} {self.blocks}"
        return f"{settings} {weights_digest(self.network)}{' padded' if self.pad else ''}"

    def bytes_per_image(self) -> int:
        return 2 * len(self.blocks) * (self.size // self.patch) ** 2 * self.network.embed_dim
