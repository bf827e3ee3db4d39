"""DCNet's head: the fusion layer, the ICS decoder, and Mask2Former's set loss."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from mmdet.models import Mask2FormerHead
from mmdet.models.layers import SinePositionalEncoding
from mmdet.registry import MODELS, TASK_UTILS
from mmengine.model import BaseModule
from torch import Tensor, nn

from mmcamo.det.dcnet.fusion import sine_positions
from mmcamo.det.dcnet.ics import ICSLayer
from mmcamo.nn.layers import resize, to_tokens
from mmcamo.nn.precision import at_least_float32, full_precision

Layers = list[Tensor]  # one tensor for each decoder layer
_LARGEST_LOGIT = 1e30  # beyond it, the sums of the matching costs overflow
_ATTENTION_TYPES = {"reference": "ReferenceAttention", "masked": "PlainAttention", "plain": "PlainAttention"}


@MODELS.register_module()
class DCNetHead(Mask2FormerHead):
    """Four maps, finest first -> a class and a mask for each prototype.

    Args:
        pixel_decoder: The fusion layer's config, such as `dict(type="DeformableFusion")`. It gets `in_channels` and
            `channels` from here.
        in_channels: The channels of the four maps.
        num_things_classes: The number of classes, without "no object".
        num_queries: The number of prototypes, and so the most instances that one photo can have.
        channels: The width of the fusion layer and of the decoder. A multiple of 32.
        layers: The number of ICS decoder layers.
        heads: The attention heads in each of them.
        feedforward: The width of their feed-forward networks.
        dropout: Their dropout rate.
        attention: How prototypes attend to pixels: "reference" (DCNet's), "masked" (Mask2Former's), "plain", or the
            config of a module that is called as PlainAttention is. It gets `channels`, `heads` and `dropout`.
        class_weight: The weight of the classification term, in the matching cost and the loss alike.
        mask_weight: The same for the BCE of the sampled points.
        dice_weight: The same for their Dice loss.
        no_object_weight: The weight of "no object" in the classification loss, where each class has 1.
        train_cfg: How mask points are sampled: `num_points`, `oversample_ratio` and `importance_sample_ratio`.
            The detector hands on its own `train_cfg`.
        test_cfg: Handed on by the detector, and not used here.
    """

    def __init__(
        self,
        pixel_decoder: dict[str, Any],
        in_channels: Sequence[int],
        num_things_classes: int = 1,
        num_queries: int = 10,
        channels: int = 256,
        layers: int = 6,
        heads: int = 8,
        feedforward: int = 2048,
        dropout: float = 0.1,
        attention: str | dict[str, Any] = "reference",
        class_weight: float = 1.0,
        mask_weight: float = 20.0,
        dice_weight: float = 1.0,
        no_object_weight: float = 0.1,
        train_cfg: dict[str, Any] | None = None,
        test_cfg: dict[str, Any] | None = None,
    ) -> None:
        BaseModule.__init__(self)  # only Mask2FormerHead's loss is used, not its layers
        if not isinstance(attention, dict) and attention not in _ATTENTION_TYPES:
            raise ValueError(f'attention must be "reference", "masked", "plain" or a config, not {attention!r}')
        attention_config = attention if isinstance(attention, dict) else {"type": _ATTENTION_TYPES[attention]}
        self.num_classes = self.num_things_classes = num_things_classes
        self.num_stuff_classes, self.num_queries, self.attention = 0, num_queries, attention

        self.pixel_decoder = MODELS.build({"in_channels": in_channels, "channels": channels, **pixel_decoder})
        self.pixel_positions = SinePositionalEncoding(channels // 2, normalize=True)
        self.prototype_positions = nn.Embedding(num_queries, channels)
        self.layers = nn.ModuleList(
            ICSLayer(channels, heads, feedforward, dropout, attention_config) for _ in range(layers)
        )
        self.norm = nn.LayerNorm(channels)
        self.cls_embed = nn.Linear(channels, num_things_classes + 1)
        first, second, third = (nn.Linear(channels, channels) for _ in range(3))
        self.mask_embed = nn.Sequential(first, nn.ReLU(), second, nn.ReLU(), third)

        points = {"num_points": 12544, "oversample_ratio": 3.0, "importance_sample_ratio": 0.75, **(train_cfg or {})}
        self.num_points, self.oversample_ratio = points["num_points"], points["oversample_ratio"]
        self.importance_sample_ratio = points["importance_sample_ratio"]
        self.class_weight = [1.0] * num_things_classes + [no_object_weight]
        self._build_set_loss(class_weight, mask_weight, dice_weight)

    def _build_set_loss(self, classes: float, mask: float, dice: float) -> None:
        """The matching costs and the losses take the same weights."""
        costs = [
            {"type": "ClassificationCost", "weight": classes},
            {"type": "CrossEntropyLossCost", "weight": mask, "use_sigmoid": True},
            {"type": "DiceCost", "weight": dice, "pred_act": True, "eps": 1.0},
        ]
        self.assigner = TASK_UTILS.build({"type": "HungarianAssigner", "match_costs": costs})
        self.sampler = TASK_UTILS.build({"type": "MaskPseudoSampler"})
        self.loss_cls = MODELS.build(
            {"type": "CrossEntropyLoss", "loss_weight": classes, "class_weight": self.class_weight}
        )
        self.loss_mask = MODELS.build({"type": "CrossEntropyLoss", "loss_weight": mask, "use_sigmoid": True})
        self.loss_dice = MODELS.build({"type": "DiceLoss", "loss_weight": dice, "naive_dice": True, "eps": 1.0})

    def init_weights(self) -> None:
        self.pixel_decoder.init_weights()
        for layer in self.layers.modules():
            if isinstance(layer, nn.Linear):
                nn.init.xavier_uniform_(layer.weight)
        self.is_init = True

    def forward(self, levels: Sequence[Tensor], batch_data_samples: Any = None) -> tuple[Layers, Layers]:
        """Class logits (B, N, classes + 1) and mask logits (B, N, H / 4, W / 4); outside training, the last only."""
        mask_features, (coarsest, *_) = self.pixel_decoder(levels)
        # The decoder is small, and its sorting of pixels would turn rounding into other references.
        with full_precision(coarsest.device):
            mask_features = at_least_float32(mask_features)
            decoded = self.decode(at_least_float32(coarsest), mask_features)
            if not self.training:
                decoded = decoded[-1:]
            masks = self.masks(torch.cat(decoded, dim=1), mask_features)
            return [self.cls_embed(each) for each in decoded], list(masks.split(self.num_queries, dim=1))

    def decode(self, coarsest: Tensor, mask_features: Tensor) -> Layers:
        """Each layer's normalised prototypes (B, N, C), from the stride-32 map."""
        pixels = to_tokens(coarsest)
        keys = pixels + sine_positions(self.pixel_positions, coarsest).to(pixels.dtype)
        positions = self.prototype_positions.weight.expand(pixels.shape[0], -1, -1)
        small_features = resize(mask_features, coarsest.shape[2:]) if self.attention == "masked" else None
        prototypes = torch.zeros_like(positions)
        attn_mask, decoded = None, []
        for layer in self.layers:
            prototypes = layer(prototypes, positions, keys, pixels, attn_mask)
            decoded.append(self.norm(prototypes))
            if small_features is not None:
                outside = self.masks(decoded[-1], small_features).flatten(2) < 0
                # A prototype whose mask is empty may look everywhere.
                attn_mask = outside & ~outside.all(-1, keepdim=True)
        return decoded

    def masks(self, prototypes: Tensor, mask_features: Tensor) -> Tensor:
        """(B, N, C) and (B, C, H, W) -> logits (B, N, H, W)"""
        logits = self.mask_embed(prototypes) @ to_tokens(mask_features).transpose(1, 2)
        return logits.reshape(*prototypes.shape[:2], *mask_features.shape[2:])

    def loss_by_feat(self, all_cls_scores: Layers, all_mask_preds: Layers, *truth: Any) -> dict[str, Tensor]:
        largest = torch.stack([logits.detach().abs().max() for logits in (*all_cls_scores, *all_mask_preds)]).max()
        diverged = not largest < _LARGEST_LOGIT  # also for NaN
        if diverged:
            # The matcher would crash on these. Returning early would leave the other processes waiting in the loss's
            # all-reduce, so the loss is taken of harmless values, and then marked.
            all_cls_scores = [logits.nan_to_num().clamp(-1, 1) for logits in all_cls_scores]
            all_mask_preds = [logits.nan_to_num().clamp(-1, 1) for logits in all_mask_preds]
        with full_precision(largest.device):
            losses = super().loss_by_feat(all_cls_scores, all_mask_preds, *truth)
        if diverged:
            losses["loss_cls"] = losses["loss_cls"] * math.nan
        return losses

    def get_targets(
        self, cls_scores: Layers, mask_preds: Layers, batch_gt_instances: Any, *more: Any
    ) -> tuple[Any, ...]:
        *targets, _ = super().get_targets(cls_scores, mask_preds, batch_gt_instances, *more)
        # mmdet would count an empty image as one instance.
        return (*targets, sum(len(each) for each in batch_gt_instances))
