"""Deformable sampling on a CPU: for each of a point's four corners, a weighted sum of a table's rows."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csc_array
from torch import Tensor

from mmcamo.stack.embedding_bag import dots_with_rows

_BLOCK = 1 << 18  # points at a time: few enough for their intermediate values to stay in the cache


class _Layout(NamedTuple):
    """Where pixels lie in the table. The tensors have a column for each head, level and point."""

    origins: Tensor  # (B, columns): the row of the frame's top left corner
    height: Tensor
    width: Tensor
    heads: int
    line: int  # rows from a pixel to the one below it

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return 0, self.heads, self.line, self.line + self.heads


def with_embedding_bag(values: Tensor, shapes: Sequence[tuple[int, int]], locations: Tensor, weights: Tensor) -> Tensor:
    batch, _, heads, _, points = weights.shape
    # A frame of zeros spares each corner a test against the edges, and with one width for all levels the four
    # corners can share their indices.
    pitch = max(width for _, width in shapes) + 3
    levels = values.split([height * width for height, width in shapes], dim=1)
    framed = [
        F.pad(level.unflatten(1, shape), (0, 0, 0, 0, 1, pitch - shape[1] - 1, 1, 2)).flatten(1, 2)
        for level, shape in zip(levels, shapes, strict=True)
    ]
    table = torch.cat(framed, dim=1) if len(framed) > 1 else framed[0]
    height, width = values.new_tensor(shapes).repeat_interleave(points, 0).repeat(heads, 1).T.contiguous()
    starts = torch.tensor([0] + [level.shape[1] for level in framed[:-1]]).cumsum(0).repeat_interleave(points)
    origins = (torch.arange(batch)[:, None, None] * table.shape[1] + starts) * heads + torch.arange(heads)[:, None]
    layout = _Layout(origins.flatten(1).int(), height, width, heads, pitch * heads)
    return _BilinearSum.apply(table.flatten(0, 2).contiguous(), locations.flatten(2, 4), weights.flatten(2), layout)


class _BilinearSum(torch.autograd.Function):
    """The backward pass is written out: autograd's sorts once for each corner, and keeps four times the memory."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, locations: Tensor, weights: Tensor, layout: _Layout) -> Tensor:
        ctx.save_for_backward(table, locations, weights)
        ctx.layout = layout
        step, blocks = max(_BLOCK // weights[:, 0].numel(), 1), []
        for some_locations, some_weights in zip(locations.split(step, 1), weights.split(step, 1), strict=True):
            rows, right, down = _cells(some_locations, layout)
            first, *others = (
                F.embedding_bag(rows, table[corner:], per_sample_weights=share.view(rows.shape), mode="sum")
                for corner, share in zip(layout.corners, _shares(some_weights, right, down), strict=True)
            )
            for other in others:
                first += other
            blocks.append(first.view(*some_weights.shape[:2], -1))
        return torch.cat(blocks, dim=1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (table, locations, weights), layout = ctx.saved_tensors, ctx.layout
        rows, right, down = _cells(locations, layout)
        grad = grad.reshape(len(rows), -1).contiguous()
        points, bags, starts = _points_by_row(rows, len(table) - layout.corners[-1])
        grad_table, dots = torch.zeros_like(table), []
        for corner, share in zip(layout.corners, _shares(weights, right, down), strict=True):
            by_row = share.view(-1).index_select(0, points)
            spread = F.embedding_bag(bags, grad, starts, mode="sum", per_sample_weights=by_row)
            grad_table[corner : corner + len(spread)] += spread
            dots.append(dots_with_rows(grad, table[corner:], rows).view(weights.shape))

        top_left, top_right, bottom_left, bottom_right = dots
        top, bottom = torch.lerp(top_left, top_right, right), torch.lerp(bottom_left, bottom_right, right)
        slopes = torch.lerp(top_right - top_left, bottom_right - bottom_left, down), bottom - top
        # Left of or above the frame a point is held in place; on the other sides the frame's zeros see to that.
        moves = [
            slope.mul_(weights).mul_(extent).mul_(position > -0.5 / extent)
            for slope, position, extent in zip(slopes, locations.unbind(-1), (layout.width, layout.height), strict=True)
        ]
        return grad_table, torch.stack(moves, dim=-1), torch.lerp(top, bottom, down), None


def _cells(locations: Tensor, layout: _Layout) -> tuple[Tensor, Tensor, Tensor]:
    """Each bag's top left rows, and how far each point lies right of and below that corner."""
    x, y = (
        (position * extent).add_(0.5).nan_to_num_().clamp_(min=0).clamp_(max=extent + 1)
        for position, extent in zip(locations.unbind(-1), (layout.width, layout.height), strict=True)
    )
    rows = y.int().mul_(layout.line).add_(x.int(), alpha=layout.heads).add_(layout.origins[:, None])
    return rows.reshape(-1, rows.shape[-1] // layout.heads), x.frac_(), y.frac_()


def _points_by_row(rows: Tensor, table_rows: int) -> tuple[Tensor, Tensor, Tensor]:
    """The points in the order of the rows that they read, their bags, and where each row's points start."""
    points = np.arange(rows.numel() + 1, dtype=np.int32)
    by_bag = csc_array((points[:-1], rows.numpy().ravel(), points[:: rows.shape[1]]), shape=(table_rows, len(rows)))
    by_row = by_bag.tocsr()  # a counting sort
    return torch.from_numpy(by_row.data), torch.from_numpy(by_row.indices), torch.from_numpy(by_row.indptr[:-1])


def _shares(weights: Tensor, right: Tensor, down: Tensor) -> list[Tensor]:
    bottom = weights * down
    top = weights - bottom
    top_right, bottom_right = top * right, bottom * right
    return [share.contiguous() for share in (top.sub_(top_right), top_right, bottom.sub_(bottom_right), bottom_right)]
