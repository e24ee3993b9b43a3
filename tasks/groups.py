"""Cayley tables of the named groups, and the permutation operations of Power et al. (2022)."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.table import Table, check_size


def _is_even(permutation: tuple[int, ...]) -> bool:
    return sum(x > y for x, y in itertools.combinations(permutation, 2)) % 2 == 0


def _permutation_group(name: str, degree: int, even_only: bool) -> Table:
    # The cap spares computing the factorial of an absurd degree, which is refused anyway.
    check_size(math.factorial(min(degree, 12)) if degree else 0, name)
    members = np.array([p for p in itertools.permutations(range(degree)) if not even_only or _is_even(p)])
    place_values = degree ** np.arange(degree)
    index_of_code = np.zeros(degree**degree, dtype=np.int32)
    index_of_code[members @ place_values] = np.arange(len(members))
    # a · b applies a first: (a · b)[i] = b[a[i]], whose code weighs b[j] by the place of j in a.
    cells = np.stack([index_of_code[members @ place_values[np.argsort(a)]] for a in members])
    return Table(name, tuple("".join(map(str, member)) for member in members), cells)


def _cyclic_extension(name: str, rotations: int, flip_squared: int) -> Table:
    """⟨r, f⟩ with r of order `rotations`, f r = r⁻¹ f and f² = r^flip_squared. Elements are r^i f^j."""
    flips, turns = np.divmod(np.arange(2 * rotations, dtype=np.int32), rotations)
    left_flips, left_turns = flips[:, None], turns[:, None]
    turn = (left_turns + (1 - 2 * left_flips) * turns + left_flips * flips * flip_squared) % rotations
    symbols = tuple(f"r{i}{'f' * j}" for j, i in zip(flips, turns, strict=True))
    return Table(name, symbols, (left_flips ^ flips) * rotations + turn)


def _check_order(name: str, order: int, multiple_of: int) -> None:
    check_size(order, name)
    if order % multiple_of:
        raise InputError(f"The number in {name} is the group's order, which must be a multiple of {multiple_of}.")


def _cyclic(name: str, order: int) -> Table:
    check_size(order, name)
    elements = np.arange(order, dtype=np.int32)
    return Table(name, tuple(map(str, range(order))), (elements[:, None] + elements) % order)


def _dihedral(name: str, order: int) -> Table:
    _check_order(name, order, multiple_of=2)
    return _cyclic_extension(name, order // 2, flip_squared=0)


def _dicyclic(name: str, order: int) -> Table:
    _check_order(name, order, multiple_of=4)
    return _cyclic_extension(name, order // 2, flip_squared=order // 4)


def _heisenberg(name: str, order: int) -> Table:
    check_size(order, name)
    p = round(order ** (1 / 3))
    if p**3 != order:
        raise InputError(f"The number in {name} is the group's order, which must be a cube such as 8, 27 or 64.")
    x, y, z = np.indices((p, p, p), dtype=np.int32).reshape(3, -1)
    cells = ((x[:, None] + x) % p * p + (y[:, None] + y) % p) * p + (z[:, None] + z + x[:, None] * y) % p
    return Table(name, tuple(f"x{i}y{j}z{k}" for i, j, k in zip(x, y, z, strict=True)), cells)


FAMILIES: dict[str, Callable[[str, int], Table]] = {
    "s": lambda name, degree: _permutation_group(name, degree, even_only=False),
    "a": lambda name, degree: _permutation_group(name, degree, even_only=True),
    "c": _cyclic,
    "d": _dihedral,
    "dic": _dicyclic,
    "heis": _heisenberg,
}


def direct_product(left: Table, right: Table) -> Table:
    name, size = f"{left.name}x{right.name}", left.size * right.size
    check_size(size, name)
    cells = left.cells[:, None, :, None] * right.size + right.cells[None, :, None, :]
    return Table(name, tuple(f"{x}:{y}" for x in left.symbols for y in right.symbols), cells.reshape(size, size))


def sandwich(name: str, group: Table, invert: bool) -> Table:
    """a · b · a, or a · b · a⁻¹, in a group whose first element is the identity."""
    last = group.cells.argmin(axis=1) if invert else np.arange(group.size)
    return Table(name, group.symbols, group.cells[group.cells, last[:, None]])
