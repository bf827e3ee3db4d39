"""The S-measure (Fan et al., 2017) in a form that can be trained on. `mmcamo.scoring` has the measure itself.

Cross-entropy judges each pixel alone. This also asks that an object be evenly sure, and the rest evenly clear.
"""

import torch
from torch import Tensor

_TINY = 1e-10


def structure_errors(probabilities: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    """Three maps (B, H, W) -> (B): one minus the S-measure, with each map as one region and not as four."""
    share, covered = _mean(truth, weights), _mean(probabilities, weights)
    on_objects = _evenness(probabilities, weights * truth)
    on_background = _evenness(1 - probabilities, weights * (1 - truth))

    predicted, true = probabilities - covered, truth - share
    spread = (covered.square() + share.square()) * _mean(predicted.square() + true.square(), weights)
    similarity = 4 * covered * share * _mean(predicted * true, weights) / (spread + _TINY)

    errors = 1 - (share * on_objects + (1 - share) * on_background + similarity) / 2
    # Where the truth is all of one kind, the measure is the share that is right.
    return torch.where((share > 0) & (share < 1), errors, (covered - share).abs()).flatten()


def _evenness(values: Tensor, weights: Tensor) -> Tensor:
    """1 if all the values are 1, and less if they are lower or differ."""
    mean = _mean(values, weights)
    deviation = (_mean((values - mean).square(), weights) + 1e-6).sqrt()
    return 2 * mean / (mean.square() + 1 + deviation)


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum((1, 2), keepdim=True) / weights.sum((1, 2), keepdim=True).clamp(min=_TINY)
