"""Boxes to masks and instances: what `mmcamo outline` does."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from mmcamo.data.boxes import Box, BoxedPhoto
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.inference.copies import COPY_SUFFIXES, copy_photo
from mmcamo.inference.predictor import Predictor
from mmcamo.support.colours import COLOURS
from mmcamo.support.console import track
from mmcamo.support.errors import UserError, WriteError
from mmcamo.support.outputs import DATASET, Outputs

Window = tuple[slice, slice]
MARGIN = 0.15  # of a box's sides: the surroundings that the model is shown with it
THRESHOLD = 0.35  # below the usual half, since the box says that something is there
_LEAST_SHARE = 0.02  # of its box that an outline must fill to be believed
_OTHER_ANIMAL = 2.0  # how much weaker a box's claim is on an instance that fits the box less well than another


@dataclass
class Outlined:
    photos: int = 0
    boxes: int = 0
    kept: list[str] = field(default_factory=list)  # photos whose masks a person has corrected
    unseen: list[str] = field(default_factory=list)  # photos with a box in which the model sees nothing
    failures: list[UserError] = field(default_factory=list)


def outline(predictor: Predictor, photos: Sequence[BoxedPhoto], out: Path) -> Outlined:
    """Writes `images/`, `masks/` and `instances/` in `out`. A photo with no box gets empty ones."""
    outputs = Outputs(out, DATASET, [each.image for each in photos], predictor.fingerprint)
    records, tally, wanted, planned = outputs.records, Outlined(), [], []
    for each in photos:
        if any(path.exists() and records.written(path) and not records.untouched(path) for path in _labels(each, out)):
            tally.kept.append(each.name)
        else:
            wanted.append(each)
            planned += [*_labels(each, out), *_copies(each, out)]
    with outputs.claimed(planned):
        for each in track(wanted, "Outlining", len(wanted)):
            try:
                _outline_photo(predictor, each, outputs, tally)
            except WriteError:
                raise
            except UserError as error:
                tally.failures.append(error)
    return tally


def _labels(boxed: BoxedPhoto, out: Path) -> list[Path]:
    return [out / folder / f"{boxed.name}.png" for folder in ("masks", "instances")]


def _copies(boxed: BoxedPhoto, out: Path) -> list[Path]:
    """The names that the photo's copy may have."""
    return [out / "images" / (boxed.name + suffix) for suffix in COPY_SUFFIXES]


def _outline_photo(predictor: Predictor, boxed: BoxedPhoto, outputs: Outputs, tally: Outlined) -> None:
    photo = read_image(boxed.image, value_range=boxed.value_range or predictor.value_range)
    numbers = instances_in_boxes(predictor, photo, boxed.boxes)
    mask_file, instances_file = _labels(boxed, outputs.folder)
    for earlier in (mask_file, instances_file, *_copies(boxed, outputs.folder)):
        outputs.remove(earlier)
    if numbers is None:
        # An empty mask would teach a model that the animal is background.
        tally.unseen.append(boxed.name)
        return
    copy_photo(photo, boxed.image, outputs.folder / "images" / boxed.name, outputs)
    outputs.write_bytes(mask_file, encode_picture((numbers > 0).view(np.uint8) * np.uint8(255), ".png"))
    outputs.write_bytes(instances_file, _picture_of_numbers(numbers))
    tally.photos += 1
    tally.boxes += len(boxed.boxes)


def _picture_of_numbers(numbers: np.ndarray) -> bytes:
    """A PNG whose values are the numbers. Where they fit a palette, each shows in a colour."""
    if numbers.max() < 255:  # 255 would mean "ignore"
        picture = Image.fromarray(numbers.astype(np.uint8))
        picture.putpalette(np.resize(np.array(COLOURS, np.uint8), (254, 3)).tobytes().rjust(3 * 255, b"\0"))
    else:
        picture = Image.fromarray(numbers)
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def mask_in_boxes(predictor: Predictor, photo: np.ndarray, boxes: Sequence[Box]) -> np.ndarray | None:
    numbers = instances_in_boxes(predictor, photo, boxes)
    return None if numbers is None else numbers > 0


def instances_in_boxes(predictor: Predictor, photo: np.ndarray, boxes: Sequence[Box]) -> np.ndarray | None:
    """Each pixel's box, counting from 1, or 0. None if the model sees nothing in one of the boxes.

    Where boxes overlap, each is taken for a Gaussian bump, and a pixel goes to the highest. So a box wins near its
    middle, and a small box wins inside a large one.
    """
    numbers = np.zeros(photo.shape[:2], np.uint16)
    costs = np.full(photo.shape[:2], np.inf, np.float16)
    boxes = list(dict.fromkeys(boxes))  # the same box twice is one animal
    for number, box in enumerate(boxes, 1):
        inside, around = _window(box, 0, photo.shape), _window(box, MARGIN, photo.shape)
        if not numbers[inside].size:
            return None
        in_view = tuple(
            slice(part.start - view.start, part.stop - view.start) for part, view in zip(inside, around, strict=True)
        )
        seen, its_own = _seen(predictor, photo[around], (in_view[0], in_view[1]))
        if seen.mean() < _LEAST_SHARE:
            return None
        down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in seen.shape)
        cost = 2 * (down[:, None] ** 2 + across**2) + np.log(seen.size) + _OTHER_ANIMAL * ~its_own
        wins = seen & (cost < costs[inside])
        numbers[inside][wins], costs[inside][wins] = number, cost[wins]
    return numbers if np.bincount(numbers.ravel(), minlength=len(boxes) + 1)[1:].all() else None


def _seen(predictor: Predictor, view: np.ndarray, box: Window) -> tuple[np.ndarray, np.ndarray]:
    """Inside the box: the pixels of any animal, and those of the animal that the box is most likely for."""
    prediction = predictor.look_once(view, THRESHOLD)
    if prediction.probabilities is not None:
        seen = prediction.probabilities[box] > THRESHOLD
        return seen, seen
    seen = its_own = np.zeros(view.shape[:2], bool)[box]
    best_fit = 0.0
    for _, _, mask in prediction.instances:
        seen = seen | mask[box]
        # The IoU of its own box with the given one.
        shared, own = (np.prod(cv2.boundingRect(each.astype(np.uint8))[2:]) for each in (mask[box], mask))
        if (fit := shared / (own + seen.size - shared)) > best_fit:
            best_fit, its_own = fit, mask[box]
    return seen, its_own


def _window(box: Box, margin: float, shape: tuple[int, ...]) -> Window:
    def span(start: float, length: float, limit: int) -> slice:
        ends = round(start - margin * length), round(start + (1 + margin) * length)
        return slice(*(min(max(end, 0), limit) for end in ends))

    return span(box.y, box.height, shape[0]), span(box.x, box.width, shape[1])
