"""A plan becomes a config."""

import copy

from mmengine import Config
from mmengine.registry import HOOKS

from mmcamo.data.selection import samples_of
from mmcamo.engine.loop import StepLoop
from mmcamo.engine.metric_outputs import save_pictures
from mmcamo.engine.planning.configs import Node, registered_class
from mmcamo.engine.planning.data import LOADERS, our_datasets
from mmcamo.engine.planning.optimisers import optimiser_settings
from mmcamo.engine.planning.plan import TrainingPlan
from mmcamo.engine.planning.watched_scores import best_settings
from mmcamo.model.downloads import turn_off_downloads
from mmcamo.stack.checkpoints import PlainCheckpointHook
from mmcamo.stack.config_text import skip_formatting
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.errors import UserError


def resolved_config(plan: TrainingPlan) -> Config:
    """The run in OpenMMLab's own terms, on any machine. With downloads off, this is what is left as config.py."""
    config = copy.deepcopy(plan.config)
    config.pop("work_dir", None)
    config.update(load_from=None, resume=False, default_hooks=_default_hooks(plan))
    if not plan.validates:
        config.update(val_dataloader=None, val_cfg=None, val_evaluator=None)
    if plan.data.train:
        plan.task.fit_to_data(config.model, plan.classes, samples_of(plan.data.train))
    for loader in LOADERS:
        for dataset in our_datasets(config.get(loader), plan.task):
            dataset.update(plan.task.dataset_settings(plan.classes))
    if plan.schedule:
        config.train_cfg = {"type": "IterBasedTrainLoop", "max_iters": plan.schedule.steps, **plan.schedule.validation}
        config.param_scheduler = copy.deepcopy(plan.schedule.schedulers)
        config.log_processor = {**(config.get("log_processor") or {}), "by_epoch": False}
    return config


def runner_config(plan: TrainingPlan, resolved: Config) -> Config:
    """The resolved config, with what belongs to this process: its device, loop, folders and initial weights."""
    config = copy.deepcopy(resolved)
    skip_formatting(config)
    plan.hardware.configure(config)
    config.work_dir = str(plan.work_dir)
    config.train_dataloader.batch_size = plan.batch_size // plan.hardware.processes
    config.optim_wrapper = optimiser_settings(config.optim_wrapper, plan.dtype, plan.hardware.device)
    if plan.schedule:
        config.train_cfg.update(type=StepLoop.__name__, epoch_length=plan.schedule.epoch_length)
    if plan.show_dir and plan.validates:
        save_pictures(config, "val_evaluator", plan.task, plan.show_dir)
    if not plan.start.downloads:
        turn_off_downloads(config.model)
    if plan.start.checkpoint:
        config.update(resume=True, load_from=str(plan.start.checkpoint.path))
    else:
        config.load_from = plan.start.url
    return config


def _default_hooks(plan: TrainingPlan) -> Node:
    hooks = copy.deepcopy(dict(plan.config.default_hooks))
    hooks["checkpoint"] = _checkpoint_hook(plan, hooks["checkpoint"])
    logger = hooks.get("logger", {})
    if plan.schedule and logger is not None:
        in_steps = {"interval": plan.schedule.log_interval, "log_metric_by_epoch": False}
        hooks["logger"] = {"type": "LoggerHook", **logger, **in_steps}
    return hooks


def _checkpoint_hook(plan: TrainingPlan, written: Node) -> Node:
    hook = {"type": "CheckpointHook", "max_keep_ckpts": 2, **written}
    hook_class = registered_class(hook, plan.task.scope, HOOKS)
    if unscoped_type(hook) == "CheckpointHook":
        hook["type"] = "PlainCheckpointHook"
    elif hook_class is None or not issubclass(hook_class, PlainCheckpointHook):
        problem = f"default_hooks.checkpoint is a {unscoped_type(hook)}, whose files mmcamo could not read safely"
        raise UserError(problem, "Use PlainCheckpointHook, or a subclass of it.")
    hook["save_last"] = True  # model.pth is made from it
    if plan.schedule:
        hook.update(plan.schedule.saving, by_epoch=False)
    return {**hook, **best_settings(plan, hook)}
