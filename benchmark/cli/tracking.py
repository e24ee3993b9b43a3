"""Commands and options for Weights & Biases."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from hypercube_bench import benchmark

WandbProject = Annotated[str | None, Parameter(name="--wandb", help="The W&B project, as PROJECT or ENTITY/PROJECT.")]
WandbEntity = Annotated[str | None, Parameter(name="--wandb-entity", help="The W&B user or team that owns it.")]


def sync(folder: Path, /, *, project: WandbProject = None, entity: WandbEntity = None) -> None:
    """Upload what W&B lacks of a folder's runs, with their leaderboard and its charts.

    Args:
        folder: Searched at any depth. If its runs were started with --wandb, it remembers the project.
    """
    result = benchmark.sync(folder, project, entity)
    board = " The leaderboard was updated." if result.leaderboard_uploaded else ""
    already = result.runs - result.uploaded
    print(f"{result.runs} runs in {result.project}: {already} already there, {result.uploaded} uploaded.{board}")
