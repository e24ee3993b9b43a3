"""The job behind `mirrored`: watching run folders until told to stop."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from hypercube_bench.benchmark.runs.records import Record, read_record
from hypercube_bench.benchmark.runs.store import RunFolder
from hypercube_bench.benchmark.tracking.claims import WANDB_FOLDER
from hypercube_bench.benchmark.tracking.content import Ended, Subject, task_complexities
from hypercube_bench.benchmark.tracking.target import Tracking
from hypercube_bench.benchmark.tracking.uploader.access import check_access
from hypercube_bench.benchmark.tracking.uploader.client import start_client
from hypercube_bench.benchmark.tracking.uploader.link import start_afresh, stopped_within
from hypercube_bench.benchmark.tracking.uploader.sending import Sender
from hypercube_bench.benchmark.tracking.uploader.stores import OfflineFolders, Server
from hypercube_bench.tasks.errors import InputError

POLL_SECONDS = 0.5
# Looking through the folders for t seconds is followed by at least this many times t of rest.
REST_PER_LOOK = 20
RETRY_SECONDS = 5


def _latest_news(folder: RunFolder) -> tuple[Path, int] | None:
    """The file that says where a run stands, and when it was written."""
    for path in (folder.record, folder.failure, folder.curves):
        with suppress(FileNotFoundError):
            return path, path.stat().st_mtime_ns
    return None


class _Follower:
    def __init__(self, sender: Sender, out: Path, subjects: list[Subject]) -> None:
        self.sender, self.out = sender, out
        self.watched = {subject.folder: subject for subject in subjects}
        self.seen: dict[Path, tuple[Path, int]] = {}
        self.ended: dict[Path, tuple[Subject, Record]] = {}
        self.complexities: dict[str, dict[str, Any]] = {}

    def look(self) -> list[tuple[Subject, tuple[Path, int]]]:
        return [
            (subject, news)
            for folder, subject in self.watched.items()
            if (news := _latest_news(RunFolder(folder))) and news != self.seen.get(folder)
        ]

    def pass_on(self, changes: list[tuple[Subject, tuple[Path, int]]], live: bool) -> None:
        fresh = {}
        for subject, news in changes:
            folder = RunFolder(subject.folder)
            if news[0] == folder.curves:
                self.ended.pop(folder.path, None)
                if live and not self.sender.show_progress(subject):
                    continue
            else:
                # A failure's record goes when the run is tried again.
                with suppress(FileNotFoundError):
                    fresh[folder.path] = subject, read_record(news[0])
                if news[0] == folder.record:
                    del self.watched[folder.path]
            self.seen[folder.path] = news
        if fresh:
            self._send(fresh)

    def _send(self, fresh: dict[Path, tuple[Subject, Record]]) -> None:
        before = self.complexities
        if not self.ended or any(subject.kind == "complexity" for subject, _ in fresh.values()):
            # Another run's damaged record is no reason to hold these back.
            with suppress(InputError, FileNotFoundError):
                self.complexities = task_complexities(self.out)
        self.ended |= fresh
        due = fresh if self.complexities == before else self.ended
        self.sender.send([Ended.of(subject, record, self.complexities) for subject, record in due.values()])

    def until_stopped(self, online: bool) -> None:
        stopping = False
        while True:
            began = time.monotonic()
            changes = self.look()
            rest = max(POLL_SECONDS, REST_PER_LOOK * (time.monotonic() - began))
            self.pass_on(changes, live=online)
            if stopping:
                return self.sender.leave_unfinished()
            stopping = stopped_within(rest)


def follow(tracking: Tracking, out: Path, subjects: list[Subject]) -> str | None:
    """Returns why something is left for `hypercube sync`, if anything is."""
    mode = check_access(tracking)
    if mode == "disabled":
        return None
    offline = OfflineFolders(Path(os.getenv("WANDB_DIR") or out).absolute() / WANDB_FOLDER)
    try:
        start_client()
        sender = Sender(tracking, Server(tracking) if mode == "online" else offline)
        _Follower(sender, out, subjects).until_stopped(mode == "online")
    except Exception:
        if stopped_within(RETRY_SECONDS):
            raise
        start_afresh()
    return sender.trouble() if mode == "online" else "It is offline here, and sync needs WANDB_MODE=online."
