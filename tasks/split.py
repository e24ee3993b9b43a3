"""Seeded splits into training and test cells."""

from typing import NamedTuple

import numpy as np

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.table import Indices, Table

MAX_SEED = 2**32 - 1


class Split(NamedTuple):
    """Rows of (a, b, a ∘ b), in shuffled order."""

    train: Indices
    test: Indices


def training_count(table: Table, fraction: float) -> int:
    """How many cells that fraction trains on. Both sides of the split must get at least one."""
    if not 0 < fraction < 1:
        raise InputError(f"The training fraction must lie strictly between 0 and 1, such as 0.5; got {fraction}.")
    total = table.defined_count
    count = round(fraction * total)
    if total < 2:
        raise InputError(f"{table.name} has {total} defined cells; a split needs at least 2.")
    if not 0 < count < total:
        raise InputError(
            f"Fraction {fraction} of {table.name}'s {total} cells leaves no {'test' if count else 'training'} cell; "
            f"choose one from {1 / total:.3g} to {1 - 1 / total:.6g}."
        )
    return count


def check_seed(seed: int) -> int:
    """The seed as a plain int, whatever integer type it came in."""
    if not isinstance(seed, int | np.integer) or not 0 <= seed <= MAX_SEED:
        raise InputError(f"A seed must be a whole number from 0 to {MAX_SEED}; got {seed!r}.")
    return int(seed)


def shuffled_triples(table: Table, seed: int) -> Indices:
    check_seed(seed)
    # NumPy freezes RandomState's stream, but not default_rng's, across its releases.
    return table.triples()[np.random.RandomState(seed).permutation(table.defined_count)]


def split_table(table: Table, fraction: float, seed: int) -> Split:
    """Split the defined cells. For one seed, a smaller training set is a subset of a larger one."""
    count = training_count(table, fraction)
    triples = shuffled_triples(table, seed)
    return Split(triples[:count], triples[count:])
