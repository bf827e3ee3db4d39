"""What scoring produces."""

from collections.abc import Mapping, Sequence
from typing import Any

from mmcamo.scoring.measures.coco_ap import InstanceScores
from mmcamo.scoring.measures.set_scores import SetScores, Summary

Scores = SetScores | InstanceScores
Results = dict[str, dict[str, Scores]]  # by method, then by set


def summaries(results: Results) -> dict[str, dict[str, Summary]]:
    return {method: {name: scores.summary() for name, scores in sets.items()} for method, sets in results.items()}


def as_json(results: Results) -> dict[str, Any]:
    """By set; with several methods, by method and then by set."""
    by_method = summaries(results)
    return by_method if len(by_method) > 1 else next(iter(by_method.values()))


def by_set(results: Results) -> dict[str, dict[str, Scores]]:
    names = dict.fromkeys(name for sets in results.values() for name in sets)
    return {name: {method: sets[name] for method, sets in results.items() if name in sets} for name in names}


def flat_scores(sets: Mapping[str, Scores], measures: Sequence[str]) -> dict[str, float]:
    """For mmengine's logs and hooks: each measure over all sets, weighted by their sizes, then `<set>/<measure>`."""
    by_name = {name: scores.summary() for name, scores in sets.items()}
    flat = {}
    for measure in measures:
        if present := [summary for summary in by_name.values() if summary[measure] is not None]:
            images = sum(summary["images"] for summary in present)
            flat[measure] = sum(summary[measure] * (summary["images"] / images) for summary in present)
    for name, summary in by_name.items():
        flat.update({f"{name}/{key}": value for key, value in summary.items() if isinstance(value, int | float)})
    return flat
