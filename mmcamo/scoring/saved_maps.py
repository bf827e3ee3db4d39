"""Score folders of saved maps against one set."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mmcamo.console import track
from mmcamo.data.images import read_grey
from mmcamo.data.labels import labels_of, load_upright_mask, read_labels
from mmcamo.data.masks import MaskFacts, MaskForm, decide_form, load_mask, mask_facts, value_form
from mmcamo.data.pairing import doubled_names, match_names
from mmcamo.data.sets import DatasetOptions, Sample
from mmcamo.errors import UserError, first_few
from mmcamo.parallel import in_processes
from mmcamo.scoring.measures import MapScore, score_map
from mmcamo.scoring.predictions import Predictions
from mmcamo.scoring.set_scores import Case, SetScores

_Job = tuple[Sample, list[Path]]


class _Scored(NamedTuple):
    facts: MaskFacts | None
    maps: list[tuple[MapScore, bool, int]]  # for each method: the score, whether the map was resized, and its peak


def score_maps(methods: list[Predictions], reading: DatasetOptions, jobs: int | None, notes: list[str]) -> list[SetScores]:
    """All `methods` are for one set, whose masks are then decoded once."""
    truth = methods[0].truth
    paths = [_paths(method, notes) for method in methods]
    work = [(sample, [each[sample.name] for each in paths]) for sample in truth.samples]

    # The form is the whole set's, but a pass just to learn it would double the decoding. So guess it from a few
    # masks, gather the facts of all while scoring, and score again in the rare case that they say otherwise.
    few = [mask_facts(load_mask(sample.mask)) for sample in truth.samples[:3] if sample.mask]
    guess = (value_form(few, reading.object_is == "dark"), [False] * len(methods))
    scores, facts, peaks = _score_all(work, *guess, truth.name, jobs)
    settled = (decide_form(facts, reading.object_is, str(truth.source)), [peak == 1 for peak in peaks])
    if settled != guess:
        scores, _, _ = _score_all(work, *settled, truth.name, jobs)
    for method, scored, binary in zip(methods, scores, settled[1], strict=True):
        if binary:
            notes.append(f"the maps in {method.source} hold only 0 and 1, so 1 is read as object")
        if scored.resized:
            notes.append(f"{scored.resized} maps in {method.source} were resized to their masks")
    return scores


def _paths(method: Predictions, notes: list[str]) -> dict[str, Path]:
    assert method.maps is not None
    names = [sample.name for sample in method.truth.samples]
    matched = match_names(set(names), method.maps)
    if missing := [name for name in names if name not in matched]:
        problem = f"{len(missing)} of {len(names)} masks of {method.truth.name} have no map in {method.source}"
        raise UserError(
            f"{problem}: {first_few(missing)}", "Add them: a mean of the rest would not be the set's score."
        )
    for doubled in doubled_names(matched.values()):
        raise doubled
    if spare := len(method.maps) - len(matched):
        notes.append(f"{spare} maps in {method.source} have no mask and are not scored")
    return {name: paths[0] for name, paths in matched.items()}


def _score_all(
    work: list[_Job], form: MaskForm, binary: list[bool], name: str, jobs: int | None
) -> tuple[list[SetScores], list[MaskFacts], list[int]]:
    scores, facts, peaks = [SetScores() for _ in binary], [], [0] * len(binary)
    work = [(replace(sample, form=form), paths) for sample, paths in work]
    results = in_processes(partial(_score_one, binary), work, jobs)
    for scored, (sample, paths) in zip(track(results, f"Scoring {name}", len(work)), work, strict=True):
        facts += [scored.facts] if scored.facts else []
        for index, (score, resized, peak) in enumerate(scored.maps):
            scores[index].add(Case(sample.name, sample, paths[index]), score, resized)
            peaks[index] = max(peaks[index], peak)
    return scores, facts, peaks


def _score_one(binary: list[bool], job: _Job) -> _Scored:
    sample, paths = job
    mask = load_upright_mask(sample) if sample.mask else None
    truth = (labels_of(sample, mask) if mask else read_labels(sample)) == 1
    maps = []
    for path, zero_or_one in zip(paths, binary, strict=True):
        grey = read_grey(path)
        fitted = fit_map(grey * np.uint8(255) if zero_or_one else grey, truth.shape)
        maps.append((score_map(fitted, truth), grey.shape != truth.shape, int(grey.max())))
    return _Scored(mask_facts(mask) if mask else None, maps)


def fit_map(grey: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return grey if grey.shape == shape else cv2.resize(grey, shape[::-1], interpolation=cv2.INTER_LINEAR)
