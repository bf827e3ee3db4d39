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

from mmcamo.det.dcnet.dense import CentreVotes, ForegroundDecoder, foreground_loss, vote_errors, votes_in
from mmcamo.det.dcnet.head import Layers
from mmcamo.det.dcnet.seeded import SeededDCNetHead, centre_loss, lead_over_rivals, strongest_peaks, tokens_at
from mmcamo.nn.layers import resize
from mmcamo.nn.precision import full_precision

_FIRST_REACH = 0.1  # of the photo's side: how far apart the votes of one animal may lie, for a new model
_STEEPNESS = 3.0  # the logit of a pixel whose vote is its prototype's own
_SLACK = 15.0  # how far, in logits, a prototype may reach beyond its own mask for a pixel of the map
_ALONE, _DOUBLE = 0.05, 0.8  # shares of a prototype's pixels that a surer one has too
_SURE = 0.82  # the map's mean probability
_NEVER = -20.0  # a logit


@MODELS.register_module()
class ForegroundDCNetHead(SeededDCNetHead):
    """Its backbone's maps must all be of one width, as FrozenViT's are.

    There is no matching: a prototype learns the animal that its seed lies on. So two on one animal draw the same mask,
    and that shows one of them to be a double.

    Args:
        foreground_weight: The weight of the loss on the map.
        vote_weight: The weight of the loss on each pixel's vote for its animal's middle.
        settings: As for SeededDCNetHead.
    """

    def __init__(self, foreground_weight: float = 20.0, vote_weight: float = 10.0, **settings: Any) -> None:
        super().__init__(**settings)
        channels = self.ellipse.in_features
        del self.ellipse
        self.foreground = ForegroundDecoder(settings["in_channels"][0], len(settings["in_channels"]))
        self.centres, self.reach = CentreVotes(channels), nn.Linear(channels, 1)
        for weights in (*self.reach.parameters(), *self.mask_embed[-1].parameters()):
            nn.init.zeros_(weights)  # the first masks follow the votes alone
        self.foreground_weight, self.vote_weight = foreground_weight, vote_weight

    def nearness(self, prototypes: Tensor, seeds: Tensor, centres: Tensor, mask_features: Tensor) -> Tensor:
        """By the pixels' votes and not their places. The votes of one animal lie together, whatever its shape."""
        seed_votes = tokens_at(votes_in(centres, centres.shape[2:]).flatten(1, 2), seeds)[:, :, None, None]
        across, down = (votes_in(centres, mask_features.shape[2:])[:, None] - seed_votes).unbind(-1)
        reach = _FIRST_REACH * (2 * (self.reach(prototypes)[..., None] / 4).tanh()).exp()
        return _STEEPNESS * (1 - (across.square() + down.square() + 1e-6).sqrt() / reach)

    def forward(self, levels: Sequence[Tensor], batch_data_samples: Any = None) -> tuple[Layers, Layers]:
        classes, masks, _ = self.classes_masks_and_centres(levels)
        if self.training:
            return classes, masks
        foreground = self.foreground(levels)
        with full_precision(foreground.device):
            last_classes = judged_by_map(foreground, classes[-1], masks[-1])
            return [last_classes], [share_out(foreground, last_classes, masks[-1])]

    def loss(self, x: Sequence[Tensor], batch_data_samples: list[DetDataSample]) -> dict[str, Tensor]:
        (classes, masks, centres), foreground = self.classes_masks_and_centres(x), self.foreground(x)
        truth = self.preprocess_gt([sample.gt_instances for sample in batch_data_samples], [None] * len(centres))
        with full_precision(centres.device):
            # At twice the map's size, so that the map learns where within its pixels an edge lies.
            shape = 2 * foreground.shape[2], 2 * foreground.shape[3]
            covers = [F.adaptive_avg_pool2d(each.masks.float(), shape) for each in truth]
            union = torch.stack([each.sum(0, keepdim=True).clamp(max=1) for each in covers])
            votes = votes_in(centres, centres.shape[2:])
            errors = torch.cat([vote_errors(*each) for each in zip(votes, covers, strict=True)])
            losses = {
                "loss_foreground": self.foreground_weight * foreground_loss(resize(foreground, shape), union),
                "loss_centre": self.centre_weight * centre_loss(centres[:, 0], covers),
                "loss_votes": self.vote_weight * errors.sum() / max(len(errors), 1),
            }
            covers = [F.adaptive_avg_pool2d(each, (shape[0] // 2, shape[1] // 2)) for each in covers]
            seeds = strongest_peaks(centres[:, :1], self.num_queries)[1]
            targets = [
                seed_targets(own_seeds, centres.shape[2:], cover, each.labels, self.num_classes)
                for own_seeds, cover, each in zip(seeds, covers, truth, strict=True)
            ]
            stacked = [torch.stack(each) for each in zip(*targets, strict=True)]
            for layer_classes, layer_masks in zip(classes, masks, strict=True):
                for name, loss in self._prototype_losses(layer_classes, layer_masks, union, *stacked).items():
                    losses[name] = losses.get(name, 0) + loss
        return losses

    def _prototype_losses(
        self, classes: Tensor, masks: Tensor, union: Tensor, labels: Tensor, true_masks: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        """Only the animals' pixels count: the outlines are the map's job."""
        counted = F.avg_pool2d(union, 2).expand_as(masks)[weights > 0].flatten(1)
        logits, truth = masks[weights > 0].flatten(1), true_masks[weights > 0].flatten(1)
        weights = weights[weights > 0] / weights.sum().clamp(min=1)
        errors = F.binary_cross_entropy_with_logits(logits, truth / counted.clamp(min=1e-3), counted, reduction="none")
        predicted = logits.sigmoid() * counted
        dice = (2 * (logits.sigmoid() * truth).sum(1) + 1) / (predicted.sum(1) + truth.sum(1) + 1)
        class_errors = F.cross_entropy(classes.flatten(0, 1), labels.flatten(), classes.new_tensor(self.class_weight))
        return {
            "loss_cls": self.loss_cls.loss_weight * class_errors,
            "loss_mask": self.loss_mask.loss_weight * (weights * errors.sum(1) / counted.sum(1)).sum(),
            "loss_dice": self.loss_dice.loss_weight * (weights * (1 - dice)).sum(),
        }


def seed_targets(
    seeds: Tensor, shape: Sequence[int], masks: Tensor, labels: Tensor, no_object: int
) -> tuple[Tensor, Tensor, Tensor]:
    """One photo's seeds (N), the strongest first, on a map of this shape; its masks (instances, H, W) and labels.

    Returns each seed's label, its mask, and that mask's weight. Only an animal's first seed gets its label, and all of
    its seeds together have the weight 1.
    """
    masks, labels = F.pad(masks, (0, 0, 0, 0, 0, 1)), F.pad(labels, (0, 1), value=no_object)  # for seeds on nothing
    covers = F.adaptive_avg_pool2d(masks, (shape[0], shape[1])).flatten(1)[:, seeds]
    covers[-1] = 0.1  # a seed that any animal covers less lies on nothing
    animals = covers.argmax(0)
    together = animals[:, None] == animals
    is_first = ~together.tril(-1).any(1)
    return labels[animals].where(is_first, no_object), masks[animals], (animals < len(masks) - 1) / together.sum(1)


def judged_by_map(foreground: Tensor, classes: Tensor, masks: Tensor) -> Tensor:
    """The class logits (B, N, classes + 1), with doubles ruled out, and with no sure part of the map left unclaimed."""
    confidence = _confidence(classes)
    surer = confidence[:, None] > confidence[:, :, None]  # (B, N, N)
    own = ((masks > 0) & (foreground > 0)).flatten(2).float()  # (B, N, pixels)
    areas = own.sum(-1, keepdim=True) + 1  # one more, so that a speck is never sure
    shared = (own @ own.transpose(1, 2) / areas * surer).amax(-1, keepdim=True)  # the most with any surer prototype
    is_sure = own @ foreground.sigmoid().flatten(2).transpose(1, 2) / areas > _SURE

    by_class, no_object = classes[..., :-1], classes[..., -1:]
    doubted_less = torch.minimum(no_object, by_class.amax(-1, keepdim=True) - 1)
    no_object = torch.where(is_sure & (shared < _ALONE), doubted_less, no_object)
    return torch.cat([by_class, torch.where(shared > _DOUBLE, no_object - _NEVER, no_object)], -1)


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
