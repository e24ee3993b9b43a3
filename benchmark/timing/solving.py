"""The time to solve a table, which depends on the seed far more than the time of a step does."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from hypercube_bench.benchmark.speedups.cases import times_to
from hypercube_bench.benchmark.timing.features import Row

SEEDS = 5
# Task, fraction, model, the percentage to reach, and settings.
CASES: list[tuple[str, float, str, int, dict[str, Any]]] = [
    ("s5", 0.3, "hypercube", 100, {}),
    ("s5", 0.3, "hypercube", 100, {"width": 32}),
    ("s5", 0.3, "closure", 100, {}),
    ("s6", 0.01, "closure", 100, {}),
    ("add:997", 0.01, "closure", 100, {}),
    ("add", 0.5, "transformer", 95, {"recipe": "fast"}),
    ("add", 0.5, "transformer", 95, {"recipe": "paper", "max_steps": 10_000}),
    ("add:499", 0.12, "hypercube", 100, {"band": 2, "max_steps": 100}),
    ("s6", 0.12, "hypercube", 100, {"width": 32, "max_steps": 100}),
    ("add:997", 0.12, "hypercube", 100, {"band": 1, "max_steps": 100}),
]


def measure_solving(_: Path) -> Iterator[Row]:
    for task, fraction, model, percent, settings in CASES:
        row = {"task": task, "fraction": fraction, "model": model, "settings": settings, "to": f"{percent}%"}
        times = times_to(percent, task, fraction, model, settings, SEEDS)
        for unit, taken in zip(("steps", "seconds"), times, strict=True):
            row |= {f"median {unit}": median(taken), f"worst {unit}": max(taken)}
        yield row
