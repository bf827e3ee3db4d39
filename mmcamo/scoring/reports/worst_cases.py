"""A report's pictures of the worst cases."""

from typing import NamedTuple

import numpy as np

from mmcamo.data import rle
from mmcamo.data.images.drawing import comparison, mistakes, sheet, thumbnail
from mmcamo.data.images.photos import encode_picture, read_image
from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import Sample
from mmcamo.scoring.measures.coco_ap import InstanceScores
from mmcamo.scoring.measures.map_scores import stretched
from mmcamo.scoring.measures.set_scores import SetScores
from mmcamo.scoring.results import Scores

_WORST, _SIZE = 6, 280


class Example(NamedTuple):
    name: str
    figures: str
    jpeg: bytes


def worst_cases(scores: Scores) -> list[Example]:
    return _worst_maps(scores) if isinstance(scores, SetScores) else _worst_instances(scores)


def _photo(sample: Sample, shape: tuple[int, ...]) -> np.ndarray:
    photo = (
        read_image(sample.image, (_SIZE, _SIZE), sample.value_range)
        if sample.image
        else np.full((*shape, 3), 40, np.uint8)
    )
    return thumbnail(photo, _SIZE)


def _worst_maps(scores: SetScores) -> list[Example]:
    figures, examples = scores.by_image(), []
    for index in np.argsort(figures["S"], kind="stable")[:_WORST]:
        case = scores.cases[index]
        if case.sample and case.map:
            truth, (grey, found) = read_labels(case.sample) == 1, case.map.read()
            photo = _photo(case.sample, truth.shape)
            panels = [photo] if case.sample.image else []
            panels += [thumbnail(np.dstack([stretched(grey / 255)] * 3), _SIZE), mistakes(photo, truth, found)]
            picture = encode_picture(sheet([("", panel) for panel in panels], 3), ".jpg")
            examples.append(
                Example(case.name, f"S {figures['S'][index]:.3f}, MAE {figures['MAE'][index]:.3f}", picture)
            )
    return examples


def _worst_instances(scores: InstanceScores) -> list[Example]:
    counts, examples = scores.by_image(), []
    for index in np.argsort(-(counts["missed"] + counts["false_alarms"]), kind="stable")[:_WORST]:
        image = scores.images[index]
        photo = _photo(image.sample, image.shape)
        # At the thumbnail's size at once: a large photo may have hundreds of instances.
        truth = [resize_labels(rle.decode(each.rle), photo.shape) for each in image.truth]
        found = [resize_labels(rle.decode(each.rle), photo.shape) for each in image.found if each.score >= 0.5]
        unions = (np.any([np.zeros(photo.shape[:2], bool), *masks], axis=0) for masks in (truth, found))
        picture = np.hstack([comparison(photo, truth, found), mistakes(photo, *unions)])
        text = f"{counts['missed'][index]} missed, {counts['false_alarms'][index]} false alarms"
        examples.append(Example(image.sample.name, text, encode_picture(picture, ".jpg")))
    return examples
