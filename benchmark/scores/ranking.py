"""The leaderboard's numbers. Only like is compared with like."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from hypercube_bench.benchmark import published
from hypercube_bench.benchmark.scores import measures
from hypercube_bench.benchmark.scores.correlation import CORRELATIONS, correlations
from hypercube_bench.benchmark.scores.frames import Folder, best_of_starts
from hypercube_bench.benchmark.scores.gathering import gather

Format = Literal["md", "csv", "latex", "json"]

OVERALL = [
    *("entry", "rank", "mean_area", "failed", "missing", "max_steps", "stop_when_solved"),
    *("mean_area_low", "mean_area_high", "least_seeds", "stop_at_99", "share_of_published_budget", "model"),
]
BY_TASK = [
    *("task", "entry", "area", "seeds", "fraction_for_99", "recovery_error", "fractions", "failed", "missing"),
    *("table_sha256", "h_star", "certified", "size", "area_low", "area_high"),
    *("timed_fraction", "steps_to_99", "seconds_to_99", "reached_99", "timed_seeds", "hardware"),
]


@dataclass(frozen=True)
class Leaderboard:
    """`overall` has a row for each entry, `by_task` for each task and entry, and `complexities` for each H*.

    `correlations` has Spearman's ρ of area with H*, for each entry and suite of tasks.
    """

    overall: pd.DataFrame
    by_task: pd.DataFrame
    complexities: pd.DataFrame
    correlations: pd.DataFrame
    conflicts: int = 0  # runs that are stored twice, with different scores

    def to_text(self, format: Format) -> str:
        from hypercube_bench.benchmark.scores.render import WRITERS

        return WRITERS[format](self)

    def to_markdown(self) -> str:
        return self.to_text("md")

    def to_csv(self) -> str:
        return self.to_text("csv")

    def to_latex(self) -> str:
        return self.to_text("latex")

    def to_json(self) -> str:
        return self.to_text("json")

    def __str__(self) -> str:
        return self.to_markdown()


def _overall(runs: pd.DataFrame, by_task: pd.DataFrame, resampled: pd.DataFrame) -> pd.DataFrame:
    overall = by_task.groupby("entry").agg(
        mean_area=("area", "mean"), failed=("failed", "sum"), missing=("missing", "sum"), least_seeds=("seeds", "min")
    )
    is_whole = overall["failed"] + overall["missing"] == 0
    overall["mean_area"] = overall["mean_area"].where(is_whole)
    # Rounded, so that the order of a sum cannot break a tie.
    overall["rank"] = overall["mean_area"].round(12).rank(ascending=False, method="min").astype("Int64")
    bounds = measures.interval(resampled.groupby("entry").mean(), "mean_area")
    overall = overall.join(bounds[bounds.index.isin(overall.index[is_whole & (overall["least_seeds"] > 1)])])
    overall = overall.join(runs.groupby("entry")[["model", "max_steps", "stop_when_solved", "stop_at_99"]].first())
    overall["share_of_published_budget"] = overall["max_steps"] / overall["model"].map(published.BUDGETS).astype(float)
    return overall.sort_values("rank", kind="stable").reset_index()[OVERALL]


def rank(runs: pd.DataFrame, starts: pd.DataFrame, fraction: float | None = None) -> Leaderboard:
    complexities = best_of_starts(starts)
    if runs.empty:
        overall, by_task, none = (pd.DataFrame(columns=columns) for columns in (OVERALL, BY_TASK, CORRELATIONS))
        return Leaderboard(overall, by_task, complexities, none)
    runs, conflicts = measures.with_distinct_names(runs), measures.count_conflicts(runs)
    scores, resampled = measures.accuracy(runs)
    by_task = measures.gaps(runs).join(scores).join(measures.speed(runs, fraction))
    counts = ["seeds", "reached_99", "timed_seeds"]
    by_task[counts] = by_task[counts].fillna(0).astype(int)
    by_task = by_task.join(runs.groupby("task")[["table_sha256", "size"]].first()).reset_index()
    h_stars = complexities[["table_sha256", "h_star", "certified"]].astype({"table_sha256": str})
    by_task = by_task.merge(h_stars, how="left", on="table_sha256")
    overall = _overall(runs, by_task, resampled)
    place = {entry: index for index, entry in enumerate(overall["entry"])}
    by_task = by_task.assign(place=by_task["entry"].map(place)).sort_values(["task", "place"], ignore_index=True)
    return Leaderboard(overall, by_task[BY_TASK], complexities, correlations(by_task), conflicts)


def leaderboard(folder: Folder, *more: Folder, fraction: float | None = None) -> Leaderboard:
    """Rank the runs stored at any depth below the folders, with the time to 99% taken at `fraction`."""
    return rank(*gather(folder, *more), fraction)
