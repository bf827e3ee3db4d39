"""From a resized photo to a network's inputs, as the model's data preprocessor does it in testing."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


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
    inputs: list[np.ndarray]  # each (H, W, 3), padded
    shape: tuple[int, int]  # the resized photo's, without padding

    @property
    def padded_shape(self) -> tuple[int, int]:
        height, width, _ = self.inputs[0].shape
        return height, width


def normalise_and_pad(resized: np.ndarray, preprocess: PreprocessSpec) -> Prepared:
    """`resized` is (H, W, 3) RGB bytes."""
    if preprocess.channel_order == "BGR":
        resized = resized[..., ::-1]
    images = [resized.astype(np.float32, order="C")]
    if preprocess.camouflage:
        images.append(_camouflage_of(images[0], preprocess.camouflage))
    height, width = resized.shape[:2]
    # Repeated along a row, so that the arithmetic does not run three values at a time.
    mean, std = (np.tile(np.array(values, np.float32), (width, 1)) for values in (preprocess.mean, preprocess.std))
    padding = ((0, -height % preprocess.pad_to), (0, -width % preprocess.pad_to), (0, 0))
    return Prepared([np.pad((image - mean) / std, padding) for image in images], (height, width))


def _camouflage_of(pixels: np.ndarray, source: str) -> np.ndarray:
    """(H, W, 3) -> the same, by the function that the model itself uses in testing."""
    import torch

    from mmcamo.nn.fourier import camouflage_image

    planes = torch.from_numpy(pixels).permute(2, 0, 1).contiguous()
    return camouflage_image(planes, source).permute(1, 2, 0).contiguous().numpy()


def batched(photos: list[Prepared]) -> list[np.ndarray]:
    """Each input as (B, 3, H, W), channels last."""
    return [np.stack(images).transpose(0, 3, 1, 2) for images in zip(*(each.inputs for each in photos), strict=True)]
