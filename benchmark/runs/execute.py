"""Carrying out one run in its folder: every command and every worker comes through here."""

import traceback
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from hypercube_bench.benchmark.errors import RunFailed
from hypercube_bench.benchmark.runs.machine import library_versions
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.runs.store import RunFolder, replacing, write_atomically

if TYPE_CHECKING:
    from hypercube_bench.benchmark.runs.fitting import Finished

# Named, not imported, since they need torch and a finished run does not.
WORK = {"train": "runs.training:train_model", "complexity": "structure.search:search_h_star"}


class TeamBroken(RunFailed):
    """One of a run's processes is gone. Nothing is recorded, since the run can go on from its checkpoint."""


def record_failure(run: Run, folder: RunFolder, reason: str, details: str) -> RunFailed:
    """The caller holds the folder's lock."""
    write_atomically(folder.error_log, details)
    folder.write_record(run, error=reason, versions=library_versions())
    return RunFailed(f"{run} failed: {reason} (see {folder.error_log})")


def fail_unless_done(run: Run, out: Path, options: Options, reason: str) -> str | None:
    """Record a failure that the run could not record itself. Returns its message."""
    folder = RunFolder(out / run.path)
    with folder.lock(wait=True):
        if folder.is_done(options.keep_weights):
            return None
        return str(record_failure(run, folder, reason, f"{run}: {reason}\n"))


def failure_reason(error: Exception) -> str:
    summary = str(error).strip().partition("\n")[0]
    if isinstance(error, FloatingPointError):
        return f"diverged: {summary}"
    # torch's CPU allocator raises a plain RuntimeError.
    if "MemoryError" in type(error).__name__ or "can't allocate memory" in summary:
        return f"out of memory: {summary}"
    return f"{type(error).__name__}: {summary}"


def compute(run: Run, folder: RunFolder, options: Options) -> "Finished":
    return resolve_name(f"hypercube_bench.benchmark.{WORK[run.kind]}")(run, folder, options)


def _run_and_store(run: Run, folder: RunFolder, options: Options) -> None:
    from safetensors.torch import save_model

    finished = (options.team.lead if options.team else compute)(run, folder, options)
    folder.write_curves(finished.curves)
    if options.keep_weights:
        folder.write_table(run.table)
        with replacing(folder.weights) as partial:
            save_model(finished.model, str(partial))
    folder.write_record(run, result=finished.result, hardware=finished.hardware, versions=library_versions())
    if not (options.keep_weights and run.kind == "train"):
        folder.checkpoint.unlink(missing_ok=True)


def execute(run: Run, out: Path, options: Options, wait: bool = True) -> RunFolder:
    """Finish the run unless it is finished already.

    Raises RunFailed once a failure is recorded, Interrupted once a checkpoint is saved, and filelock.Timeout if
    another process has the run and `wait` is false.
    """
    folder = RunFolder(out / run.path)
    with folder.lock(wait):
        if not folder.is_done(options.keep_weights):
            folder.failure.unlink(missing_ok=True)
            folder.error_log.unlink(missing_ok=True)
            try:
                _run_and_store(run, folder, options)
            except TeamBroken:
                raise
            except Exception as error:
                raise record_failure(run, folder, failure_reason(error), traceback.format_exc()) from error
    return folder
