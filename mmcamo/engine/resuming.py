"""What `--resume` finds in a work folder, and whether this run may go on from it."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from mmengine import Config

from mmcamo.data.options import DatasetOptions
from mmcamo.data.selection import samples_of
from mmcamo.data.sets import photo_hashes
from mmcamo.engine.planning.data import RunData
from mmcamo.engine.planning.options import Options
from mmcamo.model.file import SavedModel, model_in, read_checkpoint
from mmcamo.model.migrations import drop_later_settings, keep_first_res2net
from mmcamo.stack.checkpoints import saved_steps
from mmcamo.stack.plain_values import plain
from mmcamo.support.console import say
from mmcamo.support.errors import UserError, counted, first_few
from mmcamo.support.parallel import in_threads

_ELSEWHERE = "Choose another folder with --work-dir"
_REMEMBERED = ("data", "size", "batch_size", "seed", "amp", "save_best", "tensorboard")
_ALSO_NOTED = ("steps", "epochs", "pretrained", "cfg_options")


@dataclass
class Checkpoint:
    path: Path
    model: SavedModel
    meta: dict[str, Any]  # mmengine's iter and seed, and our started_with, photos and history

    @property
    def step(self) -> int:
        return int(self.meta["iter"])


def checkpoint_to_resume(config: Config, folder: Path, resume: str | None) -> Checkpoint | None:
    """The last whole checkpoint, or None for a fresh start. Refuses a start that would replace a model."""
    if resume is None and config.get("resume"):  # mmengine's way to ask for it
        resume = config.get("load_from") or "auto"
    saved = _checkpoints_of(config, folder)
    has_model = bool(saved) or any(any(folder.glob(name)) for name in ("model.pth", "best_*_[0-9]*.pth"))
    if resume is None:
        if has_model:
            raise UserError(f"{folder} already holds a trained model", f"{_ELSEWHERE}, or continue with --resume.")
        return None
    if resume != "auto":
        own_folders = {folder.resolve(), *(path.parent.resolve() for path in saved)}
        if has_model and Path(resume).resolve().parent not in own_folders:
            raise UserError(f"{folder} already holds the model of another run than {resume}", f"{_ELSEWHERE}.")
        return _checkpoint(Path(resume), _read_resumable(Path(resume)))
    for path in reversed(saved):
        try:
            content = _read_resumable(path)
        except UserError as error:
            say(error.problem, "Note")
        else:
            return _checkpoint(path, content)
    if has_model:
        raise UserError(f"{folder} has no whole checkpoint to resume", f"{_ELSEWHERE}; --init starts from a model.pth.")
    say(f"{folder} has no checkpoint yet, so training starts from the beginning", "Note")
    return None


def _checkpoints_of(config: Config, folder: Path) -> list[Path]:
    """Oldest first, from wherever the config's checkpoint hook puts them."""
    hook = (config.get("default_hooks") or {}).get("checkpoint") or {}
    if hook.get("out_dir"):
        folder = Path(hook["out_dir"], folder.resolve().name)
    if hook.get("filename_tmpl"):
        return saved_steps(folder, hook["filename_tmpl"])
    return saved_steps(folder, "iter_{}.pth") or saved_steps(folder, "epoch_{}.pth")


def _read_resumable(path: Path) -> dict[str, Any]:
    content = read_checkpoint(path)
    if not {"meta", "state_dict", "optimizer", "message_hub"} <= content.keys():
        raise UserError(f"{path} holds no optimiser state to resume", "Start from its weights with --init.")
    return content


def _checkpoint(path: Path, content: dict[str, Any]) -> Checkpoint:
    return Checkpoint(path, model_in(content, path, foreign=True), content["meta"])


# The options


def started_with(options: Options) -> dict[str, Any]:
    """The options that a checkpoint remembers, as plain values."""
    options = replace(options, data=options.data and options.data.resolve())
    settings = {name: getattr(options, name) for name in (*_REMEMBERED, *_ALSO_NOTED)}
    return plain({**settings, **options.dataset_options.given()})


def continued(options: Options, checkpoint: Checkpoint, same_run_only: bool) -> Options:
    """Options that `--resume` leaves out are those that the run was started with."""
    now, earlier = started_with(options), checkpoint.meta.get("started_with", {})
    changed = sorted(name for name in now.keys() | earlier.keys() if now.get(name) != earlier.get(name))
    if changed and same_run_only:
        settings = ", ".join(f"{name} {earlier.get(name)}" for name in changed)
        raise UserError(f"{checkpoint.path.parent} holds a run with other options ({settings})", f"{_ELSEWHERE}.")
    seed = checkpoint.meta.get("seed")
    if options.seed is not None and seed is not None and options.seed != seed:
        raise UserError(
            f"{checkpoint.path} is from a run with seed {seed}", f"Leave --seed out. {_ELSEWHERE}, for a new run."
        )
    names = _REMEMBERED if options.steps or options.epochs else (*_REMEMBERED, "steps", "epochs")
    left_out: dict[str, Any] = {name: earlier.get(name) for name in names if getattr(options, name) is None}
    if left_out.get("data"):
        left_out["data"] = Path(left_out["data"])

    # Of a checkpoint's overrides only numbers are taken: text could name code to import or call.
    overrides = earlier.get("cfg_options", {})
    numbers = {key: value for key, value in overrides.items() if value is None or isinstance(value, int | float)}
    not_needed = {key for key in overrides if key.endswith(".pretrained") or key == "load_from"}
    if missing := overrides.keys() - numbers.keys() - options.cfg_options.keys() - not_needed:
        raise UserError(f"this run was started with --cfg-options for {', '.join(sorted(missing))}", "Give them again.")
    return replace(
        options,
        **left_out,
        pretrained=earlier.get("pretrained", True),
        dataset_options=options.dataset_options.over(DatasetOptions.from_mapping(earlier)),
        cfg_options={**numbers, **options.cfg_options},
    )


def continue_config(config: Config, checkpoint: Checkpoint) -> None:
    """Give the config the seed and the network that the run began with."""
    if "seed" in checkpoint.meta:
        config.randomness = {**(config.get("randomness") or {}), "seed": checkpoint.meta["seed"]}
    if checkpoint.model.spec is None:
        return
    trained = checkpoint.model.spec.model
    if keep_first_res2net(trained, config.model):
        say(f"this run began on {config.model.backbone.model_name}, and goes on with it", "Note")
    if dropped := drop_later_settings(trained, config.model):
        say(f"this run began without {', '.join(dropped)}, and goes on so", "Note")


# The data


def photos_record(training: set[str], validation: set[str]) -> dict[str, Any]:
    """What a checkpoint notes of its photos' fingerprints. Their names, places and metadata play no part."""
    return {
        use: {"count": len(photos), "digest": hashlib.sha256(" ".join(sorted(photos)).encode()).hexdigest()[:16]}
        for use, photos in (("training", training), ("validation", validation))
    }


def refuse_other_data(checkpoint: Checkpoint, data: RunData, classes: list[str], photos: dict[str, Any]) -> None:
    """The optimiser's state, the schedule and the best score all belong to the data that the run began with."""
    spec, earlier = checkpoint.model.spec, checkpoint.meta.get("photos")
    if spec is None:
        return
    change = None
    if data.train and spec.classes != classes:  # a stock dataset's classes are the config's own
        change = f"its classes were {first_few(spec.classes, 6)}, and are now {first_few(classes, 6)}"
    elif spec.value_range != data.value_range and data.value_range is not None:
        change = f"its photos were read with the range {spec.value_range or 'of each'}, and now {data.value_range}"
    elif earlier is not None:
        for use, now in photos.items():
            if now != earlier[use]:
                change = f"it had {counted(earlier[use]['count'], f'{use} photo')}, and now has {now['count']}"
                change += ", not all of them the same" if now["count"] == earlier[use]["count"] else ""
                break
    elif spec.trained_on is not None:
        # Format 1 has no such record, and lists a run's photos together with those of the model that it started from.
        trained_on = set(spec.trained_on)
        hashes = list(in_threads(photo_hashes, samples_of(data.train)))
        if new := sum(trained_on.isdisjoint(each) for each in hashes):
            change = f"it did not have {new} of the training photos"
        elif absent := trained_on.difference(*hashes):
            gone = counted(len(absent), "photo")
            data.notes.append(f"this run has seen {gone} not among these: they were removed, or came with its --init")
    if change:
        raise UserError(
            f"the data has changed since {checkpoint.path}: {change}",
            f"Put the data back, or start a new run in another --work-dir with --init {checkpoint.path}.",
        )
