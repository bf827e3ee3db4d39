"""Train: what `mim train mmcamo` does."""

import copy
import math
from pathlib import Path
from typing import Any

from mmengine import Config
from mmengine.dist import barrier, get_world_size, is_main_process
from mmengine.registry import DATASETS, DefaultScope

from mmcamo.console import say
from mmcamo.data.labels import count_instances
from mmcamo.data.selection import Selection, select_for_training
from mmcamo.data.sets import BENCHMARK_SIZES, class_names, image_hash
from mmcamo.engine import configs, work_folder
from mmcamo.engine.hooks import DescriptionHook, FiniteLossHook, SharedBuffersHook
from mmcamo.engine.loop import StepLoop
from mmcamo.engine.model_file import Description, load_weights, read_checkpoint, save_model, weights_in
from mmcamo.engine.optimisers import configure_optimiser
from mmcamo.engine.options import Options
from mmcamo.engine.runner import CamoRunner, say_data, say_device, say_model, start_device
from mmcamo.engine.schedule import count_in_steps
from mmcamo.engine.testing import direct_outputs
from mmcamo.engine.warm_start import WarmStart
from mmcamo.errors import UserError
from mmcamo.files import write_text
from mmcamo.parallel import in_threads
from mmcamo.stack.checkpoints import PlainCheckpointHook, plain


def train(options: Options, same_run_only: bool = False) -> Path:
    """Returns the model file. A command that resumes unasked must not take over a run with other options."""
    config = _configured(options)
    folder = Path(config.work_dir)
    resumed = work_folder.checkpoint_to_resume(folder, options.resume)
    if resumed:
        earlier = resumed[1]["meta"].get("started_with", {})
        if same_run_only:
            work_folder.refuse_another_run(folder, options, earlier)
        options = work_folder.continued(options, earlier)
        config = _configured(options)
        configs.turn_off_downloads(config.model)
    device = start_device(config, options)
    selection = _fit_to_data(config, options)
    warm_start = WarmStart(options.init, config) if options.init and not resumed else None
    description = _describe(config, selection, warm_start.description if warm_start else None)
    if resumed:
        description.trained_on = sorted({*description.trained_on, *resumed[1].get("mmcamo", {}).get("trained_on", ())})
    for_other_tools = copy.deepcopy(config)

    say_device(device, configure_optimiser(config, options.amp, device))
    if selection:
        say_data(selection)
    total_batch = _share_batch(config, ours=selection is not None)
    with work_folder.claimed(folder):
        runner = CamoRunner.from_cfg(config)
        runner.selection = selection
        for hook in (
            FiniteLossHook(),
            SharedBuffersHook(),
            DescriptionHook(description, work_folder.started_with(options)),
        ):
            runner.register_hook(hook)
        say_model(runner, description.size)
        if resumed:
            load_weights(runner.bare_model, weights_in(resumed[1], resumed[0]), resumed[0])
            path, resumed = resumed[0], None  # lets go of the checkpoint's memory
            runner.prepare_weights = lambda: _resume(runner, path)
        elif warm_start:
            runner.prepare_weights = lambda: warm_start.load_into(runner.bare_model, description.classes)
        say(
            f"{runner.max_iters} steps of {total_batch} images, seed {runner.seed}; the log is in {runner.log_dir}",
            "Run",
        )
        try:
            runner.with_progress(runner.train)
        except KeyboardInterrupt:
            say(f"Stopped at step {runner.iter}. Add --resume to the same command to go on from the last checkpoint.")
            raise
        if is_main_process():
            _leave_model(runner, description, for_other_tools)
        barrier()
    say(f"{folder / 'model.pth'}", "Saved")
    return folder / "model.pth"


def _configured(options: Options) -> Config:
    config = configs.load_config(options.config, options.cfg_options)
    configs.apply_options(config, options)
    if not config.get("train_dataloader"):
        raise UserError(f"{options.config} does not say how to train", "It needs a train_dataloader.")
    if options.batch_size:
        config.train_dataloader.batch_size = options.batch_size
    hooks = config.setdefault("default_hooks", {})
    saving = {"max_keep_ckpts": 2, "interval": 1, **(hooks.get("checkpoint") or {})}
    config.default_hooks.checkpoint = {**saving, "type": "PlainCheckpointHook", "save_last": True}
    config.resume = False
    direct_outputs(config, "val_evaluator", None, options.show_dir)
    return config


def _fit_to_data(config: Config, options: Options) -> Selection | None:
    dataset = configs.our_dataset(config, "train_dataloader")
    if dataset is None:
        if options.steps or options.epochs:
            with DefaultScope.overwrite_default_scope(config.default_scope):
                count_in_steps(config, options, len(DATASETS.build(config.train_dataloader.dataset)))
        return None
    root, reading, instances = configs.data_source(dataset)
    selection = select_for_training(root, reading, instances).raise_on_problems()
    samples = [sample for found in selection.train for sample in found.samples]
    count_in_steps(config, options, len(samples))
    if not selection.val and configs.our_dataset(config, "val_dataloader"):
        config.update(val_dataloader=None, val_cfg=None, val_evaluator=None)
        if options.show_dir:
            selection.notes.append("with no validation set there is nothing for --show-dir; pass it to `mim test`")
    if instances:
        classes = class_names(selection.train)
        configs.set_classes(config, classes)
    if instances and "panoptic_head" in config.model:
        prototypes = config.model.panoptic_head.num_queries
        on_benchmark = len(samples) == BENCHMARK_SIZES["COD10K"]["train"] and samples[0].benchmark == "COD10K"
        fullest = max(in_threads(count_instances, samples))
        if fullest > prototypes and not on_benchmark:
            prototypes = math.ceil(1.25 * fullest)  # unseen photos may be fuller still
        configs.fit_detector(config.model, len(classes), prototypes)
    return selection


def _describe(config: Config, selection: Selection | None, parent: Description | None) -> Description:
    model = plain(config.model)
    configs.turn_off_downloads(model)
    samples = [sample for found in (selection.train if selection else ()) for sample in found.samples]
    hashes = {*in_threads(image_hash, samples), *(parent.trained_on if parent else ())}
    classes = ["object"]
    if config.default_scope == "mmdet":
        with DefaultScope.overwrite_default_scope("mmdet"):
            classes = (
                DATASETS.build({**config.train_dataloader.dataset, "lazy_init": True}).metainfo.get("classes")
                or classes
            )
    return Description(config.default_scope, model, configs.input_size(config), list(classes), sorted(hashes))


def _share_batch(config: Config, ours: bool) -> int:
    """With our datasets the batch size is the total, as in the papers; stock configs count it for each process."""
    batch, processes = config.train_dataloader.batch_size, get_world_size()
    if not ours:
        return batch * processes
    if batch % processes:
        raise UserError(f"a batch of {batch} cannot be shared by {processes} processes", "Choose another --batch-size.")
    config.train_dataloader.batch_size = batch // processes
    return batch


def _resume(runner: CamoRunner, path: Path) -> None:
    by_steps = isinstance(runner.train_loop, StepLoop)
    settings = [
        {key: value for key, value in group.items() if key != "params"} for group in runner.optim_wrapper.param_groups
    ]
    runner._resume = True  # hooks such as EMAHook ask
    runner.resume(str(path), resume_param_scheduler=not by_steps)
    if runner.iter > runner.max_iters:
        raise UserError(
            f"{path} is at step {runner.iter}, past the {runner.max_iters} asked for", "Ask for more --steps."
        )
    if by_steps:
        # Replayed rather than restored, so that the rate is right also when the run has been lengthened.
        for group, fresh in zip(runner.optim_wrapper.param_groups, settings, strict=True):
            group.update(fresh)
        runner.optim_wrapper._global_step = 0
        for _ in range(runner.iter):
            for scheduler in runner.param_schedulers:
                scheduler.step()
        runner.train_dataloader.batch_sampler.sampler.seed = runner.seed
    _saver(runner).last_ckpt = str(path)
    say(f"from {path}, step {runner.iter}", "Resume")


def _saver(runner: CamoRunner) -> Any:
    return next(hook for hook in runner.hooks if isinstance(hook, PlainCheckpointHook))


def _leave_model(runner: CamoRunner, description: Description, config: Config) -> None:
    # From the checkpoint and not the model, so that hooks such as EMAHook have had their say.
    last = read_checkpoint(Path(_saver(runner).last_ckpt))
    configs.turn_off_downloads(config.model)
    if config.train_cfg.get("type") == "StepLoop":
        config.train_cfg.type = "IterBasedTrainLoop"
    write_text(Path(runner.work_dir, "config.py"), configs.as_text(config))
    save_model(
        Path(runner.work_dir, "model.pth"), last["state_dict"], description, last["meta"].get("dataset_meta", {})
    )
