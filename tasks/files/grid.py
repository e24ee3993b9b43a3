"""A rectangle of tokens, before anything is decided about its header, symbols and blanks."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.table import MAX_SYMBOLS, check_size

Codes = NDArray[np.int32]

QUOTED = r'"(?:\\.|[^"\\])*+"'
_WORD = re.compile(rf"{QUOTED}(?!\S)|(?:\([^()]*\)|\S)+")


def is_integer(token: str) -> bool:
    return bool(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", token))


def shown(token: str) -> str:
    """A token as a message quotes it."""
    return repr(token if len(token) <= 40 else f"{token[:40]}...")


def split_words(line: str) -> list[str]:
    """Split at spaces, except those in quotes or in a cycle such as (1 2 3)."""
    return _WORD.findall(line) if '"' in line or "(" in line else line.split()


class Row(NamedTuple):
    place: str  # as a message names it: "line 3"
    codes: Codes


class Vocabulary(dict[Any, int]):
    """Numbers the tokens, so that each spelling is decoded once and a cell costs four bytes."""

    def __init__(self, decode: Callable[[Any], str]) -> None:
        self.decode = decode
        self.code_of_token = {"": 0}

    def __missing__(self, raw: Any) -> int:
        code = self.code_of_token.setdefault(self.decode(raw), len(self.code_of_token))
        if code or not isinstance(raw, float):  # every NaN would be a new key
            self[raw] = code
        return code

    def row(self, place: str, cells: Sequence[Any]) -> Row:
        if len(cells) > MAX_SYMBOLS:
            check_size(len(cells) - (not is_integer(self.decode(cells[0]))), place)
        return Row(place, np.fromiter(map(self.__getitem__, cells), np.int32, len(cells)))

    def grid(self, rows: Iterable[Row], header: bool | None = None, base: int | None = None) -> "Grid":
        rows = list(rows)
        width = usual_width(rows)
        if not width:
            raise InputError("the table has no cells.")
        for row in rows:
            if len(row.codes) != width:
                raise ragged(row, width)
        places = np.array([row.place for row in rows])
        return Grid(list(self.code_of_token), np.stack([row.codes for row in rows]), places, header, base)


def usual_width(rows: Iterable[Row]) -> int:
    counts = Counter(len(row.codes) for row in rows)
    return max(counts, key=lambda width: (width > 1, counts[width], width), default=0)


def ragged(row: Row, width: int) -> InputError:
    return InputError(f"{row.place} has {len(row.codes)} cells where other rows have {width}.")


@dataclass(frozen=True, eq=False)
class Grid:
    """`tokens[codes[row, column]]` is the text of a cell. Code 0 is the empty cell."""

    tokens: list[str]
    codes: Codes
    places: NDArray[np.str_]
    header: bool | None  # whether the format says that there are labels
    base: int | None  # the number that the format counts from, where the cells do not show it

    def part(self, rows: Any = slice(None), columns: Any = slice(None)) -> "Grid":
        return replace(self, codes=self.codes[rows][:, columns], places=self.places[rows])

    def text(self, codes: Codes) -> list[str]:
        return [self.tokens[code] for code in codes.tolist()]

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each token occurs, the empty one aside."""
        counts = np.zeros(len(self.tokens), dtype=np.int64)
        for row in self.codes:
            np.add.at(counts, row, 1)
        return Counter({self.tokens[code]: int(counts[code]) for code in np.flatnonzero(counts) if code})

    def place_of(self, token: str) -> str:
        return str(self.places[(self.codes == self.tokens.index(token)).any(axis=1).argmax()])

    def has_repeats(self, among: Iterable[str]) -> bool:
        """Whether one of these tokens occurs twice in a row or a column, as none does in a Latin square."""
        chosen = set(among)
        counted = np.array([token in chosen for token in self.tokens])
        lines = (line[counted[line]] for line in (*self.codes, *self.codes.T))
        return any(np.bincount(line, minlength=1).max() > 1 for line in lines)


# A file may hold many tables. Only the one that is asked for is built, and only its faults are reported.
Candidate = Callable[[], Grid]
