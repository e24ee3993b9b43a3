"""What a section measured and found, in sentences that follow from its numbers."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from hypercube_bench.benchmark.reporting.sections import Section
from hypercube_bench.benchmark.scores.board import Board
from hypercube_bench.benchmark.scores.cells import full_names, number, span, steps_text
from hypercube_bench.benchmark.scores.ranking import Ranking, is_best
from hypercube_bench.benchmark.scores.robustness import mean_against_noise


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def _range(values: pd.Series, spec: str) -> str:
    return span(values.min(), values.max(), spec)


def scope(section: Section) -> str:
    runs, searches, said = section.runs, section.board.thresholds, []
    if len(runs):
        entries, tasks = (
            counted(runs["clean_id"].nunique(), "entry", "entries"),
            counted(runs["task"].nunique(), "task"),
        )
        fractions = "fraction" + "s" * (runs["fraction"].nunique() > 1)
        said += [
            f"{entries} on {tasks} of {_range(runs['size'], 'g')} symbols, at training {fractions} "
            f"{_range(runs['fraction'], 'g')}: {counted(runs['status'].eq('done').sum(), 'finished run')}."
        ]
    if len(searches):
        tables = f"on tables of {_range(searches['size'], 'g')} symbols"
        said += [f"{counted(len(searches), 'search', 'searches')} for the least data that gives 99%, {tables}."]
    return " ".join(said)


def _leaders(ranking: Ranking) -> Iterator[str]:
    names, ranked = full_names(ranking.overall), ranking.overall.dropna(subset="rank")
    if ranked.empty:
        yield "No entry has all its runs, so none is ranked."
        return
    is_first = is_best(ranked["mean_area"])
    first, rest, seeds = ranked[is_first], ranked[~is_first], counted(ranked["least_seeds"].min(), "seed")
    who, area = " and ".join(names[entry] for entry in first["entry"]), number(first["mean_area"].iloc[0])
    verb = "tie at" if len(first) > 1 else "leads with" if len(rest) else "has"
    text = f"{who} {verb} a mean area of {area}, on {seeds}."
    for second in rest[:1].itertuples():
        overlap = ", and their intervals overlap" * bool(second.mean_area_high >= first["mean_area_low"].min())
        text += f" Next is {names[second.entry]}, with {number(second.mean_area)}{overlap}."
    yield text


def _correlation(ranking: Ranking) -> Iterator[str]:
    for sizes, rows in ranking.correlations.dropna(subset="rho").groupby("sizes"):
        falls, entries = (rows["rho_high"] < 0).sum(), counted(len(rows), "entry", "entries")
        yield (
            f"At {sizes} symbols, the rank correlation ρ of area with H* is {_range(rows['rho'], '.2f')}"
            f"{', depending on the entry' * (len(rows) > 1)}. For {falls} of {entries}, its 95% interval lies below 0."
        )


def _speed(ranking: Ranking) -> Iterator[str]:
    """At the place that the most entries share."""
    if ranking.times.empty:
        return
    names = full_names(ranking.overall)
    places = ranking.times.groupby(["task", "fraction"])
    (task, fraction), same = max(places, key=lambda pair: (len(pair[1]), pair[1]["reached_99"].sum()))
    reached = same[same["steps_to_99"] < np.inf].sort_values("steps_to_99", kind="stable")
    if ranking.is_race and len(reached) > 1:
        ends = (f"{steps_text(row.steps_to_99)} for {names[row.entry]}" for row in reached.iloc[[0, -1]].itertuples())
        yield f"On {task} at fraction {fraction:g}, the steps to 99% run from {' to '.join(ends)}."
    runs = counted(ranking.times["timed_seeds"].sum(), "run")
    yield f"{ranking.times['reached_99'].sum():,} of {runs} reached 99% within their budget."


def _noise(board: Board) -> Iterator[str]:
    means, names = mean_against_noise(board.robustness)[0].dropna(axis="columns"), full_names(board.robustness)
    if len(means.columns) > 1:
        least, most = means.columns[[0, -1]]
        for entry, line in means[is_best(means[most])][:1].iterrows():
            lead = ", and none has more" * (len(means) > 1)
            yield (
                f"At noise {most:g}, {names[entry]} has a mean accuracy of {number(line[most])}{lead}. "
                f"At noise {least:g} it has {number(line[least])}."
            )


def _growth(board: Board) -> Iterator[str]:
    names = full_names(board.scaling)
    for name, rows in board.scaling.sort_values("exponent").groupby("family"):
        each = "; ".join(f"{number(row.exponent, '.2f')} for {names[row.entry]}" for row in rows.itertuples())
        yield f"On {name}, the cells needed grow with the size by a fitted exponent of {each}."


def findings(section: Section) -> list[str]:
    found = [*_noise(section.board), *_growth(section.board)]
    for ranking in section.board.rankings:
        is_timed = ranking.is_race or (len(ranking.overall) == 1 and len(ranking.times))
        said = " ".join(_speed(ranking) if is_timed else [*_leaders(ranking), *_correlation(ranking)])
        conditions = ", ".join(ranking.conditions) or "the usual conditions"
        if said and not section.is_brief(ranking):
            found.append(f"Under {conditions}: {said}" if len(section.board.rankings) > 1 else said)
    return found
