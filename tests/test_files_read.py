import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.load import load_table
from hypercube_bench.tasks.table import MAX_SYMBOLS

# a − b, which differs from its transpose.
SUB = [[0, 2, 1], [1, 0, 2], [2, 1, 0]]
ADD = [[0, 1, 2], [1, 2, 0], [2, 0, 1]]
HOLED = [[None, 2, 1], [1, 0, None], [2, 1, 0]]


@pytest.fixture
def read(tmp_path):
    def read(text, name="table.txt", pick="", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return contents(load_table(name + pick, folder=tmp_path, **options))

    return read


def contents(table):
    return " ".join(table.symbols), table.to_json()["table"]


def refusal(load, *arguments, **options):
    with pytest.raises(InputError) as raised:
        load(*arguments, **options)
    assert "\n" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("text", "symbols", "cells"),
    [
        ("0,2,1\n1,0,2\n2,1,0", "0 1 2", SUB),
        ("3\n1 3 2\n2 1 3\n\n3 2 1\n", "1 2 3", SUB),
        ("Table of differences\n0 2 1\n1 0 2\n2 1 0\n", "0 1 2", SUB),
        ("0,2,1,\n1,0,2,\n2,1,0,\n", "0 1 2", SUB),
        ("0,2,1\n1,0,2\n,,\n2,1,0\n", "0 1 2", SUB),
        (",1,2\n1,2,0\n2,0,1\n", "0 1 2", [[None, 1, 2], *ADD[1:]]),
        ("g1,,,\n,,g0,\n,,,", "g0 g1 g2", [[1, None, None], [None, None, 0], [None] * 3]),
        ("a;c;b\nb;a;c\nc;b;a", "a b c", SUB),
        ("e a b\na b e\nb e a", "e a b", ADD),
        ("() (1,2,3) (1,3,2)\n(1,2,3) (1,3,2) ()\n(1,3,2) () (1,2,3)", "() (1,2,3) (1,3,2)", ADD),
        ("\ufeffSubtraction,,,\r\n,,,\r\n-, x ,y,z\r\nz,z,y,x\r\nx,x,z,y\r\ny,y,x,z\r\n,,,\r\n", "x y z", SUB),
        (',"p,q",NA,-1\n"p,q","p,q",-1,NA\nNA,NA,"p,q",-1\n-1,-1,NA,"p,q"', "p,q NA -1", SUB),
        ("  x y z\nx x z y\ny y x z\nz z y x", "x y z", SUB),
        ("x,y,z\nx,z,y\ny,x,z\nz,y,x", "x y z", SUB),
        ("\t2\t1\n1\t0\t\n2\t1\t0", "0 1 2", HOLED),
        (",0,1,2\n0,,2.0,1.0\n1,1.0,0.0,\n2,2.0,1.0,0.0", "0 1 2", HOLED),
        ("order 3\n-1 2 1\n1 0 -1\n2 1 0", "0 1 2", HOLED),
        ("sage: T\n+  x y z\n +------\nx| x z y\ny| y x z\nz| z y x\n", "x y z", SUB),
        (" * :\n   | 0 1 2\n---+------\n 0 | - 2 1\n 1 | 1 0 -\n 2 | 2 1 0\n\n c : 1", "0 1 2", HOLED),
        ("|key|use|\n|-|-|\n|q|quit|\n\n|∘|x|y|z|\n|:-|-|-|-|\n|**x**|-|z|y|\n|y|y|x||\n|z|z|y|`x`|", "x y z", HOLED),
        ("| | | |\n|-|-|-|\n|0|2|1|\n|-|-|-|\n|2|1|0|", "0 1 2", [SUB[0], [None] * 3, SUB[2]]),
        ("t[1] := [ [ 1 .. 3 ], [ 2, 3,\n 1 ], [ 3, 1, 2 ] ];; pairs := [ [ 1, 2 ] ];", "1 2 3", ADD),
        ("[ [ 1, 1 ], [ 1, 1 ] ]", "1 2", [[0, 0], [0, 0]]),
        ("Table [[1,1],[1,1]]\nProves [3,8]", "0 1", [[1, 1], [1, 1]]),
        ("t = [\n  [None, 'c', 'b'],  # a\n  ['b', 'a', None],\n  ['c', 'b', 'a',],\n]", "a b c", HOLED),
        ("[[nan 2. 1.]\n [1. 0. nan]\n [2. 1. 0.]]", "0 1 2", HOLED),
        ('{"elements": ["1", "0", "2"], "table": [[0,2,1],[1,0,2],[2,1,0]]}', "1 0 2", SUB),
        ('```json\n{"elements": ["x", "y", "z"], "table": [[0,2,1],[1,0,2],[2,1,0]]}\n```', "x y z", SUB),
        ('{"elements": [3, 1, 2], "table": [[3,2,1],[1,3,2],[2,1,3]]}', "3 1 2", SUB),
        ('{"elements": ["x", "y", "z"], "table": [[null,"z","y"],["y","x",null],["z","y","x"]]}', "x y z", HOLED),
        (
            "interpretation( 3, [number=1], [\n function(e, [0]), function('(_), [0,2,1]),\n"
            " relation(<(_,_), [0,1,1,0,0,1,0,0,0]), function(*(_,_), [-,2,1,\n 1,0,-,\n 2,1,0])]).",
            "0 1 2",
            HOLED,
        ),
        (
            '[[2, ["=(number,1)"], [["relation", "R", 2, [[0,1],[1,0]]], ["function", "*", 2,\n [[1,1],[1,1]]]]]]',
            "0 1",
            [[1, 1], [1, 1]],
        ),
    ],
)
def test_each_format_is_read(read, text, symbols, cells):
    assert read(text) == (symbols, cells)


@pytest.mark.parametrize(
    ("text", "option", "symbols", "cells"),
    [
        ("0 3 0\n3 0 0\n0 0 1", "--blank 0", "1 2 3", [[None, 2, None], [2, None, None], [None, None, 0]]),
        ("0 2 0\n2 0 0\n0 0 1", "--blank 0", "1 2 3", [[None, 1, None], [1, None, None], [None, None, 0]]),
        ("0 2 0\n2 0 0\n0 0 1", "--blank none", "0 1 2", [[0, 2, 0], [2, 0, 0], [0, 0, 1]]),
        ("1,\n,1", "--blank 0", "1 2", [[0, None], [None, 0]]),
        ("1,\n,1", "--blank 2", "0 1", [[1, None], [None, 1]]),
        ("1 -1\n-1 1", "--blank none", "1 -1", [[0, 1], [1, 0]]),
        ("a,b,NA\nb,NA,a\nNA,a,b", "--blank none", "a b NA", ADD),
        (",a,b\na,a,x\nb,b,a", "--blank x", "a b", [[0, None], [1, 0]]),
        ("0,1,2\n1,1,2\n2,2,2", "--header no", "0 1 2", [[0, 1, 2], [1, 1, 2], [2, 2, 2]]),
        ("0,1,2\n1,1,2\n2,2,2", "--header yes", "1 2", [[0, 1], [1, 1]]),
        ("x,x,z,y\ny,y,x,z\nz,z,y,x", "--header yes", "x y z", SUB),
        ("cat fox dog\ndog cat fox\nfox dog cat", "--header no", "cat dog fox", SUB),
    ],
)
def test_an_ambiguous_file_is_refused_until_its_option_is_given(read, text, option, symbols, cells):
    assert option in refusal(read, text)
    name, value = option.removeprefix("--").split()
    assert read(text, **{name: value}) == (symbols, cells)


@given(st.integers(0, 10**6), st.floats(0.1, 0.95), st.sampled_from(["", "?", ".", "-", "_", "null", "None", "NaN"]))
def test_partial_tables_are_read_with_and_without_labels(tmp_path_factory, seed, fraction, mark):
    hidden = np.random.default_rng(seed).random((8, 8)) < fraction
    hidden[0], hidden[4, 0] = True, False  # a blank first row; that cell shows the numbers to start at 0
    cells = np.where(hidden, -1, np.roll(load_table("d8").cells, 4, axis=0))
    rows = [",".join(mark if cell < 0 else str(cell) for cell in row) for row in cells]
    path = tmp_path_factory.getbasetemp() / "partial.csv"
    for lines in (rows, [",0,1,2,3,4,5,6,7", *(f"{label},{row}" for label, row in enumerate(rows))]):
        path.write_text("\n".join(lines))
        assert load_table(path).cells.tolist() == cells.tolist()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Title\n0,2,1\n1,0\n2,1,0", "line 3 has 2 cells"),
        ("0,2,1\n1,0,2\n2,1,0,0", "line 3 has 4 cells"),
        ("0 1\n1 0\n\n0 1\n1 0 1", "line 5 has 3 cells"),
        ("|0|2|1|\n|-|-|-|\n|1|0|\n|2|1|0|", "line 3 has 2 cells"),
        ("[[0,2,1],\n[1,0],\n[2,1,0]]", "(line 2) has 2 cells"),
        ("[[0,1],[1,0]", "not a closed list"),
        ("0,2,1\n1,0,2\n2,7,0", "line 3 holds '7'"),
        (",0,1,2\n0,0,2,1\n1,1,3,2\n2,2,1,0", "line 3 holds '3'"),
        (",0,1,2\n0,0,2,1\n1,1,0,2\n1,2,1,0", "'1' of line 4 repeats"),
        (",0,1,2\n0,0,2,1\n,1,0,2\n2,2,1,0", "'' of line 3 is not in the header"),
        (",a,a\na,a,b\nb,b,a", "repeats 'a'"),
        ("0,2,1\n1,0,2\n2,1,0\n2,1,0", "not a square"),
        ("0,1,,\n1,0,,\n,,,\n,,,", "inside empty rows"),
        ("e,a,,c,d\n,,,,\nb,,,,\n,,,,\n,,,,", "which symbol each row"),
        ("order 3\n0 1 2 3 4\n" + "1 2 3 4 0\n" * 4, "rows of 5 cells"),
        ('{"elements": ["x", "y"], "table": [[0, 1], [1, 2]]}', "row 2 holds 2"),
        ('{"elements": [1, 0], "table": [[0, 1], [1, 0]]}', "elements or their indices"),
        ('{"elements": ["x"], "table": [[0]', "not valid JSON"),
        ("interpretation(2, [function(*(_,_), [0,1,1])]).", "3 values"),
        ("{'elements': [1, 0], 'table': [[0, 1], [1, 0]]}", "not valid JSON"),
        ("a,b,\na,b,a\nb,a,b", "empty label"),
        ("x,1,2\n1,2,0\n2,0,1", "line 1 holds 'x'"),
        (",,,\n,,,\n,,,", "every cell is empty"),
        ("", "empty"),
        ("0,1\n1,0".encode("utf-16"), "not UTF-8"),
        (b"PK\3\4\0\0", "binary"),
        pytest.param("0," * MAX_SYMBOLS + "0", "limit", id="wide"),
        ("interpretation(99999, [function(*(_,_), [0])]).", "limit"),
    ],
)
def test_a_faulty_file_is_refused_with_the_cause(read, text, cause):
    assert cause in refusal(read, text)


@pytest.mark.parametrize(
    "text",
    [
        "0 1 2\n1 2 0\n2 0 1\n\n0 2 1\n1 0 2\n2 1 0",
        "first\n0,1,2\n1,2,0\n2,0,1\nsecond\n0,2,1\n1,0,2\n2,1,0",
        f"[{ADD}, {SUB}]",
        f'{{"elements": [0, 1, 2], "table": {ADD}}}\n{{"elements": [0, 1, 2], "table": {SUB}}}',
    ],
)
def test_a_number_picks_one_of_several_tables(read, text):
    assert [read(text, pick=pick)[1] for pick in ("#1", "#2")] == [ADD, SUB]
    for pick in ("", "#0", "#3"):
        assert "2 tables" in refusal(read, text, pick=pick)


def test_names_and_files_are_told_apart(tmp_path):
    (tmp_path / "s4").mkdir()
    for name in ("s3", "a+b#2"):
        (tmp_path / name).write_text(str(SUB))
    assert "./s3" in refusal(load_table, "s3", folder=tmp_path)
    assert [load_table(task, folder=tmp_path).size for task in ("./s3", tmp_path / "s3", "a+b#2", "s4")] == [
        3,
        3,
        3,
        24,
    ]
    assert load_table("s3#1", folder=tmp_path).name == "s3#1"
    assert "No such file" in refusal(load_table, "a+b mod 5.csv", folder=tmp_path)
    assert "folder" in refusal(load_table, tmp_path / "s4")


def test_npy_files_are_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", np.array(SUB, dtype=object))
    assert "numbers or strings" in refusal(load_table, tmp_path / "objects.npy")


@pytest.mark.parametrize(
    ("task", "symbols", "cells"),
    [
        (np.array(SUB) + 1, "1 2 3", SUB),
        (np.array(HOLED, dtype=float), "0 1 2", HOLED),
        (np.nan_to_num(np.array(HOLED, dtype=float), nan=-1).astype(int), "0 1 2", HOLED),
        (HOLED, "0 1 2", HOLED),
        (pd.DataFrame(HOLED, dtype="Int64"), "0 1 2", HOLED),
        (pd.DataFrame([list("zyx"), list("xzy"), list("yxz")], index=list("zxy"), columns=list("xyz")), "x y z", SUB),
        (pd.DataFrame({"*": list("xyz"), "x": list("xyz"), "y": list("zxy"), "z": list("yzx")}), "x y z", SUB),
        (pd.DataFrame(SUB)[[2, 0, 1]], "2 0 1", [[1, 0, 2], [2, 1, 0], [0, 2, 1]]),
    ],
)
def test_arrays_and_frames_are_read(task, symbols, cells):
    assert contents(load_table(task)) == (symbols, cells)


def test_an_array_is_named_after_its_contents():
    assert load_table(SUB).name == load_table(np.array(SUB)).name != load_table(ADD).name


@pytest.mark.parametrize(
    ("task", "cause"),
    [
        (np.zeros(4), "two dimensions"),
        ([], "no cells"),
        ([0, 1], "not a list"),
        ([[[0]]], "holds a list"),
        ([[0, 1], [1, 0.5]], "'0.5'"),
        (np.broadcast_to(0, (10**5, 10**5)), "limit"),
        (7, "not int"),
    ],
)
def test_other_values_are_refused(task, cause):
    assert cause in refusal(load_table, task)


def test_loading_needs_neither_pandas_nor_torch():
    code = "import sys, hypercube_bench.tasks.load; sys.exit(bool({'pandas', 'torch'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_repeated_label_is_named_and_invents_no_symbol(tmp_path):
    (tmp_path / "typo.csv").write_text(",a,b,b\na,a,b,c\nb,b,c,a\nb,c,a,b\n")
    with pytest.raises(InputError, match="repeats 'b'"):
        load_table(tmp_path / "typo.csv")


def test_a_matrix_as_sage_prints_it(tmp_path):
    (tmp_path / "matrix.txt").write_text("[0 1 2]\n[1 2 0]\n[2 0 1]\n")
    assert load_table(tmp_path / "matrix.txt").to_json() == load_table("add:3").to_json()
