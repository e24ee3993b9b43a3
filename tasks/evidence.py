"""Whether a table's given cells are enough to single out the group isotope that fits them."""

import math

import numpy as np
from numpy.typing import NDArray

from hypercube_bench.tasks.facts import Cells

# The most that arbitrary cells may fit some isotope of a group by luck.
COINCIDENCE = 1e-4
# Above this, isotopes that are not one swap of rows, columns or symbols apart differ in too many cells to hide.
PROVED_UP_TO = 16


def _deduce(latin: Cells, known: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """One round of what follows in any group isotope, by the quadrangle criterion and by elimination."""
    n = len(latin)
    holds = (np.eye(n)[latin] * known[:, :, None]).astype(np.float32)  # (a, b, c)
    # Two rows differ by a fixed translation, which one known column of both identifies as a pair of values.
    translates = np.einsum("abc,dbe->adce", holds, holds).reshape(n * n, n * n)
    translates = (translates @ translates.T @ translates).reshape(n, n, n, n)
    deduced = np.einsum("abc,adce->db", holds, translates) > 0
    last_of_symbol = np.bincount(latin[known], minlength=n)[latin] == n - 1
    return known | deduced | (known.sum(0) == n - 1) | (known.sum(1) == n - 1)[:, None] | last_of_symbol


def singles_out(isotope: Cells, given: NDArray[np.bool_]) -> bool:
    """Whether fitting the given cells is no accident, and no other group isotope would fit them too."""
    n = len(isotope)
    log_isotopes = 3 * math.lgamma(n + 1) - 2 * math.log(n)
    if log_isotopes - given.sum() * math.log(n) > math.log(COINCIDENCE):
        return False
    if n > PROVED_UP_TO:
        return min(given.any(0).sum(), given.any(1).sum(), len(np.unique(isotope[given]))) >= n - 1
    while (known := _deduce(isotope, given)).sum() > given.sum():
        given = known
    return bool(given.all())
