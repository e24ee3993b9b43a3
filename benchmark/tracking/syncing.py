"""Uploading whatever W&B lacks of a folder."""

import os
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from hypercube_bench.benchmark.progress import progress_bar
from hypercube_bench.benchmark.runs.records import Record
from hypercube_bench.benchmark.runs.store import stored_records
from hypercube_bench.benchmark.tracking.claims import claim, read_claims
from hypercube_bench.benchmark.tracking.comparisons import compare
from hypercube_bench.benchmark.tracking.content import Ended, Subject, task_complexities
from hypercube_bench.benchmark.tracking.process import uploader
from hypercube_bench.benchmark.tracking.target import Tracking, parse_target
from hypercube_bench.tasks.errors import InputError


@dataclass(frozen=True)
class SyncResult:
    """`uploaded` of the folder's `runs` were missing or out of date in `project`."""

    project: str
    runs: int
    uploaded: int
    leaderboard_uploaded: bool


def _target(project: str | None, entity: str | None, folder: Path, outs: list[Path]) -> Tracking:
    if project is not None:
        return parse_target(project, entity)
    remembered = {Tracking(found.project, found.entity) for out in outs for found in read_claims(out)}
    if len(remembered) == 1:
        (only,) = remembered
        return parse_target(only.project, entity or only.entity)
    if default := os.getenv("WANDB_PROJECT"):
        return parse_target(default, entity)
    if remembered:
        choices = ", ".join(sorted(map(str, remembered)))
        raise InputError(f"The runs in {folder} went to several W&B projects; give --wandb with one of {choices}.")
    raise InputError(f"The runs in {folder} were not started with --wandb; give --wandb PROJECT.")


def sync(folder: str | PathLike[str], project: str | None = None, entity: str | None = None) -> SyncResult:
    """Upload what W&B lacks of the runs at any depth below the folder, with their leaderboard and its charts.

    The project defaults to the one that the runs were started with, and then to WANDB_PROJECT. Raises InputError
    for a bad request, and ConnectionError if the server does not take everything; the same call then continues.
    """
    place = Path(folder).resolve()
    by_out: dict[Path, dict[str, Record]] = defaultdict(dict)
    for path, record in stored_records(place):
        by_out[path.parent.parent][f"{path.parent.name}/{path.name}"] = record
    if not by_out:
        raise InputError(f"{folder} holds no finished run; give the folder that train or sweep wrote to.")
    tracking = _target(project, entity, Path(folder), list(by_out))
    complexities = task_complexities(place)
    runs: dict[str, Ended] = {}
    for out, records in by_out.items():
        groups = claim(tracking, out, records)
        for run_path, record in records.items():
            run = Ended.of(Subject.stored(record, out / run_path, groups[run_path]), record, complexities)
            # A run may be stored twice. As on the leaderboard, the first result counts.
            if run.finished > runs.setdefault(run.subject.id, run).finished:
                runs[run.subject.id] = run
    all_groups = {run.subject.group for run in runs.values()}
    comparisons = compare(place, all_groups.pop() if len(all_groups) == 1 else place.name)
    with (
        uploader("catching_up:catch_up", tracking, list(runs.values()), comparisons) as job,
        progress_bar(f"sync to {tracking}", len(runs)) as report,
    ):
        return SyncResult(runs=len(runs), **job.answer(report))
