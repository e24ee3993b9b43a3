"""The operation table that every task comes down to."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hypercube_bench.tasks.errors import InputError

UNDEFINED = -1
MAX_SYMBOLS = 16_384

Indices = NDArray[np.int64]


def check_size(size: int, name: str) -> None:
    """Refuse a table by its number of symbols, before anything of that size is built."""
    if size > MAX_SYMBOLS:
        raise InputError(f"{name} has more than the limit of {MAX_SYMBOLS:,} symbols.")
    if size < 1:
        raise InputError(f"{name} needs at least one symbol.")


@dataclass(frozen=True, eq=False)
class Table:
    """`cells[a, b]` is the index in `symbols` of a ∘ b, or UNDEFINED."""

    name: str
    symbols: tuple[str, ...]
    cells: NDArray[np.int32]

    def __post_init__(self) -> None:
        object.__setattr__(self, "cells", np.ascontiguousarray(self.cells, dtype=np.int32))

    @property
    def size(self) -> int:
        return len(self.symbols)

    @cached_property
    def defined_count(self) -> int:
        return int(np.count_nonzero(self.cells != UNDEFINED))

    @cached_property
    def digest(self) -> str:
        """A hash of the symbols and the cells, whatever the table is called."""
        digest = hashlib.sha256(json.dumps(self.symbols).encode())
        digest.update(self.cells.astype("<i4", copy=False).data)
        return digest.hexdigest()

    def triples(self) -> Indices:
        """One row (a, b, a ∘ b) for each defined cell, in reading order."""
        a, b = np.nonzero(self.cells != UNDEFINED)
        return np.stack([a, b, self.cells[a, b]], axis=1)

    def to_json(self) -> dict[str, Any]:
        rows = [[None if cell == UNDEFINED else cell for cell in row] for row in self.cells.tolist()]
        return {"symbols": list(self.symbols), "table": rows}
