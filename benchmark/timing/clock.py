"""Timing one thing."""

import time
from collections.abc import Callable
from statistics import median

import torch


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """The median of `repeats` calls, after one that warms caches and allocators."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        work()
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - began)
    return median(times[1:])
