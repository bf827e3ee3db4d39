"""Deformable sampling: weighted sums of features, read bilinearly at free locations."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csc_array
from torch import Tensor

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
    if torch.jit.is_tracing() or _is_compiling():
        return "grid_sample"
    if device.type == "cuda" and has_cuda_kernel():
        return "mmcv's CUDA kernel"
    return "embedding_bag" if device.type == "cpu" else "grid_sample"


def _is_compiling() -> bool:
    return hasattr(torch.compiler, "is_compiling") and torch.compiler.is_compiling()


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


def with_embedding_bag(values: Tensor, shapes: Shapes, locations: Tensor, weights: Tensor) -> Tensor:
    """Each output is one weighted sum of table rows: the four corners of each of its points."""
    batch, queries, heads, _, points = weights.shape
    # A frame of zeros spares every corner a test against the map's edges.
    levels = values.split([height * width for height, width in shapes], dim=1)
    framed = [
        F.pad(level.unflatten(1, shape), (0, 0, 0, 0, 1, 2, 1, 2)).flatten(1, 2)
        for level, shape in zip(levels, shapes, strict=True)
    ]
    table = torch.cat(framed, dim=1)

    # One column for each head, level and point, so that all arithmetic runs along long rows.
    height, width = torch.tensor(shapes, dtype=torch.int32).repeat_interleave(points, 0).repeat(heads, 1).T.contiguous()
    starts = torch.tensor([0] + [level.shape[1] for level in framed[:-1]]).cumsum(0).repeat_interleave(points)
    origins = (torch.arange(batch)[:, None, None] * table.shape[1] + starts) * heads + torch.arange(heads)[:, None]
    x, y = locations.flatten(2, 4).unbind(-1)
    sums = _BilinearSum.apply(
        table.flatten(0, 2), x, y, weights.flatten(2), origins.view(batch, 1, -1).int(), height, width, heads
    )
    return sums.view(batch, queries, -1)


class _BilinearSum(torch.autograd.Function):
    """The backward pass is written out: autograd's sorts every index, and keeps four times the memory."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, x: Tensor, y: Tensor, weights: Tensor, *layout: Any) -> Tensor:
        ctx.save_for_backward(table, x, y, weights)
        ctx.layout = layout
        rows, shares, _, _ = _corners(x, y, weights, *layout)
        return F.embedding_bag(rows, table, per_sample_weights=shares, mode="sum")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        table, x, y, weights = ctx.saved_tensors
        _, height, width, _ = ctx.layout
        grad = grad.contiguous()
        rows, shares, right, down = _corners(x, y, weights, *ctx.layout)
        bags, size = rows.shape
        bounds = np.arange(0, bags * size + 1, size, dtype=np.int32)
        spread = csc_array((shares.numpy().ravel(), rows.numpy().ravel(), bounds), shape=(len(table), bags))
        grad_table = torch.from_numpy(spread @ grad.numpy())

        bag_of = torch.arange(bags, dtype=torch.int32).repeat_interleave(size)
        dots = torch.ops.aten._embedding_bag_per_sample_weights_backward(
            grad, table, rows.view(-1), torch.from_numpy(bounds[:-1]), bag_of, 0
        )
        top_left, top_right, bottom_left, bottom_right = (dot.reshape(x.shape) for dot in dots.view(bags, 4, -1).unbind(1))
        top, bottom = torch.lerp(top_left, top_right, right), torch.lerp(bottom_left, bottom_right, right)
        # Left of or above the frame a point is held in place; on the other sides the frame's zeros see to that.
        grad_x = torch.lerp(top_right - top_left, bottom_right - bottom_left, down) * weights * width * (x * width > -0.5)
        grad_y = (bottom - top) * weights * height * (y * height > -0.5)
        return grad_table, grad_x, grad_y, torch.lerp(top, bottom, down), None, None, None, None


def _corners(
    x: Tensor, y: Tensor, weights: Tensor, origins: Tensor, height: Tensor, width: Tensor, heads: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each bag's table rows and their weights, and how far each point lies right of and below its first corner."""

    def cell(position: Tensor, extent: Tensor) -> tuple[Tensor, Tensor]:
        extent = extent.to(position.dtype)
        framed = (position * extent).add_(0.5).nan_to_num_().clamp_(min=0).clamp_(max=extent + 1)
        return framed.int(), framed.frac_()

    (column, right), (row, down) = cell(x, width), cell(y, height)
    line = (width + 3) * heads
    top_left = row.mul_(line).add_(column, alpha=heads).add_(origins)
    bottom_left = top_left + line
    bottom = weights * down
    top = weights - bottom
    top_right, bottom_right = top * right, bottom * right

    def in_bags(*corners: Tensor) -> Tensor:
        return torch.cat([corner.reshape(-1, corner.shape[-1] // heads) for corner in corners], dim=1)

    rows = in_bags(top_left, top_left + heads, bottom_left, bottom_left + heads)
    return rows, in_bags(top.sub_(top_right), top_right, bottom.sub_(bottom_right), bottom_right), right, down


PATHS = {"mmcv's CUDA kernel": with_cuda_kernel, "embedding_bag": with_embedding_bag, "grid_sample": with_grid_sample}
