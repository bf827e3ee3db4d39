"""Boxes to masks: what `mmcamo outline` does."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from mmcamo.data.boxes import Box, BoxedPhoto
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.inference.copies import COPY_SUFFIXES, copy_photo
from mmcamo.inference.predictor import Predictor
from mmcamo.support.console import track
from mmcamo.support.errors import UserError, WriteError
from mmcamo.support.outputs import DATASET, Outputs

MARGIN = 0.15  # of a box's sides: the surroundings that the model is shown with it
THRESHOLD = 0.35  # below the usual half, since the box says that something is there
_LEAST_SHARE = 0.02  # of its box that an outline must fill to be believed


@dataclass
class Outlined:
    photos: int = 0
    boxes: int = 0
    kept: list[str] = field(default_factory=list)  # photos whose masks a person has corrected
    unseen: list[str] = field(default_factory=list)  # photos with a box in which the model sees nothing
    failures: list[UserError] = field(default_factory=list)


def outline(predictor: Predictor, photos: Sequence[BoxedPhoto], out: Path) -> Outlined:
    """Writes `images/` and `masks/` in `out`. A photo with no box gets an empty mask."""
    if not predictor.spec.task.gives_probabilities:
        raise UserError("outlines need a model of masks, not of instances", "Use camo-base, or a DPS-Net of your own.")
    outputs = Outputs(out, DATASET, [each.image for each in photos], predictor.fingerprint, lambda path: False)
    tally, wanted, planned = Outlined(), [], []
    for each in photos:
        mask, *copies = _files_of(each, out)
        if mask.exists() and outputs.records.written(mask) and not outputs.records.untouched(mask):
            tally.kept.append(each.name)
        else:
            wanted.append(each)
            planned += [mask, *copies]
    with outputs.claimed(planned):
        for each in track(wanted, "Outlining", len(wanted)):
            try:
                _outline_photo(predictor, each, outputs, tally)
            except WriteError:
                raise
            except UserError as error:
                tally.failures.append(error)
    return tally


def _files_of(boxed: BoxedPhoto, out: Path) -> list[Path]:
    """Its mask, then the names that its copy may have."""
    return [out / "masks" / f"{boxed.name}.png", *(out / "images" / (boxed.name + each) for each in COPY_SUFFIXES)]


def _outline_photo(predictor: Predictor, boxed: BoxedPhoto, outputs: Outputs, tally: Outlined) -> None:
    photo = read_image(boxed.image, value_range=boxed.value_range or predictor.value_range)
    mask = mask_in_boxes(predictor, photo, boxed.boxes)
    files = _files_of(boxed, outputs.folder)
    for earlier in files:
        outputs.remove(earlier)
    if mask is None:
        # An empty mask would teach a model that the animal is background.
        tally.unseen.append(boxed.name)
        return
    copy_photo(photo, boxed.image, outputs.folder / "images" / boxed.name, outputs)
    picture = encode_picture(mask.view(np.uint8) * np.uint8(255), ".png")
    outputs.write_bytes(files[0], picture)
    tally.photos += 1
    tally.boxes += len(boxed.boxes)


def mask_in_boxes(predictor: Predictor, photo: np.ndarray, boxes: Sequence[Box]) -> np.ndarray | None:
    """None if the model sees nothing in one of the boxes."""
    mask = np.zeros(photo.shape[:2], bool)
    for box in boxes:
        inside, around = _window(box, 0, photo.shape), _window(box, MARGIN, photo.shape)
        if not mask[inside].size:
            return None
        probabilities = np.zeros(photo.shape[:2], np.float32)
        probabilities[around] = predictor(photo[around]).probabilities
        found = probabilities[inside] > THRESHOLD
        if found.mean() < _LEAST_SHARE:
            return None
        mask[inside] |= found
    return mask


def _window(box: Box, margin: float, shape: tuple[int, ...]) -> tuple[slice, slice]:
    def span(start: float, length: float, limit: int) -> slice:
        ends = round(start - margin * length), round(start + (1 + margin) * length)
        return slice(*(min(max(end, 0), limit) for end in ends))

    return span(box.y, box.height, shape[0]), span(box.x, box.width, shape[1])
