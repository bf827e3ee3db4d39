"""Test-time augmentation for instances."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mmcamo.nn.precision import full_precision


def merge_mirrored(classes: Tensor, masks: Tensor, other_classes: Tensor, other_masks: Tensor) -> tuple[Tensor, Tensor]:
    """Average each prototype with the one that found the same thing in the other view.

    Class logits are (N, classes + 1) and mask logits (N, H, W). What only one view found loses half its confidence.
    """
    first, second = (masks > 0).flatten(1).float(), (other_masks > 0).flatten(1).float()
    with full_precision(masks.device):  # these count pixels, and float16 ends at 65,504
        overlaps = first @ second.T
    ious = overlaps / (first.sum(1)[:, None] + second.sum(1) - overlaps).clamp(min=1)
    probabilities, others = classes.softmax(-1), other_classes.softmax(-1)
    agreement = ious * (1 - probabilities[:, -1:]) * (1 - others[:, -1])
    partners = torch.as_tensor(linear_sum_assignment(agreement.cpu(), maximize=True)[1], device=masks.device)
    alike = ious.gather(1, partners[:, None]) > 0.5
    nothing = torch.eye(classes.shape[1], device=classes.device)[-1]
    merged = (probabilities + torch.where(alike, others[partners], nothing)) / 2
    return merged.log(), torch.where(alike[..., None], (masks + other_masks[partners]) / 2, masks)
