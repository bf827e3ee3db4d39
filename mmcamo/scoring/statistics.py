"""How far a set's figures would move on other images like them, and how they split by kind of object."""

import itertools
import re
from collections.abc import Callable, Sequence

import numpy as np

from mmcamo.scoring.results import Results, Scores, by_set
from mmcamo.scoring.set_scores import SetScores
from mmcamo.scoring.tables import Cell, Table, figure, grouped_table

RESAMPLES = 1000
_AT_ONCE = 50


def resampled(scores: Scores, seed: int) -> dict[str, np.ndarray]:
    """Each measure on sets drawn with replacement. One seed draws the same images for every method."""
    random, count = np.random.default_rng(seed), len(scores)
    chunks = [
        scores.weighted(random.multinomial(count, np.full(count, 1 / count), _AT_ONCE))
        for _ in range(RESAMPLES // _AT_ONCE)
    ]
    return {measure: np.concatenate([chunk[measure] for chunk in chunks]) for measure in chunks[0]}


def interval(draws: np.ndarray) -> list[float | None]:
    draws = draws[~np.isnan(draws)]
    return np.percentile(draws, (2.5, 97.5)).tolist() if len(draws) else [None, None]


def interval_tables(results: Results, seed: int = 0, measures: Sequence[str] | None = None) -> tuple[Table, Table]:
    """95% bootstrap intervals of each figure, and paired ones of the difference between each two methods."""
    single = Table("95% intervals", ["Set", "Method", "Measure", "Score", "Low", "High"], 3)
    paired = Table(
        "Paired differences, 95% intervals", ["Set", "Method", "Less", "Measure", "Difference", "Low", "High"], 4
    )
    for name, methods in by_set(results).items():
        draws = {method: resampled(scores, seed) for method, scores in methods.items()}
        values = {method: scores.summary() for method, scores in methods.items()}
        wanted = [measure for measure in next(iter(draws.values())) if measures is None or measure in measures]
        for method, measure in itertools.product(methods, wanted):
            figures = [values[method][measure], *interval(draws[method][measure])]
            single.rows.append([*map(Cell, (name, method, measure)), *map(figure, figures)])
        for (first, second), measure in itertools.product(itertools.combinations(methods, 2), wanted):
            a, b = values[first][measure], values[second][measure]
            if a is not None and b is not None and methods[first].names == methods[second].names:
                figures = [a - b, *interval(draws[first][measure] - draws[second][measure])]
                paired.rows.append([*map(Cell, (name, first, second, measure)), *map(figure, figures)])
    return single, paired


SIZES = ("empty", "small (under 5%)", "medium (5 to 20%)", "large (over 20%)")


def size_groups(scores: Scores) -> list[str | None]:
    """By the share of the image that the object covers. COCO's own scores already go by size."""
    shares = scores.object_shares if isinstance(scores, SetScores) else ()
    return [SIZES[sum(share > limit for limit in (0, 0.05, 0.2))] for share in shares]


def super_classes(scores: Scores) -> list[str | None]:
    matches = (re.search(r"COD10K-(?:Non)?CAM-\d+-([A-Za-z]+)-", name) for name in scores.names)
    return [match[1].replace("Terrestial", "Terrestrial") if match else None for match in matches]


def breakdown(results: Results, title: str, group: Callable[[Scores], list[str | None]]) -> Table:
    rows = []
    for name, methods in by_set(results).items():
        groups = {method: group(scores) for method, scores in methods.items()}
        labels = {label for each in groups.values() for label in each if label}
        for label in sorted(labels, key=lambda label: (SIZES.index(label) if label in SIZES else 0, label)):
            for method, scores in methods.items():
                members = np.array([[each == label for each in groups[method]]], int)
                figures = {measure: float(values[0]) for measure, values in scores.weighted(members).items()}
                rows.append(((name, label, method), {"images": int(members.sum()), **figures}))
    return grouped_table(title, ["Set", "Group", "Method"], rows)
