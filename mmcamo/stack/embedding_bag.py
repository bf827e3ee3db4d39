"""The gradient of embedding_bag's weights, by itself. This can go when PyTorch makes that public."""

from functools import cache

import torch
from torch import Tensor


def dots_with_rows(vectors: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """(bags, D), (rows, D) and (bags, K) -> (bags, K): each bag's vector times each of its rows of the table."""
    return (_by_private_op if _private_op_works() else _by_indexing)(vectors, table, rows)


def _by_indexing(vectors: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    """Slower, since it copies the rows."""
    return torch.stack([(vectors * table[column]).sum(-1) for column in rows.unbind(1)], dim=1)


def _by_private_op(vectors: Tensor, table: Tensor, rows: Tensor) -> Tensor:
    starts = torch.arange(0, rows.numel(), rows.shape[1], dtype=rows.dtype)
    bag_of = torch.arange(len(rows), dtype=rows.dtype)[:, None].expand(rows.shape).reshape(-1)
    sum_mode = 0
    operator = torch.ops.aten._embedding_bag_per_sample_weights_backward
    return operator(vectors, table, rows.view(-1), starts, bag_of, sum_mode).view(rows.shape)


@cache
def _private_op_works() -> bool:
    """Any release may remove it, or change what its arguments mean."""
    vectors, table = torch.arange(6.0).view(2, 3), torch.arange(12.0).view(4, 3)
    rows = torch.tensor([[3, 0, 1], [2, 2, 0]], dtype=torch.int32)
    try:
        return torch.equal(_by_private_op(vectors, table, rows), _by_indexing(vectors, table, rows))
    except (AttributeError, RuntimeError, TypeError):
        return False
