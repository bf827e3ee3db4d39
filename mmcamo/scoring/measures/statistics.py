"""How far a set's figures would move on other images like them, and how they split by kind of object."""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from mmcamo.scoring.measures.set_scores import SetScores
from mmcamo.scoring.reports.tables import Cell, Table, figure, grouped_table
from mmcamo.scoring.saved.seeds import group_by_seed
from mmcamo.scoring.summaries import Results, Scores, by_set

RESAMPLES = 1000
_AT_ONCE = 50


def resampled(scores: Scores, seed: int) -> dict[str, np.ndarray]:
    """Each measure on sets drawn with replacement. One seed draws the same images for every method.

    The frames of a sequence are near copies, so a sequence is drawn whole.
    """
    units = np.arange(len(scores))
    for members in scores.sequences().values():
        units[members] = members[0]
    distinct, unit_of = np.unique(units, return_inverse=True)
    random, count = np.random.default_rng(seed), len(distinct)
    chunks = [
        scores.weighted(random.multinomial(count, np.full(count, 1 / count), _AT_ONCE)[:, unit_of])
        for _ in range(RESAMPLES // _AT_ONCE)
    ]
    return {measure: np.concatenate([chunk[measure] for chunk in chunks]) for measure in chunks[0]}


def interval(draws: np.ndarray) -> list[float | None]:
    draws = draws[~np.isnan(draws)]
    return np.percentile(draws, (2.5, 97.5), method="hazen").tolist() if len(draws) else [None, None]


class _Estimate(NamedTuple):
    """One measure of one method."""

    by_seed: np.ndarray
    draws: np.ndarray  # of the mean over seeds, on resampled images


def _estimates(runs: list[Scores], seed: int) -> dict[str, _Estimate]:
    draws, summaries = [resampled(run, seed) for run in runs], [run.summary() for run in runs]
    return {
        measure: _Estimate(
            np.array([summary[measure] for summary in summaries], float),
            np.mean([each[measure] for each in draws], axis=0),
        )
        for measure in draws[0]
    }


def _chance_of_seeds(groups: list[np.ndarray], seed: int) -> np.ndarray:
    """Draws of how far a mean over seeds, or a difference of two, is off by the choice of seeds: Welch's t."""
    groups = [values for values in groups if len(values) > 1]
    variances = np.array([values.var(ddof=1) / len(values) for values in groups])
    if not variances.sum() > 0:
        return np.zeros(RESAMPLES)
    freedom = variances.sum() ** 2 / (variances**2 / [len(values) - 1 for values in groups]).sum()
    from scipy import special  # here, or each `evaluate` would wait for it

    quantiles = special.stdtrit(freedom, (np.arange(RESAMPLES) + 0.5) / RESAMPLES)
    return np.sqrt(variances.sum()) * np.random.default_rng(seed).permutation(quantiles)


def _with_interval(first: _Estimate, other: _Estimate | None, seed: int) -> list[Cell]:
    value, draws, groups = first.by_seed.mean(), first.draws, [first.by_seed]
    if other is not None:
        value, draws, groups = value - other.by_seed.mean(), draws - other.draws, [*groups, other.by_seed]
    return [figure(each) for each in (float(value), *interval(draws + _chance_of_seeds(groups, seed)))]


def interval_tables(results: Results, seed: int = 0, measures: Sequence[str] | None = None) -> tuple[Table, Table]:
    """95% intervals of each figure, and paired ones of the difference between each two methods.

    Runs that differ only by seed are one method, whose intervals cover the choice of seeds as well as of images.
    """
    single = Table("95% intervals", ["Set", "Method", "Measure", "Score", "Low", "High"], 3)
    paired = Table(
        "Differences (the method minus the one it is compared with), 95% intervals",
        ["Set", "Method", "Compared with", "Measure", "Difference", "Low", "High"],
        4,
    )
    for name, runs in by_set(results).items():
        estimates, images = {}, {}
        for method, members in group_by_seed(runs).items():
            # Seeds that were tested on different images are no sample of one figure.
            same_images = all(runs[run].names == runs[members[0]].names for run in members)
            for label, group in ({method: members} if same_images else {run: [run] for run in members}).items():
                estimates[label], images[label] = _estimates([runs[run] for run in group], seed), runs[group[0]].names
        wanted = [measure for measure in next(iter(estimates.values())) if not measures or measure in measures]
        for method, measure in itertools.product(estimates, wanted):
            figures = _with_interval(estimates[method][measure], None, seed)
            single.rows.append([*map(Cell, (name, method, measure)), *figures])
        for (first, second), measure in itertools.product(itertools.combinations(estimates, 2), wanted):
            if images[first] == images[second]:
                figures = _with_interval(estimates[first][measure], estimates[second][measure], seed)
                paired.rows.append([*map(Cell, (name, first, second, measure)), *figures])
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
