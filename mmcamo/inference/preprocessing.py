"""From a photo to a network's inputs, as testing does it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mmcamo.data.resizing import fit_photo, resize_photo
from mmcamo.nn.fourier import camouflage_image


@dataclass(frozen=True)
class Facts:
    """All that is needed around a network. An ONNX file keeps these in its metadata."""

    task: str  # "masks" or "instances"
    size: int
    classes: list[str]
    channel_order: str  # "RGB" or "BGR"
    mean: list[float]
    std: list[float]
    pad_to: int = 1
    camouflage: str | None = None  # what DCNet's second input shows


class Prepared(NamedTuple):
    inputs: list[Tensor]  # each (H, W, 3), padded
    shape: tuple[int, int]  # the resized photo's, without padding


def prepare(photo: np.ndarray, facts: Facts) -> Prepared:
    resized = resize_photo(photo, (facts.size,) * 2) if facts.task == "masks" else fit_photo(photo, facts.size)
    pixels = torch.from_numpy((resized[..., ::-1] if facts.channel_order == "BGR" else resized).astype(np.float32))
    images = [pixels]
    if facts.camouflage:
        images.append(camouflage_image(pixels.permute(2, 0, 1).contiguous(), facts.camouflage).permute(1, 2, 0))
    height, width = resized.shape[:2]
    # Repeated along a row, so that the arithmetic does not run three values at a time.
    mean, std = (torch.tensor(values).repeat(width, 1) for values in (facts.mean, facts.std))
    padding = (0, 0, 0, -width % facts.pad_to, 0, -height % facts.pad_to)
    return Prepared([F.pad((image.contiguous() - mean) / std, padding) for image in images], (height, width))


def batched(photos: list[Prepared]) -> list[Tensor]:
    """Each input as (B, 3, H, W), channels last."""
    return [torch.stack(images).permute(0, 3, 1, 2) for images in zip(*(each.inputs for each in photos), strict=True)]
