"""Algebraic facts, decided exactly from a table's cells."""

import numpy as np
from numpy.typing import NDArray

Cells = NDArray[np.int32]


def is_latin(cells: Cells) -> bool:
    """Whether every row and every column holds each symbol once."""
    symbols = np.arange(len(cells))
    return bool((np.sort(cells, axis=1) == symbols).all() and (np.sort(cells.T, axis=1) == symbols).all())


def identity(cells: Cells) -> int | None:
    """The two-sided identity, if there is one."""
    symbols = np.arange(len(cells))
    found = np.flatnonzero((cells == symbols).all(axis=1) & (symbols == cells.T).all(axis=1))
    return int(found[0]) if len(found) else None


def _is_associative(latin: Cells) -> bool:
    """Light's test: the g with (x g) y = x (g y) for all x, y are closed under ∘, so generators suffice."""
    generated = np.zeros(len(latin), dtype=bool)
    while not generated.all():
        generator = int(generated.argmin())
        if not np.array_equal(latin[latin[:, generator]], latin[:, latin[generator]]):
            return False
        generated[generator] = True
        known = 0
        while known < generated.sum() < len(latin):
            members = np.flatnonzero(generated)
            known = len(members)
            generated[latin[np.ix_(members, members)]] = True
    return True


def is_group(cells: Cells) -> bool:
    return is_latin(cells) and _is_associative(cells)


def principal_loop(latin: Cells, row: int = 0, column: int = 0) -> Cells:
    """The isotope x * y = (x / column) ∘ (row \\ y), a loop whose identity is row ∘ column."""
    return latin[np.ix_(np.argsort(latin[:, column]), np.argsort(latin[row]))]


def is_group_isotope(cells: Cells) -> bool:
    """By Albert's theorem a loop isotopic to a group is a group, so any one principal loop decides."""
    return is_latin(cells) and _is_associative(principal_loop(cells))
