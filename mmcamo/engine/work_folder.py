"""A training run's claim on its work folder, and what `--resume` finds there."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from mmengine.dist import is_main_process

from mmcamo.console import say
from mmcamo.engine.model_file import read_checkpoint
from mmcamo.engine.options import Options
from mmcamo.errors import UserError
from mmcamo.stack.checkpoints import plain, saved_steps

_ELSEWHERE = "Choose another folder with --work-dir"
_REMEMBERED = ("data", "object_is", "non_camouflaged", "instances_from_parts", "size", "batch_size", "seed", "amp")
_ALSO_NOTED = ("steps", "epochs", "pretrained", "cfg_options")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    if not is_main_process():
        yield
        return
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise UserError(f"another run is training in {folder}", f"{_ELSEWHERE}.") from None
    with lock:
        for left_by_a_kill in folder.glob(".*.partial"):
            left_by_a_kill.unlink()
        yield


def checkpoint_to_resume(folder: Path, resume: str | None) -> tuple[Path, dict[str, Any]] | None:
    """The last whole checkpoint, or None for a fresh start. Refuses a start that would replace a model."""
    saved = saved_steps(folder, "iter_{}.pth") or saved_steps(folder, "epoch_{}.pth")
    has_model = bool(saved) or (folder / "model.pth").exists()
    if resume is None:
        if has_model:
            raise UserError(f"{folder} already holds a trained model", f"{_ELSEWHERE}, or continue with --resume.")
        return None
    if resume != "auto":
        if has_model and Path(resume).resolve().parent != folder.resolve():
            raise UserError(f"{folder} already holds the model of another run than {resume}", f"{_ELSEWHERE}.")
        return _resumable(Path(resume))
    for path in reversed(saved):
        try:
            return _resumable(path)
        except UserError as error:
            say(error.problem, "Note")
    if has_model:
        raise UserError(f"{folder} has no whole checkpoint to resume", f"{_ELSEWHERE}; --init starts from a model.pth.")
    say(f"{folder} has no checkpoint yet, so training starts from the beginning", "Note")
    return None


def _resumable(path: Path) -> tuple[Path, dict[str, Any]]:
    content = read_checkpoint(path)
    if not {"meta", "state_dict", "optimizer", "message_hub"} <= content.keys():
        raise UserError(f"{path} holds no optimiser state to resume", "Start from its weights with --init.")
    return path, content


def started_with(options: Options) -> dict[str, Any]:
    given = replace(options, data=options.data and options.data.resolve())
    return plain({name: getattr(given, name) for name in (*_REMEMBERED, *_ALSO_NOTED)})


def refuse_another_run(folder: Path, options: Options, earlier: dict[str, Any]) -> None:
    if changed := [name for name, value in started_with(options).items() if value != earlier.get(name)]:
        settings = ", ".join(f"{name} {earlier.get(name)}" for name in changed)
        raise UserError(f"{folder} holds a run with other options ({settings})", f"{_ELSEWHERE}.")


def continued(options: Options, earlier: dict[str, Any]) -> Options:
    """Options that `--resume` leaves out are those that the run was started with."""
    names = _REMEMBERED if options.steps or options.epochs else (*_REMEMBERED, "steps", "epochs")
    left_out: dict[str, Any] = {name: earlier.get(name) for name in names if getattr(options, name) is None}
    options = replace(options, **left_out, pretrained=earlier.get("pretrained", True))
    # Of a checkpoint's overrides only numbers are taken: text could name code to import or call.
    overrides = earlier.get("cfg_options", {})
    numbers = {key: value for key, value in overrides.items() if value is None or isinstance(value, int | float)}
    if missing := overrides.keys() - numbers.keys() - options.cfg_options.keys() - {"model.backbone.pretrained"}:
        raise UserError(f"this run was started with --cfg-options for {', '.join(sorted(missing))}", "Give them again.")
    return replace(options, data=options.data and Path(options.data), cfg_options={**numbers, **options.cfg_options})
