"""A report's pictures of the worst cases."""

import glob
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mmcamo.data import rle
from mmcamo.data.discovery.words import role_of
from mmcamo.data.images.drawing import mistakes, overlay, thumbnail
from mmcamo.data.images.photos import PICTURE_SUFFIXES, encode_picture, read_image
from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import Sample
from mmcamo.scoring.measures.coco_ap import InstanceScores
from mmcamo.scoring.measures.map_scores import stretched
from mmcamo.scoring.measures.set_scores import SetScores
from mmcamo.scoring.summaries import Scores
from mmcamo.support.errors import UserError, counted

_CASES = 6
_SIZE = 320  # pixels along a panel's longer side


class WorstCase(NamedTuple):
    name: str
    figures: str
    panels: dict[str, bytes]  # JPEG files, by their labels


def worst_cases(scores: Scores) -> list[WorstCase]:
    return _worst_maps(scores) if isinstance(scores, SetScores) else _worst_instances(scores)


def _worst_maps(scores: SetScores) -> list[WorstCase]:
    figures, cases = scores.by_image(), []
    for index in np.argsort(figures["S"], kind="stable")[:_CASES]:
        case = scores.cases[index]
        if case.sample and case.map:
            truth, (grey, predicted) = read_labels(case.sample) == 1, case.map.read()
            photo = _photo(case.sample)
            panels = {
                "Photo": photo,
                "Truth": thumbnail(truth * np.uint8(255), _SIZE),
                "Prediction": thumbnail(stretched(grey / 255), _SIZE),
                "Mistakes": mistakes(_background(photo, truth.shape), truth, predicted),
            }
            text = f"structure measure {figures['S'][index]:.3f}, mean absolute error {figures['MAE'][index]:.3f}"
            cases.append(WorstCase(case.name, text, _encoded(panels)))
    return cases


def _worst_instances(scores: InstanceScores) -> list[WorstCase]:
    counts, cases = scores.by_image(), []
    for index in np.argsort(-(counts["missed"] + counts["false_alarms"]), kind="stable")[:_CASES]:
        image = scores.images[index]
        photo = _photo(image.sample)
        canvas = _background(photo, image.shape)
        # Each mask is reduced at once: a large photo may have hundreds of instances.
        truth = [resize_labels(rle.decode(each.rle), canvas.shape) for each in image.truth]
        predicted = [
            resize_labels(rle.decode(each.rle), canvas.shape) for each in image.detections if each.score >= 0.5
        ]
        unions = (np.any([np.zeros(canvas.shape[:2], bool), *masks], axis=0) for masks in (truth, predicted))
        panels = {
            "Photo": photo,
            "Truth": overlay(canvas, truth),
            "Prediction": overlay(canvas, predicted),
            "Mistakes": mistakes(canvas, *unions),
        }
        missed = f"{counts['missed'][index]} of {counted(counts['instances'][index], 'instance')} missed"
        text = f"{missed}, {counted(counts['false_alarms'][index], 'false alarm')}"
        cases.append(WorstCase(image.sample.name, text, _encoded(panels)))
    return cases


def _photo(sample: Sample) -> np.ndarray | None:
    path = sample.image or _photo_beside_mask(sample)
    try:
        return thumbnail(read_image(path, (_SIZE, _SIZE), sample.value_range), _SIZE) if path else None
    except UserError:
        return None  # the scores do not depend on it, and the page says that it is lacking


def _photo_beside_mask(sample: Sample) -> Path | None:
    """Where the truth was named as `CAMO/GT`, the photo of `CAMO/GT/a.png` is `CAMO/Imgs/a.jpg`."""
    if sample.mask is None:
        return None
    mask = sample.mask.absolute()
    masks = next((folder for folder in mask.parents if role_of(folder.name) == "masks"), mask.parent)
    folders = [folder for folder in masks.parent.glob("*") if role_of(folder.name) == "images"]
    if len(folders) != 1:
        return None
    twin = folders[0] / mask.relative_to(masks)
    paths = twin.parent.glob(f"{glob.escape(twin.stem)}.*")
    photos = [path for path in paths if path.stem == twin.stem and path.suffix.lower() in PICTURE_SUFFIXES]
    return photos[0] if len(photos) == 1 and photos[0] != mask else None


def _background(photo: np.ndarray | None, shape: tuple[int, ...]) -> np.ndarray:
    return thumbnail(np.full((*shape, 3), 40, np.uint8), _SIZE) if photo is None else photo


def _encoded(panels: dict[str, np.ndarray | None]) -> dict[str, bytes]:
    return {label: encode_picture(pixels, ".jpg") for label, pixels in panels.items() if pixels is not None}
