"""Rerunning a sample of stored runs, to see whether their scores stand."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from tempfile import TemporaryDirectory

from pydantic import BaseModel, computed_field

from hypercube_bench.benchmark.engine.kinds import Run
from hypercube_bench.benchmark.engine.kinds.train import TrainingRun
from hypercube_bench.benchmark.engine.options import Options
from hypercube_bench.benchmark.store.config import PROTOCOL, Conditions, Entry
from hypercube_bench.benchmark.store.files import Folder
from hypercube_bench.benchmark.store.records import Record, best_copies
from hypercube_bench.benchmark.store.survey import some_records, stored_records
from hypercube_bench.benchmark.sweeps.definition import Sweep
from hypercube_bench.benchmark.sweeps.local import sweep
from hypercube_bench.models.registry import BUILT_IN
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.load import load_table
from hypercube_bench.tasks.split import NAMED_RULES, SplitRule
from hypercube_bench.tasks.table import Table


class Rerun(BaseModel):
    """`stored` and `rerun` are test accuracies. The latter is None if the rerun failed."""

    entry: str
    task: str
    fraction: float
    seed: int
    stored: float
    rerun: float | None
    agrees: bool


class Verification(BaseModel):
    """`left_out` counts the stored runs that could not be drawn, by the reason."""

    tolerance: float
    drawn_from: int
    left_out: dict[str, int]
    reruns: list[Rerun]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def agrees(self) -> bool:
        return all(rerun.agrees for rerun in self.reruns)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> str:
        agreeing, equal = sum(run.agrees for run in self.reruns), sum(run.stored == run.rerun for run in self.reruns)
        return (
            f"{agreeing} of {len(self.reruns)} reruns agree within {self.tolerance:g} of test accuracy, {equal} of "
            f"them exactly. Runs to draw from: {self.drawn_from:,}.{_left_out(self.left_out)}"
        )


def _left_out(counts: dict[str, int]) -> str:
    return f" Left out: {'; '.join(f'{count:,} {why}' for why, count in counts.items())}." if counts else ""


def _table(task: str) -> Table | None:
    try:
        return load_table(task)
    except InputError:
        return None


def _remade(
    record: Record, models: Sequence[str], max_seconds: float, table_of: Callable[[str], Table | None]
) -> TrainingRun | str:
    """The run that made a record, or why it cannot be drawn."""
    config = record.config
    if record.kind != "train":
        return "that are searches for H* or a threshold"
    if record.result is None:
        return "that failed"
    if record.protocol != PROTOCOL:
        return f"of protocol {record.protocol}"
    # A pack may come from anyone, and must not choose what is imported.
    if config["model"] not in (models or BUILT_IN):
        owner = "built-in models" if config["model"] in BUILT_IN else config["model"]
        return f"of {owner}, which --model does not name"
    if record.result["train_seconds"] > max_seconds:
        return f"that took over {max_seconds:g} s"
    if config["split"] not in NAMED_RULES:
        return "with a file of training cells"
    if (table := table_of(config["task"])) is None or table.digest != record.table.sha256:
        return f"on {config['task']}, whose table is not at hand"
    entry = Entry.of(config["model"], config["settings"], **{key: config[key] for key in Conditions.model_fields})
    if entry.source != config["source"]:
        return f"of {config['model']}, whose source has changed"
    return TrainingRun(table, entry, config["fraction"], config["seed"], SplitRule(config["split"]))


def _accuracies(runs: list[Run], threads: int) -> dict[str, float]:
    with TemporaryDirectory() as out:
        sweep(Sweep("verify", runs, Options(keep_weights=False), []), out, threads=threads)
        return {record.path: record.result["test_accuracy"] for _, record in stored_records(out) if record.result}


def verify(
    folder: Folder,
    sample: int = 20,
    *,
    seed: int = 0,
    tolerance: float = 0.02,
    max_seconds: float = 300,
    models: Sequence[str] | None = None,
) -> Verification:
    """Rerun that many training runs afresh, drawn at random from a pack or folder, which stays as it is."""
    if sample < 1 or not 0 <= tolerance < 1 or not max_seconds > 0:
        raise InputError(
            f"sample must be 1 or more, tolerance from 0 to below 1, and max_seconds above 0; got {sample}, "
            f"{tolerance:g} and {max_seconds:g}."
        )
    table_of = cache(_table)
    records = sorted((record for _, record in best_copies(some_records(folder))), key=lambda record: record.path)
    remade = [(record, _remade(record, models or (), max_seconds, table_of)) for record in records]
    left_out = Counter(run for _, run in remade if isinstance(run, str))
    if not (pool := [(record, run) for record, run in remade if isinstance(run, TrainingRun)]):
        raise InputError(f"{folder} has no run that can be rerun.{_left_out(left_out)}")
    drawn = random.Random(seed).sample(pool, min(sample, len(pool)))
    # The number of threads changes the rounding.
    by_threads: dict[int, list[Run]] = {}
    for record, run in drawn:
        by_threads.setdefault(record.hardware.get("threads", 1), []).append(run)
    found = {path: score for threads, runs in by_threads.items() for path, score in _accuracies(runs, threads).items()}
    reruns = []
    for record, run in drawn:
        stored, rerun = (record.result or {})["test_accuracy"], found.get(run.path)
        place = {"entry": record.label, "task": run.table.name, "fraction": run.fraction, "seed": run.seed}
        agrees = rerun is not None and abs(rerun - stored) <= tolerance
        reruns.append(Rerun.model_validate(place | {"stored": stored, "rerun": rerun, "agrees": agrees}))
    return Verification(tolerance=tolerance, drawn_from=len(pool), left_out=left_out, reruns=reruns)
