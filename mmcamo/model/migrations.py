"""Bring the description in an older file up to today's format. tests/fixtures holds files of each older one."""

import json
from collections.abc import Callable
from typing import Any

from mmcamo.support.errors import UserError
from mmcamo.tasks import TASKS

FORMAT = 2

Stored = dict[str, Any]


def migrate(stored: Stored, name: str) -> Stored:
    """For model files and checkpoints alike. `name` is the file's, for messages."""
    version = stored.get("format")
    if not isinstance(version, int) or version < 1:
        raise UserError(f"the description of the model in {name} is damaged", "Copy or download it again.")
    refuse_newer_format(version, name)
    for older in range(version, FORMAT):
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


_TO_NEXT_FORMAT: dict[int, Callable[[Stored], Stored]] = {1: _from_1_to_2}


def from_onnx_format_1(texts: dict[str, str]) -> Stored:
    """Such a file kept its preprocessing but no config. Make the least config that gives the same preprocessing."""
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
