"""Training a model on a fraction of a table's cells, and scoring it on the rest."""

from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from hypercube_bench.benchmark.engine.kinds import Finished, Run
from hypercube_bench.benchmark.engine.options import Options
from hypercube_bench.benchmark.store.config import Entry, run_path
from hypercube_bench.benchmark.store.migrations import upgraded
from hypercube_bench.benchmark.store.records import Record
from hypercube_bench.benchmark.store.run_folder import RunFolder
from hypercube_bench.models.registry import find_model
from hypercube_bench.models.settings import Settings
from hypercube_bench.tasks.dealing import Deal, check_validation, deal, hidden_order
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.split import RANDOM, SplitRule, check_seed, split_table, training_count
from hypercube_bench.tasks.table import Table


class TrainResult(BaseModel):
    """Accuracies are those of the final model on all cells. A milestone that was never reached is None."""

    test_accuracy: float
    train_accuracy: float
    validation_accuracy: float | None = None
    clean_train_accuracy: float | None = None
    noisy_train_accuracy: float | None = None
    recovery_error: float | None
    steps: int
    steps_to_fit: int | None
    steps_to_95: int | None
    steps_to_99: int | None
    steps_to_100: int | None
    seconds_to_95: float | None
    seconds_to_99: float | None
    seconds_to_100: float | None
    train_seconds: float
    stop_reason: str
    resumed_from_step: int | None
    run_dir: Path


@dataclass(frozen=True)
class TrainingRun(Run):
    kind = "train"
    keeps_checkpoint = True
    takes_snapshots = True
    table: Table
    entry: Entry
    fraction: float
    seed: int
    rule: SplitRule = RANDOM  # the one that the entry's conditions name

    def __post_init__(self) -> None:
        conditions = self.entry.conditions
        if conditions.split != self.rule.name:
            raise ValueError(f"the entry's split is {conditions.split}, but the run's is {self.rule.name}")
        check_validation(self.training_cells, conditions.validation, self.rule)
        if conditions.noise and self.table.size < 2:
            raise InputError(f"{self.table.name} has one symbol, so noise has no wrong one to give.")
        check_seed(self.seed)
        try:
            self.settings.check(self.table.size)
        except ValueError as error:
            raise InputError(f"{self.entry.model} on {self.table.name}: {error}.") from None

    @property
    def settings(self) -> Settings:
        return self.entry.settings

    @property
    def label(self) -> str:
        return self.entry.label

    @property
    def config(self) -> dict[str, Any]:
        return {"task": self.table.name, "fraction": self.fraction, "seed": self.seed} | self.entry.config

    @cached_property
    def path(self) -> str:
        return run_path(self.config, self.table.digest, self.entry.lineage)  # a sweep's runs share that hash

    @property
    def training_cells(self) -> int:
        return training_count(self.table, self.fraction, self.rule)

    @property
    def spans_processes(self) -> bool:
        return self.entry.has_gradient

    def __str__(self) -> str:
        return f"{self.label} on {self.table.name}, fraction {self.fraction:g}, seed {self.seed}"

    def dealt(self) -> Deal:
        conditions, size = self.entry.conditions, self.table.size
        order = np.arange(size) if conditions.keep_order else hidden_order(size, self.seed)
        split = split_table(self.table, self.fraction, self.seed, self.rule)
        return deal(split, self.rule, order, conditions.noise, conditions.validation, self.seed)

    def work(self, folder: RunFolder, options: Options, may_continue: bool = True) -> Finished:
        from hypercube_bench.benchmark.engine.monitor import Monitor
        from hypercube_bench.benchmark.engine.trainer import build_model, fit, hardware_used
        from hypercube_bench.models.hardware import seeded

        cells, entry = self.dealt(), self.entry
        monitor = Monitor(cells, entry, options.report)
        build = partial(build_model, entry, self.table.size, cells.train, self.seed)
        model = fit(
            build,
            self.seed,
            self.settings,
            monitor,
            folder,
            options,
            may_continue and find_model(entry.model).can_continue(self.settings),
        )
        with seeded(self.seed, model.device):
            result = monitor.conclude(model, cells.order[self.table.triples()])
        is_test = np.zeros(self.table.cells.shape, dtype=bool)
        is_test[*cells.test.T[:2]] = True
        arrays = {"hidden_order": cells.order, "is_test": is_test[np.ix_(cells.order, cells.order)]}
        if model.defines("fit") and not model.saves_its_fit:
            arrays["training_cells"] = cells.train
        return Finished(result, monitor.state["curves"], hardware_used(model, monitor), model, arrays)

    @staticmethod
    def saved_model(record: Record) -> tuple[str, dict[str, Any]]:
        return record.config["model"], upgraded(record.config)["settings"]

    @staticmethod
    def test_cells(record: Record, folder: RunFolder) -> list[list[int]]:
        if (is_test := folder.read_array("is_test")) is not None:
            return np.argwhere(is_test).tolist()
        # Protocol 1 had the random split alone.
        return split_table(folder.read_table(), record.config["fraction"], record.config["seed"]).test[:, :2].tolist()
