"""Validation scores that steer a run: they keep a best checkpoint, lower a learning rate or stop it early."""

from typing import Any

from mmengine import Config

from mmcamo.engine.metric_outputs import our_metrics
from mmcamo.engine.planning.data import Source, our_datasets
from mmcamo.engine.planning.plan import TrainingPlan
from mmcamo.scoring.measures.names import LOWER_IS_BETTER
from mmcamo.stack.config_tree import nodes, unscoped_type
from mmcamo.support.errors import UserError


def best_settings(plan: TrainingPlan, hook: dict[str, Any]) -> dict[str, Any]:
    """A checkpoint hook's `save_best` and `rule`. mmengine does not know which way our measures are better."""
    keys = _as_list(hook.get("save_best"))
    if not keys:
        return {}
    rule = hook.get("rule")
    metrics = _as_list(plan.config.get("val_evaluator"))
    if len(our_metrics(metrics, plan.task)) == len(metrics):
        if keys == ["auto"]:  # mmengine would take the first key, which is the number of images
            keys = [plan.task.main_score]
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


def check_watched_scores(plan: TrainingPlan, watched: dict[str, str]) -> None:
    if not watched:
        return
    key, watcher = next(iter(watched.items()))
    hold_out = "Hold training photos out with --val-share 0.1, or add a val folder."
    if not plan.validates:
        raise UserError(f"{watcher} waits for the validation score {key}, but there is no validation set", hold_out)
    for source in map(Source.of, our_datasets(plan.config.val_dataloader, plan.task)):
        if source.split == "test" and any(each.split != "val" for each in plan.data.sets[source]):
            problem = f"val_dataloader reads a test set, which must not choose anything, as it would through {watcher}"
            raise UserError(problem, f'Leave its split at "val". {hold_out}')
    if plan.schedule and plan.schedule.validation.get("val_begin", 1) > plan.schedule.steps:
        problem = f"{watcher} waits for the validation score {key}, but val_begin lies after the last step"
        raise UserError(problem, "Lower train_cfg.val_begin.")
