"""3×3 convolutions in about a third of the multiplications (Lavin and Gray, 2016), for predicting on a CPU.

Tiles of the map go into a basis in which the convolution is one matrix product for each basis element. Both changes
of basis are weighted sums of pixels, so tables of indices express them, with the padding and the dilation included.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

from mmcamo.nn.layers import to_maps, to_tokens
from mmcamo.stack.packed_layers import PackedLayer

_POINTS = np.array([0, 1, -1, 2, -2])  # where tile and kernel are evaluated as polynomials, besides infinity
_TILES = (3, 4)  # larger tiles save more, and round worse
_ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {"none": nn.Identity(), "relu": torch.relu_, "gelu": F.gelu}


class _RowSums(NamedTuple):
    rows: Tensor
    starts: Tensor
    weights: Tensor

    def of(self, table: Tensor) -> Tensor:
        return F.embedding_bag(self.rows, table, self.starts, mode="sum", per_sample_weights=self.weights)


class WinogradLayer:
    """Stands in for a packed layer, and leaves to it the calls where that one is as fast."""

    def __init__(self, plain: PackedLayer) -> None:
        self.plain, self.dilation = plain, plain.dilation[0]
        self.products = {
            tile: PackedLayer(partial(self._kernel, tile), None, plain.working_type, groups=(tile + 2) ** 2)
            for tile in _TILES
        }

    @staticmethod
    def suits(conv: nn.Conv2d) -> bool:
        keeps_size = conv.stride == (1, 1) and conv.padding == conv.dilation == conv.dilation[::-1]
        wide = max(conv.in_channels, conv.out_channels) >= 96  # or the changes of basis cost what is saved
        return conv.kernel_size == (3, 3) and conv.groups == 1 and keeps_size and wide

    def convolve(self, maps: Tensor, *_: object) -> Tensor:
        shape = maps.shape[2], maps.shape[3]
        # In bfloat16 the changes of basis would magnify the rounding too much.
        tile = self.plain.working_type() == torch.float32 and _best_tile(shape, self.dilation)
        if not tile:
            return self.plain.convolve(maps)
        into_basis, back = _tables(shape, self.dilation, tile)
        products, outputs = self.products[tile], []
        for pixels in to_tokens(maps.float()):
            tiles = into_basis.of(pixels.contiguous()).view(-1, products.groups * maps.shape[1])
            outputs.append(back.of(products.multiply(tiles).view(len(tiles) * products.groups, -1)))
        pixels = torch.stack(outputs) if len(outputs) > 1 else outputs[0][None]
        if self.plain.bias is not None:
            pixels += self.plain.bias
        return to_maps(_ACTIVATIONS[self.plain.activation](pixels), shape)

    def _kernel(self, tile: int) -> Tensor:
        """(out, in, 3, 3) -> (basis elements · out, in)"""
        weight, basis = self.plain.weight(), torch.from_numpy(_evaluation(tile, 3)).float()
        return (torch.kron(basis, basis) @ weight.reshape(-1, 9).T).view(-1, weight.shape[1])


@lru_cache(256)
def _best_tile(shape: tuple[int, int], dilation: int) -> int | None:
    """The side that needs the fewest multiplications, or None for a map so small that reading the kernel costs more."""
    products = {
        tile: math.prod(len(_tile_starts(side, dilation, tile)) * (tile + 2) for side in shape) for tile in _TILES
    }
    tile, pixels = min(_TILES, key=products.__getitem__), math.prod(shape)
    return tile if pixels >= 400 and products[tile] < 9 * pixels / 2 else None


def _evaluation(tile: int, coefficients: int) -> np.ndarray:
    """(tile + 2, coefficients): a polynomial's values at the points."""
    return np.vstack([np.vander(_POINTS[: tile + 1], coefficients, increasing=True), np.eye(coefficients)[-1]])


def _tile_starts(side: int, dilation: int, tile: int) -> np.ndarray:
    pixels = np.arange(side)
    return pixels[pixels // dilation % tile == 0]


def _along_axis(side: int, dilation: int, tile: int) -> tuple[np.ndarray, np.ndarray]:
    """(tiles, tile + 2, side), twice: from pixels into the basis, and transposed, back."""
    places = _tile_starts(side, dilation, tile)[:, None] + dilation * np.arange(-1, tile + 1)
    picked = places[..., None] == np.arange(side)  # what falls outside picks nothing, which is the padding
    interpolation = np.linalg.inv(_evaluation(tile, tile + 2)).T.round(12)
    return interpolation @ picked, _evaluation(tile, tile) @ picked[:, 1:-1]


@lru_cache(16)
def _tables(shape: tuple[int, int], dilation: int, tile: int) -> tuple[_RowSums, _RowSums]:
    matrices = []
    for down, across in zip(*(_along_axis(side, dilation, tile) for side in shape), strict=True):
        both = sparse.kron(*(sparse.csr_array(each.reshape(-1, each.shape[2])) for each in (down, across)), "csr")
        by_tile = np.arange(both.shape[0]).reshape(*down.shape[:2], *across.shape[:2]).swapaxes(1, 2)
        matrices.append(both[by_tile.ravel()])
    return _row_sums(matrices[0]), _row_sums(matrices[1].T.tocsr())


def _row_sums(matrix: sparse.csr_array) -> _RowSums:
    rows, starts = (torch.from_numpy(each).int() for each in (matrix.indices, matrix.indptr[:-1]))
    return _RowSums(rows, starts, torch.from_numpy(matrix.data).float())
