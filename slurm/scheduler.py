"""Questions and orders to SLURM. None needs accounting, which many clusters lack."""

import os
import re
import subprocess
from collections.abc import Collection
from typing import NamedTuple

DEFAULT_ARRAY_LIMIT = 1001


class SlurmError(OSError):
    """SLURM is absent or did not answer."""


class QueuedJob(NamedTuple):
    id: str
    place: int  # in its array
    state: str
    reason: str
    name: str


def summary(complaint: str) -> str:
    """A SLURM command's errors on one line."""
    return "; ".join(dict.fromkeys(re.findall(r"(?m)^\w+: (?:error: |fatal: )?(.+)", complaint))) or complaint.strip()


def _ask(*command: str) -> str:
    # Defaults such as SQUEUE_PARTITION would hide jobs, and a hidden job would be submitted again.
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        raise SlurmError(f"There is no {command[0]} here; use a login node of the cluster.") from None
    except subprocess.CalledProcessError as error:
        raise SlurmError(f"{command[0]} failed: {summary(error.stderr)}") from None


def _queue(selection: str) -> list[QueuedJob]:
    lines = _ask("squeue", "--noheader", "--all", "--array", "--format=%i|%K|%T|%r|%j", selection).splitlines()
    rows = (line.split("|", 4) for line in lines)
    return [QueuedJob(job, int(place) if place.isdecimal() else 0, *rest) for job, place, *rest in rows]


def jobs_named(names: Collection[str]) -> list[QueuedJob]:
    """Those that have not ended."""
    return _queue(f"--name={','.join(names)}") if names else []


def cancel_named(name: str) -> None:
    _ask("scancel", f"--name={name}")


def own_job_id() -> str:
    # An array's last job has the id of the whole array, so the bare id would address all of them.
    array = os.environ.get("SLURM_ARRAY_JOB_ID")
    return f"{array}_{os.environ['SLURM_ARRAY_TASK_ID']}" if array else os.environ["SLURM_JOB_ID"]


def own_job() -> QueuedJob | None:
    return next(iter(_queue(f"--jobs={own_job_id()}")), None)


def requeue_own_job() -> None:
    _ask("scontrol", "requeue", own_job_id())


def array_limit() -> int:
    """The most jobs that one submission may hold."""
    limits = re.findall(r"(?:MaxArraySize\s*= |max_array_tasks=)(\d+)", _ask("scontrol", "show", "config"))
    return max(1, min(map(int, limits), default=DEFAULT_ARRAY_LIMIT))
