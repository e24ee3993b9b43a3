import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hypercube_bench.tasks import facts
from hypercube_bench.tasks.catalogue import SUITE
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.load import load_table
from hypercube_bench.tasks.split import split_table

DEFINITIONS = {
    "add": lambda a, b, p: a + b,
    "sub": lambda a, b, p: a - b,
    "div": lambda a, b, p: a * pow(b, p - 2, p) if b else None,
    "mix": lambda a, b, p: a * pow(b, p - 2, p) if b % 2 else a - b,
    "quad1": lambda a, b, p: a * a + b * b,
    "quad2": lambda a, b, p: a * a + a * b + b * b,
    "quad3": lambda a, b, p: a * a + a * b + b * b + a,
    "cube1": lambda a, b, p: a**3 + a * b,
    "cube2": lambda a, b, p: a**3 + a * b * b + b,
}
LOOP = np.array([[int(c) for c in row] for row in ["01234", "10342", "23401", "34120", "42013"]])


@pytest.mark.parametrize("operation", DEFINITIONS)
@pytest.mark.parametrize("p", [2, 13, 97])
def test_modular_tables_follow_their_definitions(operation, p):
    values = [[DEFINITIONS[operation](a, b, p) for b in range(p)] for a in range(p)]
    expected = [[None if value is None else value % p for value in row] for row in values]
    assert load_table(f"{operation}:{p}").to_json()["table"] == expected


def test_permutation_tables_apply_the_left_factor_first():
    members = list(itertools.permutations(range(4)))

    def times(a, b):
        return tuple(b[i] for i in a)

    operations = {
        "s4": times,
        "s4aba": lambda a, b: times(times(a, b), a),
        "s4conj": lambda a, b: times(times(a, b), tuple(np.argsort(a))),
    }
    for name, operation in operations.items():
        assert load_table(name).cells.tolist() == [[members.index(operation(a, b)) for b in members] for a in members]


def test_the_suite_has_its_published_sizes():
    counts = {name: load_table(name).defined_count for name in SUITE}
    assert counts == {name: 14_400 if name.startswith("s5") else 9_312 if name == "div" else 9_409 for name in SUITE}
    assert len(counts) == 12


def test_two_spellings_of_a_task_have_one_name():
    assert load_table("add:97").name == load_table("ADD").name == "add"


@pytest.mark.parametrize(
    ("name", "order", "involutions", "centre"),
    [
        ("c12", 12, 1, 12),
        ("d8", 8, 5, 2),
        ("dic8", 8, 1, 2),
        ("dic12", 12, 1, 2),
        ("a4", 12, 3, 1),
        ("heis27", 27, 0, 3),
        ("c2xs3", 12, 7, 2),
        ("c2xc2xc2", 8, 7, 8),
    ],
)
def test_named_groups_have_the_right_invariants(name, order, involutions, centre):
    table = load_table(name)
    cells = table.cells
    assert len(set(table.symbols)) == order
    assert np.array_equal(cells[cells], cells[:, cells])
    assert facts.identity(cells) == 0
    assert (np.diag(cells) == 0).sum() - 1 == involutions
    assert (cells == cells.T).all(axis=1).sum() == centre


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("div:6", "prime"),
        ("mix:9", "prime"),
        ("add:1", "at least 2"),
        ("add:-3", "at least one"),
        ("s0", "at least one"),
        ("s8", "limit"),
        ("s999999999", "limit"),
        ("add:1000000", "limit"),
        ("c200xc200", "limit"),
        ("d7", "multiple of 2"),
        ("heis9", "cube"),
        ("addd", "choose from add, sub"),
    ],
)
def test_bad_names_are_refused_with_the_cause(name, cause):
    with pytest.raises(InputError, match=cause):
        load_table(name)


@given(st.integers(0, 2**32 - 1), st.floats(0.05, 0.95), st.floats(0.05, 0.95))
def test_splits_partition_the_defined_cells_and_nest(seed, first, second):
    table = load_table("div:7")
    small, large = (split_table(table, fraction, seed) for fraction in sorted([first, second]))
    assert sorted(np.concatenate(small).tolist()) == table.triples().tolist()
    assert len(small.train) == round(min(first, second) * 42)
    assert np.array_equal(small.train, large.train[: len(small.train)])


def test_seed_zero_is_a_seed_like_any_other():
    table = load_table("s3")
    assert np.array_equal(split_table(table, 0.5, 0).train, split_table(table, 0.5, 0).train)
    assert not np.array_equal(split_table(table, 0.5, 0).train, split_table(table, 0.5, 1).train)


@pytest.mark.parametrize(
    ("fraction", "cause"),
    [(0, "between"), (1, "between"), (float("nan"), "between"), (0.001, "no training"), (0.999, "no test")],
)
def test_useless_fractions_are_refused(fraction, cause):
    with pytest.raises(InputError, match=cause):
        split_table(load_table("s3"), fraction, 0)


@given(st.sampled_from(["s3", "dic8", "c2xc4", "a4", "loop"]), st.integers(0, 10**6), st.booleans())
def test_facts_agree_with_the_axioms_on_isotopes(name, seed, isomorphic):
    cells = LOOP if name == "loop" else load_table(name).cells
    rows, columns, values = (
        np.random.default_rng([seed, k * (not isomorphic)]).permutation(len(cells)) for k in range(3)
    )
    isotope = np.argsort(values)[cells[np.ix_(rows, columns)]]
    assert facts.is_latin(isotope)
    assert facts.is_group(isotope) == np.array_equal(isotope[isotope], isotope[:, isotope])
    assert facts.is_group_isotope(isotope) == (name != "loop")
    assert facts.identity(facts.principal_loop(isotope, 1, 2)) == isotope[1, 2]


def test_one_wrong_or_missing_cell_breaks_every_fact():
    for value in (0, -1):
        cells = load_table("s4").cells.copy()
        cells[3, 5] = value
        assert not any(fact(cells) for fact in (facts.is_latin, facts.is_group, facts.is_group_isotope))
