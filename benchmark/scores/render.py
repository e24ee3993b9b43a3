"""The leaderboard as text."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from hypercube_bench.tasks.files.escapes import markdown_text, spreadsheet_text

if TYPE_CHECKING:
    from hypercube_bench.benchmark.scores.ranking import Leaderboard


def _number(value: float, spec: str = ".3f") -> str:
    return "–" if pd.isna(value) else format(value, spec)


def _gaps(row: Any) -> str:
    return ", ".join(f"{count} {what}" for count, what in ((row.failed, "failed"), (row.missing, "missing")) if count)


def _table(rows: list[dict[str, str]]) -> str:
    return pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True)


def _notes(board: "Leaderboard") -> list[str]:
    grids = board.by_task.groupby("fractions")["task"].unique()
    fractions = "; ".join(
        grid.replace(" ", ", ") + (f" ({markdown_text(', '.join(tasks))})" if len(grids) > 1 else "")
        for grid, tasks in grids.items()
    )
    notes = [
        f"Area: test accuracy of the final model, averaged by trapezoids over the training fractions {fractions}.",
        "99% from: the least fraction at which the median seed reaches 99%.",
        "Recovery error: the median ‖T − D‖ / ‖D‖ at the largest fraction.",
    ]
    if board.overall["stop_when_solved"].any():
        notes.append("† Stopped when solved: the stop rule read the test labels.")
    if board.overall["rank"].isna().any():
        notes.append("An entry with failed runs, or without a run that another entry has, is not ranked.")
    return notes


def markdown(board: "Leaderboard") -> str:
    names = {row.entry: markdown_text(row.entry) + " †" * row.stop_when_solved for row in board.overall.itertuples()}
    overall = [
        {
            "Rank": _number(row.rank, "d"),
            "Model": names[row.entry],
            "Mean area": _gaps(row) or _number(row.mean_area),
            "Step budget": f"{row.max_steps:,}",
        }
        for row in board.overall.itertuples()
    ]
    by_task = [
        {
            "Task": markdown_text(row.task),
            "Model": names[row.entry],
            "Area": _number(row.area),
            "Seeds": f"{row.seeds} ({_gaps(row)})" if _gaps(row) else str(row.seeds),
            "99% from": _number(row.fraction_for_99, "g"),
            "Recovery error": _number(row.recovery_error),
        }
        for row in board.by_task.itertuples()
    ]
    return "\n\n".join([_table(overall), _table(by_task), "\n".join(f"- {note}" for note in _notes(board))]) + "\n"


def csv(board: "Leaderboard") -> str:
    rows = board.by_task.merge(board.overall.drop(columns=["failed", "missing"]), on="entry", how="left")
    rows[["task", "entry"]] = rows[["task", "entry"]].map(spreadsheet_text)
    return rows.to_csv(index=False, lineterminator="\n")
