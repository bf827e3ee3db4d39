"""Stop building a model as soon as it outgrows the weights that are to fill it.

A description of a few hundred bytes can ask for gigabytes. Building on the meta device first would tell, but several
of mmseg's and timm's backbones read a tensor's values while they are built.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.full, torch.rand, torch.randn, torch.arange, torch.linspace)
_SPARE_BYTES = 256 << 20  # for buffers that are not saved, and for temporary tensors
_BYTES_OF_A_LAYER = 8 << 10  # its Python objects, which count when there are a million tiny layers


class TooLarge(BaseException):
    """Not an Exception, which the registries would catch and reword on its way out."""


class SizeLimit(TorchFunctionMode):
    """Within this context, making more tensors than `weights` could account for raises TooLarge."""

    def __init__(self, weights: Iterable[Tensor]) -> None:
        super().__init__()
        # By storage, because any number of tensors can share one.
        storages = {each.untyped_storage().data_ptr(): each.untyped_storage().nbytes() for each in weights}
        # Weights may be saved in half precision, and a layer may be made and then replaced.
        self.bytes_left = 4 * sum(storages.values()) + _SPARE_BYTES

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _FACTORIES:
            self._spend(func(*args, **{**kwargs, "device": "meta"}))
        elif func is Tensor.clone:  # as in a deep copy of a layer
            self._spend(args[0])
        return func(*args, **kwargs)

    def _spend(self, tensor: Tensor) -> None:
        self.bytes_left -= tensor.numel() * tensor.element_size() + _BYTES_OF_A_LAYER
        if self.bytes_left < 0:
            raise TooLarge
