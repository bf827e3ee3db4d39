"""What `mmcamo explain` hands to a model's parts. A part with a method `explain(trace)` adds its own pictures."""

from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn

from mmcamo.nn.layers import resize
from mmcamo.support.colours import SKY_BLUE, YELLOW

Pictures = dict[str, list[tuple[str, np.ndarray]]]  # by the name of a file: the title and the RGB pixels of each panel
_SUBPIXEL_BITS = 4


class Trace:
    """Keeps what each module of a model took and gave, and draws on the photo what lies on the model's input.

    Args:
        model: The model, before it runs.
        photo: The photo to draw on.
        shape: The height and width of the photo in the model's input.
        padded_shape: Those of the whole input.
    """

    def __init__(
        self, model: nn.Module, photo: np.ndarray, shape: tuple[int, int], padded_shape: tuple[int, int]
    ) -> None:
        self.photo, self.shape, self.padded_shape = photo, shape, padded_shape
        self.inputs: dict[nn.Module, Any] = {}
        self.outputs: dict[nn.Module, Any] = {}
        for module in model.modules():
            module.register_forward_hook(self._record)

    def _record(self, module: nn.Module, inputs: Any, output: Any) -> None:
        self.inputs[module], self.outputs[module] = inputs, output

    def fitted(self, values: Tensor) -> np.ndarray:
        """One map over the padded input -> the same over the photo."""
        padded = resize(values.reshape(1, 1, *values.shape[-2:]), self.padded_shape)
        return resize(padded[..., : self.shape[0], : self.shape[1]], self.photo.shape[:2])[0, 0].numpy()

    def heat(self, values: Tensor) -> np.ndarray:
        """A heat map, stretched over its own range."""
        shown = self.fitted(values)
        low, high = np.percentile(shown, (1, 99.5))
        return self.tinted((shown - low) / max(high - low, 1e-12))

    def tinted(self, shares: np.ndarray) -> np.ndarray:
        """A heat map of values from 0 to 1, which have the photo's shape."""
        colours = cv2.applyColorMap((shares.clip(0, 1) * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
        return cv2.addWeighted(colours, 0.8, self.photo, 0.2, 0)

    def points(self, starts: Tensor, ends: Tensor) -> np.ndarray:
        """Dots at `ends`, with lines from `starts`; both (..., 2), from 0 to 1 across the padded input."""
        picture = self.photo // 2
        scale = np.divide(self.padded_shape, self.shape)[::-1] * self.photo.shape[1::-1] * 2**_SUBPIXEL_BITS
        places = [(each.reshape(-1, 2).numpy() * scale).astype(int).tolist() for each in (starts, ends)]
        for start, end in zip(*places, strict=True):
            cv2.line(picture, start, end, SKY_BLUE, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
            cv2.circle(picture, end, 24, YELLOW, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
        return picture
