"""H* from Python."""

from os import PathLike
from typing import Any

from hypercube_bench.benchmark.runs.records import ComplexityResult
from hypercube_bench.benchmark.runs.single import merge_settings, run_here
from hypercube_bench.benchmark.runs.spec import ComplexityRun
from hypercube_bench.benchmark.runs.store import output_folder
from hypercube_bench.benchmark.tracking.target import choose_tracking
from hypercube_bench.tasks.load import TaskLike, load_table


def complexity(
    task: TaskLike,
    starts: int | None = None,
    seed: int = 0,
    *,
    max_steps: int | None = None,
    settings: dict[str, Any] | None = None,
    wandb: str | None = None,
    wandb_entity: str | None = None,
    out: str | PathLike[str] = "runs",
) -> ComplexityResult:
    """H*: the least H with T = D on every defined cell, per defined cell. Stored and resumed like any run."""
    run = ComplexityRun.of(load_table(task), merge_settings(settings, starts=starts, max_steps=max_steps), seed)
    return ComplexityResult(**run_here(run, output_folder(out), choose_tracking(wandb, wandb_entity)).read_result())
