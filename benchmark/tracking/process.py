"""The uploader's process, seen from outside. However wandb hangs, prints or dies in there, the caller goes on."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from hypercube_bench.tasks.errors import InputError

JOB, STOP = "job.pickle", "stop"
# Any other variable could merge our runs (WANDB_RUN_ID), redirect them (WANDB_SWEEP_ID) or add to what they upload.
HONOURED = {
    "WANDB_API_KEY",
    "WANDB_BASE_URL",
    "WANDB_CONFIG_DIR",
    "WANDB_CREDENTIALS_FILE",
    "WANDB_DIR",
    "WANDB_ENTITY",
    "WANDB_HTTP_PROXY",
    "WANDB_HTTP_TIMEOUT",
    "WANDB_HTTPS_PROXY",
    "WANDB_IDENTITY_TOKEN_FILE",
    "WANDB_INSECURE_DISABLE_SSL",
    "WANDB_MODE",
    "WANDB_NOTES",
    "WANDB_TAGS",
    "WANDB__EXTRA_HTTP_HEADERS",
    "WANDB__FILE_STREAM_TRANSMIT_INTERVAL",
}


def _environment(scratch: str) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name in HONOURED or not name.startswith("WANDB_")}
    own_folders = dict.fromkeys(("TMPDIR", "WANDB_CACHE_DIR", "WANDB_DATA_DIR"), scratch)
    # Left unset, the host and the container are looked up and uploaded.
    return kept | own_folders | {"WANDB_HOST": "", "WANDB_DOCKER": "", "WANDB_ERROR_REPORTING": "false"}


def kill_descendants(pid: int) -> None:
    """wandb's service starts a session of its own, so a signal to the process group would miss it."""
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                child.kill()
                if child.ppid() == os.getpid():
                    child.wait()


@dataclass(frozen=True)
class Uploader:
    process: subprocess.Popen[str]
    scratch: Path

    def answer(self, report: Callable[[int, str], None] | None = None) -> Any:
        """Wait for what the job returns. Raises InputError, or ConnectionError for any other failure."""
        for line in self.process.stdout or ():
            match json.loads(line):
                case {"progress": done} if report:
                    report(done, "")
                case {"answer": answer}:
                    return answer
                case {"refused": reason}:
                    raise InputError(reason)
                case {"failed": reason}:
                    raise ConnectionError(reason)
        raise ConnectionError(f"The W&B uploader ended early, with status {self.process.wait()}.")

    def stop(self, seconds: float) -> Any:
        """Ask the job to end, and return its answer. Raises TimeoutExpired if it takes longer."""
        (self.scratch / STOP).touch()
        self.process.wait(seconds)
        return self.answer()


@contextmanager
def uploader(job: str, *arguments: Any) -> Iterator[Uploader]:
    """Start `module:function` of the uploader package. On leaving, its processes and its files are gone."""
    with TemporaryDirectory(prefix="hypercube-", ignore_cleanup_errors=True) as scratch:
        Path(scratch, JOB).write_bytes(pickle.dumps((job, arguments)))
        with subprocess.Popen(
            # -P, so that no file in the working folder shadows a module.
            [sys.executable, "-P", "-m", f"{__package__}.uploader", scratch, str(os.getpid())],
            env=_environment(scratch),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            # Ctrl-C is for the work, after which the uploader still sends the last points.
            start_new_session=True,
        ) as process:
            try:
                yield Uploader(process, Path(scratch))
            finally:
                if process.poll() is None:
                    # Frozen first, or it could start its service between the two kills.
                    psutil.Process(process.pid).suspend()
                    kill_descendants(process.pid)
                    process.kill()
