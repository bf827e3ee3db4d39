"""Turn mmengine's and NumPy's containers into what `torch.load(weights_only=True)` reads.

This can go when mmengine's configs and logs hold built-in types alone.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np


def plain(value: Any) -> Any:
    """The same data from tensors and built-in types alone."""
    if hasattr(value, "detach"):  # a tensor; a spec must load without PyTorch
        return value.detach()
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(plain(item) for item in value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value
