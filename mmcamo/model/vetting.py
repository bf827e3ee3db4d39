"""Make the parts that a model file names safe to build. A file is a stranger's data, also when we wrote it.

A registry would import and call any dotted name, and several of OpenMMLab's parts open the paths they are given.
Training puts its model through the same check before the first step, so that it writes no file that is refused later.
"""

import re
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from mmcamo.model.downloads import TIMM_TYPES
from mmcamo.stack.config_tree import unscoped_type
from mmcamo.tasks import TASKS, Task

MODEL_PARTS = ("MODELS", "TASK_UTILS")
PIPELINE_STEPS = ("TRANSFORMS",)

# Registered parts that fetch or unpickle files even when they are given no path.
_FETCHING = re.compile(
    r"^mm\w+\..*(timm_backbone|\.vpd|language_models|text_encoder|\.glip|grounding|detic|detectron2|\.kd_|\.lad)"
)
_TIMM_FILE_OPTIONS = ("checkpoint_path", "pretrained_cfg", "pretrained_cfg_overlay", "cache_dir")
# mmdet looks these up in mmcv.ops, not in a registry.
_OPS = ("nms", "soft_nms", "RoIAlign", "RoIPool", "SimpleRoIAlign", "DeformRoIPoolPack", "ModulatedDeformRoIPoolPack")
_WORDS = re.compile(r"([\w +-]|(?<=\d)\.(?=\d))*")  # a dot only within a number, as in regnetx_1.6gf
_TIMM_NAME = re.compile(r"\w[\w.]*")
_KEY = re.compile(r"[\w .+-]+")
_MOST_VALUES = 1_000_000


class UnsafePart(Exception):
    """Its argument says what is wrong, in words that follow "names"."""


class UnknownPart(UnsafePart):
    """A type or a library that nothing has registered, which is how a user's own part looks before its import."""


def is_small_and_plain(tree: Any) -> bool:
    """Whether this is a finite nest of plain values. A pickle of a few bytes can hold a list a billion times over."""
    waiting = [(tree, 0)]
    for _ in range(_MOST_VALUES):
        if not waiting:
            return True
        value, depth = waiting.pop()
        if isinstance(value, dict):
            value = [*value.keys(), *value.values()]
        if depth > 50 or len(waiting) > _MOST_VALUES:
            return False
        if isinstance(value, list | tuple):
            waiting += [(item, depth + 1) for item in value]
        elif value is not None and not isinstance(value, int | float | str):
            return False
    return False


def vet(tree: Any, task: Task, registries: Sequence[str] = MODEL_PARTS) -> None:
    """Raise UnsafePart unless every type in `tree` is registered, and every setting is a number or a plain word."""
    task.register()
    _vet(tree, task.scope, registries)


def _vet(tree: Any, scope: str, registries: Sequence[str]) -> None:
    if isinstance(tree, list | tuple):
        for item in tree:
            _vet(item, scope, registries)
    if not isinstance(tree, dict):
        return
    scope = tree.get("_scope_", scope)
    if not _is_loaded(scope):
        raise UnknownPart(f"the package {scope!r}")
    for key, value in tree.items():
        if not _KEY.fullmatch(str(key)):  # `export` writes these into a config, which is Python
            raise UnsafePart(f"the setting {key!r:.80}, which is no plain word")
        if key == "type":
            _vet_type(value, scope, registries)
        elif unscoped_type(tree) in TIMM_TYPES and key in _TIMM_FILE_OPTIONS and value:
            raise UnsafePart(f"the timm option {key!r}, which opens a file")
        elif not _is_inert(value, _TIMM_NAME if key == "model_name" else _WORDS):
            raise UnsafePart(f"a path, a URL or code ({key}={value!r:.80})")
        _vet(value, scope, registries)


def _is_inert(value: Any, pattern: re.Pattern[str]) -> bool:
    if isinstance(value, list | tuple):
        return all(_is_inert(item, pattern) for item in value)
    if isinstance(value, str):
        return pattern.fullmatch(value) is not None
    return value is None or isinstance(value, int | float | dict)


def _is_loaded(scope: Any) -> bool:
    """Whether this is one of our tasks' libraries, or another that the user has imported."""
    from mmengine.registry import MODELS

    for task in TASKS.values():
        if scope == task.scope:
            task.register()
    return isinstance(scope, str) and (scope == "mmengine" or scope in MODELS.children)


def _vet_type(name: Any, scope: str, registries: Sequence[str]) -> None:
    if not isinstance(name, str):
        raise UnsafePart(f"the type {name!r:.80} by something other than its registered name")
    if name in _OPS:
        return
    prefix, _, bare_name = name.rpartition(".")
    part = _registered(bare_name, prefix or scope, registries) if _is_loaded(prefix or scope) else None
    if part is None:
        raise UnknownPart(f"the unregistered type {name!r}")
    if _FETCHING.search(part.__module__):
        raise UnsafePart(f"the type {name!r}, which fetches files")


def _registered(name: str, scope: str, registries: Sequence[str]) -> Any:
    for kind in registries:
        root = getattr(import_module("mmengine.registry"), kind)
        for registry in (root.children.get(scope, root), root):
            registry.import_from_location()
            # Not Registry.get, which imports what it does not know.
            if name in registry.module_dict:
                return registry.module_dict[name]
    return None
