"""The leaderboard as text."""

from typing import TYPE_CHECKING, Any

import pandas as pd

from hypercube_bench.tasks.files.escapes import markdown_text, spreadsheet_text

if TYPE_CHECKING:
    from hypercube_bench.benchmark.scores.ranking import Leaderboard


def number(value: float, spec: str = ".3f") -> str:
    return "–" if pd.isna(value) else format(value, spec)


def _gaps(row: Any) -> str:
    return ", ".join(f"{count} {what}" for count, what in ((row.failed, "failed"), (row.missing, "missing")) if count)


def markdown_table(rows: list[dict[str, str]]) -> str:
    return pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True)


def _h_star(row: Any) -> str:
    if pd.isna(row.certified):
        return "–"
    return "not converged" if pd.isna(row.h_star) else f"{row.h_star:.3f}" if row.certified else f"≤ {row.h_star:.3f}"


def _notes(board: "Leaderboard") -> list[str]:
    grids = board.by_task.groupby("fractions")["task"].unique()
    fractions = "; ".join(
        grid.replace(" ", ", ") + (f" ({markdown_text(', '.join(tasks))})" if len(grids) > 1 else "")
        for grid, tasks in grids.items()
    )
    notes = [
        f"Area: test accuracy of the final model, averaged by trapezoids over the training fractions {fractions}.",
        "99% from: the least fraction at which the median seed's final model has 99%.",
        "Recovery error: the median ‖T − D‖ / ‖D‖ at the largest fraction.",
    ]
    notes = notes if len(board.by_task) else []
    if len(board.complexities):
        notes.append(
            "H*: per defined cell. A bare value is a certified minimum, and ≤ marks the best upper bound found."
        )
    if board.overall["stop_when_solved"].any():
        notes.append("† Stopped when solved: the stop rule read the test labels.")
    if board.overall["rank"].isna().any():
        notes.append("An entry with failed runs, or without a run that another entry has, is not ranked.")
    return notes


def _untrained(board: "Leaderboard") -> pd.DataFrame:
    """The tables that have an H* and no training run."""
    complexities = board.complexities
    return complexities[~complexities["table_sha256"].isin(board.by_task["table_sha256"])].sort_values("task")


def markdown(board: "Leaderboard") -> str:
    names = {row.entry: markdown_text(row.entry) + " †" * row.stop_when_solved for row in board.overall.itertuples()}
    overall = [
        {
            "Rank": number(row.rank, "d"),
            "Model": names[row.entry],
            "Mean area": _gaps(row) or number(row.mean_area),
            "Step budget": f"{row.max_steps:,}",
        }
        for row in board.overall.itertuples()
    ]
    by_task = [
        {
            "Task": markdown_text(row.task),
            **({"H*": _h_star(row)} if len(board.complexities) else {}),
            "Model": names[row.entry],
            "Area": number(row.area),
            "Seeds": f"{row.seeds} ({_gaps(row)})" if _gaps(row) else str(row.seeds),
            "99% from": number(row.fraction_for_99, "g"),
            "Recovery error": number(row.recovery_error),
        }
        for row in board.by_task.itertuples()
    ]
    untrained = [
        {"Task": markdown_text(row.task), "H*": _h_star(row), "Starts": str(row.starts)}
        for row in _untrained(board).itertuples()
    ]
    tables = [markdown_table(rows) for rows in (overall, by_task, untrained) if rows]
    return "\n\n".join([*tables, "\n".join(f"- {note}" for note in _notes(board))]) + "\n"


def csv(board: "Leaderboard") -> str:
    rows = board.by_task.merge(board.overall.drop(columns=["failed", "missing"]), on="entry", how="left")
    if len(untrained := _untrained(board)):
        rows = pd.concat([rows.convert_dtypes(), untrained[["task", "table_sha256", "h_star", "certified"]]])
    rows[["task", "entry"]] = rows[["task", "entry"]].map(spreadsheet_text, na_action="ignore")
    return rows.to_csv(index=False, lineterminator="\n")
