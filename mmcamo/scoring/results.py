"""What scoring produces."""

from typing import Any

from mmcamo.scoring.coco_ap import InstanceScores
from mmcamo.scoring.set_scores import SetScores, Summary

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
