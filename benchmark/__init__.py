"""The benchmark from Python. Each command of `hypercube` is a function here, imported when first used."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hypercube_bench.benchmark.completion.fill import complete
    from hypercube_bench.benchmark.errors import RunFailed
    from hypercube_bench.benchmark.listing import models, tasks
    from hypercube_bench.benchmark.reporting.build import report
    from hypercube_bench.benchmark.runs.packing import pack
    from hypercube_bench.benchmark.runs.single import load_model, train
    from hypercube_bench.benchmark.scores.frames import load_complexities, load_curves, load_runs, load_starts
    from hypercube_bench.benchmark.scores.ranking import leaderboard
    from hypercube_bench.benchmark.structure.analysis import analyze
    from hypercube_bench.benchmark.structure.h_star import complexity
    from hypercube_bench.benchmark.sweeps.cluster import submit
    from hypercube_bench.benchmark.sweeps.launch import sweep
    from hypercube_bench.benchmark.sweeps.status import cancel, status
    from hypercube_bench.benchmark.timing.headline import speed
    from hypercube_bench.benchmark.tracking.syncing import sync
    from hypercube_bench.tasks.errors import InputError
    from hypercube_bench.tasks.load import load_table as table

__all__ = [
    "InputError",
    "RunFailed",
    "analyze",
    "cancel",
    "complete",
    "complexity",
    "leaderboard",
    "load_complexities",
    "load_curves",
    "load_model",
    "load_runs",
    "load_starts",
    "models",
    "pack",
    "report",
    "speed",
    "status",
    "submit",
    "sweep",
    "sync",
    "table",
    "tasks",
    "train",
]

_HOMES = {
    "InputError": "tasks.errors:InputError",
    "RunFailed": "benchmark.errors:RunFailed",
    "complete": "benchmark.completion.fill:complete",
    "complexity": "benchmark.structure.h_star:complexity",
    "analyze": "benchmark.structure.analysis:analyze",
    "load_starts": "benchmark.scores.frames:load_starts",
    "leaderboard": "benchmark.scores.ranking:leaderboard",
    "load_complexities": "benchmark.scores.frames:load_complexities",
    "load_curves": "benchmark.scores.frames:load_curves",
    "load_model": "benchmark.runs.single:load_model",
    "load_runs": "benchmark.scores.frames:load_runs",
    "models": "benchmark.listing:models",
    "pack": "benchmark.runs.packing:pack",
    "report": "benchmark.reporting.build:report",
    "speed": "benchmark.timing.headline:speed",
    "cancel": "benchmark.sweeps.status:cancel",
    "status": "benchmark.sweeps.status:status",
    "submit": "benchmark.sweeps.cluster:submit",
    "sweep": "benchmark.sweeps.launch:sweep",
    "sync": "benchmark.tracking.syncing:sync",
    "table": "tasks.load:load_table",
    "tasks": "benchmark.listing:tasks",
    "train": "benchmark.runs.single:train",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"hypercube_bench.{_HOMES[name]}")


def __dir__() -> list[str]:
    return __all__
