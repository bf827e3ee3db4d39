"""Test: what `mim test mmcamo` does."""

import copy
import math
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.dist import is_main_process

from mmcamo.engine import metric_outputs
from mmcamo.engine.hooks.history import numbers_in
from mmcamo.engine.padding import remember_padding
from mmcamo.engine.photos_seen import notes_for_testing
from mmcamo.engine.planning.configs import TRAINING_KEYS, input_size, load_config, set_size
from mmcamo.engine.planning.data import RunData, find_test_data, inner_datasets, our_datasets, point_at_data
from mmcamo.engine.planning.hardware import Hardware, start_hardware
from mmcamo.engine.planning.options import Options
from mmcamo.engine.runner import CamoRunner, config_errors, say_data, say_model
from mmcamo.engine.work_folder import add_scores_to_card
from mmcamo.model.downloads import turn_off_downloads
from mmcamo.model.file import SavedModel, read_model
from mmcamo.nn.precision import mixed_type
from mmcamo.scoring.reports.report import check_report, write_report
from mmcamo.scoring.saved.written import planned_comparisons
from mmcamo.scoring.summaries import Scores
from mmcamo.stack.config_text import skip_formatting
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.console import say
from mmcamo.support.errors import UserError
from mmcamo.support.outputs import OutputFile, Outputs
from mmcamo.tasks import Task, task_for_scope
from mmcamo.tasks.resize_steps import StockResize

Metrics = dict[str, dict[str, Any]]  # by set, then by measure

_ONLY_FOR_TRAINING = (*TRAINING_KEYS, "load_from", "val_dataloader", "val_cfg", "val_evaluator")


@dataclass(frozen=True)
class TestingPlan:
    options: Options
    config: Config  # as the user wrote it, with --cfg-options, --size and --data
    task: Task
    model: SavedModel
    work_dir: Path
    hardware: Hardware
    dtype: torch.dtype
    data: RunData
    model_id: str  # stands for the weights and for the settings that change their results


def test(options: Options) -> tuple[Metrics, dict[str, Scores]]:
    """Returns what metrics.json holds and, from our own metrics in the first process, the scores behind it."""
    with config_errors(options.config):
        plan = plan_testing(options)
        config, notes = testing_config(plan)
    score_files = _score_files(plan)
    if options.report:
        check_report(options.report, _inputs(plan))
    say(plan.hardware.describe(plan.dtype), "Device")
    say_data(plan.data)
    for note in notes:
        say(note, "Note")

    with ExitStack() as folders:
        _claim_folders(plan, folders)
        with config_errors(options.config), plan.model.size_limit():
            runner = CamoRunner.from_cfg(config)
        plan.model.load_into(runner.bare_model)
        say_model(runner, plan.model.spec, input_size(config))
        runner.data = plan.data
        runner._maybe_compile("test_step")
        runner.autocast_step("test_step", plan.hardware.device, plan.dtype)
        with config_errors(options.config, runner):
            flat_metrics = runner.with_progress(runner.test)

    metrics, sets = _by_set(runner, flat_metrics)
    saved = [*(file.path for file in score_files), options.out, options.show_dir]
    if is_main_process():
        for file in score_files:
            file.write_json(metrics)
        if _is_plain_test(plan):
            saved.append(add_scores_to_card(plan.model, metrics))
    say(", ".join(str(path) for path in saved if path), "Saved")
    if options.report and sets:
        say(str(write_report({_method_name(plan): sets}, options.report)), "Report")
    return metrics, sets


def plan_testing(options: Options) -> TestingPlan:
    assert options.checkpoint is not None
    config = load_config(options.config, options.cfg_options)  # first, since the model may need its custom_imports
    task = task_for_scope(config.default_scope)
    if not config.get("test_dataloader") or not config.get("test_evaluator"):
        raise UserError(f"{options.config} does not say how to test", "It needs a test_dataloader and an evaluator.")
    model = read_model(options.checkpoint, foreign=True)
    spec = model.spec
    if spec and spec.task is not task:
        problem = f"{model.name} is an {spec.task.scope} model, but {options.config} is not"
        raise UserError(problem, "Test it with the config that it was trained with.")
    hardware = start_hardware(config, options)
    if options.size and spec and StockResize.from_steps(spec.photo_steps or []):
        raise UserError(f"--size cannot change the stock Resize of {model.name}", "Set its scale in the config.")
    size = options.size or (spec.size if spec and input_size(config) else None)
    if size:
        set_size(config, size)
    point_at_data(config, task, options)

    data = find_test_data(config, task, spec.trained_on if spec else None)
    data.notes += notes_for_testing(config.test_dataloader, task, spec)
    if Path(model.name).name.startswith("best_") and all(image_set.split != "test" for image_set in data.test):
        data.notes.append("if these are the validation photos that chose this checkpoint, its scores here are too high")
    if spec:
        data.notes += [note for image_set in data.test for note in task.class_notes(spec.classes, image_set)]
    model_id = f"{model.fingerprint()} at size {input_size(config)}{', mirrored' if options.tta else ''}"
    dtype = mixed_type(hardware.device) if options.amp else torch.float32
    return TestingPlan(options, config, task, model, _work_dir(config, options), hardware, dtype, data, model_id)


def _work_dir(config: Config, options: Options) -> Path:
    """By default the model's own folder, so that the scores of two models stay apart."""
    if named := options.work_dir or options.cfg_options.get("work_dir"):
        return Path(named)
    model = Path(str(options.checkpoint))
    if model.is_file() and os.access(model.parent, os.W_OK):
        return model.parent
    return Path(config.get("work_dir") or Path("work_dirs", Path(config.filename).stem))


def testing_config(plan: TestingPlan) -> tuple[Config, list[str]]:
    """The model and its preprocessing come from the model file, and all else from the config. Also returns notes."""
    options, spec, task = plan.options, plan.model.spec, plan.task
    config, notes = copy.deepcopy(plan.config), []
    skip_formatting(config)
    config.update(dict.fromkeys(_ONLY_FOR_TRAINING), resume=False, work_dir=str(plan.work_dir))
    plan.hardware.configure(config)
    # A checkpoint's weights are the averaged ones already.
    config.custom_hooks = [hook for hook in config.get("custom_hooks") or () if unscoped_type(hook) != "EMAHook"]
    config.default_hooks = {**(config.get("default_hooks") or {}), "checkpoint": None}
    if options.batch_size:
        config.test_dataloader.batch_size = options.batch_size
    if options.seed is not None:
        config.randomness = {**(config.get("randomness") or {}), "seed": options.seed}

    if spec:
        config.model = copy.deepcopy(spec.model)
        config.merge_from_dict({key: value for key, value in options.cfg_options.items() if key.startswith("model.")})
    turn_off_downloads(config.model)
    if options.tta:
        task.add_tta(config)
    if spec:
        for dataset in inner_datasets(config.test_dataloader):
            dataset["pipeline"], note = spec.test_pipeline(dataset.get("pipeline") or [], options.size)
            notes += [note] if note else []
        for dataset in our_datasets(config.test_dataloader, task):
            dataset.update(task.dataset_settings(spec.classes))
        if spec.predict_refusal() is None:
            remember_padding(config.test_dataloader)

    for metric in metric_outputs.our_metrics(config.test_evaluator, task):
        metric["made_by"] = plan.model_id
    if options.out:
        metric_outputs.save_predictions(config, task, options.out)
    if options.show_dir:
        metric_outputs.save_pictures(config, "test_evaluator", task, options.show_dir)
    return config, notes


def _is_plain_test(plan: TestingPlan) -> bool:
    """Whether the scores are those of the model as it was saved, and are kept beside it."""
    options = plan.options
    is_changed = options.tta or options.size or any(key.startswith("model.") for key in options.cfg_options)
    return not is_changed and plan.work_dir.resolve() == Path(plan.model.name).resolve().parent


def _method_name(plan: TestingPlan) -> str:
    """What a report calls the model. Only a checkpoint without a spec is the model of this config."""
    spec = plan.model.spec
    return (spec.name or spec.description()) if spec else Path(plan.config.filename).stem


def _score_files(plan: TestingPlan) -> list[OutputFile]:
    """metrics.json is of the latest test. Where a folder may hold several models, each also has a file of its own."""
    names, model = ["metrics.json"], Path(plan.model.name)
    if model.stem != "model" and not plan.options.work_dir:
        names.append(f"{model.stem}.metrics.json")
    return [OutputFile(plan.work_dir / name, "scores", _inputs(plan)) for name in names]


def _inputs(plan: TestingPlan) -> list[Path | None]:
    return [Path(plan.model.name), Path(plan.config.filename), *plan.data.files()]


def _claim_folders(plan: TestingPlan, folders: ExitStack) -> None:
    by_our_metric = bool(metric_outputs.our_metrics(plan.config.test_evaluator, plan.task))
    for folder, kind, files_of in (
        (plan.options.out, "predictions", plan.task.prediction_files),
        (plan.options.show_dir, "comparisons", planned_comparisons),
    ):
        if folder:
            planned = [path for image_set in plan.data.test for path in files_of(folder, image_set)]
            outputs = Outputs(folder, kind, _inputs(plan), plan.model_id)
            folders.enter_context(metric_outputs.claimed(outputs, planned, by_our_metric))


def _by_set(runner: CamoRunner, flat_metrics: dict[str, Any]) -> tuple[Metrics, dict[str, Scores]]:
    """Our metrics keep each set's scores. Others give flat keys such as "coco/segm_mAP"."""
    ours = [metric for metric in runner.test_evaluator.metrics if hasattr(metric, "sets")]
    sets = {name: scores for metric in ours for name, scores in metric.sets.items()}
    metrics: Metrics = {name: dict(scores.summary()) for name, scores in sets.items()}
    over_all_sets = {measure for metric in ours for measure in metric.measures}
    for key, value in numbers_in(flat_metrics).items():
        if key not in over_all_sets:
            set_name, _, measure = key.rpartition("/")
            metrics.setdefault(set_name or "test", {}).setdefault(measure, value if math.isfinite(value) else None)
    return metrics, sets
