"""The nine modular operations of Power et al. (2022)."""

import math
from collections.abc import Callable

import numpy as np

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.table import UNDEFINED, Indices, Table, check_size


def inverses(modulus: int) -> Indices:
    """The multiplicative inverse of each residue, UNDEFINED where there is none."""
    return np.array([pow(x, -1, modulus) if math.gcd(x, modulus) == 1 else UNDEFINED for x in range(modulus)])


def _divide(a: Indices, b: Indices, p: int) -> Indices:
    return np.where(b == 0, UNDEFINED, a * inverses(p)[b] % p)


_OPERATIONS: dict[str, Callable[[Indices, Indices, int], Indices]] = {
    "add": lambda a, b, p: (a + b) % p,
    "sub": lambda a, b, p: (a - b) % p,
    "div": _divide,
    "mix": lambda a, b, p: np.where(b % 2 == 1, _divide(a, b, p), (a - b) % p),
    "quad1": lambda a, b, p: (a**2 + b**2) % p,
    "quad2": lambda a, b, p: (a**2 + a * b + b**2) % p,
    "quad3": lambda a, b, p: (a**2 + a * b + b**2 + a) % p,
    "cube1": lambda a, b, p: (a**3 + a * b) % p,
    "cube2": lambda a, b, p: (a**3 + a * b**2 + b) % p,
}


def modular_table(name: str, operation: str, modulus: int) -> Table:
    check_size(modulus, name)
    if modulus < 2:
        raise InputError(f"{name} needs a modulus of at least 2.")
    if operation in ("div", "mix") and UNDEFINED in inverses(modulus)[1:]:
        raise InputError(f"{name} divides, so it needs a prime modulus such as 5, 7, 23 or 97; {modulus} is not one.")
    residues = np.arange(modulus, dtype=np.int64)
    cells = _OPERATIONS[operation](residues[:, None], residues[None, :], modulus)
    return Table(name, tuple(map(str, range(modulus))), cells.astype(np.int32))
