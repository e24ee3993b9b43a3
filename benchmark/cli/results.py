"""Commands that report."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import AsJson, Several, WandbEntity, WandbProject

Folders = Annotated[
    list[Path], Parameter(name="DIR", help="Folders of runs, each searched at any depth, or published:SUITE.")
]


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Choices:
    fraction: float | None = None
    """Give the time to 99% at this training fraction; by default at each task's nearest to 0.5."""
    task: Several = None
    """Only these tasks."""
    model: Several = None
    """Only these models or entries."""
    name: Several = None
    """What to call a model, an entry or a task, as OLD=NEW."""
    select_by_validation: bool = False
    """Among runs with --validation, choose each model's settings by validation accuracy."""

    def arguments(self) -> dict[str, Any]:
        return {
            "fraction": self.fraction,
            "tasks": self.task,
            "models": self.model,
            "names": self.name,
            "select_by_validation": self.select_by_validation,
        }


EVERYTHING = Choices()


def leaderboard(
    folders: Folders, /, *, format: Literal["md", "csv", "latex", "json"] = "md", choices: Choices = EVERYTHING
) -> None:
    """Rank the runs stored in one or more folders.

    Args:
        format: Markdown or LaTeX tables, one CSV row for each task and entry, or all of it as JSON.
    """
    print(benchmark.leaderboard(*folders, **choices.arguments()).to_text(format), end="")


def report(folders: Folders, /, *, out: Path = Path("report"), choices: Choices = EVERYTHING) -> None:
    """Write the leaderboard and its figures as one HTML page, and each figure as PNG and PDF.

    Args:
        out: The folder for report.html and figures.
    """
    print(benchmark.report(*folders, out=out, **choices.arguments()).page)


def plot(
    runs: Annotated[list[Path], Parameter(name="RUN_DIR", help="Runs, or folders or packs of them.")],
    /,
    *,
    out: Path = Path("figures"),
    value: Several = None,
    task: Several = None,
    model: Several = None,
    fraction: float | None = None,
) -> None:
    """Draw how runs learned: accuracy, loss, weight norm and spectrum against the step, as PNG and PDF.

    Args:
        out: The folder for the figures.
        value: Further columns of the curves to draw, such as those that a model logged.
        task: Only these tasks.
        model: Only these models or entries.
        fraction: Only this training fraction.
    """
    for name in benchmark.plot(*runs, out=out, values=value, tasks=task, models=model, fraction=fraction):
        print(out / f"{name}.png", out / f"{name}.pdf", sep="\n")


def pack(folders: Folders, /, *, out: Path, protocol: int | None = None) -> None:
    """Copy runs into one compact file, to commit or share: thinned curves and no weights.

    Args:
        out: The folder for records.jsonl. Runs that it already holds are kept.
        protocol: Which runs to pack, if the folders hold several protocols.
    """
    print(benchmark.pack(*folders, out=out, protocol=protocol))


def speed(*cases: str, as_json: AsJson = False) -> None:
    """Time training against plain baselines, side by side on this machine.

    Args:
        cases: Any of hypercube, transformer, narrow, matmul, band, muon, grokfast, closure, rfm and complete, or all.
            By default the first three.
    """
    from tabulate import tabulate

    rows = [asdict(comparison) for comparison in benchmark.speed(*cases)]
    print(json.dumps(rows, indent=2) if as_json else tabulate(rows, "keys", "github", floatfmt=".4g"))


def sync(folder: Path, /, *, project: WandbProject = None, entity: WandbEntity = None) -> None:
    """Upload what W&B lacks of a folder's runs, with their leaderboard and its charts.

    Args:
        folder: Searched at any depth. If its runs were started with --wandb, it remembers the project.
    """
    result = benchmark.sync(folder, project, entity)
    board = " The leaderboard was updated." if result.leaderboard_uploaded else ""
    already = result.runs - result.uploaded
    print(f"{result.runs} runs in {result.project}: {already} already there, {result.uploaded} uploaded.{board}")


def starts(folder: Path, /, *, format: Literal["md", "csv"] = "md") -> None:
    """Tabulate where each start of the stored complexity runs ended.

    Args:
        folder: Searched at any depth.
        format: A Markdown summary by task and field, or one CSV row for each start.
    """
    from hypercube_bench.benchmark.scores.alignment import starts_as_text

    print(starts_as_text(benchmark.load_starts(folder), format), end="")
