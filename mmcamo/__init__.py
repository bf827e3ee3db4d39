"""Find camouflaged objects in photos. Importing this loads neither PyTorch nor OpenMMLab."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mmcamo.stack.compiled_ops import stand_in_if_absent
from mmcamo.stack.config_tree import set_test_size
from mmcamo.support.errors import UserError

if TYPE_CHECKING:
    from mmcamo.inference.predictor import Predictor
    from mmcamo.scoring.scorer import Scorer

__version__ = "0.3.0"
__all__ = ["Predictor", "Scorer", "UserError", "set_test_size"]

stand_in_if_absent()


def __getattr__(name: str) -> Any:
    if name == "Predictor":
        return import_module("mmcamo.inference.predictor").Predictor
    if name == "Scorer":
        return import_module("mmcamo.scoring.scorer").Scorer
    raise AttributeError(f"module 'mmcamo' has no attribute {name!r}")
