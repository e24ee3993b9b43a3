"""The numbers of one ranking: entries under like conditions, on one grid."""

from dataclasses import dataclass

import pandas as pd

from hypercube_bench.benchmark.scores import measures
from hypercube_bench.benchmark.scores.correlation import correlations
from hypercube_bench.benchmark.scores.grouping import Group

FACTS = [
    "model",
    "protocol",
    "max_steps",
    "stop_when_solved",
    "stop_at_99",
    "share_of_published_budget",
    "recipe_origin",
]
OVERALL = [
    *("entry", "rank", "mean_area", "mean_area_low", "mean_area_high", "least_seeds", "failed", "missing"),
    *FACTS,
]
BY_TASK = [
    *("task", "entry", "area", "area_low", "area_high", "best", "seeds", "fraction_for_99", "recovery_error"),
    *("timed_fraction", "steps_to_95", "steps_to_99", "seconds_to_99", "reached_99", "timed_seeds", "hardware"),
    *("fractions", "failed", "missing", "table_sha256", "size", "h_star", "certified", "exact_recovery"),
]
BY_FRACTION = ["task", "entry", "fraction", "test_accuracy", "seeds", "least", "most"]
TIMES = [
    *("task", "entry", "fraction", "steps_to_95", "steps_to_99", "steps_to_100", "seconds_to_99", "reached_99"),
    *("timed_seeds", "hardware"),
]
# Areas are printed to this many places, and those that print alike are all the best.
PLACES = 3


@dataclass(frozen=True)
class Ranking:
    sweeps: str  # their names, if the grid is theirs
    conditions: list[str]  # those that are not the usual ones
    is_race: bool
    unfinished_seeds: tuple[int, ...]
    runs: pd.DataFrame
    overall: pd.DataFrame
    by_task: pd.DataFrame
    by_fraction: pd.DataFrame
    correlations: pd.DataFrame
    times: pd.DataFrame  # at every fraction, where speed is the point: in a race, or if runs stopped on solving

    @property
    def title(self) -> str:
        return "; ".join(filter(None, [self.sweeps, *self.conditions])) or "runs of no sweep"


def is_best(areas: pd.Series, by: pd.Series | None = None) -> pd.Series:
    shown = areas.map(lambda area: float(f"{area:.{PLACES}f}"))
    return shown == (shown.max() if by is None else shown.groupby(by).transform("max"))


def _overall(runs: pd.DataFrame, by_task: pd.DataFrame, areas: pd.Series) -> pd.DataFrame:
    overall = by_task.groupby("entry").agg(
        mean_area=("area", "mean"), failed=("failed", "sum"), missing=("missing", "sum"), least_seeds=("seeds", "min")
    )
    is_whole = overall["failed"] + overall["missing"] == 0
    overall["mean_area"] = overall["mean_area"].where(is_whole)
    # Rounded, so that the order of a sum cannot break a tie.
    overall["rank"] = overall["mean_area"].round(12).rank(ascending=False, method="min").astype("Int64")
    # Tables of one size share a seed's split, so a seed's mean over the tasks is one observation.
    seeds = areas.groupby(["entry", "seed"])
    has_every_task = (seeds.size() == by_task["task"].nunique()).groupby("entry").all()
    bounds = measures.with_interval(seeds.mean(), ["entry"], "mean_area")[has_every_task]
    overall = overall.join(bounds.loc[bounds.index.isin(overall.index[is_whole]), ["mean_area_low", "mean_area_high"]])
    overall = overall.join(runs.groupby("entry")[FACTS].first())
    return overall.sort_values("rank", kind="stable").reset_index()[OVERALL]


def rank(group: Group, runs: pd.DataFrame, complexities: pd.DataFrame, fraction: float | None) -> Ranking:
    scores, areas = measures.accuracy(runs[:0] if group.is_race else runs)
    by_task = (
        (measures.own_gaps if group.is_race else measures.gaps)(runs).join(scores).join(measures.speed(runs, fraction))
    )
    counts = ["seeds", "reached_99", "timed_seeds"]
    by_task[counts] = by_task[counts].fillna(0).astype(int)
    by_task = by_task.join(runs.groupby("task")[["table_sha256", "size"]].first()).reset_index()
    by_task["best"] = is_best(by_task["area"].where(by_task["failed"] + by_task["missing"] == 0), by_task["task"])
    h_stars = complexities[["table_sha256", "h_star", "certified"]].astype({"table_sha256": str})
    by_task = by_task.merge(h_stars, how="left", on="table_sha256")
    overall = _overall(runs, by_task, areas)
    place = {entry: index for index, entry in enumerate(overall["entry"])}
    by_task = by_task.assign(place=by_task["entry"].map(place)).sort_values(["task", "place"], ignore_index=True)
    is_timed = group.is_race or runs["reads_test_labels"].any()
    return Ranking(
        group.sweeps,
        group.conditions,
        group.is_race,
        group.unfinished_seeds,
        runs,
        overall,
        by_task[BY_TASK],
        measures.mean_accuracies(runs[runs["status"].eq("done")])
        if group.is_race
        else measures.accuracy_by_fraction(runs),
        correlations(by_task[:0] if group.is_race else by_task),
        measures.times_by_fraction(runs)[TIMES] if is_timed else pd.DataFrame(columns=TIMES),
    )
