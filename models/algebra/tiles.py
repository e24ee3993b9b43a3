"""Cells grouped by column, so that each group's products are one batched matrix product."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor


class Tile(NamedTuple):
    """A rectangle of slots: one line for each entry of `columns`, padded at its end."""

    columns: Tensor  # (lines,) the b of each line
    rows: Tensor  # (slots,) the a of each slot
    positions: Tensor  # (slots,) where each slot's cell stands in the input; padding repeats a cell of its line
    is_cell: Tensor  # (slots, 1) false for padding


def make_tiles(a: Tensor, b: Tensor, capacity: int, device: torch.device) -> list[Tile]:
    """Cover the cells (a, b) with tiles of at most `capacity` slots and little padding."""
    rows, columns = a.cpu().numpy(), b.cpu().numpy()
    by_column = np.argsort(columns, kind="stable")
    counts = np.bincount(columns)
    # A column too long for one tile is cut into lines of nearly equal length.
    pieces = -(-counts // capacity)
    line_columns = np.repeat(np.arange(len(counts)), pieces)
    piece = np.arange(len(line_columns)) - (np.cumsum(pieces) - pieces)[line_columns]
    lengths = (counts[line_columns] + piece) // pieces[line_columns]
    starts = np.cumsum(lengths) - lengths

    tiles = []
    waiting = np.argsort(-lengths, kind="stable")
    while len(waiting):
        longest = lengths[waiting[0]]
        padding = np.cumsum(longest - lengths[waiting[: capacity // longest]])
        count = int(np.searchsorted(padding, capacity // 8, side="right"))
        # An odd number of lines would leave one of two threads idle.
        count -= count % 2 if 1 < count < len(waiting) else 0
        lines, waiting = waiting[:count], waiting[count:]
        offsets, ends = np.arange(longest), lengths[lines, None]
        positions = by_column[starts[lines, None] + np.minimum(offsets, ends - 1)].ravel()
        fields = (line_columns[lines], rows[positions], positions, (offsets < ends).reshape(-1, 1))
        tiles.append(Tile(*(torch.from_numpy(field).to(device) for field in fields)))
    return tiles
