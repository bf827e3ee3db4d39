"""DPS-Net's losses, for any mmseg head with one or two output channels.

Each takes logits (B, 1 or 2, H, W) and labels (B, H, W). Ignored pixels count in none of them.
"""

import torch
import torch.nn.functional as F
from mmseg.registry import MODELS
from torch import Tensor, nn

from mmcamo.nn.precision import at_least_float32


def object_logits(logits: Tensor) -> Tensor:
    """(B, 1 or 2, H, W) -> (B, H, W)"""
    if logits.shape[1] > 2:
        raise ValueError(f"expected one or two output channels, not {logits.shape[1]}")
    return logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]


def window_sums(maps: Tensor, window: int) -> Tensor:
    """Sum (B, H, W) over each odd window, with zeros outside; running sums make its size free."""
    if window == 3:  # adding the neighbours is several times quicker
        padded = F.pad(maps, (1, 1, 1, 1))
        rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
        return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
    for _ in range(2):  # along the rows, and after the transpose along the columns
        running = F.pad(maps, (window // 2 + 1, window // 2)).cumsum(-1)
        maps = (running[..., window:] - running[..., :-window]).mT
    return maps


def pixel_weights(mask: Tensor, valid: Tensor, window: int = 31) -> Tensor:
    """1 + 5·|local mean − mask|: highest along the outline."""
    return (1 + 5 * (window_sums(mask, window) / window**2 - mask).abs()) * valid


def edges(mask: Tensor, valid: Tensor, window: int) -> Tensor:
    """Dilation minus erosion: the pixels with both object and background in their window."""
    return ((window_sums(mask, window) > 0) & (window_sums(valid - mask, window) > 0)).to(mask.dtype)


class _MaskLoss(nn.Module):
    default_name: str

    def __init__(self, loss_weight: float = 1.0, loss_name: str | None = None) -> None:
        super().__init__()
        self.loss_weight, self.loss_name = loss_weight, loss_name or self.default_name

    def forward(self, logits: Tensor, labels: Tensor, weight: Tensor | None = None, ignore_index: int = 255) -> Tensor:
        logits = object_logits(at_least_float32(logits))
        valid = (labels != ignore_index).to(logits.dtype)
        mask = (labels > 0) * valid
        losses = self.per_image(logits, mask, valid, 1 if weight is None else weight)
        return self.loss_weight * losses.mean()

    def per_image(self, logits: Tensor, mask: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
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

    def per_image(self, logits: Tensor, mask: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        return _weighted_bce(logits, mask, pixel_weights(mask, valid) * weight)


@MODELS.register_module()
class WeightedIoULoss(_MaskLoss):
    """One less the soft IoU, with the pixel weights of WeightedBCELoss.

    Args:
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log, which must start with "loss". Losses of one name are summed.
    """

    default_name = "loss_iou"

    def per_image(self, logits: Tensor, mask: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        weights = pixel_weights(mask, valid) * weight
        found = logits.sigmoid() * weights
        overlap = (found * mask).sum((1, 2))
        union = found.sum((1, 2)) + (mask * weights).sum((1, 2)) - overlap
        return 1 - (overlap + 1) / (union + 1)


@MODELS.register_module()
class BoundaryBCELoss(_MaskLoss):
    """BCE of a boundary map against the edge of the mask in `labels`.

    Args:
        window: A pixel is edge if the square of this side around it holds both object and background. Odd.
        loss_weight: What the loss is multiplied by.
        loss_name: Its name in the log, which must start with "loss". Losses of one name are summed.
    """

    default_name = "loss_boundary"

    def __init__(self, window: int = 3, loss_weight: float = 1.0, loss_name: str | None = None) -> None:
        super().__init__(loss_weight, loss_name)
        if window < 3 or window % 2 == 0:
            raise ValueError(f"the edge window must be odd and at least 3, not {window}")
        self.window = window

    def per_image(self, logits: Tensor, mask: Tensor, valid: Tensor, weight: Tensor | int) -> Tensor:
        return _weighted_bce(logits, edges(mask, valid, self.window), valid * weight)
