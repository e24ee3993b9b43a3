"""JSON objects that hold a `table` and its `elements` or `symbols`."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.files.arrays import labelled_grid, value_rows, value_token
from hypercube_bench.tasks.files.grid import Candidate, Grid, Vocabulary
from hypercube_bench.tasks.table import check_size

_NAMES_ELEMENTS = re.compile(r"""["'](?i:elements|symbols)["']\s*:\s*\[""")
_OBJECT = re.compile(r"""\{\s*["'/#]""")


def is_document(text: str) -> bool:
    return "{" in text and bool(_NAMES_ELEMENTS.search(text))


def document_tables(text: str) -> list[Candidate]:
    """The tables of every JSON object in the text, whatever lies between the objects."""
    candidates: list[Candidate] = []
    end = 0
    while opening := _OBJECT.search(text, end):
        try:
            document, end = json.JSONDecoder().raw_decode(text, opening.start())
        except ValueError as error:
            raise InputError(f"it is not valid JSON: {error}.") from None
        candidates += _candidates(document)
    if not candidates:
        raise InputError("it names elements, but no JSON object holds them with a 'table'.")
    return candidates


def _candidates(value: Any) -> Iterator[Candidate]:
    if isinstance(value, dict):
        fields = {key.lower(): field for key, field in value.items()}
        key = next((key for key in ("elements", "symbols") if key in fields), None)
        if key and "table" in fields:
            yield partial(_grid, fields[key], fields["table"], key)
            return
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _candidates(item)


def _grid(elements: Any, table: Any, key: str) -> Grid:
    if not isinstance(elements, list) or not isinstance(table, list):
        raise InputError(f"{key!r} must be a list, and 'table' a list of rows.")
    check_size(len(elements), "the table")
    symbols = [value_token(element) for element in elements]
    # A first pass only collects the values, since what a number means depends on all the others.
    seen = Vocabulary(value_token)
    value_rows(seen, table)
    numbers = {int(value) for value in seen if isinstance(value, int | float) and value % 1 == 0}
    base = _index_base(numbers, elements, symbols) if key == "elements" else 0

    def token(value: Any) -> str:
        if base is None or isinstance(value, str) or value not in numbers:
            return value_token(value)
        if value != -1 and not 0 <= value - base < len(symbols):
            row = next(number for number, cells in enumerate(table, start=1) if value in cells)
            raise InputError(f"row {row} holds {value}, which is not an index into {len(symbols)} {key}.")
        return "" if value == -1 else symbols[int(value) - base]

    vocabulary = Vocabulary(token)
    return labelled_grid(vocabulary, symbols, symbols, value_rows(vocabulary, table))


def _index_base(numbers: set[int], elements: list[Any], symbols: list[str]) -> int | None:
    """The index of the first element, or None if the numbers in the table are the elements themselves."""
    indices = numbers - {-1}
    base = int(len(symbols) in indices and 0 not in indices)
    are_indices = all(0 <= index - base < len(symbols) for index in indices)
    are_numeric = not any(isinstance(element, str) for element in elements)
    if not set(map(str, indices)) <= set(symbols):
        return None if are_numeric and not are_indices else base
    if not are_indices or (are_numeric and 0 not in indices):
        return None
    if not are_numeric and 0 in indices:
        return 0
    if all(symbols[index - base] == str(index) for index in indices):
        return None if are_numeric else base
    raise InputError(
        "the numbers in 'table' could be the elements or their indices; write the cells as strings if they are"
        " the elements, or rename 'elements' to 'symbols' if they are indices from 0."
    )
