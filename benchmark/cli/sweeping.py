"""Commands for grids of runs."""

import json
import sys
from collections import Counter
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import (
    AsJson,
    Assignments,
    WandbEntity,
    WandbProject,
    parse_assignments,
    print_pairs,
)
from hypercube_bench.benchmark.engine.options import Options
from hypercube_bench.tasks.errors import InputError

if TYPE_CHECKING:
    from hypercube_bench.benchmark.sweeps.cluster import Submission
    from hypercube_bench.benchmark.sweeps.definition import Sweep
    from hypercube_bench.benchmark.sweeps.local import SweepResult

FAILURES_SHOWN = 5


def _disk(byte_count: int) -> str:
    from rich.filesize import decimal

    return f"Disk needed: about {decimal(byte_count)}."


def _conclude(out: Path, has_records: bool, failures: list[str]) -> int:
    if has_records:
        print(f"\n{benchmark.leaderboard(out).to_markdown()}", end="", flush=True)
    return _complain(failures)


def _complain(failures: list[str]) -> int:
    for failure in failures[:FAILURES_SHOWN]:
        print(f"hypercube: {failure}", file=sys.stderr)
    if len(failures) > FAILURES_SHOWN:
        print(f"hypercube: and {len(failures) - FAILURES_SHOWN} more; `hypercube status` lists them.", file=sys.stderr)
    return 1 if failures else 0


def _list_entries(grid: "Sweep") -> None:
    counts = Counter((run.label, run.kind, run.settings.max_steps) for run in grid.runs)
    for (label, kind, steps), count in counts.items():
        what = f"run{'s' * (count > 1)}" if kind == "train" else f"{kind} search{'es' * (count > 1)}"
        print(f"{label}: {count:,} {what}, with a budget of {steps:,} step{'s' * (steps > 1)}")


def _report_local(grid: "Sweep", result: "SweepResult", dry_run: bool) -> int:
    counts = f"{result.runs} runs in {result.out}: {result.already_done} already done"
    if dry_run:
        _list_entries(grid)
        print(f"{counts}, {result.runs - result.already_done} to run. {_disk(result.disk_bytes)}")
        return 0
    print(f"{counts}, {result.completed} completed, {len(result.failures)} failed.")
    return _conclude(result.out, True, result.failures)


def _report_submission(grid: "Sweep", result: "Submission", dry_run: bool) -> None:
    for script in result.scripts:
        print(script)
    if dry_run:
        _list_entries(grid)
    counts = f"{result.already_done} already done, {result.already_queued} already queued"
    jobs = f"{result.jobs} job{'s' * (result.jobs != 1)}"
    print(f"{result.runs} runs in {result.out}: {counts}, {result.to_submit}", end=" ")
    if dry_run:
        hours = f"{result.cpu_hours:,.2f} CPU-hours and {result.gpu_hours:,.2f} GPU-hours"
        longest = f"{60 * result.longest_job_hours:,.1f} minutes for the longest job"
        print(f"to submit in {jobs}.\nEstimated cost: {hours}; {longest}. {_disk(result.disk_bytes)}")
    else:
        arrays = ", ".join(dict.fromkeys(job.partition("_")[0] for job in result.job_ids))
        print(f"submitted in {jobs}{f' (SLURM id {arrays})' if arrays else ''}.", flush=True)


def _wait_for(out: Path) -> int:
    from hypercube_bench.benchmark.sweeps.status import follow

    ended = follow(out)
    print(f"{ended}.")
    return _conclude(out, ended.done > 0, ended.complaints())


def sweep(
    name: str,
    /,
    *,
    out: Path | None = None,
    cluster: Path | None = None,
    wait: bool = False,
    dry_run: bool = False,
    workers: int | None = None,
    threads: int | None = None,
    devices: int | None = None,
    nodes: int | None = None,
    wandb: WandbProject = None,
    wandb_entity: WandbEntity = None,
    checkpoint_seconds: float = Options.checkpoint_seconds,
) -> int:
    """Run what is missing of a grid of tasks, models, fractions and seeds, then print its leaderboard.

    Args:
        name: A TOML file, or a shipped sweep such as demo.
        out: The folder for the runs; by default runs/NAME.
        cluster: A TOML profile. Submit the runs to SLURM and return.
        wait: With --cluster: follow the jobs until they end. Ctrl-C leaves them running.
        dry_run: Only print the entries, the runs and the disk needed; with --cluster, also the script and the cost.
        workers: Without --cluster: how many runs at a time; by default one for each core, or four for each GPU.
        threads: For each run; by default 1, or the spare cores if the runs are few and large.
        devices: Share each training run among this many GPUs, or CPU processes, on each node.
        nodes: With --cluster: share each training run among this many nodes.
        checkpoint_seconds: The least time between a run's checkpoints.
    """
    from hypercube_bench.benchmark.sweeps.definition import load_sweep

    grid = load_sweep(name)
    common: dict[str, Any] = {"dry_run": dry_run, "threads": threads, "checkpoint_seconds": checkpoint_seconds}
    common |= {"wandb": wandb, "wandb_entity": wandb_entity}
    if cluster is None:
        if nodes not in (None, 1):
            raise InputError("--nodes needs --cluster PROFILE.")
        result = benchmark.sweep(grid, out, workers=workers, devices=1 if devices is None else devices, **common)
        return _report_local(grid, result, dry_run)
    from hypercube_bench.benchmark.sweeps.cluster import refuse_workers

    refuse_workers(cluster, workers)
    submission = benchmark.submit(grid, cluster, out, devices=devices, nodes=nodes, **common)
    _report_submission(grid, submission, dry_run)
    if wandb and not dry_run and submission.to_submit < submission.runs:
        print("Only the runs submitted now go to W&B by themselves; `hypercube sync` uploads the others.")
    return _wait_for(submission.out) if wait and not dry_run else 0


def enter(
    suite: str,
    /,
    *,
    model: str,
    assignments: Assignments = None,
    cluster: Path | None = None,
    out: Path | None = None,
    workers: int | None = None,
    format: Literal["md", "csv", "latex", "json"] = "md",
    as_json: AsJson = False,
) -> int:
    """Run a published suite's grid for your model, and print the leaderboard with it among the published entries.

    Args:
        suite: Such as small.
        model: A name from `hypercube models`, or package.module:Class.
        cluster: A TOML profile. Submit the runs to SLURM and wait. Ctrl-C leaves them running.
        out: The folder for the runs; by default runs/SUITE-MODEL.
        workers: As for sweep.
        format: As for leaderboard.
    """
    from hypercube_bench.benchmark.scores.cells import number

    with redirect_stdout(sys.stderr):
        entered = benchmark.enter(
            suite, model, parse_assignments(assignments), cluster=cluster, out=out, workers=workers
        )
    print(entered.leaderboard.to_text("json" if as_json else format), end="", flush=True)
    for ranking in (rankings := entered.leaderboard.rankings):
        ranked = ranking.overall.dropna(subset="rank")
        conditions = f", under {', '.join(ranking.conditions) or 'the usual conditions'}" * (len(rankings) > 1)
        for row in ranked[ranked["model"] == model].itertuples():
            place = f"ranked {row.rank} of {len(ranked)}, with a mean area of {number(row.mean_area)}"
            print(f"hypercube: {row.entry} is {place}{conditions}.", file=sys.stderr)
    print(f"hypercube: your runs are in {entered.out}.", file=sys.stderr)
    return _complain(entered.failures)


def status(folder: Path, /, *, as_json: AsJson = False) -> None:
    """Count a sweep's runs as done, running, queued, failed or missing, and explain each failure.

    Args:
        folder: The sweep's --out.
    """
    from hypercube_bench.benchmark.sweeps.status import STATES

    found = benchmark.status(folder)
    if as_json:
        print(json.dumps(vars(found), default=vars, indent=2))
        return
    print_pairs({state: getattr(found, state) for state in STATES})
    kinds = Counter(job.state.lower() + f" ({job.reason})" * (job.reason != "None") for job in found.jobs)
    if kinds:
        print("\nJobs:", ", ".join(f"{count} {kind}" for kind, count in kinds.items()))
    if found.failures:
        print("", *found.failures, sep="\n")


def cancel(folder: Path, /) -> None:
    """Cancel a sweep's SLURM jobs and no others. Submitting again continues from the checkpoints.

    Args:
        folder: The sweep's --out.
    """
    count = benchmark.cancel(folder)
    print(f"Cancelled {count} job{'s' * (count != 1)}.")
