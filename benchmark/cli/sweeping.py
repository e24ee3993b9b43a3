"""Commands for grids of runs."""

import sys
from pathlib import Path

from hypercube_bench import benchmark
from hypercube_bench.benchmark.runs.options import Options


def sweep(
    name: str,
    /,
    *,
    out: Path | None = None,
    dry_run: bool = False,
    workers: int | None = None,
    checkpoint_seconds: float = Options.checkpoint_seconds,
) -> int:
    """Run what is missing of a grid of tasks, models, fractions and seeds, then print its leaderboard.

    Args:
        name: A TOML file, or a shipped sweep such as demo.
        out: The folder for the runs; by default runs/NAME.
        dry_run: Only print the number of runs and the disk needed.
        workers: How many runs at a time; by default one for each core, or four for each GPU.
        checkpoint_seconds: The least time between a run's checkpoints.
    """
    from rich.filesize import decimal

    result = benchmark.sweep(name, out, dry_run=dry_run, workers=workers, checkpoint_seconds=checkpoint_seconds)
    counts = f"{result.runs} runs in {result.out}: {result.already_done} already done"
    if dry_run:
        print(f"{counts}, {result.runs - result.already_done} to run. Disk needed: about {decimal(result.disk_bytes)}.")
        return 0
    print(f"{counts}, {result.completed} completed, {len(result.failures)} failed.\n")
    print(benchmark.leaderboard(result.out).to_markdown(), end="", flush=True)
    for failure in result.failures:
        print(f"hypercube: {failure}", file=sys.stderr)
    return 1 if result.failures else 0
