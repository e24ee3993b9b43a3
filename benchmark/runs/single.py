"""One run from Python: training it here, and loading it again."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hypercube_bench.benchmark.progress import progress_bar
from hypercube_bench.benchmark.runs.execute import execute
from hypercube_bench.benchmark.runs.machine import Machine
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.records import TrainResult
from hypercube_bench.benchmark.runs.spec import Entry, Run
from hypercube_bench.benchmark.runs.store import RunFolder
from hypercube_bench.models.registry import find_model
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.load import TaskLike, load_table
from hypercube_bench.tasks.split import check_seed

if TYPE_CHECKING:
    from hypercube_bench.models.base import TableModel


def run_here(run: Run, out: Path) -> RunFolder:
    """Carry out a run in this process, keeping its weights."""
    folder = RunFolder(out / run.path)
    if not folder.is_done(with_weights=True):
        Machine.detect().check([run])
        with progress_bar(f"{run.entry.model} on {run.table.name}", run.entry.settings.total_steps) as report:
            execute(run, out, Options(report=report))
    return folder


def merge_settings(settings: dict[str, Any] | None, **named: Any) -> dict[str, Any]:
    """The general settings together with those that have an argument of their own."""
    merged = dict(settings or {})
    for key, value in named.items():
        if value is not None and str(merged.setdefault(key, value)) != str(value):
            raise InputError(f"{key} is given twice, as {value} and as {merged[key]}; keep one.")
    return merged


def train(
    task: TaskLike,
    model: str = "hypercube",
    fraction: float = 0.5,
    seed: int = 0,
    *,
    recipe: str | None = None,
    max_steps: int | None = None,
    width: int | None = None,
    band: int | None = None,
    exact_recovery: bool = False,
    stop_when_solved: bool = False,
    settings: dict[str, Any] | None = None,
    out: str | PathLike[str] = "runs",
) -> TrainResult:
    """Train a model on a fraction of a table's cells and score it on the rest.

    A finished run is read back from `out`, an interrupted one resumes, and a larger `max_steps` continues a
    shorter one. Raises InputError before any work if the request is bad, and RunFailed if training fails.
    """
    given = merge_settings(
        settings, recipe=recipe, max_steps=max_steps, width=width, band=band, exact_recovery=exact_recovery or None
    )
    run = Run(load_table(task), Entry.of(model, given, stop_when_solved), float(fraction), check_seed(seed))
    return TrainResult(**run_here(run, Path(out)).read_result())


def load_model(run_dir: str | PathLike[str]) -> "TableModel":
    """The trained module of a finished run, on the CPU, ready to `predict`."""
    from safetensors.torch import load_model as load_weights

    from hypercube_bench.benchmark.runs.fitting import seeded

    folder = RunFolder(Path(run_dir))
    record = folder.read_record()
    if not folder.weights.exists():
        raise InputError(f"{folder.path} kept no weights; run its sweep again with keep_weights = true.")
    name, settings = record.config["model"], record.config["settings"]
    if record.kind == "complexity":
        name, settings = "hypercube", {"field": folder.read_result()["field"]}
    spec = find_model(name)
    with seeded(0):
        model = spec.load()(record.table.size, spec.settings(settings))
    load_weights(model, folder.weights)
    return model.eval()
