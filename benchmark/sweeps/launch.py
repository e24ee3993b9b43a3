"""Running the missing part of a sweep."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from hypercube_bench.benchmark.progress import progress_bar
from hypercube_bench.benchmark.runs.machine import Machine
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.runs.spread import Spread
from hypercube_bench.benchmark.runs.store import Survey, output_folder
from hypercube_bench.benchmark.sweeps.balance import estimated_seconds
from hypercube_bench.benchmark.sweeps.definition import Sweep, load_sweep
from hypercube_bench.benchmark.sweeps.manifest import write_manifest
from hypercube_bench.benchmark.sweeps.pool import plan_slots
from hypercube_bench.benchmark.sweeps.share import Share, by_spread, work_on
from hypercube_bench.benchmark.tracking.mirror import mirrored
from hypercube_bench.benchmark.tracking.target import choose_tracking
from hypercube_bench.tasks.errors import InputError

# A record and its curves, with their folders.
RECORD_BYTES = 40_000


@dataclass
class SweepResult:
    out: Path
    runs: int
    already_done: int
    disk_bytes: int
    completed: int = 0
    failures: list[str] = field(default_factory=list)


def sweep_folder(sweep: Sweep, out: str | PathLike[str] | None) -> Path:
    return output_folder(Path("runs", sweep.name) if out is None else out)


def missing_runs(sweep: Sweep, survey: Survey) -> list[Run]:
    """Runs with no result, failed ones included."""
    return [run for run in sweep.runs if not survey.is_done(run.path, sweep.keep_weights)]


def disk_needed(missing: list[Run], keep_weights: bool, at_once: int) -> int:
    """What the runs will keep, and the checkpoints that exist while they last, each twice as it is replaced."""
    checkpoints = sorted((run.cost.checkpoint_bytes for run in missing), reverse=True)
    kept = sum(checkpoints) + sum(run.cost.weight_bytes + 2 * run.table.size**2 for run in missing)
    return (
        RECORD_BYTES * len(missing)
        + sum(checkpoints[:at_once])
        + (kept if keep_weights else sum(checkpoints[:at_once]))
    )


def _run_locally(name: str, shares: list[tuple[Share, Machine]], result: SweepResult) -> None:
    with progress_bar(name, result.runs - result.already_done) as report:

        def finished(run: Run, failure: str | None) -> None:
            if failure:
                result.failures.append(failure)
            else:
                result.completed += 1
            report(result.completed + len(result.failures), f"{len(result.failures)} failed" if result.failures else "")

        for share, machine in shares:
            work_on(share, machine, finished)


def sweep(
    name: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    dry_run: bool = False,
    workers: int | None = None,
    threads: int | None = None,
    devices: int = 1,
    wandb: str | None = None,
    wandb_entity: str | None = None,
    checkpoint_seconds: float = Options.checkpoint_seconds,
) -> SweepResult:
    """Run what is missing of a shipped sweep or a sweep file, into `out` (by default runs/NAME).

    A run that fails is recorded, listed in `failures` and tried again by the next call.
    """
    for option, count in (("workers", workers), ("threads", threads)):
        if count is not None and count < 1:
            raise InputError(f"{option} must be at least 1; got {count}.")
    spread, grid = Spread(devices), load_sweep(name)
    folder, options = sweep_folder(grid, out), Options(grid.keep_weights, checkpoint_seconds)
    missing, planned = missing_runs(grid, Survey(folder)), by_spread(grid.runs, spread)
    result, shares = SweepResult(folder, len(grid.runs), len(grid.runs) - len(missing), disk_bytes=0), []
    for group, runs in by_spread(missing, spread).items():
        machine = Machine.detect().shared_among(group.devices, runs)
        machine.check(runs, group.size)
        if group.size > 1:
            at_once, each = 1, threads or machine.cores
        else:
            slots = plan_slots(machine, planned[group], workers, threads=threads)
            at_once, each = len(slots), slots[0].threads
        result.disk_bytes += disk_needed(runs, grid.keep_weights, at_once)
        # The costliest come first, so that the workers end together.
        runs.sort(key=estimated_seconds, reverse=True)
        share = Share(runs=runs, out=folder, options=options, threads=each, workers=at_once, spread=group)
        shares.append((share, machine))
    tracking = choose_tracking(wandb, wandb_entity, group=grid.name)
    if not dry_run:
        write_manifest(grid, folder)
        with mirrored(tracking, folder, grid.runs):
            _run_locally(grid.name, shares, result)
    return result
