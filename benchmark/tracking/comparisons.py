"""The leaderboard and the data of its charts, as plain tables."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hypercube_bench.benchmark.runs.spec import short_hash


@dataclass(frozen=True)
class Comparisons:
    """Each table has `columns` and `data`, with None for a missing value."""

    group: str
    tables: dict[str, dict[str, Any]]

    @property
    def id(self) -> str:
        return short_hash([self.group, "leaderboard"])

    @property
    def digest(self) -> str:
        return short_hash(self.tables)


def compare(folder: Path, group: str) -> Comparisons | None:
    """None if the folder holds no training run."""
    # Imported here, since the uploader reads Comparisons and has no use for pandas.
    from hypercube_bench.benchmark.scores.gathering import gather
    from hypercube_bench.benchmark.scores.measures import accuracy_by_fraction, with_distinct_names
    from hypercube_bench.benchmark.scores.ranking import rank
    from hypercube_bench.benchmark.scores.sheets import entry_names

    runs, starts = gather(folder)
    if runs["status"].eq("missing").all():
        return None
    board, means = rank(runs, starts), accuracy_by_fraction(with_distinct_names(runs))
    budgets = board.overall[["entry", "share_of_published_budget"]]
    # JSON has no infinity; reached_99 tells a miss from a gap.
    by_task = board.by_task.replace(math.inf, math.nan).merge(budgets, how="left", on="entry")
    lines = means["task"] + ": " + means["entry"].map(entry_names(board))
    frames = {
        "leaderboard": board.overall,
        "leaderboard_by_task": by_task,
        "accuracy_against_fraction": means.assign(line=lines),
        "area_against_h_star": by_task.dropna(subset=["h_star", "area"])[
            ["task", "entry", "h_star", "certified", "area", "share_of_published_budget"]
        ],
    }
    tables = {
        name: frame.astype(object).where(frame.notna(), None).to_dict("split", index=False)
        for name, frame in frames.items()
    }
    return Comparisons(group, tables)
