"""NumPy arrays, nested lists and DataFrames that are already in memory."""

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.files.grid import Grid, Row, Vocabulary, is_integer
from hypercube_bench.tasks.files.symbols import whole
from hypercube_bench.tasks.table import check_size


def value_token(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or str(value) in ("nan", "<NA>"):
        return ""
    return whole(str(value)) if isinstance(value, numbers.Real) else str(value)


def array_grid(array: Any) -> Grid:
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    if isinstance(array, np.ndarray) and array.ndim != 2:
        raise InputError(f"a table has two dimensions, and this array has the shape {array.shape}.")
    check_size(max(len(array) - 1, 1), "the table")
    vocabulary = Vocabulary(value_token)
    rows = value_rows(vocabulary, array)
    has_number_first = bool(rows and len(rows[0].codes)) and is_integer(value_token(array[0][0]))
    return vocabulary.grid(rows, header=False if has_number_first else None)


def frame_grid(frame: Any) -> Grid:
    """The labels of a DataFrame are its symbols, unless they only count its rows or columns."""
    check_size(max(*frame.shape, 2) - 1, "the table")
    index, columns = ([value_token(label) for label in axis] for axis in frame.axes)
    index_counts, columns_count = (labels == [str(k) for k in range(len(labels))] for labels in (index, columns))
    if index_counts and columns_count:
        grid = array_grid(frame.to_numpy())
        return Grid(grid.tokens, grid.codes, grid.places, grid.header, base=0)
    vocabulary = Vocabulary(value_token)
    if index_counts and set(index) != set(columns):
        # One column more than rows is a file read without index_col: its first column holds the labels.
        rows = [vocabulary.row("the column labels", columns), *value_rows(vocabulary, frame.to_numpy())]
        return vocabulary.grid(rows, header=True)
    if columns_count and set(index) != set(columns):
        columns = index
    return labelled_grid(vocabulary, columns, index, value_rows(vocabulary, frame.to_numpy()))


def value_rows(vocabulary: Vocabulary, values: Iterable[Any]) -> list[Row]:
    rows = []
    for number, cells in enumerate(values, start=1):
        cells = cells.tolist() if isinstance(cells, np.ndarray) else cells
        if not isinstance(cells, list | tuple | range):
            raise InputError(f"row {number} is not a list of cells.")
        try:
            rows.append(vocabulary.row(f"row {number}", cells))
        except TypeError:
            raise InputError(f"row {number} holds a list or a mapping where a symbol should be.") from None
    return rows


def labelled_grid(vocabulary: Vocabulary, top: Sequence[str], left: Sequence[str], rows: list[Row]) -> Grid:
    """Rows of cells with labels that were given apart from them."""
    if len(rows) != len(top):
        raise InputError(f"there are {len(rows)} rows for {len(top)} symbols.")
    for row in rows:
        if len(row.codes) != len(top):
            raise InputError(f"{row.place} has {len(row.codes)} cells for {len(top)} symbols.")
    if "" in top:
        raise InputError("one of the symbols is empty.")
    labelled = (
        Row(row.place, np.insert(row.codes, 0, vocabulary[label])) for label, row in zip(left, rows, strict=True)
    )
    return vocabulary.grid([vocabulary.row("the list of symbols", ["", *top]), *labelled], header=True)
