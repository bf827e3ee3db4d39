"""DPS-Net's losses, for any mmseg head with one or two output channels.

Each takes logits (B, 1 or 2, H, W) and labels (B, H, W). Ignored pixels count in none of them.
"""

from functools import reduce

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcamo.nn.precision import at_least_float32
from mmcamo.seg.structure import structure_errors
from mmcamo.support.errors import UserError


def window_sums(maps: Tensor, window: int) -> Tensor:
    """Sum (B, H, W) over each odd window, with zeros outside; running sums make its size free."""
    for _ in range(2):  # along the rows, and after the transpose along the columns
        running = F.pad(maps, (window // 2 + 1, window // 2)).cumsum(-1)
        maps = (running[..., window:] - running[..., :-window]).mT
    return maps


def window_maxima(maps: Tensor, window: int, outside: int) -> Tensor:
    """The maximum of (B, H, W) over each odd window. On a CPU, max pooling takes several times as long."""
    height, width = maps.shape[1:]
    padded = F.pad(maps, [window // 2] * 4, value=outside)
    rows = reduce(torch.maximum, [padded[:, top : top + height] for top in range(window)])
    return reduce(torch.maximum, [rows[:, :, left : left + width] for left in range(window)])


def pixel_weights(mask: Tensor, valid: Tensor, window: int = 31) -> Tensor:
    """1 + 5·|local mean − mask|: highest along the outline."""
    return (1 + 5 * (window_sums(mask, window) / window**2 - mask).abs()) * valid


def edges(labels: Tensor, ignored: Tensor, window: int) -> Tensor:
    """Dilation minus erosion: the pixels with more than one class in their window."""
    labels, never_chosen = labels.short(), -torch.iinfo(torch.short).max
    highest = window_maxima(labels.masked_fill(ignored, never_chosen), window, never_chosen)
    lowest = -window_maxima((-labels).masked_fill(ignored, never_chosen), window, never_chosen)
    return highest > lowest


class _MaskLoss(nn.Module):
    default_name: str

    def __init__(self, loss_weight: float = 1.0, loss_name: str | None = None) -> None:
        super().__init__()
        self.loss_weight, self.loss_name = loss_weight, loss_name or self.default_name

    def forward(self, logits: Tensor, labels: Tensor, weight: Tensor | None = None, ignore_index: int = 255) -> Tensor:
        if logits.shape[1] > 2:
            raise UserError(
                f"{type(self).__name__} takes one or two output channels, but the head has {logits.shape[1]}",
                'For several classes, use loss_decode=dict(type="CrossEntropyLoss") or another of mmseg\'s losses.',
            )
        logits = at_least_float32(logits)
        logits = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]
        valid = (labels != ignore_index).to(logits.dtype)
        losses = self.per_image(logits, labels, valid, 1 if weight is None else weight)
        return self.loss_weight * losses.mean()

    def per_image(self, logits: Tensor, labels: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        raise NotImplementedError


def _weighted_bce(logits: Tensor, target: Tensor, weights: Tensor) -> Tensor:
    losses = F.binary_cross_entropy_with_logits(logits, target, weights, reduction="none")
    return losses.sum((1, 2)) / weights.sum((1, 2)).clamp(min=torch.finfo(weights.dtype).eps)


@MODELS.register_module()
class WeightedBCELoss(_MaskLoss):
    """Binary cross-entropy in which pixels near the outline count up to six times.

    Args:
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log, which must start with "loss". Losses of one name are summed.
    """

    default_name = "loss_bce"

    def per_image(self, logits: Tensor, labels: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        mask = (labels > 0) * valid
        return _weighted_bce(logits, mask, pixel_weights(mask, valid) * weight)


@MODELS.register_module()
class WeightedIoULoss(_MaskLoss):
    """One minus the soft IoU, with the pixel weights of WeightedBCELoss.

    Args:
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log, which must start with "loss". Losses of one name are summed.
    """

    default_name = "loss_iou"

    def per_image(self, logits: Tensor, labels: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        mask = (labels > 0) * valid
        weights = pixel_weights(mask, valid) * weight
        predicted = logits.sigmoid() * weights
        overlap = (predicted * mask).sum((1, 2))
        union = predicted.sum((1, 2)) + (mask * weights).sum((1, 2)) - overlap
        return 1 - (overlap + 1) / (union + 1)


@MODELS.register_module()
class SMeasureLoss(_MaskLoss):
    """One minus the S-measure, with the photo as one region. It is not in the paper.

    Args:
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log, which must start with "loss". Losses of one name are summed.
    """

    default_name = "loss_structure"

    def per_image(self, logits: Tensor, labels: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        return structure_errors(logits.sigmoid(), (labels > 0) * valid, valid * weight)


@MODELS.register_module()
class BoundaryBCELoss(_MaskLoss):
    """BCE of a boundary map against the edges between the classes in `labels`, however many there are.

    Args:
        window: A pixel is edge if the square of this side around it holds more than one class. Odd.
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log, which must start with "loss". Losses of one name are summed.
    """

    default_name = "loss_boundary"

    def __init__(self, window: int = 3, loss_weight: float = 1.0, loss_name: str | None = None) -> None:
        super().__init__(loss_weight, loss_name)
        if window < 3 or window % 2 == 0:
            raise ValueError(f"the edge window must be odd and at least 3, not {window}")
        self.window = window

    def per_image(self, logits: Tensor, labels: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        return _weighted_bce(logits, edges(labels, valid == 0, self.window).to(logits.dtype), valid * weight)
