"""One run from Python: training it here, and loading it again."""

import os
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hypercube_bench.benchmark.progress import progress_bar
from hypercube_bench.benchmark.runs.execute import execute
from hypercube_bench.benchmark.runs.machine import Machine
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.records import TrainResult
from hypercube_bench.benchmark.runs.spec import Entry, Run
from hypercube_bench.benchmark.runs.spread import ALONE, Spread
from hypercube_bench.benchmark.runs.store import RunFolder, output_folder
from hypercube_bench.benchmark.tracking.mirror import mirrored
from hypercube_bench.benchmark.tracking.target import Tracking, choose_tracking
from hypercube_bench.models.registry import find_model
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.load import TaskLike, load_table
from hypercube_bench.tasks.split import check_seed

if TYPE_CHECKING:
    from hypercube_bench.benchmark.runs.team import Team
    from hypercube_bench.models.base import TableModel


def run_here(run: Run, out: Path, tracking: Tracking | None, spread: Spread = ALONE) -> RunFolder:
    """Carry out a run, keeping its weights, in this process and in the others that it is spread over."""
    folder, rank = RunFolder(out / run.path), spread.rank_from_srun()
    # Under srun only the leader may look, or the processes could disagree on whether there is work.
    if rank is None and folder.is_done(with_weights=True):
        with mirrored(tracking, out, [run]):
            return folder

    def lead(team: "Team | None") -> RunFolder:
        title = f"{run.entry.model} on {run.table.name}"
        with mirrored(tracking, out, [run]), progress_bar(title, run.entry.settings.total_steps) as report:
            return execute(run, out, Options(report=report, team=team))

    machine = Machine.detect()
    if rank is None:
        machine = machine.shared_among(spread.devices, [run])
    machine.check([run], spread.size)
    if spread.size == 1:
        return lead(None)
    from hypercube_bench.benchmark.runs.team import Terms, as_team

    # srun tells each task its cores, though not every cluster confines it to them.
    threads = machine.cores if rank is None else min(machine.cores, int(os.environ.get("SLURM_CPUS_PER_TASK", 1)))
    return as_team(Terms(spread.size, out, threads, machine.uses_gpu(run)), rank, lead)


def merge_settings(settings: dict[str, Any] | None, **named: Any) -> dict[str, Any]:
    """The general settings together with those that have an argument of their own."""
    if not isinstance(settings, dict | None):
        raise InputError(f"settings must be a dictionary, such as {{'epsilon': 0.05}}; got {settings!r}.")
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
    devices: int = 1,
    nodes: int = 1,
    wandb: str | None = None,
    wandb_entity: str | None = None,
    out: str | PathLike[str] = "runs",
) -> TrainResult:
    """Train a model on a fraction of a table's cells and score it on the rest.

    A finished run is read back from `out`, an interrupted one resumes, and a larger `max_steps` continues a
    shorter one. Raises InputError before any work if the request is bad, and RunFailed if training fails.
    `devices` processes on each of `nodes` nodes share the training cells; several nodes need srun.
    """
    given = merge_settings(
        settings, recipe=recipe, max_steps=max_steps, width=width, band=band, exact_recovery=exact_recovery or None
    )
    run = Run(load_table(task), Entry.of(model, given, stop_when_solved), float(fraction), check_seed(seed))
    folder = run_here(run, output_folder(out), choose_tracking(wandb, wandb_entity), Spread(devices, nodes))
    return TrainResult(**folder.read_result())


def load_model(run_dir: str | PathLike[str], *, allow_changed_source: bool = False) -> "TableModel":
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
    if spec.source() != record.config.get("source") and not allow_changed_source:
        raise InputError(
            f"The source of {name} has changed since this run, so its weights may now give other answers; "
            "restore the source, or pass allow_changed_source=True."
        )
    with seeded(0):
        model = spec.load()(record.table.size, spec.settings(settings))
    load_weights(model, folder.weights)
    model.symbols = folder.read_table().symbols
    return model.eval()
