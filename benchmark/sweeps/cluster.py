"""Submitting the missing part of a sweep to SLURM. Nothing here needs torch, a GPU or much memory."""

import math
import sys
import tomllib
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from hypercube_bench.benchmark.runs.machine import Machine
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.runs.spread import Spread
from hypercube_bench.benchmark.runs.store import FAILURE, Survey
from hypercube_bench.benchmark.sweeps.balance import deal, estimated_seconds
from hypercube_bench.benchmark.sweeps.definition import load_sweep
from hypercube_bench.benchmark.sweeps.job import Job
from hypercube_bench.benchmark.sweeps.launch import disk_needed, missing_runs, sweep_folder
from hypercube_bench.benchmark.sweeps.manifest import write_manifest
from hypercube_bench.benchmark.sweeps.pool import plan_slots
from hypercube_bench.benchmark.sweeps.share import Share, by_spread
from hypercube_bench.benchmark.sweeps.status import Status, follow, held_by, ledger_of
from hypercube_bench.benchmark.tracking.target import choose_tracking
from hypercube_bench.slurm import scheduler
from hypercube_bench.slurm.profile import MEBIBYTE, Profile
from hypercube_bench.slurm.script import Refused, script_text
from hypercube_bench.tasks.errors import InputError, explain

# Long enough that start-up is 2% of a job, and short enough for the gaps in a busy cluster's schedule.
JOB_SECONDS = 300
# Many clusters cap a user's jobs near a thousand.
MOST_JOBS = 500


@dataclass
class Submission:
    """`to_submit` runs go into `jobs` jobs. The hours are estimates. `status` is how things stood after waiting."""

    out: Path
    runs: int
    already_done: int = 0
    already_queued: int = 0
    to_submit: int = 0
    jobs: int = 0
    job_ids: list[str] = field(default_factory=list)
    scripts: list[str] = field(default_factory=list)  # of a dry run
    cpu_hours: float = 0
    gpu_hours: float = 0
    longest_job_hours: float = 0
    disk_bytes: int = 0
    status: Status | None = None


def load_profile(path: str | PathLike[str], **overrides: int | None) -> Profile:
    try:
        given = {key: value for key, value in overrides.items() if value is not None}
        return Profile.model_validate(tomllib.loads(Path(path).read_text(encoding="utf-8-sig")) | given)
    except OSError as error:
        raise InputError(f"The cluster profile {path} cannot be read: {error.strerror}.") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, Profile)}") from None


def _machine(profile: Profile) -> Machine:
    """What one task will have. Memory that the profile leaves open is checked once the job starts."""
    gpu_bytes = MEBIBYTE * profile.gpu_memory if profile.gpu_memory else sys.maxsize
    memory_bytes = profile.memory_bytes or sys.maxsize
    return Machine(profile.cpus_per_task, memory_bytes, (gpu_bytes,) * profile.gpus_per_task, "the profile")


@dataclass(frozen=True)
class _Array:
    profile: Profile
    jobs: list[Job]
    seconds: list[float]  # of each job
    slots: int  # of each job


def _divide(share: Share, planned: list[Run], profile: Profile, survey: Survey, limit: int) -> _Array:
    """`planned` includes the finished runs, so that a resumed run gets the threads that it had."""
    machine = _machine(profile)
    if profile.tasks > 1:
        slots, threads = 1, profile.threads or profile.cpus_per_task
    else:
        plan = plan_slots(machine, planned, None, profile.runs_per_gpu, profile.threads)
        slots, threads = len(plan), plan[0].threads
    gpu_share = min(1, profile.gpus_per_task / slots)
    seconds = [estimated_seconds(run, threads, gpu_share, profile.tasks) for run in share.runs]
    wanted = math.ceil(min(sum(seconds) / JOB_SECONDS, len(seconds)) / slots)
    # A job takes any number of runs, so one array is always enough, and array_parallelism bounds them all.
    hands = deal(seconds, min(profile.jobs or min(wanted, MOST_JOBS), len(seconds), limit), slots)
    jobs = []
    for hand in hands:
        runs = [share.runs[index] for index in hand]
        contents = {run.path: survey.stamp(run.path, FAILURE) for run in runs}
        jobs.append(Job(replace(share, runs=runs, threads=threads), contents, profile.cpus_per_task))
    lengths = [max(seconds[hand[0]], sum(seconds[index] for index in hand) / slots) for hand in hands]
    return _Array(profile, jobs, lengths, slots)


def _array_limit(dry_run: bool) -> int:
    with suppress(scheduler.SlurmError) if dry_run else nullcontext():
        return scheduler.array_limit()
    return scheduler.DEFAULT_ARRAY_LIMIT


def _single_task(profile: Profile) -> Profile:
    """The profile cut down to one of its tasks."""
    gpus = ":".join([*profile.gpus.split(":")[:-1], str(profile.gpus_per_task)])
    sbatch = {key: value for key, value in profile.sbatch.items() if key != "gres" or not profile.gpus_per_task}
    changes = {"devices": 1, "nodes": 1, "cpus": profile.cpus_per_task, "gpus": gpus, "sbatch": sbatch}
    return profile.model_copy(update=changes)


def submit(
    name: str | PathLike[str],
    cluster: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    dry_run: bool = False,
    wait: bool = False,
    devices: int | None = None,
    nodes: int | None = None,
    threads: int | None = None,
    wandb: str | None = None,
    wandb_entity: str | None = None,
    checkpoint_seconds: float = Options.checkpoint_seconds,
) -> Submission:
    """Submit the runs of a sweep that are neither done nor in a live job, failed ones included.

    `cluster` is a profile's file, whose `devices`, `nodes` and `threads` the arguments override.
    """
    profile = load_profile(cluster, devices=devices, nodes=nodes, threads=threads)
    grid = load_sweep(name)
    folder, spread = sweep_folder(grid, out), Spread(profile.devices, profile.nodes)
    ledger, result = ledger_of(folder), Submission(folder, len(grid.runs))
    planned, options = by_spread(grid.runs, spread), Options(grid.keep_weights, checkpoint_seconds)
    profiles = {group: profile if group == spread else _single_task(profile) for group in planned}
    # Whatever can be refused is refused before anything is written.
    for group, runs in by_spread(missing_runs(grid, Survey(folder)), spread).items():
        _machine(profiles[group]).check(runs, group.size)
    tracking, limit = choose_tracking(wandb, wandb_entity, group=grid.name), _array_limit(dry_run)
    try:
        with nullcontext() if dry_run else ledger.lock():
            jobs, survey = ledger.jobs(), Survey(folder)
            held, missing = held_by(jobs, survey), missing_runs(grid, survey)
            wanted = [run for run in missing if run.path not in held]
            result.already_done, result.already_queued = result.runs - len(missing), len(missing) - len(wanted)
            for group, runs in by_spread(wanted, spread).items():
                share = Share(
                    runs=runs,
                    out=folder.resolve(),
                    options=options,
                    threads=1,
                    runs_per_gpu=profile.runs_per_gpu,
                    spread=group,
                )
                array = _divide(share, planned[group], profiles[group], survey, limit)
                _count(array, runs, grid.keep_weights, result)
                if dry_run:
                    result.scripts.append(
                        script_text(array.profile, *ledger.next_submission(grid.name), len(array.jobs))
                    )
                else:
                    contents = [job.contents for job in array.jobs]
                    tracked = [replace(job, tracking=tracking) for job in array.jobs]
                    result.job_ids += ledger.submit(array.profile, grid.name, tracked, contents)
    except Refused as refusal:
        raise InputError(str(refusal)) from None
    if not dry_run:
        write_manifest(grid, folder)
        result.status = follow(folder) if wait else None
    return result


def _count(array: _Array, runs: list[Run], keep_weights: bool, result: Submission) -> None:
    profile, task_hours = array.profile, array.profile.tasks * sum(array.seconds) / 3600
    result.to_submit += len(runs)
    result.jobs += len(array.jobs)
    result.cpu_hours += task_hours * profile.cpus_per_task
    result.gpu_hours += task_hours * profile.gpus_per_task
    result.longest_job_hours = max(result.longest_job_hours, max(array.seconds) / 3600)
    result.disk_bytes += disk_needed(runs, keep_weights, array.slots * len(array.jobs))
