"""Mirroring runs while they are carried out."""

import math
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from subprocess import TimeoutExpired

from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.tracking.claims import claim
from hypercube_bench.benchmark.tracking.content import Subject
from hypercube_bench.benchmark.tracking.process import Uploader, uploader
from hypercube_bench.benchmark.tracking.target import Tracking
from hypercube_bench.tasks.errors import InputError

GRACE_SECONDS = 5.0


def _grace_seconds() -> float:
    with suppress(KeyError, ValueError):
        if 0 < (seconds := float(os.environ["WANDB_FINISH_TIMEOUT"])) < math.inf:
            return seconds
    return GRACE_SECONDS


def _what_is_left(follower: Uploader) -> str | None:
    try:
        return follower.stop(_grace_seconds())
    except TimeoutExpired:
        return "The server did not take everything in time."
    except (InputError, OSError) as error:
        return str(error)


@contextmanager
def mirrored(tracking: Tracking | None, out: Path, runs: Sequence[Run]) -> Iterator[None]:
    """Mirror these runs' folders while the block works on them. Leaving waits a few seconds at most."""
    if tracking is None or not runs:
        yield
        return
    follower = left = None
    with ExitStack() as stack:
        try:
            groups = claim(tracking, out, (run.path for run in runs))
            place = out.absolute()
            subjects = [Subject.planned(run, place, groups[run.path]) for run in runs]
            follower = stack.enter_context(uploader("following:follow", tracking, place, subjects))
        except (InputError, OSError) as error:
            left = str(error)
        try:
            yield
        finally:
            if left := _what_is_left(follower) if follower else left:
                command = shlex.join(["hypercube", "sync", str(out), "--wandb", str(tracking)])
                print(f"hypercube: W&B is not up to date. {left} To catch up: {command}", file=sys.stderr)
