"""Sending many runs at a time, each by one process only."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from filelock import FileLock, Timeout

from hypercube_bench.benchmark.tracking.content import Ended, Subject
from hypercube_bench.benchmark.tracking.target import Tracking
from hypercube_bench.benchmark.tracking.uploader.client import Writer
from hypercube_bench.benchmark.tracking.uploader.link import reason
from hypercube_bench.benchmark.tracking.uploader.stores import OfflineFolders, Server, digests_of

# A run spends most of its time waiting for half a dozen requests in turn.
AT_ONCE = 32
# How long to wait for another job to send a run that has ended.
LOCK_SECONDS = 15


class Sender:
    def __init__(self, tracking: Tracking, store: Server | OfflineFolders) -> None:
        self.tracking, self.store = tracking, store
        self.open: dict[str, tuple[Writer, ExitStack]] = {}
        self.problems: dict[str, str] = {}

    def _writer(self, subject: Subject, lock_seconds: float) -> Writer:
        """Raises Timeout if another process is writing the run: two writers would repeat its steps."""
        if subject.id not in self.open:
            with ExitStack() as held:
                lock = FileLock(subject.folder / ".wandb-lock", timeout=lock_seconds, thread_local=False)
                try:
                    held.enter_context(lock)
                except Timeout:
                    raise
                except OSError:
                    pass  # nobody trains in a read-only folder
                writer = Writer(self.tracking, subject)
                held.callback(shutil.rmtree, writer.run.settings.sync_dir, ignore_errors=True)
                self.open[subject.id] = writer, held.pop_all()
        return self.open[subject.id][0]

    def show_progress(self, subject: Subject) -> bool:
        """False if that is another job's business for now."""
        with suppress(Timeout):
            self._writer(subject, lock_seconds=0).show_progress()
            return True
        return False

    def leave_unfinished(self) -> None:
        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(Writer.leave_unfinished, [writer for writer, _ in self.open.values()]))

    def _send_one(self, run: Ended) -> None:
        try:
            self.store.keep(self._writer(run.subject, LOCK_SECONDS), run)
        except Timeout:
            self.problems[run.subject.id] = f"{run.subject.name} is being sent by another process."
        except Exception as error:
            self.problems[run.subject.id] = f"{run.subject.name}: {reason(error)}"
        finally:
            if run.subject.id in self.open:
                self.open.pop(run.subject.id)[1].close()

    def send(self, runs: list[Ended], report: Callable[[int], None] = lambda _: None) -> int:
        """Send those that the store lacks, and return their number. `problems` notes any that did not arrive."""
        lacking = self.store.lacks(digests_of(runs)) | self.open.keys()
        due = [run for run in runs if run.subject.id in lacking]
        for run in runs:
            self.problems.pop(run.subject.id, None)
        pool = ThreadPoolExecutor(AT_ONCE)
        try:
            for count, (run, _) in enumerate(zip(due, pool.map(self._send_one, due), strict=True), start=1):
                report(len(runs) - len(due) + count)
                if run.subject.id in self.problems:
                    # Raises if the server has gone, or each further run would wait for it in vain.
                    self.store.lacks(digests_of([run]))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        sent = {run.subject.id: run for run in due if run.subject.id not in self.problems}
        for run_id in self.store.lost(digests_of(sent.values())):
            self.problems[run_id] = f"{sent[run_id].subject.name} was sent and did not arrive."
        return len(due)

    def trouble(self) -> str | None:
        if not self.problems:
            return None
        more = f" {len(self.problems) - 1} more failed too." if len(self.problems) > 1 else ""
        return next(iter(self.problems.values())) + more
