"""mmengine's Runner, quiet on the terminal and safe with strangers' checkpoints."""

import itertools
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import master_only
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.runner import Runner
from torch import nn
from torch.utils.data import DataLoader

from mmcamo.engine.hooks.history import History
from mmcamo.engine.hooks.steps import ProgressHook
from mmcamo.engine.loop import StepLoop
from mmcamo.engine.planning.data import RunData
from mmcamo.model.file import read_checkpoint
from mmcamo.model.spec import ModelSpec
from mmcamo.nn.precision import autocast
from mmcamo.stack.checkpoints import PlainCheckpointHook
from mmcamo.stack.config_text import as_text
from mmcamo.stack.narrow_convolutions import protect_narrow_convolutions
from mmcamo.stack.user_modules import describe_error
from mmcamo.support.console import say
from mmcamo.support.errors import UserError
from mmcamo.tasks import task_for_scope

_run_numbers = itertools.count(1)


class CamoRunner(Runner):
    data: RunData  # set before the run starts
    loaded_meta: dict[str, Any]  # of the checkpoint that it resumed
    has_stepped = False  # whether a first batch has gone through

    def __init__(self, *, cfg: Config, experiment_name: str | None, **settings: Any) -> None:
        # mmengine shares one logger, message hub and visualizer among runs of one name that start in the same second.
        number = next(_run_numbers)
        if number > 1:
            experiment_name = f"{experiment_name or Path(cfg.filename).stem}_{number}"
        super().__init__(cfg=cfg, experiment_name=experiment_name, **settings)

    @property
    def bare_model(self) -> Any:
        return getattr(self.model, "module", self.model)  # inside a distributed or a TTA wrapper

    @property
    def checkpoint_hook(self) -> PlainCheckpointHook:
        return next(hook for hook in self.hooks if isinstance(hook, PlainCheckpointHook))

    def autocast_step(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        """Run "val_step" or "test_step" in mixed precision. Their loops turn off any autocast around them."""
        if dtype != torch.float32:
            setattr(self.model, name, autocast(device, dtype)(getattr(self.model, name)))

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.setLevel(logging.ERROR)
        return logger

    def build_visualizer(self, visualizer: Any = None) -> Any:
        # mmengine shares one visualizer, and so one log folder, among all runs that give it the same name.
        if isinstance(visualizer, dict):
            visualizer = {**visualizer, "name": self.experiment_name}
        return super().build_visualizer(visualizer)

    @master_only
    def dump_config(self) -> None:
        # Beside the log: in the work folder it could replace the very config that was asked for.
        Path(self.log_dir, "config.py").write_text(as_text(self.cfg), encoding="utf-8", errors="backslashreplace")

    def build_model(self, model: Any) -> nn.Module:
        built = super().build_model(model)
        built.data_preprocessor._non_blocking = True  # mmseg's has no such option
        protect_narrow_convolutions(built)
        return built.to(memory_format=torch.channels_last)

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        if self._train_loop is None or not self.distributed:
            return revert_sync_batchnorm(model).to(get_device())
        if get_device() == "cpu":  # where mmengine would name a GPU
            return MMDistributedDataParallel(
                module=revert_sync_batchnorm(model),
                broadcast_buffers=False,
                find_unused_parameters=self.cfg.get("find_unused_parameters", False),
            )
        return super().wrap_model(model_wrapper_cfg, model)

    def build_dataloader(self, dataloader: Any, *args: Any, **kwargs: Any) -> DataLoader:
        dataloader = self.data.with_sets(dataloader, task_for_scope(self.cfg.default_scope))
        return Runner.build_dataloader(dataloader, *args, **kwargs)

    def _init_model_weights(self) -> None:
        try:
            super()._init_model_weights()
        except OSError as error:
            remedy = "Name a local file in the config, or start from random weights with --no-pretrained."
            raise UserError(f"cannot fetch the pretrained weights: {error}", remedy) from None

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if "://" in filename:  # a config's own `load_from`
            return super().load_checkpoint(filename, *args, **kwargs)
        checkpoint = read_checkpoint(Path(filename))
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        self.bare_model.load_state_dict(checkpoint["state_dict"], strict=False)
        self._has_loaded = True
        self.loaded_meta = checkpoint["meta"]
        return checkpoint

    def resume(self, filename: str) -> None:
        if isinstance(self.train_loop, StepLoop):
            self._resume_and_replay_schedule(filename)
        else:
            super().resume(filename)
        self._find_best_checkpoints(Path(filename).resolve().parent)
        self.checkpoint_hook.last_ckpt = filename
        say(f"from {filename}, step {self.iter}", "Resume")

    def best_checkpoints(self) -> list[str]:
        """In words, each best checkpoint and its score."""
        info = self.message_hub.runtime_info
        return [
            f"{path}, with {info[_score_key(key)]:.3f}" for key, path in info.items() if key.startswith("best_ckpt")
        ]

    def _find_best_checkpoints(self, resumed_from: Path) -> None:
        """mmengine deletes a surpassed best checkpoint by its stored path, which must therefore be this run's own.

        In a copied folder or a stranger's checkpoint, that path could lead anywhere.
        """
        own_folder = Path(self.work_dir)
        if self.checkpoint_hook.out_dir:
            own_folder = Path(self.checkpoint_hook.out_dir, own_folder.name)
        for key, stored in list(self.message_hub.runtime_info.items()):
            if not key.startswith("best_ckpt"):
                continue
            best = own_folder.resolve() / Path(str(stored)).name
            if best.parent == resumed_from and best.name.startswith("best_") and best.is_file():
                self.message_hub.update_info(key, str(best))
            else:  # the search for the best starts anew
                self.message_hub.pop_info(key)
                self.message_hub.pop_info(_score_key(key))

    def _resume_and_replay_schedule(self, filename: str) -> None:
        """Replayed rather than restored, so that the rate is right also when the run has been lengthened."""
        groups = self.optim_wrapper.param_groups
        first_settings = [{key: value for key, value in group.items() if key != "params"} for group in groups]
        super().resume(filename, resume_param_scheduler=False)
        for group, settings in zip(self.optim_wrapper.param_groups, first_settings, strict=True):
            group.update(settings)
        self.optim_wrapper._global_step = 0  # or the schedulers warn that they step before the optimiser

        scores = History.of_checkpoint(self.loaded_meta).scores
        for step in range(1, self.iter + 1):
            ends_epoch = step % self.train_loop.epoch_length == 0
            for scheduler in self.param_schedulers or ():
                if ends_epoch or not scheduler.by_epoch:
                    scheduler.step()
            # The loop repeats the validation of the checkpoint's own step.
            if step in scores and step < self.iter:
                for scheduler in self.param_schedulers or ():
                    if getattr(scheduler, "need_val_args", False):
                        scheduler.step(scores[step])

    def _maybe_compile(self, target: str) -> None:
        # mmengine would compile the whole step, whose data samples break the graph.
        if not self.cfg.get("compile"):
            return
        settings = self.cfg.compile if isinstance(self.cfg.compile, dict) else {}
        for name, part in self.bare_model.named_children():
            if name != "data_preprocessor":
                # A head whose `loss` does not call its `forward` names the method that both of them call.
                method = getattr(part, "compiled_method", "forward")
                setattr(part, method, torch.compile(getattr(part, method), **settings))

    def call_hook(self, fn_name: str, **kwargs: Any) -> None:
        super().call_hook(fn_name, **kwargs)
        if fn_name in ("after_train_iter", "after_test_iter"):
            self.has_stepped = True

    def with_progress(self, run: Callable[[], Any]) -> Any:
        progress = ProgressHook()
        self.register_hook(progress)
        try:
            return run()
        finally:
            progress.close()


def _score_key(checkpoint_key: str) -> str:
    return checkpoint_key.replace("best_ckpt", "best_score", 1)


@contextmanager
def config_errors(path: Path, runner: CamoRunner | None = None) -> Iterator[None]:
    """Until a first batch has gone through, a failure comes from the config or from a part that it names."""
    try:
        yield
    except (UserError, ImportError):
        raise
    except Exception as error:
        if (runner and runner.has_stepped) or (isinstance(error, OSError) and error.errno):
            raise
        remedy = "Check that part's settings in the config and the --cfg-options."
        if runner:
            runner.logger.warning("The first step failed.", exc_info=True)
            remedy += f" The traceback is in the log, in {runner.log_dir}."
        raise UserError(f"{path} cannot be run: {describe_error(error)}", remedy) from error


def say_data(data: RunData) -> None:
    for label, sets in (("Train", data.train), ("Validate", data.val), ("Test", data.test)):
        for image_set in sets:
            say(image_set.describe(), label)
    for note in data.notes:
        say(note, "Note")


def parameter_count(model: nn.Module) -> str:
    return f"{sum(parameter.numel() for parameter in model.parameters()) / 1e6:.1f}M"


def say_model(runner: CamoRunner, spec: ModelSpec | None, size: int | None) -> None:
    model = runner.bare_model
    facts = [spec.description() if spec else type(model).__name__, f"{parameter_count(model)} parameters"]
    if size:
        facts.append(f"size {size}")
    say(", ".join([*facts, *task_for_scope(runner.cfg.default_scope).summary(model)]), "Model")
