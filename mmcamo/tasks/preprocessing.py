"""From a photo to a network's inputs, as the model's pipeline and data preprocessor do it in testing."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from mmcamo.tasks.resize_steps import OUR_RESIZES, StockResize


@dataclass(frozen=True)
class PreprocessSpec:
    """What happens to a photo before the network. `ModelSpec.preprocess` derives it from the model's config."""

    size: int  # with a stock Resize, the longer side of its scale
    channel_order: str  # "RGB" or "BGR"
    mean: list[float]
    std: list[float]
    pad_to: int = 1  # each side is padded to a multiple of this
    camouflage: str | None = None  # what DCNet's second input shows: "amplitude", "phase" or "photo"
    align_corners: bool = False  # of the bilinear resize from the network's map back to the photo
    # Stored surveys know their model by the repr of the fields above.
    resize_step: str = field(default="ResizePhoto", repr=False)
    stock_resize: StockResize | None = field(default=None, repr=False)  # takes the place of `resize_step`

    def resize(self, photo: np.ndarray) -> np.ndarray:
        if self.stock_resize:
            return self.stock_resize.resize(photo)
        return OUR_RESIZES[self.resize_step].resize(photo, self.size)

    @property
    def has_one_shape(self) -> bool:
        """Whether every photo reaches the network in the same shape."""
        return (self.stock_resize or OUR_RESIZES[self.resize_step]).has_one_shape

    @property
    def resize_in_words(self) -> str:
        if self.stock_resize:
            return "as mmcv's Resize and Pad do, with the settings in stock_resize"
        return OUR_RESIZES[self.resize_step].in_words


class Prepared(NamedTuple):
    inputs: list[np.ndarray]  # each (H, W, 3), padded
    shape: tuple[int, int]  # the resized photo's, without padding

    @property
    def padded_shape(self) -> tuple[int, int]:
        height, width, _ = self.inputs[0].shape
        return height, width


def normalise_and_pad(resized: np.ndarray, preprocess: PreprocessSpec) -> Prepared:
    """`resized` is (H, W, 3) RGB bytes."""
    photo = preprocess.stock_resize.pad(resized) if preprocess.stock_resize else resized
    if preprocess.channel_order == "BGR":
        photo = photo[..., ::-1]
    images = [photo.astype(np.float32, order="C")]
    height, width = resized.shape[:2]
    if preprocess.camouflage:
        images.append(_camouflage_of(images[0][:height, :width], preprocess.camouflage))
    rows, columns = (side + -side % preprocess.pad_to for side in photo.shape[:2])
    return Prepared([_normalised(image, rows, columns, preprocess) for image in images], (height, width))


def _normalised(image: np.ndarray, rows: int, columns: int, preprocess: PreprocessSpec) -> np.ndarray:
    """And then padded with zeros to this many rows and columns."""
    height, width = image.shape[:2]
    # Repeated along a row, so that the arithmetic does not run three values at a time.
    mean, std = (np.tile(np.array(values, np.float32), (width, 1)) for values in (preprocess.mean, preprocess.std))
    return np.pad((image - mean) / std, ((0, rows - height), (0, columns - width), (0, 0)))


def _camouflage_of(pixels: np.ndarray, source: str) -> np.ndarray:
    """(H, W, 3) -> the same, by the function that the model itself uses in testing."""
    import torch

    from mmcamo.nn.fourier import camouflage_image

    planes = torch.from_numpy(pixels).permute(2, 0, 1).contiguous()
    return camouflage_image(planes, source).permute(1, 2, 0).contiguous().numpy()


def batched(photos: list[Prepared]) -> list[np.ndarray]:
    """Each input as (B, 3, H, W), channels last."""
    return [np.stack(images).transpose(0, 3, 1, 2) for images in zip(*(each.inputs for each in photos), strict=True)]
