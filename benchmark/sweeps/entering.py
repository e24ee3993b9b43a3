"""Running a published suite's grid for one more model, and ranking it among the published entries."""

from pathlib import Path
from typing import Any, NamedTuple

from hypercube_bench.benchmark.scores.formats import Leaderboard, leaderboard
from hypercube_bench.benchmark.scores.gathering import gather
from hypercube_bench.benchmark.scores.published import PREFIX
from hypercube_bench.benchmark.store.config import file_name
from hypercube_bench.benchmark.store.files import Folder
from hypercube_bench.benchmark.sweeps.cluster import refuse_workers, submit
from hypercube_bench.benchmark.sweeps.definition import Sweep, read_grids, sweep_of
from hypercube_bench.benchmark.sweeps.local import sweep


class Entered(NamedTuple):
    """`out` has the entrant's runs alone, to be packed and submitted."""

    out: Path
    leaderboard: Leaderboard
    failures: list[str]


def _entrants_sweep(suite: str, model: str, settings: dict[str, Any]) -> Sweep:
    """With the seeds that are published so far. Thresholds stand beside the ranking, and would double the work."""
    seeds = sorted({run.config["seed"] for _, run in gather(PREFIX + suite).stored if run.kind == "train"})
    path, grids = read_grids(suite)
    own = {"models": [model], "settings": {model: settings}, "seeds": seeds, "complexity": False, "threshold": False}
    named = path.with_stem(file_name(f"{suite}-{model}"))
    return sweep_of(named, [grid.model_copy(update=own) for grid in grids if grid.fractions])


def enter(
    suite: str,
    model: str,
    settings: dict[str, Any] | None = None,
    *,
    cluster: Folder | None = None,
    out: Folder | None = None,
    workers: int | None = None,
) -> Entered:
    """Run what is missing, here or in the jobs of the profile `cluster`, into `out` (by default runs/SUITE-MODEL)."""
    refuse_workers(cluster, workers)
    grid = _entrants_sweep(suite, model, settings or {})
    if cluster is None:
        done = sweep(grid, out, workers=workers)
        folder, failures, has_runs = done.out, done.failures, True
    else:
        sent = submit(grid, cluster, out, wait=True)
        assert sent.status
        folder, failures, has_runs = sent.out, sent.status.complaints(), sent.status.done > 0
    return Entered(folder, leaderboard(*[folder] * has_runs, PREFIX + suite), failures)
