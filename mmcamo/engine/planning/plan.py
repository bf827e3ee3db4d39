"""Decide everything about a training run from its config, its options and its data, before anything is built."""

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
from mmcamo.engine.resuming import Checkpoint
from mmcamo.model.names import is_built_in
from mmcamo.model.warm_start import WarmStart
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.errors import UserError, first_few
from mmcamo.tasks import Task, task_for_scope


@dataclass(frozen=True)
class TrainingPlan:
    options: Options  # with those that --resume remembered
    written: Config  # as the user wrote it, with --cfg-options, --size and --data
    task: Task
    work_dir: Path
    hardware: Hardware
    dtype: torch.dtype
    data: RunData
    classes: list[str]
    photos_seen: PhotosSeen  # by the end of the run
    photos_record: dict[str, Any]  # for --resume to compare with
    validates: bool
    seed: int | None
    batch_size: int  # over all processes
    schedule: Schedule | None  # None leaves a stock config to its own loop
    # Where the weights come from. At most one is set.
    checkpoint: Checkpoint | None
    warm_start: WarmStart | None
    weights_url: str | None

    @property
    def downloads(self) -> bool:
        """Whether the backbones fetch their own pretrained weights."""
        if self.checkpoint or (self.warm_start and self.warm_start.covers_backbones(self.written.model)):
            return False
        return self.options.pretrained


def plan_training(options: Options, same_run_only: bool = False) -> TrainingPlan:
    """With `same_run_only`, a checkpoint is resumed only if its run had these very options."""
    config = load_config(options.config, options.cfg_options)
    task = task_for_scope(config.default_scope)
    work_dir = Path(options.work_dir or config.get("work_dir") or Path("work_dirs", Path(config.filename).stem))
    hardware = start_hardware(config, options)

    resume = options.resume
    if resume is None and config.get("resume"):  # mmengine's way to ask for it
        resume = config.get("load_from") or "auto"
    checkpoint = resuming.checkpoint_to_resume(config, work_dir, resume)
    if checkpoint:
        if same_run_only:
            resuming.refuse_other_options(checkpoint, options)
        options = resuming.continued(options, checkpoint)
        config = load_config(options.config, options.cfg_options)
        resuming.keep_released_backbone(config, checkpoint)

    for key in ("train_dataloader", "train_cfg", "optim_wrapper"):
        if not config.get(key):
            raise UserError(f"{options.config} does not say how to train", f"It needs a {key}.")
    if options.size:
        set_size(config, options.size)
    point_at_data(config, task, options)
    dtype = training_type(config, options.amp, hardware.device)
    batch_size = _total_batch_size(config, task, options, hardware)
    start = None if checkpoint else _initial_weights(config, options)
    weights_url = start if start and "://" in start else None
    warm_start = WarmStart(start) if start and not weights_url else None

    data = find_training_data(config, task)
    if options.dataset_options.val_share and not any(source.split == "val" for source in data.sets):
        problem = "--val-share would hold photos out, but the config does not validate on them"
        raise UserError(problem, 'It needs a val_dataloader whose dataset has split="val".')
    classes = _classes(config, task, data)
    own_photos = photos_of_loader(config.train_dataloader, task, data)
    photos_record = resuming.photos_record(own_photos.known, fingerprints(data.val))
    if checkpoint:
        resuming.refuse_other_data(checkpoint, data, classes, photos_record)
    schedule = None
    if _counts_steps(config, options, data):
        schedule = plan_schedule(config, options, _epoch_length(config, task, data, batch_size, hardware))
    if checkpoint and schedule and checkpoint.step > schedule.steps:
        problem = f"{checkpoint.path} is at step {checkpoint.step}, past the {schedule.steps} asked for"
        raise UserError(problem, "Ask for more --steps.")

    seed = options.seed if options.seed is not None else (config.get("randomness") or {}).get("seed")
    return TrainingPlan(
        options=options,
        written=config,
        task=task,
        work_dir=work_dir,
        hardware=hardware,
        dtype=dtype,
        data=data,
        classes=classes,
        photos_seen=own_photos + photos_of_start(checkpoint.model if checkpoint else warm_start, weights_url),
        photos_record=photos_record,
        validates=_validates(config, task, data),
        seed=checkpoint.meta.get("seed", seed) if checkpoint else seed,
        batch_size=batch_size,
        schedule=schedule,
        checkpoint=checkpoint,
        warm_start=warm_start,
        weights_url=weights_url,
    )


def _initial_weights(config: Config, options: Options) -> str | None:
    """--init, or else the config's `load_from`: a file, a built-in model or a URL."""
    if options.init is not None:
        return None if str(options.init) == "none" else str(options.init)
    name = config.get("load_from")
    if not name:
        return None
    is_download = "://" in name or is_built_in(name)
    return None if is_download and not options.pretrained else str(name)


def _total_batch_size(config: Config, task: Task, options: Options, hardware: Hardware) -> int:
    """With our datasets the batch size is the total, as in the papers; stock configs count it for each process."""
    batch_size: int = options.batch_size or config.train_dataloader.get("batch_size", 1)
    if not our_datasets(config.train_dataloader, task):
        return batch_size * hardware.processes
    if batch_size % hardware.processes:
        problem = f"a batch of {batch_size} cannot be shared by {hardware.processes} processes"
        raise UserError(problem, "Choose another --batch-size.")
    return batch_size


def _classes(config: Config, task: Task, data: RunData) -> list[str]:
    """The data's classes, unless the config's dataset names its own."""
    if data.train:
        found = task.class_names(data.train)
        named = next(
            (each["classes"] for each in our_datasets(config.train_dataloader, task) if each.get("classes")), found
        )
        lacking = [name for name in found if name not in named]
        if lacking and len(named) > 1:
            problem = f"the data has the class {first_few(lacking)}, which the config's `classes` lacks"
            raise UserError(problem, "Add it there, or leave `classes` out to take the data's.")
        if lacking:
            data.notes.append(f"the config's `classes` has {first_few(found)} learnt as the one class {named[0]}")
        return list(named)
    if not task.needs_instances:
        return task.class_names([])
    dataset = build_part(inner_datasets(config.train_dataloader)[0], task.scope, DATASETS, lazy_init=True)
    return list(dataset.metainfo.get("classes") or task.class_names([]))


def _validates(config: Config, task: Task, data: RunData) -> bool:
    """Our base configs validate if the data has a validation set."""
    datasets = inner_datasets(config.get("val_dataloader"))
    return bool(data.val) or len(datasets) > len(our_datasets(config.get("val_dataloader"), task))


def _counts_steps(config: Config, options: Options, data: RunData) -> bool:
    has_length = bool(options.steps or options.epochs)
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
