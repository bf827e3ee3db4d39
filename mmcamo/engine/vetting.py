"""Make a stranger's description of a model safe to build.

A registry would import and call any dotted name, and several of OpenMMLab's parts open the paths they are given.
"""

import copy
import re
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine.registry import Registry

from mmcamo.engine.configs import PACKAGES, TIMM_TYPES, nodes, turn_off_downloads, unscoped_type
from mmcamo.errors import UserError

# Registered parts that fetch or unpickle files even when they are given no path.
_FETCHING = re.compile(
    r"timm_backbone|\.vpd|language_models|text_encoder|\.glip|grounding|detic|detectron2|\.kd_|\.lad"
)
_TIMM_SETTINGS = {
    *("type", "model_name", "pretrained", "frozen_norm", "size", "blocks", "scales", "learning_blocks"),
    *("out_indices", "img_size", "strict_img_size", "output_stride", "drop_rate", "drop_path_rate", "_scope_"),
}


def vetted(model: dict[str, Any], scope: str, path: Path) -> dict[str, Any]:
    def refuse(what: str) -> UserError:
        remedy = "If that is a part of your own, import its module first, and keep paths out of its settings."
        return UserError(f"{path} names {what}, and is refused; nothing in it was run", remedy)

    import_module(PACKAGES[scope])
    try:
        model = copy.deepcopy(model)
        turn_off_downloads(model)
    except RecursionError:
        raise refuse("a model that contains itself") from None
    for node in nodes(model):
        if "init_cfg" in node:
            node["init_cfg"] = None
        for key, value in node.items():
            if key == "type":
                if not _is_registered(value, scope):
                    raise refuse(f"the unregistered type {value!r}")
            elif key == "_scope_":
                if value not in (scope, "mmengine"):
                    raise refuse(f"the package {value!r}")
            elif unscoped_type(node) in TIMM_TYPES and key not in _TIMM_SETTINGS:
                raise refuse(f"the timm option {key!r}")
            elif not _is_inert(value, r"\w[\w.]*" if key == "model_name" else r"[\w+-]*"):
                raise refuse(f"a path, a URL or code ({key}={value!r:.80})")
    return model


def _is_inert(value: Any, pattern: str) -> bool:
    if isinstance(value, list | tuple):
        return all(_is_inert(item, pattern) for item in value)
    if isinstance(value, str):
        return re.fullmatch(pattern, value) is not None
    return value is None or isinstance(value, int | float | dict)


def _is_registered(name: Any, scope: str) -> bool:
    if not isinstance(name, str):
        return False
    registries = import_module(f"{scope}.registry")
    for registry in (registries.MODELS, registries.TASK_UTILS):
        registry.import_from_location()
        level: Registry | None = registry
        while level is not None:
            # Not Registry.get, which imports what it does not know.
            if (part := level.module_dict.get(name.removeprefix(f"{scope}."))) is not None:
                return not _FETCHING.search(part.__module__)
            level = level.parent
    return False
