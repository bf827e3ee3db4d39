"""From a resized photo to a network's inputs, as the model's data preprocessor does it in testing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcamo.nn.fourier import camouflage_image


@dataclass(frozen=True)
class PreprocessSpec:
    """What happens to a photo before the network. `ModelSpec.preprocess` derives it from the model's config."""

    size: int
    channel_order: str  # "RGB" or "BGR"
    mean: list[float]
    std: list[float]
    pad_to: int = 1  # each side is padded to a multiple of this
    camouflage: str | None = None  # what DCNet's second input shows: "amplitude", "phase" or "photo"
    align_corners: bool = False  # of the bilinear resize from the network's map back to the photo


class Prepared(NamedTuple):
    inputs: list[Tensor]  # each (H, W, 3), padded
    shape: tuple[int, int]  # the resized photo's, without padding

    @property
    def padded_shape(self) -> tuple[int, int]:
        height, width, _ = self.inputs[0].shape
        return height, width


def normalise_and_pad(resized: np.ndarray, preprocess: PreprocessSpec) -> Prepared:
    """`resized` is (H, W, 3) RGB bytes."""
    if preprocess.channel_order == "BGR":
        resized = resized[..., ::-1]
    pixels = torch.from_numpy(resized.astype(np.float32))
    images = [pixels]
    if preprocess.camouflage:
        images.append(camouflage_image(pixels.permute(2, 0, 1).contiguous(), preprocess.camouflage).permute(1, 2, 0))
    height, width = resized.shape[:2]
    # Repeated along a row, so that the arithmetic does not run three values at a time.
    mean = torch.tensor(preprocess.mean).repeat(width, 1)
    std = torch.tensor(preprocess.std).repeat(width, 1)
    padding = (0, 0, 0, -width % preprocess.pad_to, 0, -height % preprocess.pad_to)
    return Prepared([F.pad((image.contiguous() - mean) / std, padding) for image in images], (height, width))


def batched(photos: list[Prepared]) -> list[Tensor]:
    """Each input as (B, 3, H, W), channels last."""
    return [torch.stack(images).permute(0, 3, 1, 2) for images in zip(*(each.inputs for each in photos), strict=True)]
