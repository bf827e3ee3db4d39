"""Decide everything about a training run from its config, its options and its data, before anything is built.

The options end here: they are written into the config or the plan, and the rest of training reads only those.
"""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.registry import DATA_SAMPLERS, DATASETS

from mmcamo.engine import resuming
from mmcamo.engine.photos_seen import PhotosSeen, photos_of_loader, photos_of_start
from mmcamo.engine.planning.configs import build_part, load_config, set_size
from mmcamo.engine.planning.data import (
    RunData,
    find_training_data,
    fingerprints,
    inner_datasets,
    our_datasets,
    point_at_data,
)
from mmcamo.engine.planning.hardware import Hardware, start_hardware
from mmcamo.engine.planning.optimisers import training_type
from mmcamo.engine.planning.options import Options
from mmcamo.engine.planning.schedule import Schedule, has_stock_loop, plan_schedule
from mmcamo.engine.planning.start import Start, fresh_start
from mmcamo.stack.config_tree import nodes_of_type, unscoped_type
from mmcamo.support.errors import UserError, first_few
from mmcamo.tasks import Task, task_for_scope


@dataclass(frozen=True)
class TrainingPlan:
    config: Config  # as the user wrote it, with the options written in
    task: Task
    work_dir: Path
    show_dir: Path | None
    hardware: Hardware
    dtype: torch.dtype
    start: Start
    data: RunData
    classes: list[str]
    photos_seen: PhotosSeen  # by the end of the run
    validates: bool
    batch_size: int  # over all processes
    schedule: Schedule | None  # None leaves a stock config to its own loop
    resume_record: dict[str, Any]  # what each checkpoint keeps, for --resume to compare with


def plan_training(options: Options, same_run_only: bool = False) -> TrainingPlan:
    """With `same_run_only`, a checkpoint is resumed only if its run had these very options."""
    config = load_config(options.config, options.cfg_options)
    task = task_for_scope(config.default_scope)
    work_dir = Path(options.work_dir or config.get("work_dir") or Path("work_dirs", Path(config.filename).stem))
    hardware = start_hardware(config, options)
    checkpoint = resuming.checkpoint_to_resume(config, work_dir, options.resume)
    if checkpoint:
        options = resuming.continued(options, checkpoint, same_run_only)
        config = load_config(options.config, options.cfg_options)
        resuming.continue_config(config, checkpoint)
    _write_options(config, task, options)
    dtype = training_type(config, options.amp, hardware.device)
    batch_size = _total_batch_size(config, task, hardware)
    start = Start(False, checkpoint) if checkpoint else fresh_start(config, options.init, options.pretrained)

    data = find_training_data(config, task)
    if options.dataset_options.val_share and not any(source.split == "val" for source in data.sets):
        problem = "--val-share would hold photos out, but the config does not validate on them"
        raise UserError(problem, 'It needs a val_dataloader whose dataset has split="val".')
    for loader in (config.train_dataloader, config.get("val_dataloader")):
        if inner_datasets(loader) and not our_datasets(loader, task):
            task.check_stock_labels(build_part(loader["dataset"], task.scope, DATASETS), config.model)
    classes = _classes(config, task, data)
    own_photos = photos_of_loader(config.train_dataloader, task, data)
    photos_record = resuming.photos_record(own_photos.known, fingerprints(data.val))
    if checkpoint:
        resuming.refuse_other_data(checkpoint, data, classes, photos_record)

    schedule = None
    if _counts_steps(config, bool(options.steps or options.epochs), data):
        schedule = plan_schedule(config, options, _epoch_length(config, task, data, batch_size, hardware))
    if checkpoint and schedule and checkpoint.step > schedule.steps:
        problem = f"{checkpoint.path} is at step {checkpoint.step}, past the {schedule.steps} asked for"
        raise UserError(problem, "Ask for more --steps.")
    return TrainingPlan(
        config=config,
        task=task,
        work_dir=work_dir,
        show_dir=options.show_dir,
        hardware=hardware,
        dtype=dtype,
        start=start,
        data=data,
        classes=classes,
        photos_seen=own_photos + photos_of_start(start.model, start.url),
        validates=_validates(config, task, data),
        batch_size=batch_size,
        schedule=schedule,
        resume_record={"started_with": resuming.started_with(options), "photos": photos_record},
    )


def _write_options(config: Config, task: Task, options: Options) -> None:
    """Those for which a config has a setting of its own."""
    for key in ("train_dataloader", "train_cfg", "optim_wrapper"):
        if not config.get(key):
            raise UserError(f"{options.config} does not say how to train", f"It needs a {key}.")
    if options.size:
        set_size(config, options.size)
    point_at_data(config, task, options)
    if options.batch_size:
        config.train_dataloader.batch_size = options.batch_size
    config.randomness = {"seed": 0, **(config.get("randomness") or {})}
    if options.seed is not None:
        config.randomness.seed = options.seed

    # Without a setting, mmengine saves after each epoch.
    config.default_hooks = {"checkpoint": {"interval": 1}, **(config.get("default_hooks") or {})}
    config.default_hooks.checkpoint = config.default_hooks.checkpoint or {}
    if options.save_best:
        config.default_hooks.checkpoint.update(save_best=options.save_best, rule=None)
    if options.tensorboard and not nodes_of_type(config.get("visualizer"), "TensorboardVisBackend"):
        visualizer = config.get("visualizer") or {"type": "Visualizer"}
        backends = visualizer.get("vis_backends") or [{"type": "LocalVisBackend"}]
        config.visualizer = {**visualizer, "vis_backends": [*backends, {"type": "TensorboardVisBackend"}]}


def _total_batch_size(config: Config, task: Task, hardware: Hardware) -> int:
    """With our datasets the batch size is the total, as in the papers; stock configs count it for each process."""
    batch_size: int = config.train_dataloader.get("batch_size", 1)
    if not our_datasets(config.train_dataloader, task):
        return batch_size * hardware.processes
    if batch_size % hardware.processes:
        problem = f"a batch of {batch_size} cannot be shared by {hardware.processes} processes"
        raise UserError(problem, "Choose another --batch-size.")
    return batch_size


def _classes(config: Config, task: Task, data: RunData) -> list[str]:
    """The data's classes, unless the config's dataset names its own."""
    if not data.train:
        dataset = build_part(inner_datasets(config.train_dataloader)[0], task.scope, DATASETS, lazy_init=True)
        return task.stock_class_names(dataset.metainfo.get("classes") or ())
    in_data = task.class_names(data.train)
    datasets = our_datasets(config.train_dataloader, task)
    named = next((dataset["classes"] for dataset in datasets if dataset.get("classes")), in_data)
    lacking = [name for name in in_data if name not in named]
    if lacking and len(named) > 1:
        problem = f"the data has the class {first_few(lacking)}, which the config's `classes` lacks"
        raise UserError(problem, "Add it there, or leave `classes` out to take the data's.")
    if lacking:
        data.notes.append(f"the config's `classes` makes one class, {named[0]}, of {first_few(in_data)}")
    return list(named)


def _validates(config: Config, task: Task, data: RunData) -> bool:
    """Our base configs validate if the data has a validation set."""
    datasets = inner_datasets(config.get("val_dataloader"))
    return bool(data.val) or len(datasets) > len(our_datasets(config.get("val_dataloader"), task))


def _counts_steps(config: Config, has_length: bool, data: RunData) -> bool:
    if has_stock_loop(config):
        return has_length or bool(data.train)
    if has_length:
        problem = f"--steps and --epochs cannot set the length of the config's {unscoped_type(config.train_cfg)}"
        raise UserError(problem, "Set it with --cfg-options.")
    return False


def _epoch_length(config: Config, task: Task, data: RunData, batch_size: int, hardware: Hardware) -> int:
    """The full batches that cover one pass of the sampler over the dataset, with its wrappers."""
    loader = data.with_sets(config.train_dataloader, task)
    if loader.get("num_batch_per_epoch"):
        return int(loader["num_batch_per_epoch"])
    for ours in our_datasets(loader, task):
        ours["serialize_data"] = False  # which is slow, and is only for a loader's workers
    dataset = build_part(loader["dataset"], task.scope, DATASETS)
    if not len(dataset):
        raise UserError("train_dataloader's dataset is empty", "Check its paths, and any `indices` or `filter_cfg`.")
    sampler = build_part(loader["sampler"], task.scope, DATA_SAMPLERS, dataset=dataset, seed=0)
    # A finite sampler tells its process's share, and an infinite one the length of the whole dataset.
    indices = len(dataset) if len(sampler) == len(dataset) else len(sampler) * hardware.processes
    if abs(indices - len(dataset)) < hardware.processes:  # shares differ by one, but all must agree on the epoch
        indices = len(dataset)
    return math.ceil(indices / batch_size)
