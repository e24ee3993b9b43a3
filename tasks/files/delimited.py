"""Grids split by commas, semicolons, tabs or spaces, which include .pls files."""

import csv
import itertools
import re
from functools import partial

import numpy as np

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.files.escapes import from_spreadsheet_text, unquoted
from hypercube_bench.tasks.files.grid import (
    Candidate,
    Grid,
    Row,
    Vocabulary,
    is_integer,
    ragged,
    split_words,
    usual_width,
)
from hypercube_bench.tasks.table import check_size

_SAMPLE_LINES = 40


def delimited_tables(lines: list[str], suffix: str) -> list[Candidate]:
    delimiter = _delimiter(lines, suffix)
    vocabulary = Vocabulary(lambda cell: unquoted(from_spreadsheet_text(cell.strip())))
    paragraphs: dict[str, int] = {}
    rows, paragraph = [], 0
    for number, line in enumerate(lines, start=1):
        if line.strip() or (delimiter and delimiter in line):
            rows.append(vocabulary.row(f"line {number}", _split(line, delimiter, number)))
            paragraphs[rows[-1].place] = paragraph
        else:
            paragraph += 1
    tokens = list(vocabulary.code_of_token)
    runs = _runs(rows)
    tables = [run for run in runs if _is_table(run)]
    if not tables:
        return [partial(vocabulary.grid, _likeliest_table(rows))]
    in_tables = np.zeros(len(tokens), dtype=bool)
    for row in itertools.chain(*tables):
        in_tables[row.codes] = True
    candidates: list[Candidate] = []
    caption = ""
    for run in runs:
        if _is_table(run):
            candidates += [partial(_grid, vocabulary, part, caption, suffix) for part in _stacked(run, paragraphs)]
            caption = ""
            continue
        width = len(tables[0][0].codes)
        for row in run:
            words = [tokens[code] for code in row.codes if code]
            is_size = set(words) <= {str(width), str(width - 1)} and len(words) <= 2
            is_text = any(not in_tables[code] and not is_integer(tokens[code]) for code in row.codes if code)
            if len(row.codes) > 1 and not is_size and (not is_text or min(len(run), len(words)) > 3):
                raise ragged(row, width)
            caption = " ".join(words)
    return candidates


def _delimiter(lines: list[str], suffix: str) -> str | None:
    """The mark that most lines hold outside quotes and brackets, or None for spaces."""
    filled = itertools.islice(filter(None, lines), _SAMPLE_LINES)
    sample = [re.sub(r'"[^"]*"|\([^()]*\)|\{[^{}]*\}', "x", line) for line in filled]
    counts = {mark: sum(mark in line for line in sample) for mark in "\t;,"}
    mark = max(counts, key=counts.__getitem__)
    return mark if 2 * counts[mark] > len(sample) or (counts[mark] > 1 and suffix in (".csv", ".tsv")) else None


def _split(line: str, delimiter: str | None, number: int) -> list[str]:
    if delimiter is None:
        return split_words(line)
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise InputError(f"line {number}: {error}.") from None


def _runs(rows: list[Row]) -> list[list[Row]]:
    """Consecutive rows of one width. A header that lacks its corner cell is given one."""
    runs = [list(run) for _, run in itertools.groupby(rows, key=lambda row: len(row.codes))]
    for above, run in itertools.pairwise(runs):
        header = above[-1]
        if len(header.codes) == len(run[0].codes) - 1 <= len(run) and header.codes.all():
            labels = {row.codes[0] for row in run[: len(header.codes)]}
            if labels == set(header.codes) or len(run) == len(header.codes) == len(labels) == len(set(header.codes)):
                run.insert(0, Row(above.pop().place, np.insert(header.codes, 0, 0)))
    return [run for run in runs if run]


def _is_table(run: list[Row]) -> bool:
    width = len(run[0].codes)
    if width < 2 or len(run) < 2:
        return False
    # Empty columns at the side are padding, and two lines of two different words are a title.
    used = int(np.logical_or.reduce([row.codes > 0 for row in run]).sum())
    return len(run) >= used and len({code for row in run[:4] for code in row.codes}) < width * len(run[:4])


def _stacked(run: list[Row], paragraphs: dict[str, int]) -> list[list[Row]]:
    """Empty lines or rows part tables only where each part is a table's height."""
    parts = [
        list(part)
        for (_, filled), part in itertools.groupby(run, key=lambda row: (paragraphs[row.place], row.codes.any()))
        if filled
    ]
    return parts if len(parts) > 1 and all(len(part) >= len(run[0].codes) for part in parts) else [run]


def _likeliest_table(rows: list[Row]) -> list[Row]:
    """The rows to find fault with where none form a square: those of the usual width, and their like around them."""
    width = usual_width(rows)
    if width < 2 and len(rows) > 1:
        raise InputError("no table found; expected a grid of symbols, nested lists, JSON or a Mace4 interpretation.")
    usual = {code for row in rows if len(row.codes) == width for code in row.codes.tolist()}
    similar = [index for index, row in enumerate(rows) if 2 * len(usual & set(row.codes)) > len(set(row.codes))]
    return rows[similar[0] : similar[-1] + 1] if similar else rows


def _grid(vocabulary: Vocabulary, rows: list[Row], caption: str, suffix: str) -> Grid:
    width = len(rows[0].codes)
    if declared := re.fullmatch(r"order ([0-9]{1,18})", caption):
        check_size(int(declared[1]), "the table")
        if int(declared[1]) not in ((width,) if suffix == ".pls" else (width, width - 1)):
            raise InputError(f"the line {caption!r} is followed by rows of {width} cells.")
    if suffix == ".pls" or (declared and int(declared[1]) == width and "-1" in vocabulary.code_of_token):
        return vocabulary.grid(rows, header=False, base=0)
    return vocabulary.grid(rows)
