"""Score saved maps against one set."""

import cv2
import numpy as np

from mmcamo.data.images.resizing import resize_labels
from mmcamo.data.labels import read_labels
from mmcamo.data.maps import decide_map_form
from mmcamo.data.options import DatasetOptions
from mmcamo.data.sets import Sample
from mmcamo.scoring.measures.map_scores import MapScore, score_map
from mmcamo.scoring.measures.set_scores import Case, SetScores
from mmcamo.scoring.saved.predictions import Predictions
from mmcamo.scoring.saved.sources import SurveyMaps
from mmcamo.scoring.saved.written import SavedMap, maker_of
from mmcamo.support.console import track
from mmcamo.support.errors import UserError, counted
from mmcamo.support.parallel import in_threads, opencv_on_one_core

_Job = tuple[Sample, list[SavedMap]]


def refuse_mixed_maps(predictions: list[Predictions]) -> None:
    """Each method's maps must be one model's, as far as they tell."""
    first_maps: dict[str, dict[str, str]] = {}  # by method, then by maker
    for each in predictions:
        makers = first_maps.setdefault(each.method, {})
        for sample in each.truth.samples:
            path = each.matched[sample.name][0]
            if maker := maker_of(path):
                makers.setdefault(maker, str(path))
            if len(makers) > 1:
                problem = f"{' and '.join(makers.values())} come from different models or settings"
                raise UserError(problem, "Keep each model's maps in a folder of their own: <method>/<set>.")


def saved_maps(predictions: Predictions, options: DatasetOptions, notes: list[str]) -> dict[str, SavedMap]:
    """Each image's map, with the form in which to read it."""
    paths = {sample.name: predictions.matched[sample.name][0] for sample in predictions.truth.samples}
    maps = {name: SavedMap(path) for name, path in paths.items()}
    if isinstance(predictions.source, SurveyMaps):
        return maps
    foreign = {name: path for name, path in paths.items() if maker_of(path) is None}
    if foreign:
        form = decide_map_form(list(foreign.values()), options, predictions.source.path)
        maps.update({name: SavedMap(path, form) for name, path in foreign.items()})
        if form.note:
            notes.append(form.note)
    if 0 < len(foreign) < len(maps):
        first = next(iter(foreign.values()))
        notes.append(f"among the maps that `test` saved, {counted(len(foreign), 'map')} came from elsewhere: {first}")
    return maps


def score_maps(methods: list[Predictions], options: DatasetOptions, notes: list[str]) -> list[SetScores]:
    """All `methods` are for the same images, whose masks are then decoded once."""
    truth = methods[0].truth
    maps = [saved_maps(method, options, notes) for method in methods]
    work = [(sample, [each[sample.name] for each in maps]) for sample in truth.samples]
    scores = [SetScores() for _ in methods]
    with opencv_on_one_core():
        results = track(in_threads(_score_image, work), f"Scoring {truth.name}", len(work))
        for scored, (sample, saved) in zip(results, work, strict=True):
            for index, (score, resized) in enumerate(scored):
                scores[index].add(Case(sample.name, sample, saved[index]), score, resized)
    for method, each in zip(methods, scores, strict=True):
        if each.resized:
            notes.append(f"resized to their masks: {counted(each.resized, 'map')} in {method.source.path}")
    return scores


def _score_image(job: _Job) -> list[tuple[MapScore, bool]]:
    """For each method, the score and whether its map was resized."""
    sample, maps = job
    truth = read_labels(sample) == 1
    scored = []
    for saved in maps:
        grey, above_half = saved.read()
        resized = grey.shape != truth.shape
        if resized:
            as_saved = np.array_equal(above_half, grey > 127)
            grey = cv2.resize(grey, truth.shape[::-1], interpolation=cv2.INTER_LINEAR)
            above_half = grey > 127 if as_saved else resize_labels(above_half, truth.shape)
        scored.append((score_map(grey, truth, above_half), resized))
    return scored
