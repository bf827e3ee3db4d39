"""What a model found in one photo."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np

from mmcamo.data import rle
from mmcamo.data.images.drawing import caption, paint, thumbnail
from mmcamo.data.images.photos import encode_picture, write_picture
from mmcamo.data.images.resizing import resize_labels
from mmcamo.inference import counting
from mmcamo.support.colours import COLOURS, Colour
from mmcamo.support.errors import UserError

_MOST_CAPTIONS = 30


@dataclass
class Found:
    """One object. Only the part of its mask inside its box is kept."""

    score: float
    label: str
    box: tuple[int, int, int, int]  # x, y, width, height
    area: int
    patch: np.ndarray = field(repr=False)
    photo_shape: tuple[int, int] = field(repr=False)

    @classmethod
    def from_mask(cls, score: float, label: str, mask: np.ndarray) -> "Found":
        x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
        patch = mask[y : y + height, x : x + width].copy()
        return cls(score, label, (x, y, width, height), int(np.count_nonzero(patch)), patch, mask.shape[:2])

    @property
    def window(self) -> tuple[slice, slice]:
        x, y, width, height = self.box
        return np.s_[y : y + height, x : x + width]

    @property
    def mask(self) -> np.ndarray:
        mask = np.zeros(self.photo_shape, bool)
        mask[self.window] = self.patch
        return mask

    @property
    def rle(self) -> rle.Rle:
        return rle.encode_patch(self.patch, self.box[:2], self.photo_shape)


@dataclass
class Result:
    """`objects` come by falling score. `probabilities` are DPS-Net's, never stretched, and None for DCNet."""

    photo: np.ndarray = field(repr=False)  # RGB
    objects: list[Found]
    probabilities: np.ndarray | None = field(default=None, repr=False)
    source: Path | None = None
    runner_up: float = 0.0  # the score of the likeliest thing that did not count as an object
    looks: int = 1  # how many the model took

    @classmethod
    def from_instances(
        cls, photo: np.ndarray, objects: list[Found], min_area: int | None = None, runner_up: float = 0.0
    ) -> "Result":
        kept = [each for each in objects if each.area >= (min_area or 1)]
        return cls(photo, sorted(kept, key=lambda each: -each.score), runner_up=runner_up)

    @classmethod
    def from_probabilities(
        cls,
        photo: np.ndarray,
        probabilities: np.ndarray,
        threshold: float,
        label: str,
        min_area: int | None = None,
        tile: int | None = None,
        rules: int = counting.NEWEST_RULES,
        seen_closely: bool = False,
    ) -> "Result":
        """An object is scored by its mean probability. See `counting` for what makes one."""
        regions, runner_up = counting.count(probabilities, threshold, min_area, tile, rules, seen_closely)
        objects = [
            Found(each.score, label, each.box, each.area, each.patch, probabilities.shape[:2]) for each in regions
        ]
        return cls(photo, sorted(objects, key=lambda each: -each.score), probabilities, runner_up=runner_up)

    @property
    def score(self) -> float:
        """Whether anything is here: the best object's score, or for a blank how near it came to having one."""
        return self.objects[0].score if self.objects else self.runner_up

    @cached_property
    def mask(self) -> np.ndarray:
        """All objects together."""
        mask = np.zeros(self.photo.shape[:2], bool)
        for each in self.objects:
            mask[each.window] |= each.patch
        return mask

    def draw(self) -> np.ndarray:
        """The photo with each object tinted, outlined and scored, as RGB."""
        canvas = np.array(self.photo, order="C")
        for index, each in enumerate(self.objects):
            paint(canvas, each.patch, self._colour(index), strength=0.2, at=each.box[:2], casing=True)
        for index, each in enumerate(self.objects[:_MOST_CAPTIONS]):
            text = f"{each.score:.2f}" if each.label == "object" else f"{each.label} {each.score:.2f}"
            caption(canvas, text, each.box[:2], self._colour(index))
        return canvas

    def outlined(self, reduced: np.ndarray) -> np.ndarray:
        """A reduced copy of the photo with outlines that are drawn at its own size, and so stay visible."""
        canvas = np.array(reduced, order="C")
        scale = np.divide(canvas.shape[1::-1], self.photo.shape[1::-1])
        for index, each in enumerate(self.objects):
            x, y = np.multiply(each.box[:2], scale).astype(int).tolist()
            width, height = np.maximum(np.multiply(each.box[2:], scale), 1).astype(int).tolist()
            patch = np.ascontiguousarray(resize_labels(each.patch, (height, width)))
            paint(canvas, patch, self._colour(index), strength=0, at=(x, y), casing=True)
        return canvas

    def _colour(self, index: int) -> Colour:
        return COLOURS[index % len(COLOURS)] if self.probabilities is None else COLOURS[0]

    def save(self, path: str | Path) -> None:
        """Save the drawing."""
        path = Path(path)
        if self.source and path.exists() and self.source.exists() and path.samefile(self.source):
            raise UserError(f"{path} is the photo itself", "Choose another name.")
        write_picture(path, self.draw())

    def _repr_png_(self) -> bytes:
        return encode_picture(thumbnail(self.draw(), min(max(self.photo.shape[:2]), 800)), ".png")
