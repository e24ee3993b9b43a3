"""How long runs will take, and dividing them evenly among jobs. Estimates never affect a result."""

import heapq
from collections.abc import Sequence

from hypercube_bench.benchmark.runs.spec import Run

SECONDS_PER_RUN = 0.03
SECONDS_PER_STEP = 1.5e-3
# The precision "auto" is counted at float32's rate, since a login node does not know the cluster's processors.
CORE_FLOPS = {"bfloat16": 250e9, "float32": 80e9, "auto": 80e9}
GPU_FLOPS = 10e12


def estimated_seconds(run: Run, threads: int = 1, gpu_share: float = 0, processes: int = 1) -> float:
    settings, cost = run.entry.settings, run.cost
    on_gpu = gpu_share and settings.device != "cpu"
    rate = processes * (gpu_share * GPU_FLOPS if on_gpu else threads * CORE_FLOPS[settings.precision])
    return SECONDS_PER_RUN + cost.typical_steps * (SECONDS_PER_STEP + cost.flop_per_step / rate)


def deal(seconds: Sequence[float], jobs: int, slots: int) -> list[list[int]]:
    """The indices that each job gets. Longest first, each goes to the slot with the least so far."""
    hands: list[list[int]] = [[] for _ in range(jobs)]
    loads = [(0.0, slot, job) for slot in range(slots) for job in range(jobs)]
    for index in sorted(range(len(seconds)), key=seconds.__getitem__, reverse=True):
        load, slot, job = loads[0]
        hands[job].append(index)
        heapq.heapreplace(loads, (load + seconds[index], slot, job))
    return hands
