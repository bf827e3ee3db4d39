"""DCNet's head with prototypes that start at likely object centres. Our addition, for small sets and short runs.

DCNet's own prototypes start out the same for every photo, and need many thousands of steps to learn which of them
takes which object. A prototype that starts on an object has only to learn where that object ends.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from mmcamo.det.dcnet.fusion import sine_positions
from mmcamo.det.dcnet.head import DCNetHead, Layers
from mmcamo.nn.layers import pixel_centres, resize, to_tokens
from mmcamo.nn.precision import at_least_float32, full_precision

_NOT_A_PEAK = 8.0  # taken off the logit of a pixel that has a higher neighbour
_CONFIDENCE_WEIGHT = 4.0  # of a prototype's log-probability, beside its mask's logit, where two claim a pixel
_FIRST_REACH = 3.0  # how far a new model's masks reach from their seeds, in pixels of the coarsest map


@MODELS.register_module()
class SeededDCNetHead(DCNetHead):
    """Finds the peaks of a map of object centres, and starts one prototype from the pixel at each.

    Args:
        centre_weight: The weight of the loss on that map.
        settings: As for DCNetHead.
    """

    compiled_method = "classes_masks_and_centres"  # what --compile wraps: both `forward` and `loss` call it

    def __init__(self, centre_weight: float = 2.0, **settings: Any) -> None:
        super().__init__(**settings)
        channels = self.prototype_positions.embedding_dim
        del self.prototype_positions  # each prototype takes its seed's position
        self.centre_weight = centre_weight
        centre = nn.Conv2d(channels, 1, 1)
        nn.init.constant_(centre.bias, -3)  # type: ignore[arg-type]  # few pixels are centres
        self.centres: nn.Module = nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1), nn.ReLU(), centre)
        self.ellipse = nn.Linear(channels, 4)
        nn.init.zeros_(self.ellipse.weight)
        nn.init.zeros_(self.ellipse.bias)

    def forward(self, levels: Sequence[Tensor], batch_data_samples: Any = None) -> tuple[Layers, Layers]:
        classes, masks, _ = self.classes_masks_and_centres(levels)
        if self.training:
            return classes, masks
        return classes[-1:], [without_overlaps(classes[-1], masks[-1])]

    def classes_masks_and_centres(self, levels: Sequence[Tensor]) -> tuple[Layers, Layers, Tensor]:
        """Each layer's class and mask logits, and the centres' maps (B, 1 or more, h, w), the logits first."""
        mask_features, (coarsest, *_) = self.pixel_decoder(levels)
        centres = at_least_float32(self.centres(coarsest))
        with full_precision(coarsest.device):
            mask_features, coarsest = at_least_float32(mask_features), at_least_float32(coarsest)
            pixels = to_tokens(coarsest)
            pixel_positions = sine_positions(self.pixel_positions, coarsest).expand_as(pixels)
            seed_logits, seeds = strongest_peaks(centres[:, :1], self.num_queries)
            prototypes, positions = tokens_at(pixels, seeds), tokens_at(pixel_positions, seeds)
            # A strong seed raises the logit of every class, but not that of "no object".
            class_prior = F.pad(seed_logits[..., None].expand(-1, -1, self.num_classes), (0, 1))

            classes, masks, attn_mask = [], [], None
            for layer in self.layers:
                prototypes = layer(prototypes, positions, pixels + pixel_positions, pixels, attn_mask)
                decoded = self.norm(prototypes)
                classes.append(self.cls_embed(decoded) + class_prior)
                masks.append(self.masks(decoded, mask_features) + self.nearness(decoded, seeds, centres, mask_features))
                if self.attention == "masked":
                    outside = resize(masks[-1], coarsest.shape[2:]).flatten(2) < 0
                    attn_mask = outside & ~outside.all(-1, keepdim=True)
        return classes, masks, centres

    def nearness(self, prototypes: Tensor, seeds: Tensor, centres: Tensor, mask_features: Tensor) -> Tensor:
        """(B, N, H, W): -1 on the ellipse that each prototype draws near its seed. It tells look-alikes apart."""
        height, width = centres.shape[2:]
        places = pixel_centres((height, width), seeds.device).flatten(0, 1)[seeds]  # (B, N, 2), from 0 to 1
        shift, log_radii = self.ellipse(prototypes)[:, :, None, None].chunk(2, dim=-1)
        across, down = (pixel_centres(mask_features.shape[2:], seeds.device) - places[:, :, None, None]).unbind(-1)
        offsets = torch.stack([across * width, down * height], dim=-1) / _FIRST_REACH - shift
        return -(offsets / log_radii.clamp(-3, 3).exp()).square().sum(-1)

    def loss(self, x: Sequence[Tensor], batch_data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        classes, masks, centres = self.classes_masks_and_centres(x)
        truth = self.preprocess_gt([sample.gt_instances for sample in batch_data_samples], [None] * len(centres))
        losses = self.loss_by_feat(classes, masks, truth, [sample.metainfo for sample in batch_data_samples])
        with full_precision(centres.device):
            losses["loss_centre"] = self.centre_weight * centre_loss(centres[:, 0], [each.masks for each in truth])
        return losses


def centre_loss(logits: Tensor, masks: list[Tensor]) -> Tensor:
    """Quality focal loss: the many pixels that are already right count for little. (B, h, w) and each photo's masks"""
    targets = torch.stack([centre_map(each, logits.shape[1:]) for each in masks])
    errors = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    return (errors * (logits.sigmoid() - targets).square()).sum() / max(sum(len(each) for each in masks), 1)


def strongest_peaks(logits: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """(B, 1, h, w) -> the logits and the flat indices, each (B, count), of the highest local maxima.

    Where there are too few, other pixels follow with lowered logits.
    """
    below_a_neighbour = logits < F.max_pool2d(logits, 3, stride=1, padding=1)
    scores = (logits - _NOT_A_PEAK * below_a_neighbour.to(logits.dtype)).flatten(1)
    # A tiny map has fewer pixels than there are prototypes; the spare ones share the last pixel.
    best = F.pad(scores, (0, count), value=-100.0).topk(count)
    return best.values, best.indices.clamp(max=scores.shape[1] - 1)


def without_overlaps(classes: Tensor, masks: Tensor) -> Tensor:
    """Give each pixel to the prototype with the best claim to it, so that no mask spills onto a neighbour.

    Class logits (B, N, classes + 1) and mask logits (B, N, H, W) -> mask logits
    """
    if masks.shape[1] < 2:
        return masks
    confidence = classes.log_softmax(-1)[..., :-1].amax(-1)
    claims = masks + _CONFIDENCE_WEIGHT * confidence[..., None, None]
    return torch.minimum(masks, lead_over_rivals(claims))


def lead_over_rivals(claims: Tensor) -> Tensor:
    """(B, N, H, W) -> the same: each claim on a pixel, less the best of the others."""
    best, second = claims.topk(2, dim=1).values.split(1, dim=1)
    return claims - torch.where(claims >= best, second, best)


def centre_map(masks: Tensor, shape: Sequence[int]) -> Tensor:
    """(instances, H, W) -> (h, w): for each instance, a bump that is 1 at a pixel inside it and near its middle."""
    if len(masks) == 0:
        return torch.zeros(*shape, device=masks.device)
    cover = F.adaptive_avg_pool2d(masks[None].float(), (shape[0], shape[1]))[0]
    share = (cover / cover.sum((1, 2), keepdim=True).clamp(min=1e-6))[..., None]
    places = pixel_centres(tuple(shape), masks.device)
    squares = (places - (share * places).sum((1, 2), keepdim=True)).square()
    # A quarter of a pixel's area is added, so that an instance within one pixel has a spread too.
    variances = (share * squares).sum((1, 2), keepdim=True) + places[0, 0].square()
    bumps = cover * (-(squares / variances).sum(-1)).exp()
    return (bumps / bumps.amax((1, 2), keepdim=True).clamp(min=1e-12)).amax(0)


def tokens_at(tokens: Tensor, indices: Tensor) -> Tensor:
    """(B, tokens, C) and (B, N) -> (B, N, C)"""
    return tokens.gather(1, indices[..., None].expand(-1, -1, tokens.shape[2]))
