"""Let mmseg and mmdet import without mmcv's compiled ops.

mmcv has no wheel with ops for current PyTorch, and with mmcv-lite both libraries fail on `import mmcv._ext`.
This can go when they import their ops lazily.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from types import ModuleType
from typing import NoReturn

from mmcamo.support.errors import UserError

_EXTENSION = "mmcv._ext"


class _MissingOps(ModuleType):
    def __getattr__(self, name: str) -> Callable[..., NoReturn]:
        if name.startswith("_"):
            raise AttributeError(name)

        def missing(*args: object, **kwargs: object) -> NoReturn:
            raise UserError(
                f"this model needs mmcv's compiled op {name!r}, which mmcv-lite lacks",
                "Replace mmcv-lite with a compiled mmcv 2.1.0; docs/install.md shows how.",
            )

        return missing


def has_compiled_ops() -> bool:
    mmcv = find_spec("mmcv")
    return mmcv is not None and PathFinder.find_spec(_EXTENSION, mmcv.submodule_search_locations) is not None


def stand_in_if_absent() -> None:
    if find_spec("mmcv") is not None and not has_compiled_ops():
        module = _MissingOps(_EXTENSION)
        module.__spec__ = ModuleSpec(_EXTENSION, None)
        sys.modules.setdefault(_EXTENSION, module)
