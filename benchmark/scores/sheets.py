"""The leaderboard as people read it: tables of plain text, which each format then escapes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd

from hypercube_bench.benchmark.intervals import CONFIDENCE
from hypercube_bench.benchmark.scores.board import Board
from hypercube_bench.benchmark.scores.cells import (
    NO_VALUE,
    Best,
    Detailed,
    Names,
    Summary,
    full_names,
    h_star_text,
    marked,
    number,
    seconds_text,
    span,
    steps_text,
    with_gaps,
)
from hypercube_bench.benchmark.scores.measures import CELL, MIXED
from hypercube_bench.benchmark.scores.ranking import Ranking, is_best
from hypercube_bench.benchmark.scores.robustness import mean_against_noise, varying
from hypercube_bench.benchmark.store.config import PROTOCOL, Conditions

INTERVAL = f"{CONFIDENCE}% interval"
TEXT_COLUMNS = {"Model", "Task", "Hardware", "Settings", "Family", "Split"}
Rows = list[dict[str, str]]


# The kinds of sheet.
OVERALL, AREAS, CHOSEN, RHO = "Overall", "Area by task and model", "Settings chosen", "Area against H*"
BY_TASK, BY_FRACTION = "Scores by task", "Accuracy at each fraction"
TIME, STEPS, ENTRIES = "Time to 99%", "Steps to 99% at each fraction", "Runs and budgets"
MEAN_NOISE, NOISE, SPLIT = "Mean accuracy against noise", "Accuracy against noise", "Accuracy under each split"
SCALING, THRESHOLD, APART = "Growth of the threshold", "Threshold for 99%", "Runs in no ranking"


def entry_names(board: Board | Ranking) -> dict[str, str]:
    """Without the recipe, to head a column."""
    return {row.entry: marked(row, with_recipe=False) for row in board.overall.itertuples()}


def hardware_names(board: Board | Ranking) -> list[str]:
    return sorted(board.by_task["hardware"].dropna().unique())


class Sheet(NamedTuple):
    kind: str
    rows: Rows
    which: str = ""  # the ranking, where the title must name it

    @property
    def title(self) -> str:
        return f"{self.kind} ({self.which})" if self.which else self.kind


def _overall(ranking: Ranking) -> Rows:
    most_seeds = ranking.by_task.groupby("entry")["seeds"].max()
    return [
        {
            "Rank": number(row.rank, "d"),
            "Model": marked(row),
            "Mean area": with_gaps(number(row.mean_area), row),
            INTERVAL: span(row.mean_area_low, row.mean_area_high),
            "Seeds": span(row.least_seeds, most_seeds[row.entry], "d"),
            "Step budget": f"{row.max_steps:,}",
        }
        for row in ranking.overall.itertuples()
    ]


def _areas(ranking: Ranking) -> Rows:
    """Tasks down and entries across. An entry that lacks a run on a task has no area here."""

    def shown(area: float, best: bool) -> str:
        return Best(number(area)) if best else number(area)

    names = entry_names(ranking)
    rows = [
        {"Task": str(task)}
        | {
            names[row.entry]: NO_VALUE if row.failed or row.missing else shown(row.area, row.best)
            for row in cells.itertuples()
        }
        for task, cells in ranking.by_task.groupby("task")
    ]
    means = ranking.overall["mean_area"]
    return [
        *rows,
        {"Task": Summary("Mean")} | dict(zip(names.values(), map(shown, means, is_best(means)), strict=True)),
    ]


def _correlations(ranking: Ranking, names: Names) -> Rows:
    return [
        {
            "Model": names[row.entry],
            "Symbols": row.sizes,
            "Tasks": str(row.tasks),
            "ρ": number(row.rho, ".2f"),
            INTERVAL: span(row.rho_low, row.rho_high, ".2f"),
            "Seeds": str(row.least_seeds),
        }
        for row in ranking.correlations.itertuples()
    ]


def _by_task(ranking: Ranking, names: Names, has_h_star: bool) -> Rows:
    # While ε > 0 the error measures how hard a regulariser shrinks T, and not what was learned.
    errors = ranking.by_task["recovery_error"].where(ranking.by_task["exact_recovery"].eq(True))
    return [
        {
            "Task": row.task,
            "Model": names[row.entry],
            **({"H*": h_star_text(row)} if has_h_star else {}),
            "Area": number(row.area),
            INTERVAL: span(row.area_low, row.area_high),
            "Seeds": with_gaps(str(row.seeds), row),
            "99% from": "never" if row.seeds and pd.isna(row.fraction_for_99) else number(row.fraction_for_99, "g"),
            **({"Recovery error": number(errors[row.Index])} if errors.notna().any() else {}),
        }
        for row in ranking.by_task.itertuples()
    ]


def _accuracy(point: Any) -> str:
    text, least, most = map(number, (point.test_accuracy, point.least, point.most))
    return Detailed(text, text, f"{least}–{most}") if least != most else text


def _across(
    points: pd.DataFrame, column: str, start: Callable[[Any], dict[str, str]], cell: Callable[[Any], str]
) -> Rows:
    """A column for each value of `column`, and a row for each distinct `start`, in the order of the points."""
    headings = {
        value: value if isinstance(value, str) else f"{value:.10g}" for value in sorted(points[column].unique())
    }
    lines: dict[tuple[tuple[str, str], ...], dict[Any, Any]] = {}
    for point in points.itertuples():
        lines.setdefault(tuple(start(point).items()), {})[getattr(point, column)] = point
    return [
        dict(names)
        | {"Seeds": span(min(seeds), max(seeds), "d")}
        | {heading: cell(line[value]) if value in line else NO_VALUE for value, heading in headings.items()}
        for names, line in lines.items()
        if (seeds := [point.seeds for point in line.values()])
    ]


def _in_order(points: pd.DataFrame, ranking: Ranking) -> pd.DataFrame:
    return ranking.by_task[CELL].merge(points) if len(points) else points


def _speed(times: pd.DataFrame, names: Names, one_hardware: bool) -> Rows:
    others = {percent: f"steps_to_{percent}" for percent in (95, 100)}
    others = {percent: key for percent, key in others.items() if key in times and times[key].notna().any()}
    return [
        {
            "Task": row.task,
            "Model": names[row.entry],
            "Fraction": f"{row.fraction:g}",
            "Steps": steps_text(row.steps_to_99),
            "Seconds": seconds_text(row.seconds_to_99),
            "Seeds at 99%": f"{row.reached_99} of {row.timed_seeds}",
            **{f"Steps to {percent}%": steps_text(getattr(row, key)) for percent, key in others.items()},
            **({} if one_hardware else {"Hardware": NO_VALUE if pd.isna(row.hardware) else row.hardware}),
        }
        for row in times.itertuples()
        if row.timed_seeds
    ]


def _entries(ranking: Ranking, names: Names) -> Rows:
    finished = ranking.runs["status"].eq("done").groupby(ranking.runs["entry"]).sum()
    return [
        {
            "Model": names[row.entry],
            "Finished runs": with_gaps(f"{finished[row.entry]:,}", row),
            "Step budget": f"{row.max_steps:,}",
        }
        for row in ranking.overall.itertuples()
    ]


def _ranking_sheets(ranking: Ranking, board: Board) -> dict[str, Rows]:
    names, hardware = full_names(ranking.overall), hardware_names(board)
    one_hardware = len(hardware) <= 1 and MIXED not in hardware

    def start(point: Any) -> dict[str, str]:
        return {"Task": point.task, "Model": names[point.entry]}

    times = _in_order(ranking.times, ranking)
    steps = _across(times.assign(seeds=times["timed_seeds"]), "fraction", start, lambda at: steps_text(at.steps_to_99))
    accuracies = _across(_in_order(ranking.by_fraction, ranking), "fraction", start, _accuracy)
    if ranking.is_race:
        return {
            STEPS: steps,
            TIME: _speed(times, names, one_hardware),
            BY_FRACTION: accuracies,
            ENTRIES: _entries(ranking, names),
        }
    choices = board.choices[board.choices["ranking"] == ranking.title].groupby(["entry", "chosen"]).size()
    return {
        OVERALL: _overall(ranking),
        AREAS: _areas(ranking),
        STEPS: steps if ranking.times["fraction"].nunique() > 1 else [],
        CHOSEN: [
            {"Model": names[entry], "Settings": chosen, "Runs": f"{count:,}"}
            for (entry, chosen), count in choices.items()
        ],
        RHO: _correlations(ranking, names),
        BY_TASK: _by_task(ranking, names, len(board.complexities) > 0),
        BY_FRACTION: accuracies,
        TIME: _speed(ranking.by_task.rename(columns={"timed_fraction": "fraction"}), names, one_hardware),
    }


def _against(robustness: pd.DataFrame, condition: str, other: str) -> Rows:
    points, names = varying(robustness, condition).sort_values(["task", "fraction", "entry"]), full_names(robustness)
    has_other = (points[other] != getattr(Conditions(), other)).any()

    def start(point: Any) -> dict[str, str]:
        row = {"Task": point.task, "Model": names[point.entry], "Fraction": f"{point.fraction:g}"}
        return row | ({other.title(): str(getattr(point, other))} if has_other else {})

    def cell(point: Any) -> str:
        return f"{number(point.test_accuracy)} ({point.failed} failed)" if point.failed else _accuracy(point)

    return _across(points, condition, start, cell)


def robustness_sheets(board: Board) -> list[Sheet]:
    (means, places), names = mean_against_noise(board.robustness), full_names(board.robustness)
    summary = [
        {"Model": names[entry]} | {f"{noise:.10g}": number(mean) for noise, mean in line.items()}
        for entry, line in means.iterrows()
        if places > 1
    ]
    found = [
        Sheet(MEAN_NOISE, summary),
        Sheet(NOISE, _against(board.robustness, "noise", "split")),
        Sheet(SPLIT, _against(board.robustness, "split", "noise")),
    ]
    return [sheet for sheet in found if sheet.rows]


def _exponents(board: Board) -> Rows:
    return [
        {
            "Family": row.family,
            "Model": marked(row),
            "Exponent": number(row.exponent, ".2f"),
            INTERVAL: span(row.exponent_low, row.exponent_high, ".2f"),
            "Exponent of n ln n": number(row.floor_exponent, ".2f"),
            "Cells / n ln n": number(row.cells_over_floor, ".2f"),
            "n": span(row.least_size, row.most_size, "d"),
            "Sizes": str(row.sizes) + f" ({row.sizes_left_out} left out)" * (row.sizes_left_out > 0),
            "Seeds": str(row.least_seeds),
        }
        for row in board.scaling.itertuples()
    ]


def _unranked(row: Any) -> dict[str, str]:
    earlier = [f"protocol {row.protocol}"] * (row.protocol != PROTOCOL)
    return {"Task": row.task, "Model": marked(row, True, *earlier), "Step budget": f"{row.max_steps:,}"}


def _threshold_text(row: Any) -> str:
    if row.status == "failed":
        return "failed"
    return f"never for {row.seeds_never:.0f} of {row.seeds}" if row.seeds_never else number(row.threshold, "#.3g")


def ranking_sheets(ranking: Ranking, board: Board) -> list[Sheet]:
    which = ranking.title if ranking.conditions or len(board.rankings) > 1 else ""
    return [Sheet(kind, rows, which) for kind, rows in _ranking_sheets(ranking, board).items() if rows]


def sheets_beside(board: Board) -> list[Sheet]:
    thresholds = [
        _unranked(row)
        | {"Fraction": _threshold_text(row), INTERVAL: span(row.low, row.high, "#.3g")}
        | {"Cells": number(row.cells, ",.0f"), "Seeds": str(row.seeds)}
        for row in board.thresholds.sort_values(["family", "size"], kind="stable").itertuples()
    ]
    apart = [
        _unranked(row)
        | {"Fraction": f"{row.fraction:g}", "Test accuracy": number(row.test_accuracy)}
        | {"Seeds": f"{row.seeds}" + f" ({row.failed} failed)" * (row.failed > 0)}
        for row in board.apart.itertuples()
    ]
    others = [
        {"Task": row.task, "H*": h_star_text(row), "Starts": str(row.starts)} for row in board.untrained.itertuples()
    ]
    found = [Sheet(SCALING, _exponents(board)), Sheet(THRESHOLD, thresholds), Sheet(APART, apart)]
    return [sheet for sheet in (*found, Sheet("H* of other tables" if board.rankings else "H*", others)) if sheet.rows]


def sheets(board: Board) -> list[Sheet]:
    ranked = [sheet for ranking in board.rankings for sheet in ranking_sheets(ranking, board)]
    return [*ranked, *robustness_sheets(board), *sheets_beside(board)]
