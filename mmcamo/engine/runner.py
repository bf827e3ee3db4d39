"""mmengine's Runner, quiet on the terminal and safe with strangers' checkpoints."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.device import get_device
from mmengine.dist import get_world_size, master_only
from mmengine.logging import MMLogger
from mmengine.model import MMDistributedDataParallel, revert_sync_batchnorm
from mmengine.registry import DATASETS
from mmengine.runner import Runner
from torch import nn
from torch.utils.data import DataLoader

from mmcamo.console import say
from mmcamo.data.selection import Selection
from mmcamo.engine.configs import DATASET_TYPES, LOADERS, as_text
from mmcamo.engine.hooks import ProgressHook
from mmcamo.engine.model_file import read_checkpoint
from mmcamo.engine.options import Options
from mmcamo.errors import UserError
from mmcamo.files import write_text
from mmcamo.nn.precision import choose_device, describe_device
from mmcamo.parallel import cores
from mmcamo.stack.devices import use_device


class CamoRunner(Runner):
    selection: Selection | None = None  # the sets, found and checked once for all loaders
    prepare_weights: Callable[[], None] | None = None  # runs after the weights are initialised

    @property
    def bare_model(self) -> Any:
        return getattr(self.model, "module", self.model)  # inside a distributed or a TTA wrapper

    def build_logger(self, *args: Any, **kwargs: Any) -> MMLogger:
        logger = super().build_logger(*args, **kwargs)
        for handler in logger.handlers:
            if not isinstance(handler, logging.FileHandler):
                handler.setLevel(logging.ERROR)
        return logger

    @master_only
    def dump_config(self) -> None:
        # Beside the log: in the work folder it could replace the very config that was asked for.
        write_text(Path(self.log_dir, "config.py"), as_text(self.cfg))

    def build_model(self, model: Any) -> nn.Module:
        try:
            built = super().build_model(model)
        except (TypeError, ValueError, KeyError) as error:
            raise UserError(f"cannot build the model: {error}", "Check the config and the --cfg-options.") from None
        built.data_preprocessor._non_blocking = True  # mmseg's has no such option
        return built.to(memory_format=torch.channels_last)

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        if self._train_loop is None or not self.distributed:
            return revert_sync_batchnorm(model).to(get_device())
        if get_device() == "cpu":
            return MMDistributedDataParallel(module=revert_sync_batchnorm(model), broadcast_buffers=False)
        return super().wrap_model(model_wrapper_cfg, model)

    def build_dataloader(self, dataloader: Any, *args: Any, **kwargs: Any) -> DataLoader:
        dataset = dataloader["dataset"]
        if self.selection and dataset["type"] in DATASET_TYPES:
            sets = getattr(self.selection, dataset.get("split", "train"))
            if sets and Path(dataset.get("data_root", "data")) == self.selection.root:
                dataloader = {**dataloader, "dataset": DATASETS.build({**dataset, "sets": sets})}
        return Runner.build_dataloader(dataloader, *args, **kwargs)

    def _init_model_weights(self) -> None:
        try:
            super()._init_model_weights()
        except OSError as error:
            remedy = "Name a local file in the config, or start from random weights with --no-pretrained."
            raise UserError(f"cannot fetch the pretrained weights: {error}", remedy) from None
        if self.prepare_weights:
            self.prepare_weights()

    def load_checkpoint(self, filename: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
        if "://" in filename:  # a config's own `load_from`
            return super().load_checkpoint(filename, *args, **kwargs)
        checkpoint = read_checkpoint(Path(filename))
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        self.bare_model.load_state_dict(checkpoint.get("state_dict", checkpoint), strict=False)
        self._has_loaded = True
        return checkpoint

    def _maybe_compile(self, target: str) -> None:
        # mmengine would compile the whole step, whose data samples break the graph.
        for name in ("backbone", "neck", "decode_head", "panoptic_head") if self.cfg.get("compile") else ():
            if part := getattr(self.bare_model, name, None):
                method = "mask_and_boundary" if hasattr(part, "mask_and_boundary") else "forward"
                setattr(part, method, torch.compile(getattr(part, method)))

    def with_progress(self, run: Callable[[], Any]) -> Any:
        progress = ProgressHook()
        self.register_hook(progress)
        try:
            return run()
        finally:
            progress.close()


def start_device(config: Config, options: Options) -> torch.device:
    """Settle the device and the processes, and size the loaders to them."""
    device = choose_device(options.device)
    use_device(device, options.launcher, config.get("env_cfg", {}).get("dist_cfg", {}))
    config.compile = options.compile or config.get("compile", False)
    for loader in filter(None, map(config.get, LOADERS)):
        # On a CPU the model already takes every core.
        loader.num_workers = min(loader.get("num_workers", 0), 0 if device.type == "cpu" and cores() < 8 else cores())
        loader.update(persistent_workers=loader.num_workers > 0, pin_memory=device.type == "cuda")
    return device


def say_device(device: torch.device, dtype: torch.dtype) -> None:
    processes = f"{get_world_size()} process{'es' * (get_world_size() > 1)}"
    say(f"{describe_device(device, dtype)}; {processes}", "Device")


def say_data(selection: Selection) -> None:
    for label, sets in (("Train", selection.train), ("Validate", selection.val), ("Test", selection.test)):
        for found in sets:
            say(found.describe(), label)
    for note in selection.notes:
        say(note, "Note")


def say_model(runner: CamoRunner, size: int | None) -> None:
    model = runner.bare_model
    backbone = getattr(model.backbone, "model_name", type(model.backbone).__name__)
    facts = [
        f"{type(model).__name__} on {backbone}",
        f"{sum(map(torch.numel, model.parameters())) / 1e6:.1f}M parameters",
    ]
    facts += [f"size {size}"] if size else []
    if head := getattr(model, "panoptic_head", None):
        facts += [f"{head.num_classes} class{'es' * (head.num_classes > 1)}", f"{head.num_queries} prototypes"]
    say(", ".join(facts), "Model")
