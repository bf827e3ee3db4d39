"""mmcv assumes that its deformable attention kernel is there on every GPU, and that it takes every type.

This can go when mmcv falls back to PyTorch by itself, and its kernel takes bfloat16.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor

from mmcamo.stack.compiled_ops import has_compiled_ops


@cache
def has_cuda_kernel() -> bool:
    if not has_compiled_ops():
        return False
    from mmcv.ops import get_compiling_cuda_version

    return bool(get_compiling_cuda_version() != "not available")


def let_stock_attention_run_on_any_gpu() -> None:
    """For stock Mask2Former. Only calls that would have failed are changed."""
    from mmcv.ops import multi_scale_deform_attn as stock

    if not has_cuda_kernel():
        stock.IS_CUDA_AVAILABLE = False
        return

    class KernelWithBFloat16(stock.MultiScaleDeformableAttnFunction):
        @classmethod
        def apply(cls, values: Tensor, *others: Any) -> Tensor:
            if values.dtype != torch.bfloat16:
                return super().apply(values, *others)
            return super().apply(values.float(), *others).bfloat16()  # mmcv gives the others the type of `values`

    stock.MultiScaleDeformableAttnFunction = KernelWithBFloat16
