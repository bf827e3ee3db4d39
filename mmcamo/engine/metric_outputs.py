"""Where a run's predictions and pictures go. Our metrics write them, or else OpenMMLab's own parts do."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import barrier, is_main_process
from mmengine.registry import METRICS

from mmcamo.engine.planning.configs import Node, registered_class
from mmcamo.stack.config_tree import nodes
from mmcamo.support.errors import UserError
from mmcamo.support.outputs import Outputs
from mmcamo.tasks import Task


def our_metrics(evaluator: Any, task: Task) -> list[Node]:
    """In an evaluator's config: the task's metric, and users' subclasses of it."""
    ours = registered_class({"type": task.metric_type}, task.scope, METRICS)
    assert ours is not None
    return [
        node for node in nodes(evaluator) if issubclass(registered_class(node, task.scope, METRICS) or object, ours)
    ]


def save_predictions(config: Config, task: Task, out: Path) -> None:
    """Make a config's test save its predictions."""
    evaluator = config.test_evaluator
    if ours := our_metrics(evaluator, task):
        for metric in ours:
            metric["out_dir"] = str(out)
    else:
        first_metric = evaluator[0] if isinstance(evaluator, list) else evaluator
        first_metric.update(task.stock_output_settings(out))


def save_pictures(config: Config, evaluator_key: str, task: Task, show_dir: Path) -> None:
    """Make a config's validation or test save pictures."""
    if ours := our_metrics(config[evaluator_key], task):
        for metric in ours:
            metric["show_dir"] = str(show_dir)
    elif (config.get("default_hooks") or {}).get("visualization") and config.get("visualizer"):
        config.default_hooks.visualization.update(draw=True, interval=1)
        config.visualizer.save_dir = str(show_dir)
    else:
        problem = "--show-dir needs our metric, or a visualization hook and a visualizer"
        raise UserError(problem, "Add them to the config.")


@contextmanager
def claimed(outputs: Outputs, planned: Iterable[Path], by_our_metric: bool) -> Iterator[None]:
    """Claim a folder for the files that our metric plans, or else for whatever a stock part writes.

    A stock part overwrites without asking, so it only gets a folder in which nothing could be lost.
    """
    if not is_main_process():
        barrier()
        yield
        return
    with outputs.claimed(planned if by_our_metric else _files_in(outputs.folder)):
        barrier()  # the other processes write only once the first has cleared the way
        try:
            yield
        finally:
            if not by_our_metric:
                for path in _files_in(outputs.folder):
                    outputs.adopt(path)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("[!.]*") if path.is_file()]
