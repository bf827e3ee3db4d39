"""Runs that differ only by seed, which their names say: `ours/seed0` and `ours/seed1`, or `ours-seed0`."""

import re
from collections import defaultdict
from collections.abc import Iterable

_SEED = re.compile(r"(?:^|[-_/ .,])seed[-_= ]?\d+(?=$|[-_/ .,])", re.IGNORECASE)


def without_seed(run: str) -> str:
    return _SEED.sub("", run, count=1).lstrip("-_/ .,")


def group_by_seed(runs: Iterable[str]) -> dict[str, list[str]]:
    """Each method's runs. A run without other seeds keeps its whole name."""
    runs = list(runs)
    siblings = defaultdict(list)
    for run in runs:
        if _SEED.search(run):
            siblings[without_seed(run)].append(run)
    groups: dict[str, list[str]] = {}
    for run in runs:
        method = without_seed(run)
        if run not in siblings[method] or len(siblings[method]) == 1:
            groups[run] = [run]
        elif method in runs or not method:  # the plain name is taken, or there is none
            groups[f"{method} (seeds)".strip()] = siblings[method]
        else:
            groups[method] = siblings[method]
    return groups
