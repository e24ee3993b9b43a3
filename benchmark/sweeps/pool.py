"""Working through runs with one worker process for each slot of a machine."""

import os
import signal
import subprocess
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Pipe, wait
from pathlib import Path

from hypercube_bench.benchmark.runs.execute import fail_unless_done
from hypercube_bench.benchmark.runs.machine import Machine, memory_needed
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.processes import module_command, python_environment
from hypercube_bench.benchmark.runs.signals import Interrupted, noting_signals
from hypercube_bench.benchmark.runs.spec import Run

# A run whose worker dies this many times has failed.
ATTEMPTS = 3
RUNS_PER_GPU = 4
# Of the host's memory, for a process with CUDA's libraries loaded.
GPU_PROCESS_BYTES = 2 * 10**9
# Smaller steps gain little from threads.
FLOP_WORTH_THREADS = 2e9


@dataclass(frozen=True)
class Slot:
    threads: int
    gpu: str | None = None

    def environment(self) -> dict[str, str]:
        return python_environment(self.threads) | ({} if self.gpu is None else {"CUDA_VISIBLE_DEVICES": self.gpu})


def plan_slots(
    machine: Machine, runs: list[Run], workers: int | None, runs_per_gpu: int = RUNS_PER_GPU, threads: int | None = None
) -> list[Slot]:
    """Share the cores and GPUs among as many workers as fit in memory.

    The number of threads decides the order of sums. It is 1 on any machine, so that results agree exactly, unless
    runs are large and cores are left over. To find it, pass the whole sweep, so that a resumed run gets what it had.
    """
    gpus = len(machine.gpu_memory_bytes) if any(map(machine.uses_gpu, runs)) else 0
    if workers is None:
        largest = max(map(memory_needed, runs))
        if gpus:
            on_gpus = gpus * min(runs_per_gpu, min(machine.gpu_memory_bytes) // largest)
            workers = min(on_gpus, machine.memory_bytes // GPU_PROCESS_BYTES)
        else:
            workers = min(machine.cores // (threads or 1), machine.memory_bytes // largest)
    workers = max(1, min(workers, len(runs)))
    if threads is None:
        is_large = any(run.cost.flop_per_step >= FLOP_WORTH_THREADS for run in runs)
        threads = max(1, machine.cores // workers) if is_large else 1
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    names = visible if len(visible) >= gpus and all(visible) else [str(index) for index in range(gpus)]
    return [Slot(threads, names[index % gpus] if gpus else None) for index in range(workers)]


class _Worker:
    def __init__(self, slot: Slot) -> None:
        self.slot = slot
        self.connection, far_end = Pipe()
        with far_end:
            self.process = subprocess.Popen(
                module_command("hypercube_bench.benchmark.sweeps.worker", str(far_end.fileno())),
                stdin=subprocess.PIPE,
                stdout=2,  # a model's own prints must not mix with the command's output
                pass_fds=[far_end.fileno()],
                env=slot.environment(),
            )

    def fileno(self) -> int:
        return self.connection.fileno()

    def outcome(self) -> tuple[str, str]:
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            status = self.close()
            if status == -signal.SIGKILL:
                return "died", "was killed, as happens when memory runs out,"
            return "died", f"ended by {signal.Signals(-status).name}" if status < 0 else f"exited with {status}"

    def close(self) -> int:
        """Wait for the worker, which saves a checkpoint first if it is in a run."""
        self.connection.close()
        self.process.communicate()
        return self.process.returncode


def work_through(
    runs: list[Run], out: Path, options: Options, slots: list[Slot], finished: Callable[[Run, str | None], None]
) -> None:
    """Finish every run, in the order given, calling `finished` with each and its failure, if any.

    A run that another process holds is passed over, and waited for at the end. INT or TERM saves checkpoints and
    raises Interrupted.
    """
    waiting = deque((run, False) for run in runs)
    unused, idle, deaths = list(slots), list[_Worker](), Counter[str]()
    busy: dict[_Worker, Run] = {}
    with noting_signals() as signals:
        try:
            while (waiting or busy) and not signals:
                while waiting and (idle or unused):
                    worker = idle.pop() if idle else _Worker(unused.pop(0))
                    busy[worker], wait_for_lock = waiting.popleft()
                    with suppress(ConnectionError):  # a dead worker is noticed below
                        worker.connection.send((busy[worker], out, options, wait_for_lock))
                ready: list[_Worker] = wait(list(busy), timeout=0.2)  # type: ignore[arg-type, assignment]
                for worker in ready:
                    run, (outcome, message) = busy.pop(worker), worker.outcome()
                    if outcome == "died":
                        unused.append(worker.slot)
                        deaths[run.path] += not signals
                        if deaths[run.path] < ATTEMPTS:
                            waiting.appendleft((run, False))
                        else:
                            reason = f"its worker {message} {ATTEMPTS} times"
                            finished(run, fail_unless_done(run, out, options, reason))
                        continue
                    idle.append(worker)
                    if outcome == "busy":
                        waiting.append((run, True))
                    else:
                        finished(run, message or None)
        finally:
            for worker in (*busy, *idle):
                worker.process.terminate()
            for worker in (*busy, *idle):
                worker.close()
        if signals:
            raise Interrupted(signals[0])
