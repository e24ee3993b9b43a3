"""The runs that one machine, or one job of a cluster, works through."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from hypercube_bench.benchmark.errors import RunFailed
from hypercube_bench.benchmark.runs.execute import TeamBroken, execute
from hypercube_bench.benchmark.runs.machine import Machine
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.runs.spread import ALONE, Spread
from hypercube_bench.benchmark.sweeps.pool import RUNS_PER_GPU, plan_slots, work_through

if TYPE_CHECKING:
    from hypercube_bench.benchmark.runs.team import Team

Finish = Callable[[Run, str | None], None]


@dataclass(frozen=True, kw_only=True)
class Share:
    """It is pickled into a cluster's jobs, so it must hold no secret."""

    runs: list[Run]
    out: Path
    options: Options
    threads: int
    workers: int | None = None
    runs_per_gpu: int = RUNS_PER_GPU
    spread: Spread = ALONE


def by_spread(runs: list[Run], spread: Spread) -> dict[Spread, list[Run]]:
    """The runs that span processes and those that do not: H* spreads by its starts instead."""
    groups: dict[Spread, list[Run]] = {spread: [], ALONE: []}
    spanning, alone = groups[spread], groups[ALONE]
    for run in runs:
        (spanning if run.kind == "train" else alone).append(run)
    return {key: group for key, group in groups.items() if group}


def in_team(share: Share, machine: Machine, rank: int | None, finished: Finish) -> None:
    """One run at a time on all of the share's processes. Only the leader's runs and `finished` count."""
    from hypercube_bench.benchmark.runs.team import Terms, as_team

    def lead(team: "Team") -> None:
        for run in share.runs:
            try:
                execute(run, share.out, replace(share.options, team=team))
            except TeamBroken:
                raise
            except RunFailed as failure:
                finished(run, str(failure))
            else:
                finished(run, None)

    as_team(Terms(share.spread.size, share.out, share.threads, bool(machine.gpu_memory_bytes)), rank, lead)


def work_on(share: Share, machine: Machine, finished: Finish, rank: int | None = None) -> None:
    """Every sweep's runs go through here, in one process of a local sweep or of a job; `rank` is 0 in a job."""
    if share.spread.size > 1:
        in_team(share, machine, rank, finished)
    elif share.runs:
        slots = plan_slots(machine, share.runs, share.workers, share.runs_per_gpu, share.threads)
        work_through(share.runs, share.out, share.options, slots, finished)
