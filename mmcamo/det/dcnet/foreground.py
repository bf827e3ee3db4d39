"""A seeded DCNet head that first draws one map of all animals, and then shares it out. Our addition.

A map learns outlines and "nothing here" from far fewer photos than prototypes do. They need only say whose pixel it is.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from mmdet.registry import MODELS
from mmdet.structures import DetDataSample
from torch import Tensor, nn

from mmcamo.det.dcnet.head import Layers
from mmcamo.det.dcnet.seeded import SeededDCNetHead, lead_over_rivals, strongest_peaks
from mmcamo.nn.layers import BatchNorm2d, resize
from mmcamo.nn.precision import at_least_float32, full_precision

_SLACK = 15.0  # how far, in logits, a prototype may reach beyond its own mask for a pixel of the map
_NEVER = -20.0  # a logit


class ForegroundDecoder(nn.Module):
    """A plain FPN. Maps of one width, finest first -> logits (B, 1, H, W) at the finest one's size."""

    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            nn.Sequential(nn.Conv2d(channels, channels, 3, padding=1, bias=False), BatchNorm2d(channels), nn.ReLU())
            for _ in range(levels)
        )
        self.out = nn.Conv2d(channels, 1, 1)
        # Large first weights let the map grow confident in a short run; see DPSHead.
        self.out.weight.data.fill_(4 / channels**0.5)[:, ::2].neg_()
        nn.init.constant_(self.out.bias, -2)  # type: ignore[arg-type]

    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        decoded = self.convs[0](levels[-1])
        for conv, level in zip(self.convs[1:], reversed(levels[:-1]), strict=True):
            decoded = conv(level + resize(decoded, level.shape[2:]))
        return at_least_float32(self.out(decoded))


@MODELS.register_module()
class ForegroundDCNetHead(SeededDCNetHead):
    """Its backbone's maps must all be of one width, as FrozenViT's are.

    Args:
        foreground_weight: The weight of the loss on the map.
        settings: As for SeededDCNetHead.
    """

    def __init__(self, foreground_weight: float = 10.0, **settings: Any) -> None:
        super().__init__(**settings)
        self.foreground = ForegroundDecoder(settings["in_channels"][0], len(settings["in_channels"]))
        self.foreground_weight = foreground_weight

    def forward(self, levels: Sequence[Tensor], batch_data_samples: Any = None) -> tuple[Layers, Layers]:
        classes, masks, centres = self.classes_masks_and_centres(levels)
        if self.training:
            return classes, masks
        foreground = self.foreground(levels)
        with full_precision(foreground.device):
            doubles = second_on_one_animal(foreground, classes[-1], masks[-1], centres)
            last_classes = classes[-1] - _NEVER * F.pad(doubles[..., None].float(), (self.num_classes, 0))
            return [last_classes], [share_out(foreground, last_classes, masks[-1])]

    def loss(self, x: Sequence[Tensor], batch_data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        losses, logits = super().loss(x, batch_data_samples), self.foreground(x)
        with full_precision(logits.device):
            masks = [sample.gt_instances.masks for sample in batch_data_samples]
            unions = [each.to_tensor(torch.bool, logits.device).any(0) for each in masks]
            # At twice the map's size, so that the map learns where within its pixels an edge lies.
            shape = 2 * logits.shape[2], 2 * logits.shape[3]
            logits = resize(logits, shape)
            truth = F.adaptive_avg_pool2d(torch.stack(unions)[:, None].float(), shape)
            losses["loss_foreground"] = self.foreground_weight * foreground_loss(logits, truth)
        return losses


def second_on_one_animal(foreground: Tensor, classes: Tensor, masks: Tensor, centres: Tensor) -> Tensor:
    """(B, N): whether a prototype stands on an animal that a surer one has. A large animal has several peaks.

    Neighbours' masks overlap too. What tells them apart is that both are sure, and the centre map dips between them.
    """
    confidence = _confidence(classes)
    own = ((masks > 0) & (foreground > 0)).flatten(2).float()  # (B, N, pixels)
    areas = own.sum(-1)
    overlap = own @ own.transpose(1, 2) / (torch.minimum(areas[:, :, None], areas[:, None]) + 1)

    peaks, seeds = strongest_peaks(centres, classes.shape[1])
    no_dip = _lowest_between(centres, seeds).sigmoid() > 0.6 * peaks.sigmoid()[:, :, None]
    same_animal = (overlap > 0.5) & (no_dip | (confidence[:, :, None] < 0.9))
    return (same_animal & (confidence[:, None] > confidence[:, :, None])).any(-1)


def _lowest_between(maps: Tensor, seeds: Tensor) -> Tensor:
    """(B, 1, h, w) and flat indices (B, N) -> (B, N, N): the map's lowest value on the line between each pair."""
    width = maps.shape[3]
    along = torch.arange(9, device=maps.device) / 8
    rows, columns = (
        (place[:, :, None, None] * (1 - along) + place[:, None, :, None] * along).round().long()
        for place in (seeds // width, seeds % width)
    )
    on_line = maps.flatten(1).gather(1, (rows * width + columns).flatten(1))
    return on_line.reshape(rows.shape).amin(-1)


def share_out(foreground: Tensor, classes: Tensor, masks: Tensor) -> Tensor:
    """Give each pixel of the map to the sure prototype with the best claim.

    Logits (B, 1, H, W), (B, N, classes + 1) and (B, N, H, W) -> mask logits
    """
    confidence = _confidence(classes)[..., None, None]
    claims = torch.where(confidence > 0.5, masks, masks + 2 * _NEVER)
    # With no sure prototype, the likeliest takes the map, so that a lower threshold still finds something.
    claims = torch.where(confidence >= confidence.amax(1, keepdim=True), masks, claims)
    # The limit of a prototype's reach takes part as one more claim.
    lead = lead_over_rivals(F.pad(claims, (0, 0, 0, 0, 0, 1), value=-_SLACK))[:, :-1]
    return torch.minimum(foreground, 4 * lead).clamp(min=_NEVER)


def _confidence(classes: Tensor) -> Tensor:
    return classes.softmax(-1)[..., :-1].amax(-1)


def foreground_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """Cross-entropy and soft IoU, with the cross-entropy of the worst false alarm. Both maps are (B, 1, H, W)."""
    overlap, total = (logits.sigmoid() * truth).sum((1, 2, 3)), (logits.sigmoid() + truth).sum((1, 2, 3))
    iou = (overlap + 1) / (total - overlap + 1)
    far_from_animals = F.max_pool2d(truth, 13, stride=1, padding=6) == 0
    alarms = (F.softplus(logits) * far_from_animals).flatten(1)
    worst = alarms.topk(max(alarms.shape[1] // 500, 1)).values
    return F.binary_cross_entropy_with_logits(logits, truth) + (1 - iou).mean() + 0.2 * worst.mean()
