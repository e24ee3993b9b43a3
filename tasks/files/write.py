"""Writing a table so that it reads back the same, and its symbols stay text."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.files.escapes import markdown_text, quoted, spreadsheet_text
from hypercube_bench.tasks.table import UNDEFINED, Table

# A row of such symbols would pass for a rule.
_LIKE_A_RULE = r"^[-+|:=\s]{2,}$"


def _rows(table: Table, symbols: list[str], blank: str) -> Iterator[list[str]]:
    """Each row's label and cells."""
    spellings = np.array([*symbols, blank], dtype=object)  # UNDEFINED indexes the last
    for label, row in zip(symbols, table.cells, strict=True):
        yield [label, *spellings[row].tolist()]


def _delimited(table: Table, delimiter: str) -> Iterator[str]:
    texts = (spreadsheet_text(quoted(symbol)) for symbol in table.symbols)
    # More is quoted than the csv module would, so that no reader takes a symbol's own marks for the delimiter.
    symbols = ['"' + text.replace('"', '""') + '"' if re.search(r'[,;"(){}[]', text) else text for text in texts]
    yield delimiter.join(["", *symbols])
    yield from map(delimiter.join, _rows(table, symbols, ""))


def _markdown(table: Table) -> Iterator[str]:
    symbols = [markdown_text(quoted(symbol, _LIKE_A_RULE)) for symbol in table.symbols]
    for cells in (["", *symbols], ["---"] * (table.size + 1)):
        yield f"| {' | '.join(cells)} |"
    for cells in _rows(table, symbols, ""):
        yield f"| {' | '.join(cells)} |"


def _aligned(table: Table) -> Iterator[str]:
    symbols = [quoted(symbol, rf'[ |"\[]|\([^)]*$|{_LIKE_A_RULE}') for symbol in table.symbols]
    blank = "."
    while blank in symbols:
        blank = blank.strip(".") + "?"
    width = max(map(len, [*symbols, blank]))
    symbols = [symbol.rjust(width) for symbol in symbols]
    yield f"{'*':>{width}} | {' '.join(symbols)}"
    yield f"{'-' * (width + 1)}+{'-' * (width + 1) * table.size}"
    for label, *cells in _rows(table, symbols, blank.rjust(width)):
        yield f"{label} | {' '.join(cells)}"


def _json(table: Table) -> Iterator[str]:
    yield f'{{"symbols": {json.dumps(table.symbols)}, "table": ['
    for number, (_, *cells) in enumerate(_rows(table, list(map(str, range(table.size))), "null"), start=1):
        yield f"  [{', '.join(cells)}]{',' * (number < table.size)}"
    yield "]}"


_LINES: dict[str, Callable[[Table], Iterator[str]]] = {
    "csv": partial(_delimited, delimiter=","),
    "tsv": partial(_delimited, delimiter="\t"),
    "json": _json,
    "md": _markdown,
    "txt": _aligned,
}
TEXT_FORMATS = tuple(_LINES)


def format_table(table: Table, format: str) -> str:
    """The table as one of TEXT_FORMATS, without a final line end."""
    if format not in _LINES:
        raise InputError(f"No table format named {format!r}; choose from {', '.join(TEXT_FORMATS)}.")
    return "\n".join(_LINES[format](table))


def check_writable(table: Table, path: Path) -> None:
    """Refuse a path that cannot hold this table. What passes for a partial table passes for its completions."""
    format = path.suffix.lower()[1:]
    if format not in (*TEXT_FORMATS, "npy"):
        raise InputError(f"Cannot write {str(path)!r}; end its name in .{', .'.join(TEXT_FORMATS)} or .npy.")
    if "" in table.symbols or len(set(table.symbols)) < table.size:
        raise InputError(f"Cannot write {table.name}: one of its symbols is empty or repeated.")
    if format == "npy":
        _npy_base(table)
    try:
        if path.is_dir() or not path.parent.is_dir():
            fault = "it is a folder" if path.is_dir() else "its folder does not exist"
            raise InputError(f"Cannot write {str(path)!r}: {fault}.")
    except OSError as error:
        raise _cannot_write(path, error) from None


def write_table(table: Table, path: Path) -> None:
    """Write the table in the format that the path's suffix names."""
    check_writable(table, path)
    format = path.suffix.lower()[1:]
    try:
        if format == "npy":
            values, blanks = table.cells + _npy_base(table), table.cells == UNDEFINED
            with path.open("wb") as binary:
                # NaN, because -1 is also a symbol of some small tables.
                np.save(binary, np.where(blanks, np.nan, values).astype(np.float32) if blanks.any() else values)
        else:
            with path.open("w", encoding="utf-8", newline="\n") as file:
                file.writelines(f"{line}\n" for line in _LINES[format](table))
    except OSError as error:
        raise _cannot_write(path, error) from None


def _cannot_write(path: Path, error: OSError) -> InputError:
    return InputError(f"Cannot write {str(path)!r}: {error.strerror}.")


def _npy_base(table: Table) -> int:
    """An array has no labels, so its cells must show whether its symbols count from 0 or from 1."""
    for base, telling_index in ((0, 0), (1, table.size - 1)):
        if table.symbols == tuple(map(str, range(base, base + table.size))) and (table.cells == telling_index).any():
            return base
    raise InputError(
        f"A .npy file cannot hold {table.name}: it needs the symbols 0 to n - 1 with a 0 among the cells,"
        " or 1 to n with an n; write .csv or .json."
    )
