import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.load import load_table


def combine(parts, operators):
    return st.tuples(st.sampled_from(operators), parts, parts)


SMALL = st.sampled_from(["a", "b", 0, 1, 2, 3])
SMALL_SUMS = SMALL | combine(SMALL, "+-")
EXPONENTS = st.recursive(
    SMALL | st.integers(-40, 40) | st.tuples(st.just("^"), SMALL_SUMS, SMALL),
    lambda parts: combine(parts, "+-*"),
    max_leaves=2,
) | st.tuples(st.sampled_from("+-*"), st.integers(-(10**40), 10**40), SMALL_SUMS)
TREES = st.recursive(
    SMALL | st.integers(-(10**30), 10**30),
    lambda parts: combine(parts, "+-*/") | st.tuples(st.just("^"), parts, EXPONENTS),
    max_leaves=5,
)


def spelled(tree):
    return f"({spelled(tree[1])}{tree[0]}{spelled(tree[2])})" if isinstance(tree, tuple) else f"({tree})"


def value(tree, variables, modulus):
    if not isinstance(tree, tuple):
        return variables.get(tree, tree)
    operator, left, right = tree
    x, y = value(left, variables, modulus), value(right, variables, None if operator == "^" else modulus)
    if operator in "^/":
        return pow(x, y, modulus) if operator == "^" else x * pow(y, -1, modulus)
    return {"+": x + y, "-": x - y, "*": x * y}[operator]


def expected(function, modulus):
    def cell(a, b):
        try:
            return function(a, b) % modulus
        except ValueError:  # no inverse
            return None

    return [[cell(a, b) for b in range(modulus)] for a in range(modulus)]


@settings(max_examples=200)
@given(TREES, st.integers(1, 12))
def test_a_formula_agrees_with_pythons_integers(tree, modulus):
    table = load_table(f"{spelled(tree)} mod {modulus}")
    assert table.to_json()["table"] == expected(lambda a, b: value(tree, {"a": a, "b": b}, modulus), modulus)


@pytest.mark.parametrize("modulus", [23, 32, 36])
@pytest.mark.parametrize(
    ("formula", "function"),
    [
        ("a^2 + 2*b^3^2", lambda a, b, m: a**2 + 2 * b**9),
        ("-a^2 - -b", lambda a, b, m: b - a**2),
        ("a^b^a", lambda a, b, m: pow(a, b**a, m)),
        ("(a+1)^((-b)^a)", lambda a, b, m: pow(a + 1, (-b) ** a, m)),
        ("a**(10^30 - 10^30 + 2) + b", lambda a, b, m: a**2 + b),
        # Exponents past 5 count only modulo 1056, a multiple of each φ(m), and 9^k repeats with period 40 in that.
        ("a + b**9**9**9**9", lambda a, b, m: a + pow(b, 1056 + pow(9, 40 + pow(9, 9**9, 40), 1056), m)),
    ],
)
def test_powers_bind_first_and_towers_are_exact(formula, function, modulus):
    table = load_table(f"{formula} mod {modulus}")
    assert table.to_json()["table"] == expected(lambda a, b: function(a, b, modulus), modulus)


def test_spellings_of_a_formula_share_a_name_that_loads_it():
    names = {load_table(text).name for text in ["a**2+3*(a*b) mod 7", " (a ^ 2) + 3 * (a*b)  (MOD 7)"]}
    assert names == {"a^2 + 3*(a*b) mod 7"}
    assert load_table(*names).digest == load_table("a*a + 3*a*b mod 7").digest


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("a + b", "modulus"),
        ("a - b", "modulus"),
        ("a + b % 5", "modulus"),
        ("a + c mod 5", "'c'"),
        ("3a + b mod 5", "'3a'"),
        ("a2 + b mod 5", "'a2'"),
        ("0b1 + a mod 5", "'0b'"),
        ("a // b mod 5", "'//'"),
        ("1.5 * a mod 5", r"'\.'"),
        ("__import__('os') mod 5", "'_'"),
        ("(a + b mod 5", "never closed"),
        ("a + () mod 5", "cannot read"),
        ("a^(1/2) mod 5", "whole number"),
        ("a^b^(-1) mod 5", "whole number"),
        ("2^(a^99 - b^99) mod 5", "difference"),
        ("a + b mod 0", "at least one"),
        ("a + b mod 1000000", "limit"),
        pytest.param("(" * 500 + "a" + ")" * 500 + " mod 5", "nested", id="brackets"),
        pytest.param("-" * 3900 + "a mod 5", "nested", id="signs"),
        pytest.param("a+" * 3000 + "a mod 5", "at most", id="long"),
    ],
)
def test_bad_formulas_are_refused_with_the_cause(formula, cause):
    with pytest.raises(InputError, match=cause):
        load_table(formula)
