"""The leaderboard and the data of its charts, as plain tables."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hypercube_bench.benchmark.runs.spec import short_hash

if TYPE_CHECKING:
    import pandas as pd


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


def _accuracy_by_fraction(runs: "pd.DataFrame") -> "pd.DataFrame":
    """Means over the seeds that the leaderboard counts, so that the area under a line is the leaderboard's."""
    needed = runs.groupby("task")["fraction"].transform("nunique")
    done = runs["status"].eq("done").groupby([runs["task"], runs["entry"], runs["seed"]]).transform("sum")
    lines = runs[done == needed].groupby(["task", "entry", "fraction"], as_index=False)
    means = lines.agg(test_accuracy=("test_accuracy", "mean"), seeds=("seed", "size"))
    return means.assign(line=means["task"] + ": " + means["entry"])


def compare(folder: Path, group: str) -> Comparisons | None:
    """None if the folder holds no training run."""
    # Imported here, since the uploader reads Comparisons and has no use for pandas.
    from hypercube_bench.benchmark.scores.frames import best_of_starts, load_everything
    from hypercube_bench.benchmark.scores.ranking import rank, with_distinct_names

    runs, starts = load_everything(folder)
    if runs.empty:
        return None
    board = rank(runs, best_of_starts(starts))
    frames = {
        "leaderboard": board.overall,
        "leaderboard_by_task": board.by_task,
        "accuracy_against_fraction": _accuracy_by_fraction(with_distinct_names(runs)),
        "area_against_h_star": board.by_task[["task", "entry", "h_star", "certified", "area"]].dropna(),
    }
    tables = {
        name: frame.astype(object).where(frame.notna(), None).to_dict("split", index=False)
        for name, frame in frames.items()
    }
    return Comparisons(group, tables)
