"""Commands that report."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Literal

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import AsJson


def leaderboard(folder: Path, /, *, format: Literal["md", "csv"] = "md") -> None:
    """Rank the runs stored in a folder.

    Args:
        folder: Searched at any depth.
        format: Markdown tables, or one CSV row for each task and entry.
    """
    board = benchmark.leaderboard(folder)
    print(board.to_markdown() if format == "md" else board.to_csv(), end="")


def speed(*cases: str, as_json: AsJson = False) -> None:
    """Time training against plain baselines, side by side on this machine.

    Args:
        cases: Any of hypercube, transformer, narrow, matmul and band, or all. By default the first three.
    """
    from tabulate import tabulate

    rows = [asdict(comparison) for comparison in benchmark.speed(*cases)]
    print(json.dumps(rows, indent=2) if as_json else tabulate(rows, "keys", "github", floatfmt=".4g"))
