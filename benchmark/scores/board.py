"""All that a leaderboard holds: its rankings, and what stands beside them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypedDict, Unpack

import pandas as pd

from hypercube_bench.benchmark.scores.correlation import CORRELATIONS
from hypercube_bench.benchmark.scores.frames import THRESHOLD_COLUMNS, best_of_starts, starts_frame, thresholds_frame
from hypercube_bench.benchmark.scores.gathering import Gathered
from hypercube_bench.benchmark.scores.grouping import groups
from hypercube_bench.benchmark.scores.measures import CELL, has_fraction, mean_accuracies
from hypercube_bench.benchmark.scores.naming import Names, Wanted, filtered, renamed, with_distinct_names
from hypercube_bench.benchmark.scores.ranking import BY_FRACTION, BY_TASK, FACTS, OVERALL, TIMES, Ranking, rank
from hypercube_bench.benchmark.scores.robustness import under_each_condition
from hypercube_bench.benchmark.scores.scaling import exponents, family
from hypercube_bench.benchmark.scores.selection import CHOICES, chosen_by_validation
from hypercube_bench.tasks.errors import InputError

SELECTED = "settings chosen by validation accuracy"


class View(TypedDict, total=False):
    """What to show, and how."""

    fraction: float | None  # at which the time to 99% is taken
    tasks: Wanted
    models: Wanted  # or entries
    names: Names  # display names of models, entries or tasks
    select_by_validation: bool


def _beside(frame: pd.DataFrame, columns: list[str]) -> pd.DataFrame:
    if frame.empty:
        return pd.DataFrame(columns=[*columns, *FACTS])
    return frame.sort_values(CELL, kind="stable", ignore_index=True)[[*columns, *FACTS]]


def _apart(runs: pd.DataFrame) -> pd.DataFrame:
    if len(runs):
        failed = runs["status"].eq("failed").groupby([runs[key] for key in (*CELL, "fraction")]).sum()
        means = mean_accuracies(runs).assign(failed=failed.to_numpy())
        runs = means.join(runs.groupby("entry")[FACTS].first(), on="entry")
    return _beside(runs, [*BY_FRACTION, "failed"])


def _versions(frame: pd.DataFrame) -> pd.Series:
    return frame["model"] + frame["source"].fillna("").astype(str)


def _with_budgets_used(frames: list[pd.DataFrame], runs: pd.DataFrame) -> list[pd.DataFrame]:
    """A model whose runs only fit takes one step, whatever budget its settings give."""
    if runs.empty:
        return frames
    done = runs[runs["status"].eq("done")]
    is_fit = (done["stop_reason"].eq("fitted") & done["steps"].eq(1)).groupby(_versions(done)).all()
    only_fit = is_fit.index[is_fit]
    return [
        frame.assign(max_steps=frame["max_steps"].mask(_versions(frame).isin(only_fit), 1)) if len(frame) else frame
        for frame in frames
    ]


@dataclass(frozen=True)
class Board:
    """A frame that has the rows of every ranking names theirs in `ranking`.

    `apart` has the stored runs that are in no ranking, and `untrained` the H* of tables that are in none.
    """

    rankings: list[Ranking]
    complexities: pd.DataFrame
    untrained: pd.DataFrame
    thresholds: pd.DataFrame
    robustness: pd.DataFrame
    apart: pd.DataFrame
    conflicts: int  # runs that are stored twice, with different scores

    @classmethod
    def of(cls, found: Gathered, **view: Unpack[View]) -> Self:
        for unknown in view.keys() - View.__annotations__.keys():
            raise TypeError(f"unexpected argument {unknown!r}; choose from {', '.join(View.__annotations__)}")
        fraction, selects = view.get("fraction"), view.get("select_by_validation")
        frames = [found.runs(), thresholds_frame(found.stored), best_of_starts(starts_frame(found.stored))]
        rows, thresholds, wanted_tables = filtered(frames, view.get("tasks"), "task")
        rows, thresholds = filtered([rows, thresholds], view.get("models"), "model", "entry")
        if fraction is not None and len(rows) and not has_fraction(rows, fraction).any():
            choices = ", ".join(f"{x:g}" for x in sorted(rows["fraction"].unique()))
            raise InputError(f"No run has the fraction {fraction:g}; choose from {choices}.")
        if selects and not (len(rows) and rows["validation"].any()):
            raise InputError("No run held cells out to choose settings by; train them with --validation, such as 0.2.")
        alike, strays = groups(rows, found.sweeps)
        ranked = with_distinct_names(rows.drop(strays))
        thresholds = thresholds.assign(family=thresholds["task"].map(family))
        parts = [ranked.loc[group.rows] for group in alike]
        parts = [runs[~runs["seed"].isin(group.unfinished_seeds)] for group, runs in zip(alike, parts, strict=True)]
        parts = [chosen_by_validation(runs) if selects and runs["validation"].any() else runs for runs in parts]
        named = renamed([*parts, *map(with_distinct_names, (rows.loc[strays], thresholds))], view.get("names"))
        *parts, apart, thresholds = _with_budgets_used(named, rows)
        rankings: list[Ranking] = []
        for group, runs in zip(alike, parts, strict=True):
            conditions = group.conditions + [SELECTED] * ("chosen" in runs)
            new = rank(group._replace(conditions=conditions), runs, frames[2], fraction)
            is_taken = any(earlier.title == new.title for earlier in rankings)
            rankings.append(replace(new, sweeps=f"{new.sweeps} #{len(rankings) + 1}") if is_taken else new)
        is_trained = frames[2]["table_sha256"].isin(ranked.get("table_sha256", ()))
        is_wanted = frames[2].index.isin(wanted_tables.index)
        complexities, untrained = (
            frames[2][is_trained | is_wanted],
            frames[2][~is_trained & is_wanted].sort_values("task"),
        )
        thresholds, robustness = (
            _beside(thresholds, [*THRESHOLD_COLUMNS, "family"]),
            under_each_condition([*parts, apart]),
        )
        return cls(rankings, complexities, untrained, thresholds, robustness, _apart(apart), found.conflicts())

    def _joined(self, frames: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
        named = [
            frame.assign(ranking=own.title) for own, frame in zip(self.rankings, frames, strict=True) if len(frame)
        ]
        return (
            pd.concat(named, ignore_index=True)[[*columns, "ranking"]]
            if named
            else pd.DataFrame(columns=[*columns, "ranking"])
        )

    @cached_property
    def overall(self) -> pd.DataFrame:
        """A row for each entry."""
        return self._joined([ranking.overall for ranking in self.rankings], OVERALL)

    @cached_property
    def by_task(self) -> pd.DataFrame:
        return self._joined([ranking.by_task for ranking in self.rankings], BY_TASK)

    @cached_property
    def by_fraction(self) -> pd.DataFrame:
        return self._joined([ranking.by_fraction for ranking in self.rankings], BY_FRACTION)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Spearman's ρ of area with H*, for each entry and suite of tasks."""
        return self._joined([ranking.correlations for ranking in self.rankings], CORRELATIONS)

    @cached_property
    def choices(self) -> pd.DataFrame:
        """The entry that validation chose, for each model, task, fraction and seed."""
        chosen = [own.runs[own.runs["status"].eq("done") & ("chosen" in own.runs)] for own in self.rankings]
        return self._joined([runs.sort_values(CHOICES[:4]) for runs in chosen], CHOICES)

    @cached_property
    def times(self) -> pd.DataFrame:
        return self._joined([ranking.times for ranking in self.rankings], TIMES)

    @cached_property
    def scaling(self) -> pd.DataFrame:
        """The exponent of the threshold's growth, for each family of tasks and entry."""
        return exponents(self.thresholds)

    @cached_property
    def entries(self) -> pd.DataFrame:
        """Every row that names an entry, with its facts."""
        return pd.concat([self.overall, self.thresholds, self.robustness, self.apart])

    def only(self, rankings: list[Ranking]) -> Self:
        """With these rankings, and nothing beside them."""
        beside = {name: getattr(self, name)[:0] for name in ("untrained", "thresholds", "robustness", "apart")}
        return replace(self, rankings=rankings, **beside)
