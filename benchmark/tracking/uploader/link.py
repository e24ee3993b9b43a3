"""The uploader's side of the link to the process that started it."""

import json
import os
import sys
import time
from pathlib import Path
from typing import Any, NoReturn

from hypercube_bench.benchmark.tracking.process import STOP, kill_descendants

SCRATCH = Path(sys.argv[1])
_FIRST_FOLDER, _FIRST_ENVIRONMENT = Path.cwd(), dict(os.environ)


def tell(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def reason(error: BaseException) -> str:
    """One short sentence. A server's error may be a whole web page, and may quote the request."""
    text = " ".join(str(error).split()) or type(error).__name__
    # wandb blames its own service when that is still waiting for the server.
    if "did not respond in time" in text:
        return "The server did not answer."
    if key := os.getenv("WANDB_API_KEY"):
        text = text.replace(key, "<key>")
    return text[:400].rstrip(".") + "."


def stopped_within(seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not (SCRATCH / STOP).exists():
        if time.monotonic() >= deadline:
            return False
        time.sleep(0.05)
    return True


def start_afresh() -> NoReturn:
    """Run the job again with a new client. Nothing is lost: the files and the server hold all the state."""
    kill_descendants(os.getpid())
    os.chdir(_FIRST_FOLDER)
    os.execve(sys.executable, sys.orig_argv, _FIRST_ENVIRONMENT)
