"""Mixed precision and quick optimiser steps."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine import Config
from mmengine.optim import DefaultOptimWrapperConstructor, OptimWrapper
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS, OPTIM_WRAPPERS
from torch import nn

from mmcamo.nn.precision import has_native_bfloat16, mixed_type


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


def configure_optimiser(config: Config, amp: bool | None, device: torch.device) -> torch.dtype:
    """Returns the type that training runs in. A config's `amp` may be True, "gpu", or "native" for bfloat16."""
    wrapper = config.optim_wrapper
    if amp is None:
        wish = config.get("amp", False)
        amp = (
            wish is True or (bool(wish) and device.type == "cuda") or (wish == "native" and has_native_bfloat16(device))
        )
    wrapper.setdefault("constructor", "GroupingConstructor")
    can_fuse = device.type == "cuda" or (device.type == "cpu" and torch.__version__ >= "2.4")
    if wrapper.optimizer.type in ("Adam", "AdamW") and can_fuse:
        wrapper.optimizer.setdefault("fused", True)
    if not amp:
        return torch.float16 if wrapper.get("type") == "AmpOptimWrapper" else torch.float32
    dtype = mixed_type(device)
    wrapper.type = "AmpOptimWrapper" if dtype == torch.float16 else "Bfloat16OptimWrapper"
    return dtype
