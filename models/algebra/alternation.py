"""The fast recipe's warm start: A, B and C updated in turn, at half the cost of a gradient.

While T is small, the squared error is −2 Σ T[a, b, a ∘ b] plus a constant. That is linear in each factor, so each
has a best direction given the other two. Taking them in turn finds a group's structure in a few sweeps, where
steps that move all three at once need about ten.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from hypercube_bench.models.algebra.layouts import Layout
from hypercube_bench.models.algebra.product import tile_capacity
from hypercube_bench.models.algebra.realify import as_real
from hypercube_bench.models.algebra.tiles import Tile, make_tiles

# Part of each new factor only echoes the old one, which memorises; going past the target cancels it.
OVERSHOOT = 0.25
# The norm of each embedding after a sweep, about where the regulariser will hold it.
SCALE = 0.6
# (updated, left, right): W from A B, A from W B†, and B from A† W.
UPDATES = ((2, 0, 1), (0, 2, 1), (1, 0, 2))


def _unit(x: Tensor) -> Tensor:
    norms = torch.linalg.vector_norm(as_real(x), dim=(1, 2), keepdim=True)
    return x.mul_(norms.reciprocal_().nan_to_num_(posinf=0))


class Alternation:
    def __init__(self, layout: Layout, embeddings: Tensor, cells: Tensor, dtype: torch.dtype) -> None:
        self.layout, self.cells, self.dtype = layout, cells, dtype
        capacity = tile_capacity(layout.operands(embeddings[0, :1], embeddings[0, :1], dtype)[0])
        self.tiles = [make_tiles(cells[:, left], cells[:, right], capacity, cells.device) for _, left, right in UPDATES]

    def _summed_products(self, left: Tensor, right: Tensor, tiles: list[Tile], targets: Tensor) -> Tensor:
        """For each symbol, the sum of the products of the cells that target it."""
        left_operand, right_operand = self.layout.operands(left, right, self.dtype)
        spare = len(left)  # an extra row, which takes the padding
        sums = left_operand.new_zeros(spare + 1, *left_operand.shape[1:])
        for tile in tiles:
            gathered = left_operand.index_select(0, tile.rows)
            products = torch.empty_like(gathered)
            self.layout.multiply(gathered, right_operand.index_select(0, tile.columns), out=products)
            sums.index_add_(0, targets[tile.positions].where(tile.is_cell[:, 0], spare), products)
        return self.layout.from_left(sums[:spare], like=left)

    def sweep(
        self, embeddings: Tensor, regulariser_gradient: Callable[[], Tensor], summed: Callable[[Tensor], Tensor]
    ) -> None:
        """Update the three factors in place. `summed` adds up the shares of a run that spans processes."""
        norm = SCALE * self.layout.order**0.5
        for (updated, left, right), tiles in zip(UPDATES, self.tiles, strict=True):
            left_factor = self.layout.adjoint(embeddings[left]) if updated == 1 else embeddings[left]
            right_factor = self.layout.adjoint(embeddings[right]) if updated == 0 else embeddings[right]
            target = summed(self._summed_products(left_factor, right_factor, tiles, self.cells[:, updated]))
            # Without the dropped |T|² term, giving every symbol the same matrix would score best of all.
            target = _unit(target.sub_(target.mean(dim=0)))
            factor = _unit(embeddings[updated]).mul_(-OVERSHOOT).add_(target)
            _unit(factor).mul_(norm)
            # The regulariser is quadratic in one factor. This is a first-order step towards that quadratic's minimum.
            factor.mul_(2).sub_(_unit(regulariser_gradient()[updated]), alpha=norm)
            _unit(factor).mul_(norm)
