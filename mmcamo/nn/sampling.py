"""Deformable sampling: weighted sums of features, read bilinearly at free locations."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from mmcamo.nn.sampling_cpu import with_embedding_bag
from mmcamo.stack.compiling import is_compiling
from mmcamo.stack.cuda_kernel import has_cuda_kernel

Shapes = Sequence[tuple[int, int]]


def sample_deformable(values: Tensor, shapes: Shapes, locations: Tensor, weights: Tensor) -> Tensor:
    """Sum over levels and points. Outside a map the features are zero. Always in float32 or better.

    values     (B, pixels of all levels, heads, D)
    shapes     height and width of each level
    locations  (B, Q, heads, levels, points, 2), x then y, from 0 to 1 across a map
    weights    (B, Q, heads, levels, points)
    returns    (B, Q, heads * D)
    """
    dtype = torch.promote_types(values.dtype, torch.float32)
    sample = PATHS[sampling_path(values.device)]
    with torch.autocast(values.device.type, enabled=False):
        return sample(values.to(dtype), shapes, locations.to(dtype), weights.to(dtype))


def sampling_path(device: torch.device) -> str:
    if torch.jit.is_tracing() or is_compiling():
        return "grid_sample"
    if device.type == "cuda" and has_cuda_kernel():
        return "mmcv's CUDA kernel"
    return "embedding_bag" if device.type == "cpu" else "grid_sample"


def with_grid_sample(values: Tensor, shapes: Shapes, locations: Tensor, weights: Tensor) -> Tensor:
    heads, depth = values.shape[2:]
    grids = (2 * locations - 1).transpose(1, 2).flatten(0, 1)
    weights = weights.transpose(1, 2).flatten(0, 1)
    sums, start = [], 0
    for level, (height, width) in enumerate(shapes):
        maps = values[:, start : start + height * width].permute(0, 2, 3, 1).reshape(-1, depth, height, width)
        samples = F.grid_sample(maps, grids[:, :, level], align_corners=False)
        sums.append((samples * weights[:, None, :, level]).sum(-1))
        start = start + height * width
    return sum(sums[1:], sums[0]).reshape(-1, heads * depth, locations.shape[1]).transpose(1, 2)


def with_cuda_kernel(values: Tensor, shapes: Shapes, locations: Tensor, weights: Tensor) -> Tensor:
    from mmcv.ops.multi_scale_deform_attn import MultiScaleDeformableAttnFunction

    sizes = torch.tensor(shapes).to(values.device, non_blocking=True)
    starts = sizes.prod(1).cumsum(0) - sizes.prod(1)
    step = math.gcd(len(values), 64)  # the kernel wants a step that divides the batch
    tensors = values.contiguous(), sizes, starts, locations.contiguous(), weights.contiguous()
    return MultiScaleDeformableAttnFunction.apply(*tensors, step)


PATHS = {"mmcv's CUDA kernel": with_cuda_kernel, "embedding_bag": with_embedding_bag, "grid_sample": with_grid_sample}
