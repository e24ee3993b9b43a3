"""Grids drawn with bars: Markdown, and the labelled grids of Sage, GAP and Mace4."""

import re
from collections.abc import Iterator
from functools import partial

from hypercube_bench.tasks.files.escapes import from_markdown_text, unquoted
from hypercube_bench.tasks.files.grid import Candidate, Grid, Row, Vocabulary, split_words, usual_width

_RULE = re.compile(r"(?=.*(--|==))[-+|:=\s]+")
# Anywhere but under the header, this is a row of blanks.
_SHORT_RULE = re.compile(r"\|?(\s*:?-:?\s*\|)+(\s*:?-:?)?")

Line = tuple[str, str]  # its place and its text


def ruled_tables(lines: list[str]) -> list[Candidate]:
    candidates: list[Candidate] = []
    for block, ruled in _blocks(lines):
        if len(block) < 2:
            continue
        if all(text.count("|") == 1 for _, text in block[1:]):
            candidates += [partial(_labelled_grid, block)] if ruled else []
            continue
        vocabulary = Vocabulary(lambda cell: unquoted(from_markdown_text(cell.strip())))
        rows = [vocabulary.row(place, _cells(text)) for place, text in block]
        if not rows[0].codes.any() and len(rows) > usual_width(rows):
            del rows[0]  # Markdown demands a header, so a table without one has it empty
        if not _is_prose(rows, len(vocabulary.code_of_token) - 1):
            candidates.append(partial(vocabulary.grid, rows))
    return candidates


def _blocks(lines: list[str]) -> Iterator[tuple[list[Line], bool]]:
    """The rows of each run of lines with bars, and whether a rule ran among them."""
    block: list[Line] = []
    ruled = False
    filled = [(number, line.strip()) for number, line in enumerate(lines, start=1) if line.strip()]
    for index, (number, text) in enumerate(filled):
        following = filled[index + 1][1] if index + 1 < len(filled) else ""
        heads_rule = bool(_RULE.fullmatch(following) or _SHORT_RULE.fullmatch(following))
        if len(block) > 1 and heads_rule and not lines[number - 2].strip():
            yield block, ruled
            block, ruled = [], False
        if _RULE.fullmatch(text) or (len(block) == 1 and not ruled and _SHORT_RULE.fullmatch(text)):
            ruled = True
        elif "|" in text:
            block.append((f"line {number}", text))
        else:
            yield block, ruled
            # Sage draws no bar in its header.
            block, ruled = [(f"line {number}", text)] if re.fullmatch(r"-*\+-+", following) else [], False
    yield block, ruled


def _cells(text: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", text)
    return cells[int(not cells[0]) : len(cells) - (not cells[-1])]


def _labelled_grid(block: list[Line]) -> Grid:
    """Rows such as `a| b c`, under a header whose corner may be missing."""
    vocabulary = Vocabulary(unquoted)
    rows = [(place, split_words(text.replace("|", " "))) for place, text in block]
    header = rows[0][1]
    if block[0][1].startswith("|") or ("|" not in block[0][1] and len(header) == len(rows) - 1 < len(rows[1][1])):
        header.insert(0, "")
    return vocabulary.grid((vocabulary.row(*row) for row in rows), header=True)


def _is_prose(rows: list[Row], distinct: int) -> bool:
    """Whether a Markdown table is about something else: few cells repeat, or its headings recur nowhere."""
    width = usual_width(rows)
    if distinct > width + 1 and 2 * distinct > width * len(rows):
        return True
    headings = set(rows[0].codes.tolist()) - {0}
    return len(rows) != width and len(headings) > 1 and all(headings.isdisjoint(row.codes.tolist()) for row in rows[1:])
