import csv

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.files.escapes import markdown_text, spreadsheet_text
from hypercube_bench.tasks.files.write import TEXT_FORMATS, check_writable, format_table, write_table
from hypercube_bench.tasks.load import load_table
from hypercube_bench.tasks.table import Table

AWKWARD = ["=1+1", "<b>", "-1", "+i", "@x", "1-2", "012", "TRUE", "*x*", "_x_", "a|b", "[a](b)", "`x`", "&lt;", "\\"]
MISLEADING = ["0", "1", "2", "1.0", "NA", "?", ".", "-", "--", "*", "e", "'-1", '"a"', "(1, 2)", "[[0]]", "(", ")"]
SYMBOLS = (
    st.sampled_from(AWKWARD + MISLEADING)
    | st.text(" \t\n,;|\\\"'()[]{}#%=+-.01a", min_size=1, max_size=4)
    | st.text(min_size=1, max_size=3)
)


@st.composite
def tables(draw):
    symbols = draw(st.lists(SYMBOLS, min_size=1, max_size=5, unique=True))
    size = len(symbols)
    cells = draw(st.lists(st.integers(-1, size - 1), min_size=size**2, max_size=size**2))
    return Table("drawn", tuple(symbols), np.reshape(cells, (size, size)))


@settings(max_examples=150)
@given(tables())
@example(Table("list", ("[[0]]",), np.zeros((1, 1))))
def test_writing_and_reading_back_is_the_identity(tmp_path_factory, table):
    for suffix in TEXT_FORMATS:
        path = tmp_path_factory.getbasetemp() / f"drawn.{suffix}"
        write_table(table, path)
        assert load_table(path).to_json() == table.to_json(), suffix


@pytest.mark.parametrize("rows", [[[0, None], [0, 0]], [[2, 1], [1, 1]], [[1, None, 3], [3, 2, None], [None, 1, 2]]])
def test_npy_keeps_blanks_and_the_first_number(tmp_path, rows):
    table = load_table(rows)
    write_table(table, tmp_path / "t.npy")
    assert load_table(tmp_path / "t.npy").to_json() == table.to_json()


@pytest.mark.parametrize(
    ("name", "cause"), [("t.xlsx", r"\.csv"), ("t", r"\.csv"), ("t.npy", "cannot hold"), ("no/t.csv", "does not exist")]
)
def test_a_path_that_cannot_hold_the_table_is_refused(tmp_path, name, cause):
    for step in (check_writable, write_table):
        with pytest.raises(InputError, match=cause):
            step(load_table("s3"), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_symbols_stay_text_in_a_spreadsheet():
    symbols = ("=1+1", "-1", "+i", "@x", "1-2", "012", "1e5", "mar1")
    rows = list(csv.reader(format_table(Table("t", symbols, load_table("c8").cells), "csv").split("\n")))
    assert {cell for row in rows for cell in row} == {"", *(f"'{symbol}" for symbol in symbols)}
    assert [spreadsheet_text(text) for text in ("0", "120", "r1f", "2a", "a-b")] == ["0", "120", "r1f", "2a", "a-b"]


@pytest.mark.parametrize("symbol", AWKWARD)
def test_symbols_stay_text_in_rendered_markdown(symbol):
    text = format_table(Table("t", (symbol,), np.zeros((1, 1))), "md")
    cells = [token.children for token in MarkdownIt().enable("table").parse(text) if token.type == "inline"]
    assert [[(part.type, part.content) for part in cell] for cell in cells] == [[], *[[("text", symbol)]] * 3]


def test_markdown_leaves_plain_names_readable():
    assert markdown_text("train_fraction 0.5, add:6") == "train_fraction 0.5, add:6"


def test_the_terminal_grid_is_aligned_and_shows_blanks():
    table = Table("t", ("e", "-1"), np.array([[0, 1], [-1, 0]]))
    assert format_table(table, "txt") == " * |  e -1\n---+------\n e |  e -1\n-1 |  .  e"
