"""Which runs a report compares with each other."""

from typing import NamedTuple

import pandas as pd

from hypercube_bench.benchmark.scores.frames import Folder
from hypercube_bench.benchmark.scores.gathering import gather
from hypercube_bench.benchmark.scores.measures import with_distinct_names
from hypercube_bench.benchmark.scores.ranking import Leaderboard, rank


class Section(NamedTuple):
    name: str
    runs: pd.DataFrame
    board: Leaderboard


def _section(name: str, runs: pd.DataFrame, starts: pd.DataFrame, fraction: float | None) -> Section:
    return Section(name, with_distinct_names(runs) if len(runs) else runs, rank(runs, starts, fraction))


def sections(*folders: Folder, fraction: float | None = None) -> list[Section]:
    """One section of all the runs, unless no entry covers them all: then one for each output folder's name."""
    runs, starts = gather(*folders)
    names = {out: out.resolve().name for out in dict.fromkeys([*runs["out"], *starts["out"]])}
    distinct = list(dict.fromkeys(names.values()))
    whole = _section(", ".join(distinct), runs, starts, fraction)
    if len(distinct) == 1 or whole.board.overall["rank"].notna().any():
        return [whole]
    found = []
    for name in distinct:
        own = runs[runs["out"].map(names) == name]
        searches = starts[(starts["out"].map(names) == name) | starts["table_sha256"].isin(own["table_sha256"])]
        has_fraction = fraction is not None and (own["fraction"] == fraction).any()
        found.append(_section(name, own, searches, fraction if has_fraction else None))
    return found
