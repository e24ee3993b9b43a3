"""From a profile to submitit's job script, and to sbatch."""

import io
import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import redirect_stderr
from functools import partial
from pathlib import Path
from typing import Any

from submitit import SlurmExecutor
from submitit.core.utils import FailedJobError
from submitit.helpers import clean_env

from hypercube_bench.slurm.profile import Profile
from hypercube_bench.slurm.scheduler import summary
from hypercube_bench.slurm.task import Work, run_task

# -P keeps the working directory, with whatever modules a user has there, off the import path.
PYTHON = f"{shlex.quote(sys.executable)} -P"
# sbatch lets its variables override a script. These may stand in where the profile is silent.
SITE_DEFAULTS = ("account", "partition", "qos", "reservation", "constraint", "wckey")


class Refused(ValueError):
    """A submission that SLURM does not accept."""


class _Executor(SlurmExecutor):
    @classmethod
    def affinity(cls) -> int:
        return 1  # a script can be shown where there is no SLURM


def _extend_import_path(folders: list[str]) -> None:
    sys.path += [folder for folder in folders if folder not in sys.path]


class _ImportPath:
    """Unpickled before the work, it lets a job find the submitter's own modules: last, so that they shadow nothing."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _extend_import_path, ([str(Path(folder).absolute()) for folder in sys.path],)


def _start(_: object, work: Work, folder: Path, warning_seconds: int) -> None:
    run_task(work, folder, warning_seconds)


def _executor(profile: Profile, folder: Path, name: str, jobs: int) -> SlurmExecutor:
    if re.search(r"[%\\]", str(folder)) or not str(folder).isprintable():
        raise Refused(f"SLURM cannot keep logs in {str(folder)!r}; choose a folder without %, \\ or line breaks.")
    # In a script's options a backslash is an escape, even between single quotes.
    options = {
        key: value.replace("\\", "\\\\") if isinstance(value, str) else value
        for key, value in profile.sbatch_options().items()
    }
    # srun does not inherit the job's CPUs in every version.
    srun = [f"--cpus-per-task={profile.cpus_per_task}", "--export=ALL", "--kill-on-bad-exit=1"]
    if profile.tasks > 1 and profile.gpus_per_task:
        srun.append("--gpu-bind=none")  # NCCL needs to see the other GPUs of its node
    parameters: dict[str, Any] = {
        "job_name": name,
        "time": None,
        "wckey": None,
        "signal_delay_s": profile.warning_seconds,
        "array_parallelism": profile.array_parallelism or jobs,
        "stderr_to_stdout": True,
        "additional_parameters": options | {"requeue": True},
        "srun_args": srun,
        # The script outlives TERM, so that its last line can still requeue a job that ran out of time.
        "setup": ["set -e", *profile.setup, "set +e", "trap : TERM"],
        "teardown": [f"{PYTHON} -m hypercube_bench.slurm.journal {shlex.quote(str(folder))} $?", ""],
    }
    executor = _Executor(folder, python=PYTHON, max_pickle_size_gb=float("inf"))
    executor.update_parameters(**parameters)
    return executor


def script_text(profile: Profile, folder: Path, name: str, jobs: int) -> str:
    """What `send` would submit. submitit has no public way to ask."""
    executor = _executor(profile, folder, name, jobs)
    executor.parameters["map_count"] = jobs if jobs > 1 else None
    return executor._make_submission_file_text(executor._submitit_command_str, "")


def send(profile: Profile, folder: Path, name: str, works: Sequence[Work]) -> list[str]:
    """Submit one job for each piece of work, as one array. Returns their ids."""
    executor = _executor(profile, folder, name, len(works))
    defaults = [f"SBATCH_{option.upper()}" for option in SITE_DEFAULTS if option not in profile.sbatch_options()]
    kept = {key: os.environ[key] for key in (*defaults, "SLURM_CONF", "SLURM_CONF_SERVER") if key in os.environ}
    try:
        # A submission from inside another job must not inherit its shape. submitit prints what it also raises.
        with clean_env(extra_names=["CUDA_VISIBLE_DEVICES"]), redirect_stderr(io.StringIO()):
            os.environ.update(kept)
            start = partial(_start, folder=folder, warning_seconds=profile.warning_seconds)
            jobs = executor.map_array(partial(start, _ImportPath()), works)
    except FailedJobError as error:
        raise Refused(f"sbatch refused the profile: {summary(str(error))}") from None
    return [job.job_id for job in jobs]
