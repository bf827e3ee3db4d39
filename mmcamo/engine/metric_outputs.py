"""Where a run's predictions and pictures go. Our metrics write them, or else OpenMMLab's own parts do."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import barrier, is_main_process
from mmengine.registry import METRICS

from mmcamo.data.sets import ImageSet
from mmcamo.engine.planning.configs import registered_class
from mmcamo.scoring.saved.written import planned_comparisons, planned_predictions
from mmcamo.stack.config_tree import nodes
from mmcamo.support.errors import UserError
from mmcamo.support.outputs import Outputs
from mmcamo.tasks import Task

Node = dict[str, Any]


def our_metrics(evaluator: Any, task: Task) -> list[Node]:
    """In an evaluator's config: the task's metric, and users' subclasses of it."""
    ours = registered_class({"type": task.metric_type}, task.scope, METRICS)
    assert ours is not None
    return [
        node for node in nodes(evaluator) if issubclass(registered_class(node, task.scope, METRICS) or object, ours)
    ]


def prediction_settings(config: Config, task: Task, out: Path) -> Node:
    """The top-level keys of a config that make testing save its predictions."""
    evaluator = copy.deepcopy(config.test_evaluator)
    if ours := our_metrics(evaluator, task):
        for metric in ours:
            metric["out_dir"] = str(out)
    else:
        first_metric = evaluator[0] if isinstance(evaluator, list) else evaluator
        first_metric.update(task.stock_output_settings(out))
    return {"test_evaluator": evaluator}


def picture_settings(config: Config, evaluator_key: str, task: Task, show_dir: Path) -> Node:
    """The top-level keys of a config that make validating or testing save pictures."""
    evaluator = copy.deepcopy(config[evaluator_key])
    if ours := our_metrics(evaluator, task):
        for metric in ours:
            metric["show_dir"] = str(show_dir)
        return {evaluator_key: evaluator}
    hooks = config.get("default_hooks") or {}
    if not hooks.get("visualization") or not config.get("visualizer"):
        raise UserError(
            "--show-dir needs our metric, or a visualization hook and a visualizer", "Add them to the config."
        )
    return {
        "default_hooks": {**hooks, "visualization": {**hooks["visualization"], "draw": True, "interval": 1}},
        "visualizer": {**config.visualizer, "save_dir": str(show_dir)},
    }


def prediction_files(folder: Path, sets: list[ImageSet], task: Task) -> list[Path]:
    return [path for image_set in sets for path in planned_predictions(folder, image_set, task.needs_instances)]


def picture_files(folder: Path, sets: list[ImageSet]) -> list[Path]:
    return [path for image_set in sets for path in planned_comparisons(folder, image_set)]


@contextmanager
def claimed(outputs: Outputs, planned: list[Path] | None) -> Iterator[None]:
    """Claim a folder for the planned files of our metric or, with None, for whatever a stock part writes.

    A stock part asks no questions, so it only gets a folder in which nothing could be lost.
    """
    if not is_main_process():
        barrier()
        yield
        return
    with outputs.claimed(_files_in(outputs.folder) if planned is None else planned):
        barrier()  # the other processes write only once the first has cleared the way
        try:
            yield
        finally:
            if planned is None:
                for path in _files_in(outputs.folder):
                    outputs.adopt(path)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("[!.]*") if path.is_file()]
