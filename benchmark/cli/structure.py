"""Commands for H* and for what a factorisation learned."""

from pathlib import Path
from typing import Literal

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import (
    AS_WRITTEN,
    AsJson,
    Assignments,
    Reading,
    Task,
    parse_assignments,
    print_result,
)
from hypercube_bench.benchmark.cli.tracking import WandbEntity, WandbProject


def complexity(
    task: Task,
    /,
    *,
    starts: int | None = None,
    seed: int = 0,
    max_steps: int | None = None,
    assignments: Assignments = None,
    reading: Reading = AS_WRITTEN,
    wandb: WandbProject = None,
    wandb_entity: WandbEntity = None,
    out: Path = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Measure H*: the least H that fits the whole table, per defined cell.

    Args:
        starts: The most random starts to try; by default 2 to 32, by size. A Latin square stops on reaching 3.
        seed: Decides the starts.
        max_steps: The budget of each start.
        out: The folder that holds runs.
    """
    print_result(
        lambda: benchmark.complexity(
            reading.load(task),
            starts,
            seed,
            max_steps=max_steps,
            settings=parse_assignments(assignments),
            wandb=wandb,
            wandb_entity=wandb_entity,
            out=out,
        ),
        as_json,
    )


def analyze(run_dir: Path, /, *, as_json: AsJson = False) -> None:
    """Show the representation that a factorisation learned, as numbers and as figures saved beside the run.

    Args:
        run_dir: As printed by train or complexity.
    """
    print_result(lambda: benchmark.analyze(run_dir), as_json)


def starts(folder: Path, /, *, format: Literal["md", "csv"] = "md") -> None:
    """Tabulate where each start of the stored complexity runs ended.

    Args:
        folder: Searched at any depth.
        format: A Markdown summary by task and field, or one CSV row for each start.
    """
    from hypercube_bench.benchmark.scores.alignment import starts_as_text

    print(starts_as_text(benchmark.load_starts(folder), format), end="")
