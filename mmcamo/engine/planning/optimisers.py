"""Mixed precision and quick optimiser steps."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine import Config
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS
from torch import nn

from mmcamo.nn.precision import choose_precision, mixed_type
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.support.errors import UserError

_WRAPPERS = {torch.float32: "OptimWrapper", torch.bfloat16: "Bfloat16OptimWrapper", torch.float16: "AmpOptimWrapper"}


@OPTIM_WRAPPERS.register_module()
class Bfloat16OptimWrapper(OptimWrapper):
    """bfloat16 needs no loss scaling, and unlike AmpOptimWrapper this runs on a CPU."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast(next(model.parameters()).device.type, torch.bfloat16):
            yield


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class GroupingConstructor(DefaultOptimWrapperConstructor):
    """mmengine gives each parameter a group of its own; joining equal ones lets the optimiser batch them."""

    def add_params(self, params: list[dict[str, Any]], module: nn.Module, prefix: str = "", **kwargs: Any) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if not prefix:
            groups: dict[str, dict[str, Any]] = {}
            for group in params:
                settings = {key: value for key, value in group.items() if key != "params"}
                groups.setdefault(repr(settings), {**settings, "params": []})["params"] += group["params"]
            params[:] = groups.values()


def training_type(config: Config, amp: bool | None, device: torch.device) -> torch.dtype:
    """The type that training computes in. A config's `amp` may be True, "gpu", or "native" for bfloat16."""
    if amp is None and unscoped_type(config.optim_wrapper) == "AmpOptimWrapper":
        if device.type == "cpu":
            remedy = "Pass --amp for bfloat16, or --no-amp for float32."
            raise UserError("the config's AmpOptimWrapper needs a GPU", remedy)
        return torch.bfloat16 if config.optim_wrapper.get("dtype") == "bfloat16" else torch.float16
    setting = (config.get("amp") or False) if amp is None else amp
    if setting not in (True, False, "gpu", "native"):
        raise UserError(f"the config's amp cannot be {setting!r}", 'Give True, False, "gpu" or "native".')
    if setting == "native":
        return choose_precision("auto", device)
    if setting == "gpu" and device.type != "cuda":
        return torch.float32
    return mixed_type(device) if setting else torch.float32


def optimiser_settings(written: dict[str, Any], dtype: torch.dtype, device: torch.device) -> dict[str, Any]:
    """A config's `optim_wrapper`, made to compute in `dtype`, with the quickest steps that give the same result."""
    wrapper = copy.deepcopy(written)
    wrapper.setdefault("constructor", "GroupingConstructor")
    can_fuse = device.type == "cuda" or (device.type == "cpu" and torch.__version__ >= "2.4")
    optimizer = wrapper.get("optimizer", {})
    if can_fuse and optimizer.get("type") in ("Adam", "AdamW") and "foreach" not in optimizer:
        optimizer.setdefault("fused", True)

    written_type = unscoped_type(wrapper) if "type" in wrapper else "OptimWrapper"
    if written_type not in _WRAPPERS.values():
        if dtype != torch.float32:
            raise UserError(f"mixed precision would replace the config's {written_type}", "Pass --no-amp.")
    elif written_type == "AmpOptimWrapper" and dtype == torch.float16:
        wrapper["dtype"] = "float16"
    else:
        wrapper["type"] = _WRAPPERS[dtype]
        for only_for_float16 in ("loss_scale", "dtype"):
            wrapper.pop(only_for_float16, None)
    return wrapper


def configure_optimiser(config: Config, amp: bool | None, device: torch.device) -> torch.dtype:
    """Set a config's optimiser up as `mmcamo train` would, and return the type that it computes in."""
    dtype = training_type(config, amp, device)
    config.optim_wrapper = optimiser_settings(config.optim_wrapper, dtype, device)
    return dtype
