"""Several processes on one run. The leader alone locks and writes; it tells the followers what to train."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import torch
import torch.distributed as distributed

from hypercube_bench.benchmark.errors import RunFailed
from hypercube_bench.benchmark.runs.execute import TeamBroken, compute, failure_reason
from hypercube_bench.benchmark.runs.machine import describe_hardware
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.processes import module_command, python_environment
from hypercube_bench.benchmark.runs.signals import Interrupted, noting_signals
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.runs.store import RunFolder

if TYPE_CHECKING:
    from hypercube_bench.benchmark.runs.fitting import Finished

Outcome = TypeVar("Outcome")
# Followers wait while the leader waits for a run that another process holds.
WAIT_FOR_ORDERS = timedelta(days=20)
# An error that all processes share, such as divergence, reaches them at the same step.
WAIT_FOR_SAME_ERROR = timedelta(seconds=60)


@dataclass(frozen=True)
class Terms:
    """What the processes of a team have in common. They meet through a file in `out`, which needs no free port."""

    size: int
    out: Path
    threads: int
    on_gpu: bool


class Team:
    def __init__(self, rank: int, size: int) -> None:
        self.rank, self.size = rank, size
        self.in_step = True
        # A group of its own, so that a message cannot be taken for one of a step's sums.
        self._messages = distributed.new_group(backend="gloo", timeout=WAIT_FOR_ORDERS)

    def from_leader(self, value: Any = None) -> Any:
        box = [value]
        distributed.broadcast_object_list(box, src=0, group=self._messages, device=torch.device("cpu"))
        return box[0]

    def maximum(self, *values: int) -> list[int]:
        """The largest of each value over the processes."""
        tensor = torch.tensor(values, dtype=torch.int64)
        distributed.all_reduce(tensor, distributed.ReduceOp.MAX, group=self._messages)
        return tensor.tolist()

    def _compute(self, run: Run, folder: RunFolder, options: Options) -> "Finished":
        try:
            return compute(run, folder, options)
        except Exception as error:
            try:
                distributed.monitored_barrier(self._messages, WAIT_FOR_SAME_ERROR)
            except RuntimeError:
                self.in_step = False
                raise TeamBroken(
                    f"{run} lost one of its processes ({failure_reason(error)}); the same command continues."
                ) from error
            raise

    def lead(self, run: Run, folder: RunFolder, options: Options) -> "Finished":
        # The leader may stop only where the followers do.
        with noting_signals() as signals:
            self.in_step = False
            try:
                self.from_leader(("run", (run, folder, options.keep_weights, options.checkpoint_seconds)))
            except RuntimeError as error:
                raise TeamBroken(f"{run} lost one of its processes; the same command continues.") from error
            self.in_step = True
            finished = self._compute(run, folder, options)
        if signals:
            raise Interrupted(signals[0])
        return finished

    def follow(self) -> Any:
        """Take part in the leader's runs, then end as the leader did."""
        while (message := self.from_leader())[0] == "run":
            run, folder, keep_weights, checkpoint_seconds = message[1]
            try:
                self._compute(run, folder, Options(keep_weights, checkpoint_seconds, team=self))
            except TeamBroken:
                raise
            except (Exception, Interrupted):
                continue  # the leader met the same, and decides what follows
        if message[0] == "raise":
            raise message[1]
        return message[1]


@contextmanager
def _joined(terms: Terms, meeting: str, rank: int, place_on_node: int) -> Iterator[Team]:
    if terms.on_gpu:
        torch.cuda.set_device(place_on_node % torch.cuda.device_count())
    terms.out.mkdir(parents=True, exist_ok=True)
    file = terms.out / f".meeting-{meeting}"
    backend = "cpu:gloo,cuda:nccl" if terms.on_gpu else "gloo"
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        store = distributed.FileStore(str(file), terms.size)
        distributed.init_process_group(backend, store=store, rank=rank, world_size=terms.size)
        stack.callback(distributed.destroy_process_group)
        team = Team(rank, terms.size)
        torch.set_num_threads(team.from_leader(terms.threads))
        # Each process updates its own copy of the weights, so they must all round alike.
        hardware = describe_hardware("cuda" if terms.on_gpu else "cpu", "")
        kind = hardware["gpu"] or hardware["cpu"]
        if team.maximum(kind != team.from_leader(kind))[0]:
            raise RunFailed(f"The processes of one run are not all on a {kind}; choose nodes with a constraint.")
        yield team


@contextmanager
def _local_followers(terms: Terms, meeting: str) -> Iterator[None]:
    with ExitStack() as stack:
        for rank in range(1, terms.size):
            follower = subprocess.Popen(
                module_command(__name__),
                stdin=subprocess.PIPE,
                stdout=2,
                env=python_environment(terms.threads),
                start_new_session=True,  # out of Ctrl-C's reach: the leader says when to stop
            )
            stack.enter_context(follower).stdin.write(pickle.dumps((terms, meeting, rank)))  # type: ignore[union-attr]
            follower.stdin.flush()  # type: ignore[union-attr]
        yield


_srun_meetings = iter(range(sys.maxsize))


def as_team(terms: Terms, rank: int | None, lead: Callable[[Team], Outcome]) -> Outcome:
    """Call `lead` in the leader while the others follow. Each process gets its value.

    `rank` is this process's if srun started them all. Otherwise this one leads, and starts the rest.
    """
    with ExitStack() as stack:
        if rank is None:
            meeting, place_on_node = uuid.uuid4().hex, 0
            stack.enter_context(_local_followers(terms, meeting))
        else:
            # No file left by a killed team may bear the same name.
            step = (
                os.environ.get(f"SLURM_{key}", "0") for key in ("JOB_ID", "RESTART_COUNT", "STEP_ID", "SRUN_COMM_PORT")
            )
            meeting, place_on_node = "-".join([*step, str(next(_srun_meetings))]), int(os.environ["SLURM_LOCALID"])
        if rank:
            stack.enter_context(noting_signals())
            return stack.enter_context(_joined(terms, meeting, rank, place_on_node)).follow()
        stack.callback((terms.out / f".meeting-{meeting}").unlink, missing_ok=True)
        team = stack.enter_context(_joined(terms, meeting, 0, place_on_node))
        try:
            outcome = lead(team)
        except (RunFailed, KeyboardInterrupt) as error:
            if team.in_step:
                team.from_leader(("raise", error))
            raise
        team.from_leader(("return", outcome))
        return outcome


def _follow_parent() -> None:
    terms, meeting, rank = pickle.load(sys.stdin.buffer)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)

    def end_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    with _joined(terms, meeting, rank, rank) as team:
        team.follow()


if __name__ == "__main__":
    try:
        _follow_parent()
    except TeamBroken as error:
        print(error, file=sys.stderr, flush=True)
    except (RunFailed, KeyboardInterrupt):
        pass  # the leader reports it
    os._exit(0)
