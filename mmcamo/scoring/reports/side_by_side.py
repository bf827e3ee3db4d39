"""Photo, truth and each method side by side, as papers show them: what `mmcamo figure` does."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from mmcamo.data import rle
from mmcamo.data.images.drawing import paint
from mmcamo.data.images.photos import plain_name, read_image
from mmcamo.data.images.resizing import fitted_shape, resize_labels, resize_photo
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import Sample
from mmcamo.scoring.evaluate import Evaluation
from mmcamo.scoring.measures.coco_ap import ImageInstances, InstanceScores
from mmcamo.scoring.measures.map_scores import stretched
from mmcamo.scoring.reports.curves import PRINT_STYLE, encode_figure
from mmcamo.scoring.reports.tables import one_line
from mmcamo.scoring.saved.seeds import group_by_seed
from mmcamo.scoring.saved.written import SavedMap
from mmcamo.scoring.summaries import Results, Scores, by_set
from mmcamo.support.colours import COLOURS
from mmcamo.support.errors import UserError, first_few

_PIXELS = 480  # along a panel's longer side
_PAGE, _WIDEST_PANEL, _GAP, _HEADING = 7.0, 1.4, 0.03, 0.2  # inches; the page is two columns of a paper


class Choice(NamedTuple):
    set_name: str
    image: str


def first_seeds(evaluation: Evaluation, methods: Sequence[str] | None) -> Evaluation:
    """Only the methods to show, in their order. Of several seeds the first stands for its method."""
    runs = list(dict.fromkeys(each.method for each in evaluation.predictions))
    first = {method: members[0] for method, members in group_by_seed(runs).items()}
    known = {**{run: run for run in runs}, **first}
    if unknown := [method for method in methods or () if method not in known]:
        raise UserError(f"there is no method {first_few(unknown)}", f"Choose from {', '.join(known)}.")
    shown = [
        each._replace(method=method)
        for method in methods or first
        for each in evaluation.predictions
        if each.method == known[method]
    ]
    return replace(evaluation, predictions=shown)


def named_images(evaluation: Evaluation, names: Sequence[str]) -> list[Choice]:
    """A name is an image's, with or without its extension, and with `<set>/` in front where two sets have it."""
    spellings = defaultdict(set)
    for each in evaluation.predictions:
        for sample in each.truth.samples:
            for spelling in (sample.name, f"{each.truth.name}/{sample.name}", sample.name.rpartition("/")[2]):
                spellings[spelling.casefold()].add(Choice(each.truth.name, sample.name))
    chosen = []
    for name in names:
        key = plain_name(name).casefold()
        matches = sorted(spellings[key] or spellings[key.removesuffix(PurePosixPath(key).suffix)])
        matches = [each for each in matches if f"{each.set_name}/{each.image}".casefold() == key] or matches
        if not matches:
            example = evaluation.predictions[0].truth.samples[0].name
            raise UserError(f"no image with predictions is named {name}", f"Give names such as {example}.")
        if len(matches) > 1:
            whole_names = first_few([f"{each.set_name}/{each.image}" for each in matches])
            raise UserError(f"several images are named {name}", f"Give one of {whole_names}.")
        chosen.append(matches[0])
    return chosen


def only(evaluation: Evaluation, chosen: list[Choice]) -> Evaluation:
    """So that no other image is scored."""
    kept = []
    for each in evaluation.predictions:
        if samples := tuple(sample for sample in each.truth.samples if (each.truth.name, sample.name) in chosen):
            kept.append(each._replace(truth=replace(each.truth, samples=samples)))
    return replace(evaluation, predictions=kept)


def most_different(results: Results, count: int) -> list[Choice]:
    """The images with the widest gap between the best and the worst method. Of one method, its worst."""
    gaps = {}
    for name, methods in by_set(results).items():
        by_image = defaultdict(list)
        for scores in methods.values():
            for image, quality in zip(scores.names, _quality(scores), strict=True):
                by_image[image].append(quality)
        for image, values in by_image.items():
            gaps[Choice(name, image)] = max(values) - min(values) if len(results) > 1 else -values[0]
    return sorted(gaps, key=lambda choice: -gaps[choice])[:count]


def _quality(scores: Scores) -> np.ndarray:
    figures = scores.by_image()
    return -(figures["missed"] + figures["false_alarms"]) if isinstance(scores, InstanceScores) else figures["S"]


def draw_side_by_side(results: Results, chosen: list[Choice], suffix: str) -> bytes:
    headings = ["Photo", "Truth", *map(one_line, results)]
    rows = [_panels(results, choice) for choice in chosen]
    if all(row[0] is None for row in rows):  # the truth is masks alone
        headings, rows = headings[1:], [row[1:] for row in rows]
    panel = min(_WIDEST_PANEL, (_PAGE + _GAP) / len(headings) - _GAP)
    shapes = [next(each for each in row if each is not None).shape for row in rows]
    heights = [panel * min(shape[0] / shape[1], 1.5) for shape in shapes]
    width, height = len(headings) * (panel + _GAP) - _GAP, sum(heights) + _GAP * (len(rows) - 1) + _HEADING

    with matplotlib.rc_context(PRINT_STYLE):
        figure = Figure((width, height))
        top = height - _HEADING
        # A letter is about 0.6 of the font's size wide, and the size is in 72nds of an inch.
        font_size = min(9, panel * 72 / (0.6 * max(map(len, headings))))
        for column, heading in enumerate(headings):
            middle = column * (panel + _GAP) + panel / 2
            figure.text(middle / width, (top + 0.06) / height, heading, ha="center", size=font_size)
        for row, row_height in zip(rows, heights, strict=True):
            for column, picture in enumerate(row):
                if picture is not None:
                    left, bottom = column * (panel + _GAP), top - row_height
                    axes = figure.add_axes((left / width, bottom / height, panel / width, row_height / height))
                    axes.imshow(picture if picture.ndim == 3 else np.dstack([picture] * 3))
                    axes.set_axis_off()
            top -= row_height + _GAP
        return encode_figure(figure, suffix, dpi=300)


def _panels(results: Results, choice: Choice) -> list[np.ndarray | None]:
    """The photo, the truth, and each method's. None stands for one that there is not."""
    maps: dict[str, SavedMap] = {}
    instances: dict[str, ImageInstances] = {}
    for method, scores in by_set(results)[choice.set_name].items():
        if choice.image in scores.names:
            position = scores.names.index(choice.image)
            if isinstance(scores, InstanceScores):
                instances[method] = scores.images[position]
                sample: Sample | None = instances[method].sample
            elif saved := scores.cases[position].map:
                maps[method], sample = saved, scores.cases[position].sample
    assert sample is not None
    mask = read_labels(sample) == 1
    shape = fitted_shape(mask.shape, _PIXELS)
    photo = resize_photo(read_image(sample.image, shape, sample.value_range), shape) if sample.image else None

    if maps:
        truth = resize_photo(mask * np.uint8(255), shape)
        # Stretched, as they are for the scores.
        drawn = {method: resize_photo(stretched(saved.read()[0] / 255), shape) for method, saved in maps.items()}
    else:
        canvas = np.zeros((*shape, 3), np.uint8) if photo is None else photo
        truth = _outlined(canvas, [each.rle for each in next(iter(instances.values())).truth])
        drawn = {
            method: _outlined(canvas, [each.rle for each in image.detections if each.score >= 0.5])
            for method, image in instances.items()
        }
    return [photo, truth, *(drawn.get(method) for method in results)]


def _outlined(photo: np.ndarray, masks: list[rle.Rle]) -> np.ndarray:
    """Strong colours on a dimmed photo, so that they show in a small print."""
    canvas = np.ascontiguousarray(photo // 2)
    for index, mask in enumerate(masks):
        paint(canvas, resize_labels(rle.decode(mask), photo.shape), COLOURS[index % len(COLOURS)], strength=0.8)
    return canvas
