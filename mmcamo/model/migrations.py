"""Bring the description in an older file up to today's format. tests/fixtures holds files of each older one."""

import json
from collections.abc import Callable
from typing import Any

from mmcamo.model.pipeline import size_and_unrepeatable
from mmcamo.support.errors import UserError
from mmcamo.tasks import TASKS, task_for_scope

FORMAT = 3

Stored = dict[str, Any]


def migrate(stored: Stored) -> Stored:
    """For model files, checkpoints and exported files alike."""
    for older in range(stored["format"], FORMAT):
        stored = _TO_NEXT_FORMAT[older](stored)
    return stored


def refuse_newer_format(version: int, name: str) -> None:
    if version > FORMAT:
        raise UserError(f"{name} is of format {version}, newer than this mmcamo's {FORMAT}", "Upgrade mmcamo.")


def _from_1_to_2(stored: Stored) -> Stored:
    return {
        **stored,
        "format": 2,
        # Format 1 left the list empty when it did not know the photos. Its entries are hashes of the files' bytes.
        "trained_on": stored.get("trained_on") or None,
        "name": None,
        "value_range": None,
        "photo_steps": None,
        "unrepeatable": [],
        "imports": [],
        "training": {},
        "versions": {"mmcamo": "0.1.0"},
    }


def _from_2_to_3(stored: Stored) -> Stored:
    stored = {**stored, "format": 3, "looks": 1, "counting": 1}
    if stored["size"] is None and stored["photo_steps"]:  # format 2 took a stock Resize for unrepeatable
        task = task_for_scope(stored["scope"])
        stored["size"], stored["unrepeatable"] = size_and_unrepeatable(stored["photo_steps"], stored["model"], task)
    return stored


_TO_NEXT_FORMAT: dict[int, Callable[[Stored], Stored]] = {1: _from_1_to_2, 2: _from_2_to_3}


def drop_later_settings(trained: dict[str, Any], configured: dict[str, Any]) -> list[str]:
    """The DINOv2 recipes have gained these since 0.2.0, and a run that began without them must go on without them."""
    dropped = []
    for part, name in (("backbone", "centring"), ("backbone", "extra_map"), ("decode_head", "presence")):
        if name in (configured.get(part) or {}) and name not in (trained.get(part) or {}):
            del configured[part][name]
            dropped.append(name)
    return dropped


def keep_first_res2net(trained: dict[str, Any], configured: dict[str, Any]) -> bool:
    """Release 0.1.0's dpsnet_res2net.py named another Res2Net. A run that began on that one goes on with it.

    Changes the `configured` model in place, and returns whether it did.
    """
    names = [(model.get("backbone") or {}).get("model_name") for model in (trained, configured)]
    if names != ["res2net50_26w_4s.in1k", "res2net50d.in1k"]:
        return False
    configured["backbone"]["model_name"] = names[0]
    return True


def from_onnx_format_1(texts: dict[str, str]) -> Stored:
    """Such a file kept its preprocessing but no config. Make the smallest config that gives the same preprocessing."""
    keys = ("task", "size", "classes", "channel_order", "mean", "std", "pad_to", "camouflage")
    metadata = {key: json.loads(texts[key]) for key in keys}
    task = TASKS[metadata["task"]]
    preprocessor = {
        "type": task.preprocessor_type,
        "mean": metadata["mean"],
        "std": metadata["std"],
        "bgr_to_rgb": metadata["channel_order"] == "RGB",
        "pad_size_divisor": metadata["pad_to"],
    }
    model = {"data_preprocessor": preprocessor, "neck": {"source": metadata["camouflage"]}}
    return {"format": 1, "scope": task.scope, "model": model, "size": metadata["size"], "classes": metadata["classes"]}
