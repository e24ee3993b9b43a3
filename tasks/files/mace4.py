"""The binary functions of Mace4's interpretations, in the standard and the portable format."""

import re
from functools import partial

from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.files.grid import QUOTED, Candidate, Grid, Vocabulary
from hypercube_bench.tasks.files.lists import list_grid
from hypercube_bench.tasks.table import check_size

_IS_MACE4 = re.compile(rf'interpretation\(\s*[0-9]+\s*,\s*\[|\[\s*"(?:function|relation)"\s*,\s*{QUOTED}\s*,\s*[0-9]')
_ENTRY = re.compile(
    r"%.*|interpretation\(\s*(?P<size>[0-9]{1,18})"
    r"|function\(\s*\S+?\(\s*_\s*,\s*_\s*\)\s*,\s*\[(?P<values>[^\]]*)"
    rf'|(?P<portable>"function"\s*,\s*{QUOTED}\s*,\s*2\s*,\s*)'
)


def is_mace4(text: str) -> bool:
    return any(word in text for word in ("interpretation(", '"function"', '"relation"')) and bool(
        _IS_MACE4.search(text)
    )


def mace4_tables(text: str) -> list[Candidate]:
    candidates: list[Candidate] = []
    size, line, start = 0, 1, 0
    for entry in _ENTRY.finditer(text):
        line += text.count("\n", start, entry.start())
        start = entry.start()
        if entry["size"]:
            size = int(entry["size"])
        elif entry["portable"]:
            candidates.append(partial(list_grid, text, entry.end(), line + entry[0].count("\n"), base=0))
        elif entry["values"] is not None:
            candidates.append(partial(_grid, entry["values"], size, line))
    if not candidates:
        raise InputError("its Mace4 interpretations hold no binary function.")
    return candidates


def _grid(listed: str, size: int, line: int) -> Grid:
    check_size(size, "the interpretation")
    values = re.sub(r"%.*", "", listed).split(",")
    if len(values) != size**2:
        raise InputError(f"the function in line {line} has {len(values)} values where size {size} needs {size**2}.")
    vocabulary = Vocabulary(str.strip)
    rows = (
        vocabulary.row(f"row {row + 1} of the function in line {line}", values[row * size : (row + 1) * size])
        for row in range(size)
    )
    return vocabulary.grid(rows, header=False, base=0)
