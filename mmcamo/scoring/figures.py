"""A report's pictures: curves, and the worst cases."""

import io
import warnings
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from mmcamo.console import printable
from mmcamo.data import rle
from mmcamo.data.drawing import comparison, mistakes, sheet, thumbnail
from mmcamo.data.images import encode_picture, read_grey, read_image
from mmcamo.data.labels import read_labels
from mmcamo.data.sets import Sample
from mmcamo.scoring.coco_ap import InstanceScores
from mmcamo.scoring.measures import stretched
from mmcamo.scoring.results import Scores
from mmcamo.scoring.set_scores import SetScores

_WORST, _SIZE = 6, 280


class Example(NamedTuple):
    name: str
    figures: str
    jpeg: bytes


def curves_png(methods: dict[str, Scores]) -> bytes:
    curves = {method: scores.curves() for method, scores in methods.items()}
    panels = [("recall", "precision"), *(("threshold", y) for y in "FE" if y in next(iter(curves.values())))]
    figure = Figure((3.6 * max(len(panels), 1.5), 3.4), dpi=130, layout="constrained")
    for axes, (x, y) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        lines = [axes.plot(each.get(x, np.arange(256)), each[y])[0] for each in curves.values()]
        axes.set(xlabel=x, ylabel=y if len(panels) > 1 else "precision at IoU 0.5", ylim=(0, 1.02))
        axes.set_xlim(0, 1 if x == "recall" else 255)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    for text in axes.legend(lines, [f" {printable(method)}" for method in methods], frameon=False).get_texts():
        text.set_parse_math(False)
    with warnings.catch_warnings(), io.BytesIO() as file:
        warnings.filterwarnings("ignore", "Glyph")  # a method's name may be in any script
        figure.savefig(file, format="png")
        return file.getvalue()


def worst_cases(scores: Scores) -> list[Example]:
    return _worst_maps(scores) if isinstance(scores, SetScores) else _worst_instances(scores)


def _photo(sample: Sample, shape: tuple[int, ...]) -> np.ndarray:
    photo = read_image(sample.image, (_SIZE, _SIZE)) if sample.image else np.full((*shape, 3), 40, np.uint8)
    return thumbnail(photo, _SIZE)


def _worst_maps(scores: SetScores) -> list[Example]:
    figures, examples = scores.by_image(), []
    for index in np.argsort(figures["S"], kind="stable")[:_WORST]:
        case = scores.cases[index]
        if case.sample and case.map:
            truth, grey = read_labels(case.sample) == 1, stretched(read_grey(case.map) / 255)
            photo = _photo(case.sample, truth.shape)
            panels = [photo] if case.sample.image else []
            panels += [thumbnail(np.dstack([grey] * 3), _SIZE), mistakes(photo, truth, grey > 127)]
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
        truth = [rle.decode(each.rle) for each in image.truth]
        found = [rle.decode(each.rle) for each in image.found if each.score >= 0.5]
        unions = (np.any([np.zeros(image.shape, bool), *masks], axis=0) for masks in (truth, found))
        picture = np.hstack([comparison(photo, truth, found), mistakes(photo, *unions)])
        text = f"{counts['missed'][index]} missed, {counts['false_alarms'][index]} false alarms"
        examples.append(Example(image.sample.name, text, encode_picture(picture, ".jpg")))
    return examples
