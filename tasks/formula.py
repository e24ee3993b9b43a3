"""The table of a formula such as `a*a + 3*a*b mod 31`, from its syntax tree. Nothing is run as code."""

import ast
import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.modular import inverses
from hypercube_bench.tasks.table import UNDEFINED, Table, check_size

# Python parses integers of at most 4,300 digits.
MAX_LENGTH = 4_000

# Past this exponent, the powers of any residue of an allowed modulus repeat with period φ(modulus).
_PERIODIC_FROM = 16
_EXACT_FLOAT = 2.0**45
_MAX_CONSTANT_BITS = 100_000
_RING: dict[type, Callable[[Any, Any], Any]] = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}
_GRAMMAR = "write integers, a, b, + - * / ^ and brackets, then a modulus, as in 'a^2 + 3*a*b mod 31'"

Residues = NDArray[np.int32]


class _Integer(NamedTuple):
    """What a power needs to know of an exponent that may be too large to compute."""

    rough: NDArray[np.float64]  # exact up to _EXACT_FLOAT, and of the right sign beyond
    odd: NDArray[np.bool_]


def looks_like_formula(text: str) -> bool:
    return bool(re.search(r"(?i)[\s)]\(?mod(?![a-z.])|[*^+%]|^[ab\d\s()]+[-/][-/ab\d\s()]+$", text))


def formula_table(text: str) -> Table:
    """Rows are a and columns are b, both from 0 to the modulus − 1, which are also their values in an exponent."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"A formula may have at most {MAX_LENGTH:,} characters.")
    text = " ".join(text.split())
    try:
        tree, modulus = _parse(text)
        name = f"{ast.unparse(tree).replace(' ** ', '^').replace(' * ', '*').replace(' / ', '/')} mod {modulus}"
        check_size(modulus, "it")
        evaluation = _Evaluation(modulus)
        with np.errstate(over="ignore", invalid="ignore"):
            values = evaluation.residues(tree, modulus)
    except InputError as error:
        raise InputError(f"Formula {text!r}: {error}") from None
    except (RecursionError, MemoryError):
        raise InputError("The formula is nested too deeply.") from None
    cells = np.broadcast_to(np.where(evaluation.undefined, UNDEFINED, values), (modulus, modulus))
    return Table(name, tuple(map(str, range(modulus))), cells.copy())


def _parse(text: str) -> tuple[ast.expr, int]:
    match = re.fullmatch(r"(.+?)(\( ?)?(?i:mod) ?(-?[0-9]+)(?(2) ?\))", text)
    if not match:
        raise InputError(f"it does not end in a modulus; {_GRAMMAR}.")
    if stray := re.search(r"[^-+*/^() ab0-9]|//|[0-9ab)] ?[ab(]|[ab][0-9]", match[1]):
        raise InputError(f"cannot read {stray[0]!r}; {_GRAMMAR}.")
    try:
        # Replaced in the text, since Python's own ^ binds more loosely than +.
        return ast.parse(match[1].replace("^", "**"), mode="eval").body, int(match[3])
    except SyntaxError as error:
        raise InputError(f"{error.msg.split(';')[0]}; {_GRAMMAR}.") from None


def _constant(node: ast.expr) -> int | None:
    """The exact value of a part without a or b, unless it is too large to hold."""
    match node:
        case ast.Constant(int(value)):
            return value
        case ast.UnaryOp(sign, operand) if (inner := _constant(operand)) is not None:
            return -inner if isinstance(sign, ast.USub) else inner
        case ast.BinOp(left, op, right) if (x := _constant(left)) is not None and (y := _constant(right)) is not None:
            if type(op) in _RING:
                return _RING[type(op)](x, y)
            if isinstance(op, ast.Pow) and y >= 0 and x.bit_length() * y <= _MAX_CONSTANT_BITS:
                return x**y
    return None


def _powers(bases: Residues, exponents: Residues, modulus: int) -> Residues:
    if np.broadcast(bases, exponents).size <= modulus:
        return np.asarray(np.frompyfunc(pow, 3, 1)(bases, exponents, modulus), dtype=np.int32)
    # One pass fills a table of all powers, where repeated squaring would take thirty over the grid.
    residues = np.arange(modulus, dtype=np.int32)
    powers = np.full((exponents.max() + 1, modulus), 1 % modulus, dtype=np.int32)
    for exponent in range(1, len(powers)):
        powers[exponent] = powers[exponent - 1] * residues % modulus
    return powers[exponents, bases]


def _sum(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    total, largest = x + y, np.maximum(abs(x), abs(y))
    clear = (abs(total) > _EXACT_FLOAT) & (np.minimum(abs(x), abs(y)) < np.minimum(0.999 * largest, 1e300))
    if ((np.sign(x) == -np.sign(y)) & (largest > _EXACT_FLOAT) & ~clear).any():
        raise InputError("an exponent is the difference of two huge numbers; write it as a quotient of two powers.")
    return total


class _Evaluation:
    """Values are arrays that broadcast to the table. A product of two residues fits 32 bits."""

    def __init__(self, size: int) -> None:
        elements = np.arange(size, dtype=np.int32)
        self.variables = {"a": elements[:, None], "b": elements[None, :]}
        self.undefined = np.zeros((1, 1), dtype=bool)

    def residues(self, node: ast.expr, modulus: int) -> Residues:
        match node:
            case ast.Constant(int(value)):
                return np.full((1, 1), value % modulus, dtype=np.int32)
            case ast.Name(variable):
                return self.variables[variable] % modulus
            case ast.UnaryOp(sign, operand):
                return (-1 if isinstance(sign, ast.USub) else 1) * self.residues(operand, modulus) % modulus
            case ast.BinOp(left, ast.Pow(), right):
                return self._power(self.residues(left, modulus), right, modulus)
            case ast.BinOp(left, ast.Div(), right):
                return self.residues(left, modulus) * self._invert(self.residues(right, modulus), modulus) % modulus
            case ast.BinOp(left, op, right):
                return _RING[type(op)](self.residues(left, modulus), self.residues(right, modulus)) % modulus
        raise InputError(f"cannot read {ast.unparse(node)!r}; {_GRAMMAR}.")

    def _invert(self, values: Residues, modulus: int, where: NDArray[np.bool_] | bool = True) -> Residues:
        inverted = np.where(where, inverses(modulus).astype(np.int32)[values], values)
        self.undefined = self.undefined | (inverted == UNDEFINED)
        return inverted % modulus

    def _power(self, bases: Residues, exponent: ast.expr, modulus: int) -> Residues:
        rough = self._integer(exponent).rough
        negative = rough < 0
        if negative.any():
            bases = self._invert(bases, modulus, where=negative)
        if modulus == 1:
            return bases
        period = int(np.count_nonzero(np.gcd(np.arange(modulus), modulus) == 1))
        phase = self.residues(exponent, period)
        equivalent = (np.where(negative, -phase, phase) - _PERIODIC_FROM) % period + _PERIODIC_FROM
        return _powers(bases, np.where(abs(rough) < _PERIODIC_FROM, abs(rough), equivalent).astype(np.int32), modulus)

    def _integer(self, node: ast.expr) -> _Integer:
        if (value := _constant(node)) is not None:
            rough = float(value) if value.bit_length() < 1_000 else np.inf if value > 0 else -np.inf
            return _Integer(np.full((1, 1), rough), np.full((1, 1), value % 2 == 1))
        match node:
            case ast.Name(variable):
                return _Integer(self.variables[variable].astype(np.float64), self.variables[variable] % 2 == 1)
            case ast.UnaryOp(sign, operand):
                x = self._integer(operand)
                return _Integer(-x.rough, x.odd) if isinstance(sign, ast.USub) else x
            case ast.BinOp(left, op, right):
                x, y = self._integer(left), self._integer(right)
                if isinstance(op, ast.Add | ast.Sub):
                    return _Integer(_sum(x.rough, y.rough if isinstance(op, ast.Add) else -y.rough), x.odd ^ y.odd)
                if isinstance(op, ast.Mult):
                    return _Integer(np.where((x.rough == 0) | (y.rough == 0), 0, x.rough * y.rough), x.odd & y.odd)
                if isinstance(op, ast.Pow) and (y.rough >= 0).all():
                    size = np.rint(abs(x.rough) ** y.rough)
                    return _Integer(np.where((x.rough < 0) & y.odd, -size, size), x.odd | (y.rough == 0))
        raise InputError(f"an exponent must be a whole number, so it cannot hold {ast.unparse(node)!r}.")
