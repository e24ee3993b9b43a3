"""Running the missing part of a sweep."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

from hypercube_bench.benchmark.progress import progress_bar
from hypercube_bench.benchmark.runs.machine import Machine
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.runs.store import RunFolder
from hypercube_bench.benchmark.sweeps.definition import Sweep, load_sweep
from hypercube_bench.benchmark.sweeps.pool import Slot, plan_slots, work_through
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


def missing_runs(sweep: Sweep, out: Path) -> list[Run]:
    """Runs with no result, failed ones included. The costliest come first, so that the workers end together."""
    missing = (run for run in sweep.runs if not RunFolder(out / run.path).is_done(sweep.keep_weights))
    return sorted(missing, key=lambda run: -run.cost.flop_per_step * run.cost.typical_steps)


def disk_needed(missing: list[Run], keep_weights: bool, at_once: int) -> int:
    """What the runs will keep, and the checkpoints that exist while they last, each twice as it is replaced."""
    checkpoints = sorted((run.cost.checkpoint_bytes for run in missing), reverse=True)
    kept = sum(checkpoints) + sum(run.cost.weight_bytes + 2 * run.table.size**2 for run in missing)
    return (
        RECORD_BYTES * len(missing)
        + sum(checkpoints[:at_once])
        + (kept if keep_weights else sum(checkpoints[:at_once]))
    )


def _run_locally(name: str, missing: list[Run], options: Options, slots: list[Slot], result: SweepResult) -> None:
    result.out.mkdir(parents=True, exist_ok=True)
    with progress_bar(name, len(missing)) as report:

        def finished(run: Run, failure: str | None) -> None:
            if failure:
                result.failures.append(failure)
            else:
                result.completed += 1
            report(result.completed + len(result.failures), f"{len(result.failures)} failed" if result.failures else "")

        work_through(missing, result.out, options, slots, finished)


def sweep(
    name: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    dry_run: bool = False,
    workers: int | None = None,
    checkpoint_seconds: float = Options.checkpoint_seconds,
) -> SweepResult:
    """Run what is missing of a shipped sweep or a sweep file, into `out` (by default runs/NAME).

    A run that fails is recorded, listed in `failures` and tried again by the next call.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1; got {workers}.")
    grid = load_sweep(name)
    folder = Path("runs", grid.name) if out is None else Path(out)
    missing = missing_runs(grid, folder)
    result = SweepResult(folder, len(grid.runs), len(grid.runs) - len(missing), disk_bytes=0)
    if missing:
        machine = Machine.detect()
        machine.check(missing)
        slots = plan_slots(machine, grid.runs, workers)
        result.disk_bytes = disk_needed(missing, grid.keep_weights, len(slots))
        if not dry_run:
            _run_locally(grid.name, missing, Options(grid.keep_weights, checkpoint_seconds), slots, result)
    return result
