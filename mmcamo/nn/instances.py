"""From DCNet's outputs to instances at a photo's size. `InstanceTask` does the same for predicting."""

from collections.abc import Iterator

import torch
from torch import Tensor

from mmcamo.nn.layers import resize


def unpadded_logits(mask_logits: Tensor, padded: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    """(N, h, w) -> (N, *shape), the part of the padded input that the resized photo covers."""
    return resize(mask_logits[:, None].float(), padded)[:, 0, : shape[0], : shape[1]]


def instances(
    class_logits: Tensor,
    mask_logits: Tensor,
    padded: tuple[int, ...],
    shape: tuple[int, ...],
    photo_shape: tuple[int, ...],
) -> Iterator[tuple[float, int, Tensor]]:
    """Score, label and mask of each prototype whose mask is not empty; one at a time, for large photos' sake.

    class_logits (N, classes + 1); mask_logits (N, h, w)
    """
    confidences, labels = class_logits.float().softmax(-1)[:, :-1].max(-1)
    for confidence, label, coarse in zip(confidences.tolist(), labels.tolist(), mask_logits, strict=True):
        logits = unpadded_logits(coarse[None], padded, shape)
        if tuple(photo_shape) != tuple(shape):
            logits = resize(logits[None], photo_shape)[0]
        mask = logits[0] > 0
        if area := int(torch.count_nonzero(mask)):
            yield confidence * float(logits[0].sigmoid_().mul_(mask).sum()) / area, label, mask
