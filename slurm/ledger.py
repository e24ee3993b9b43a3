"""The submissions made for one folder of work, and what became of their jobs.

Each has a folder, written before sbatch is called, and a job name of its own. Jobs are found and cancelled by that
name, never by a stored id, which SLURM may since have given to someone else.
"""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from hypercube_bench.slurm import scheduler
from hypercube_bench.slurm.journal import CANCELLED, Journal, write_json
from hypercube_bench.slurm.profile import Profile
from hypercube_bench.slurm.scheduler import QueuedJob
from hypercube_bench.slurm.task import Work

NAME, CONTENTS, IDS = "name.json", "contents.json", "ids.json"


@dataclass(frozen=True)
class Submitted:
    """One job. `contents` is whatever its submitter said that it holds."""

    folder: Path
    place: int
    contents: Any
    queued: QueuedJob | None
    cancelled: bool
    log: Path | None

    @property
    def is_live(self) -> bool:
        return self.queued is not None and not self.cancelled

    def mishap(self) -> str | None:
        """Why the job is gone, unless it finished or someone stopped it."""
        if self.queued or self.cancelled or not (self.log and self.log.exists()):
            return None
        state = Journal.read(self.folder, self.place).state
        if state not in ("unstarted", "working"):
            return None
        lines = self.log.read_text(errors="replace").splitlines()
        last_words = [line for line in lines if line.strip() and not line.startswith(("srun:", "submitit "))][-1:]
        what = "ended before its work began" if state == "unstarted" else "was lost and not requeued"
        return ": ".join([f"its job {what}", *last_words])


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _signature(folder: Path) -> str:
    return hashlib.sha256(bytes(folder)).hexdigest()[:10]


class Ledger:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    def lock(self) -> FileLock:
        """Hold it from looking at the jobs until submitting more."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / ".lock")

    def _numbered(self) -> list[Path]:
        return sorted(
            (path for path in self.folder.glob("*") if path.name.isdecimal()), key=lambda path: int(path.name)
        )

    def _names(self) -> dict[Path, str]:
        names = {folder: _read(folder / NAME) for folder in self._numbered() if (folder / NAME).exists()}
        # A copy of the folder has no claim on the jobs of the original.
        return {folder: name for folder, name in names.items() if name.endswith(_signature(folder))}

    def next_submission(self, title: str) -> tuple[Path, str]:
        """A new folder and job name."""
        folder = self.folder / str(max((int(path.name) for path in self._numbered()), default=0) + 1)
        words = re.sub(r"[^A-Za-z0-9]+", "_", title)[:24]
        return folder, f"{words}-{uuid.uuid4().hex[:6]}{_signature(folder)}"

    def submit(self, profile: Profile, title: str, works: Sequence[Work], contents: Sequence[Any]) -> list[str]:
        """One job for each piece of work, noted with its contents, which must suit JSON. Returns the jobs' ids."""
        from hypercube_bench.slurm.script import Refused, send

        folder, name = self.next_submission(title)
        folder.mkdir()
        write_json(folder / CONTENTS, contents)
        write_json(folder / NAME, name)
        try:
            ids = send(profile, folder, name, works)
        except Refused:
            shutil.rmtree(folder)
            raise
        except BaseException:
            # sbatch may have gone through, but those jobs would never get their work.
            (folder / CANCELLED).touch()
            raise
        write_json(folder / IDS, ids)
        return ids

    def jobs(self) -> list[Submitted]:
        """Oldest first. Raises SlurmError if SLURM does not answer, since silence says nothing about its jobs."""
        names = self._names()
        queue = {(job.name, job.place): job for job in scheduler.jobs_named(names.values())}
        found = []
        for folder, name in names.items():
            ids, cancelled = _read(folder / IDS) if (folder / IDS).exists() else None, (folder / CANCELLED).exists()
            for place, contents in enumerate(_read(folder / CONTENTS)):
                log = folder / f"{ids[place]}_0_log.out" if ids else None
                found.append(Submitted(folder, place, contents, queue.get((name, place)), cancelled, log))
        return found

    def cancel(self) -> int:
        """Returns how many jobs were cancelled."""
        if not self._names():
            return 0
        with self.lock():
            jobs = self.jobs()
            for folder, name in {job.folder: job.queued.name for job in jobs if job.queued}.items():
                (folder / CANCELLED).touch()
                scheduler.cancel_named(name)
        return sum(job.is_live for job in jobs)
