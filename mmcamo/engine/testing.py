"""Test: what `mim test mmcamo` does."""

from pathlib import Path
from typing import Any

import torch
from mmengine import Config, ConfigDict
from mmengine.dist import is_main_process

from mmcamo.console import say
from mmcamo.data.selection import Selection, select_for_testing
from mmcamo.engine import configs
from mmcamo.engine.model_file import Description, description_in, load_weights, read_checkpoint, weights_in
from mmcamo.engine.options import Options
from mmcamo.engine.runner import CamoRunner, say_data, say_device, say_model, start_device
from mmcamo.errors import UserError, first_few
from mmcamo.files import make_output_folder, write_json
from mmcamo.nn.precision import autocast, mixed_type
from mmcamo.scoring.results import Scores


def test(options: Options) -> tuple[dict[str, dict[str, Any]], dict[str, Scores]]:
    """Returns what metrics.json holds and, from our own metrics in the first process, the scores behind it."""
    assert options.checkpoint is not None
    content = read_checkpoint(options.checkpoint)
    weights, description = weights_in(content, options.checkpoint), description_in(content, options.checkpoint)
    config = _configured(options, description)
    device = start_device(config, options)
    dtype = mixed_type(device) if options.amp else torch.float32
    selection = _select(config, description)
    direct_outputs(config, "test_evaluator", options.out, options.show_dir, selection)

    say_device(device, dtype)
    if selection:
        say_data(selection)
    runner = CamoRunner.from_cfg(config)
    runner.selection = selection
    load_weights(runner.bare_model, weights, options.checkpoint)
    say_model(runner, configs.input_size(config))
    runner._maybe_compile("test_step")
    # Around the step itself, because the test loop turns autocast off.
    runner.model.test_step = autocast(device, dtype)(runner.model.test_step)
    flat = runner.with_progress(runner.test)

    sets = {
        name: scores for metric in runner.test_evaluator.metrics for name, scores in getattr(metric, "sets", {}).items()
    }
    metrics: dict[str, dict[str, Any]] = {name: scores.summary() for name, scores in sets.items()}
    for key, value in flat.items():
        prefix, _, measure = key.rpartition("/")
        if measure not in ("time", "data_time") and not isinstance(value, str):
            metrics.setdefault(prefix or "test", {}).setdefault(measure, float(value) if value == value else None)
    if is_main_process():
        write_json(Path(config.work_dir, "metrics.json"), metrics)
    say(
        ", ".join(map(str, filter(None, [Path(config.work_dir, "metrics.json"), options.out, options.show_dir]))),
        "Saved",
    )
    return metrics, sets


def _configured(options: Options, description: Description | None) -> Config:
    config = configs.load_config(options.config, options.cfg_options)
    if description:
        if description.scope != config.default_scope:
            problem = f"{options.checkpoint} is an {description.scope} model, but {options.config} is not"
            raise UserError(problem, "Test it with the config that it was trained with.")
        if description.size and configs.input_size(config):
            configs.set_size(config, description.size)
        configs.set_classes(config, description.classes)
    configs.apply_options(config, options)
    if description:
        config.model = ConfigDict(description.model)
        config.merge_from_dict({key: value for key, value in options.cfg_options.items() if key.startswith("model.")})
    configs.turn_off_downloads(config.model)
    if options.batch_size:
        config.test_dataloader.batch_size = options.batch_size
    if options.tta:
        _augment(config)
    unused = (
        "train_dataloader",
        "train_cfg",
        "optim_wrapper",
        "param_scheduler",
        "val_dataloader",
        "val_cfg",
        "val_evaluator",
    )
    config.update(dict.fromkeys((*unused, "load_from")), resume=False)
    config.custom_hooks = [hook for hook in config.get("custom_hooks") or () if hook["type"] != "EMAHook"]
    return config


def _augment(config: Config) -> None:
    if config.model.type == "DCNet":
        config.model.test_cfg = {"flip": True}
    elif "tta_model" in config and "tta_pipeline" in config:
        config.test_dataloader.dataset.pipeline = config.tta_pipeline
        config.model = {**config.tta_model, "module": config.model}
    else:
        raise UserError("this config has no test-time augmentation", "Give it a tta_model and a tta_pipeline.")


def _select(config: Config, description: Description | None) -> Selection | None:
    dataset = configs.our_dataset(config, "test_dataloader")
    if dataset is None:
        return None
    selection = select_for_testing(
        *configs.data_source(dataset), description.trained_on if description else None
    ).raise_on_problems()
    classes = dataset.get("classes") or ()
    for found in selection.test if classes else ():
        unknown = [name for name in found.categories if name not in classes]
        if found.kind != "COCO" or not unknown or len(classes) == len(found.categories) == 1:
            continue
        if len(unknown) < len(found.categories):
            selection.notes.append(
                f"the model does not know {first_few(unknown)} of {found.name}: they count as missed"
            )
        elif len(classes) == 1:
            selection.notes.append(f"the model has one class, so the classes of {found.name} are scored as one")
        else:
            problem = f"the model finds {first_few(classes)}, but {found.source} has {first_few(unknown)}"
            raise UserError(problem, "Classes are matched by name: rename the categories in that file.")
    return selection


def direct_outputs(
    config: Config, evaluator: str, out: Path | None, show_dir: Path | None, selection: Selection | None = None
) -> None:
    """Have our metrics, or else OpenMMLab's own parts, save predictions and pictures."""
    ours = configs.nodes_of_type(config.get(evaluator), "CamoMetric", "CamoInstanceMetric")
    for key, folder in (("out_dir", out), ("show_dir", show_dir)):
        if folder is None:
            continue
        for found in selection.test if selection else ():
            parents = {path.parent for each in found.samples for path in (each.image, each.mask) if path}
            inputs = {parent.resolve() for parent in parents}
            if (folder / found.name).resolve() in inputs or (
                folder / f"{found.name}.json"
            ).resolve() == found.source.resolve():
                raise UserError(
                    f"saving in {folder} would overwrite the files of {found.name}", "Choose another folder."
                )
        make_output_folder(folder)
        for metric in ours:
            metric[key] = str(folder)
    if ours:
        return
    if out:
        setting = (
            {"output_dir": str(out)} if config.default_scope == "mmseg" else {"outfile_prefix": str(out / "results")}
        )
        config[evaluator].update(setting)
    if show_dir:
        if "visualization" not in config.default_hooks:
            raise UserError("--show-dir needs our metric or a visualization hook", "Add one to the config.")
        config.default_hooks.visualization.update(draw=True, interval=1)
        config.visualizer.save_dir = str(show_dir)
