"""Validation scores that steer a run: they keep a best checkpoint, lower a learning rate or stop it early."""

from collections.abc import Collection
from typing import Any

import torch
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmcamo.engine.metric_outputs import our_metrics
from mmcamo.engine.planning.data import Source, our_datasets
from mmcamo.engine.planning.plan import TrainingPlan
from mmcamo.scoring.measures.names import LOWER_IS_BETTER
from mmcamo.stack.config_tree import nodes, unscoped_type
from mmcamo.support.errors import UserError


def best_settings(plan: TrainingPlan, hook: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint hook's `save_best` and `rule`. mmengine does not know which way our measures are better."""
    keys = _as_list(plan.options.save_best or hook.get("save_best"))
    if not keys:
        return {}
    rule = None if plan.options.save_best else hook.get("rule")
    metrics = _as_list(plan.written.get("val_evaluator"))
    if len(our_metrics(metrics, plan.task)) == len(metrics):
        if keys == ["auto"]:  # mmengine would take the first key, which is the number of images
            keys = ["S" if plan.task.gives_probabilities else "AP"]
        rule = rule or ["less" if key.rpartition("/")[2] in LOWER_IS_BETTER else "greater" for key in keys]
    return {"save_best": keys, "rule": rule}


def _as_list(value: Any) -> list[Any]:
    if not value:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def watched_scores(config: Config) -> dict[str, str]:
    """Each score that a part of a resolved config waits for, and that part's name."""
    watched = {key: "save_best" for key in config.default_hooks.checkpoint.get("save_best") or () if key != "auto"}
    for node in nodes([config.get("param_scheduler"), config.get("custom_hooks")]):
        if unscoped_type(node).startswith(("ReduceOnPlateau", "EarlyStopping")):
            watched[node.get("monitor", "loss")] = unscoped_type(node)
    return watched


def refuse_unsound_watching(plan: TrainingPlan, watched: dict[str, str]) -> None:
    if not watched:
        return
    key, watcher = next(iter(watched.items()))
    hold_out = "Hold training photos out with --val-share 0.1, or add a val folder."
    if not plan.validates:
        raise UserError(f"{watcher} waits for the validation score {key}, but there is no validation set", hold_out)
    for source in map(Source.of, our_datasets(plan.written.val_dataloader, plan.task)):
        if source.split == "test" and any(each.split != "val" for each in plan.data.sets[source]):
            problem = f"val_dataloader reads a test set, which must not choose anything, as it would through {watcher}"
            raise UserError(problem, f'Leave its split at "val". {hold_out}')
    if plan.schedule and plan.schedule.validation.get("val_begin", 1) > plan.schedule.steps:
        problem = f"{watcher} waits for the validation score {key}, but val_begin lies after the last step"
        raise UserError(problem, "Lower train_cfg.val_begin.")


class WatchedScoresHook(Hook):
    """Refuse, before the first step, a run that waits for a score which its validation does not give."""

    priority = "LOWEST"  # after any hook that readies the model

    def __init__(self, watched: dict[str, str]) -> None:
        self.watched = watched

    @torch.no_grad()
    def before_train(self, runner: Runner) -> None:
        # Only a metric's results tell its keys. The validation loop itself would save and log the untrained model.
        loop = runner.val_loop
        runner.model.eval()
        for batch in loop.dataloader:
            loop.evaluator.process(data_samples=runner.model.val_step(batch), data_batch=batch)
        self._check(loop.evaluator.evaluate(len(loop.dataloader.dataset)))

    def _check(self, given: Collection[str]) -> None:
        for key, watcher in self.watched.items():
            # CocoMetric gives nothing at all while a model finds nothing.
            if given and key not in given:
                plain_keys = [name for name in given if "/" not in name and name != "images"]
                raise UserError(
                    f"{watcher} waits for the score {key!r}, which validation does not give",
                    f"It gives {', '.join(plain_keys or given)}.",
                )


def best_checkpoints(runner: Runner) -> list[str]:
    """In words, each best checkpoint and its score."""
    info = runner.message_hub.runtime_info
    return [
        f"{path}, with {info[key.replace('best_ckpt', 'best_score', 1)]:.3f}"
        for key, path in info.items()
        if key.startswith("best_ckpt")
    ]
