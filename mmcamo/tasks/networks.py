"""Each task's model as a function from tensors to tensors, which is what gets compiled, exported and run."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class MaskNetwork(nn.Module):
    """(B, 3, H, W) -> logits (B, 1, H, W)"""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor]:
        # The method that testing calls, so that sliding windows and a head's own `predict` count here too.
        shape = images.shape[2:]
        logits = self.model.inference(images, [{"img_shape": shape, "ori_shape": shape}]).float()
        if self.model.out_channels == 2:
            logits = logits[:, 1:] - logits[:, :1]
        return (logits,)


class WithProbabilities(nn.Module):
    """A MaskNetwork that gives its probabilities first, and then its logits."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        (logits,) = self.network(images)
        return logits.sigmoid(), logits


class InstanceNetwork(nn.Module):
    """(B, 3, H, W), twice for DCNet -> class logits (B, N, classes + 1) and mask logits (B, N, H / 4, W / 4)"""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor, camouflage: Tensor | None = None) -> tuple[Tensor, Tensor]:
        features = self.model.extract_feat(images) if camouflage is None else self.model.features(images, camouflage)
        classes, masks = self.model.panoptic_head(features, None)
        return classes[-1].float(), masks[-1].float()


def as_tensors(arrays: Sequence[np.ndarray]) -> tuple[Tensor, ...]:
    return tuple(torch.from_numpy(array) for array in arrays)


@torch.no_grad()
def run_network(network: nn.Module, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
    """On the CPU in float32: the result that every other runtime is held to."""
    return [output.numpy() for output in network(*as_tensors(inputs))]
