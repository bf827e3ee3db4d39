"""Find out whether mmcv's deformable attention kernel is there, since mmcv assumes so on every GPU.

This can go when mmcv falls back to PyTorch by itself.
"""

from functools import cache

from mmcamo.stack.compiled_ops import has_compiled_ops


@cache
def has_cuda_kernel() -> bool:
    if not has_compiled_ops():
        return False
    from mmcv.ops import get_compiling_cuda_version

    return bool(get_compiling_cuda_version() != "not available")


def let_stock_attention_fall_back() -> None:
    """Let stock Mask2Former run on a GPU without the kernel."""
    if not has_cuda_kernel():
        from mmcv.ops import multi_scale_deform_attn

        multi_scale_deform_attn.IS_CUDA_AVAILABLE = False
