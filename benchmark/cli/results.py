"""Commands that report."""

from pathlib import Path
from typing import Literal

from hypercube_bench import benchmark


def leaderboard(folder: Path, /, *, format: Literal["md", "csv"] = "md") -> None:
    """Rank the runs stored in a folder.

    Args:
        folder: Searched at any depth.
        format: Markdown tables, or one CSV row for each task and entry.
    """
    board = benchmark.leaderboard(folder)
    print(board.to_markdown() if format == "md" else board.to_csv(), end="")


def speed(*cases: str) -> None:
    """Time training against plain baselines, side by side on this machine."""
