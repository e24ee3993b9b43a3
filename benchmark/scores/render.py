"""The leaderboard in each of its formats."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from tabulate import tabulate

from hypercube_bench.benchmark.scores.ranking import BY_TASK, Leaderboard
from hypercube_bench.benchmark.scores.sheets import TEXT_COLUMNS, notes, sheets, untrained
from hypercube_bench.tasks.files.escapes import latex_text, markdown_text, spreadsheet_text

# Later digits depend on the order of a sum, and so on the machine.
DIGITS = ".12g"
# As many as a page holds.
LATEX_ROWS = 40


def markdown_table(rows: list[dict[str, str]]) -> str:
    cells = [[*map(markdown_text, row.values())] for row in rows]
    return tabulate(cells, list(rows[0]), "pipe", disable_numparse=True)


def markdown(board: Leaderboard) -> str:
    tables = [f"### {sheet.title}\n\n{markdown_table(sheet.rows)}" for sheet in sheets(board)]
    return "\n\n".join([*tables, "\n".join(f"- {markdown_text(note)}" for note in notes(board))]) + "\n"


def _latex_table(title: str, rows: list[dict[str, str]]) -> str:
    head, *body = (" & ".join(map(latex_text, cells)) + r" \\" for cells in (rows[0], *map(dict.values, rows)))
    alignment = "".join("l" if column in TEXT_COLUMNS else "r" for column in rows[0])
    return "\n".join(
        [
            rf"\begin{{table}}[htbp]\centering\small\caption{{{latex_text(title)}}}",
            r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            r"\end{tabular}}\end{table}",
        ]
    )


def latex(board: Leaderboard) -> str:
    tables = [
        _latex_table(title + ", continued" * (start > 0), rows[start : start + LATEX_ROWS])
        for title, rows in sheets(board)
        for start in range(0, len(rows), LATEX_ROWS)
    ]
    items = [r"\begin{itemize}", *(rf"\item {latex_text(note)}" for note in notes(board)), r"\end{itemize}"]
    return "\n\n".join([r"% Needs \usepackage{booktabs,graphicx}", *tables, "\n".join(items)]) + "\n"


def csv(board: Leaderboard) -> str:
    rows = board.by_task.merge(board.overall.drop(columns=["failed", "missing"]), on="entry", how="left")
    if len(others := untrained(board)):
        rows = pd.concat([rows.convert_dtypes(), others[["task", "table_sha256", "h_star", "certified"]]])
    texts = ["task", "entry", "model", "hardware"]
    rows[texts] = rows[texts].map(spreadsheet_text, na_action="ignore")
    leading = [*BY_TASK[: BY_TASK.index("size")], "rank", "mean_area", "max_steps", "stop_when_solved"]
    columns = list(dict.fromkeys([*leading, *rows]))
    return rows.to_csv(index=False, columns=columns, lineterminator="\n", float_format=f"%{DIGITS}")


def _json_value(value: Any) -> Any:
    if pd.isna(value):
        return None
    # JSON has no such number, but Python's float() and JavaScript's Number() both read this.
    return "Infinity" if value == np.inf else float(format(value, DIGITS)) if isinstance(value, float) else value


def as_json(board: Leaderboard) -> str:
    tables = {
        name: [{key: _json_value(value) for key, value in row.items()} for row in frame.to_dict("records")]
        for name, frame in vars(board).items()
        if isinstance(frame, pd.DataFrame)
    }
    return json.dumps(tables | {"notes": notes(board)}, indent=1) + "\n"


WRITERS: dict[str, Callable[[Leaderboard], str]] = {"md": markdown, "csv": csv, "latex": latex, "json": as_json}
