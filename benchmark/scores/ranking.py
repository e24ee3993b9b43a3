"""The leaderboard's numbers. Only like is compared with like."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pandas as pd

from hypercube_bench.benchmark.scores.frames import best_of_starts, load_everything
from hypercube_bench.tasks.errors import InputError

OVERALL = ["entry", "rank", "mean_area", "failed", "missing", "max_steps", "stop_when_solved"]
BY_TASK = ["task", "entry", "area", "seeds", "fraction_for_99", "recovery_error", "fractions", "failed", "missing"]
COMPLEXITY = ["table_sha256", "h_star", "certified"]


@dataclass(frozen=True)
class Leaderboard:
    """`overall` has a row for each entry, `by_task` for each task and entry, and `complexities` for each H*."""

    overall: pd.DataFrame
    by_task: pd.DataFrame
    complexities: pd.DataFrame

    def to_markdown(self) -> str:
        from hypercube_bench.benchmark.scores.render import markdown

        return markdown(self)

    def to_csv(self) -> str:
        from hypercube_bench.benchmark.scores.render import csv

        return csv(self)

    def __str__(self) -> str:
        return self.to_markdown()


def area(accuracies: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Trapezoids along the last axis, divided by the grid's span. One fraction gives its own accuracy."""
    if len(fractions) == 1:
        return accuracies[..., 0]
    return np.trapezoid(accuracies, fractions) / (fractions[-1] - fractions[0])


def with_distinct_names(runs: pd.DataFrame) -> pd.DataFrame:
    """Where one name covers runs that must not be pooled, add to it what tells them apart."""
    runs = runs.assign(entry=runs.groupby("entry_id")["entry"].transform("first"))
    suffixes = (
        ("task", "table_sha256", lambda digest: f" #{digest[:6]}"),
        ("entry", "max_steps", lambda steps: f" max_steps={steps}"),
        ("entry", "stop_when_solved", lambda stops: " until solved" * stops),
        ("entry", "protocol", lambda protocol: f" protocol={protocol}"),
        ("entry", "entry_id", lambda digest: f" #{digest[:6]}"),
    )
    for name, key, suffix in suffixes:
        shared = runs.groupby(name)[key].transform("nunique") > 1
        runs[name] = runs[name].where(~shared, runs[name] + runs[key].map(suffix))
    # A run may be stored twice, in two sweeps' folders. A result outranks a failure.
    return runs.sort_values("status", kind="stable").drop_duplicates(["task", "entry", "fraction", "seed"])


def _score_task(task: str, runs: pd.DataFrame, entries: list[str]) -> list[dict[str, object]]:
    fractions, seeds = np.sort(runs["fraction"].unique()), np.sort(runs["seed"].unique())
    grid = runs.set_index(["entry", "seed", "fraction"]).reindex(
        pd.MultiIndex.from_product([entries, seeds, fractions])
    )
    accuracy, error, status = (
        grid[column].to_numpy(dtype).reshape(len(entries), len(seeds), len(fractions))
        for column, dtype in (("test_accuracy", float), ("recovery_error", float), ("status", object))
    )
    rows: list[dict[str, object]] = []
    for index, entry in enumerate(entries):
        # A seed counts only with a result at every fraction that any entry has for this task.
        whole = (status[index] == "done").all(axis=1)
        row: dict[str, object] = {"task": task, "entry": entry, "seeds": whole.sum()}
        if whole.any():
            reached = fractions[np.median(accuracy[index, whole], axis=0) >= 0.99]
            row["area"] = area(accuracy[index, whole], fractions).mean()
            row["fraction_for_99"] = reached[0] if len(reached) else np.nan
            row["recovery_error"] = np.median(error[index, whole, -1])
        failed, missing = (status[index] == "failed").sum(), pd.isna(status[index]).sum()
        rows.append(row | {"fractions": " ".join(f"{x:g}" for x in fractions), "failed": failed, "missing": missing})
    return rows


def rank(runs: pd.DataFrame, complexities: pd.DataFrame) -> Leaderboard:
    if runs.empty:
        return Leaderboard(pd.DataFrame(columns=OVERALL), pd.DataFrame(columns=[*BY_TASK, *COMPLEXITY]), complexities)
    runs = with_distinct_names(runs)
    entries = sorted(runs["entry"].unique())
    rows = [row for task, its_runs in runs.groupby("task") for row in _score_task(str(task), its_runs, entries)]
    by_task = pd.DataFrame(rows).reindex(columns=BY_TASK)
    by_task["table_sha256"] = by_task["task"].map(runs.groupby("task")["table_sha256"].first())
    by_task = by_task.merge(complexities[COMPLEXITY].astype({"table_sha256": str}), how="left", on="table_sha256")

    overall = by_task.groupby("entry").agg(
        mean_area=("area", "mean"), failed=("failed", "sum"), missing=("missing", "sum")
    )
    overall["mean_area"] = overall["mean_area"].where(overall["failed"] + overall["missing"] == 0)
    # Rounded, so that the order of a sum cannot break a tie.
    overall.insert(0, "rank", overall["mean_area"].round(12).rank(ascending=False, method="min").astype("Int64"))
    overall = overall.join(runs.groupby("entry")[["max_steps", "stop_when_solved"]].first())
    overall = overall.sort_values("rank", kind="stable").reset_index()
    place = {entry: index for index, entry in enumerate(overall["entry"])}
    by_task = by_task.assign(place=by_task["entry"].map(place)).sort_values(["task", "place"]).drop(columns="place")
    return Leaderboard(overall, by_task.reset_index(drop=True), complexities)


def leaderboard(folder: str | PathLike[str]) -> Leaderboard:
    """Rank the runs stored at any depth below the folder."""
    runs, starts = load_everything(folder)
    if runs.empty and starts.empty:
        raise InputError(f"{folder} holds no finished run; run train or sweep with --out {folder} first.")
    return rank(runs, best_of_starts(starts))
