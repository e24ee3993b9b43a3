"""What a run is, and the folder name that follows from it."""

import hashlib
import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from hypercube_bench.models.registry import find_model
from hypercube_bench.models.settings import ComplexitySettings, Cost, Settings, validate
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.facts import is_group_isotope
from hypercube_bench.tasks.split import check_seed, training_count
from hypercube_bench.tasks.table import Table

# Raise this when a change to training or scoring makes new results incomparable with stored ones.
PROTOCOL = 1
PLACE = ("task", "fraction", "seed")


def short_hash(value: Any) -> str:
    # Sorted, so that key order cannot change an id.
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def file_name(words: str) -> str:
    return re.sub(r"[^A-Za-z0-9.-]+", "_", words).lstrip(".-")


def entry_config(config: dict[str, Any]) -> dict[str, Any]:
    """What two runs must share to be pooled."""
    return {key: value for key, value in config.items() if key not in PLACE}


def _lineage(config: dict[str, Any]) -> str:
    """A hash of an entry but for its budget: runs that differ only there pass through the same states."""
    return short_hash(entry_config(config) | {"settings": config["settings"] | {"max_steps": None}})


def run_path(config: dict[str, Any], table_digest: str, lineage: str | None = None) -> str:
    task, fraction, seed = (config[key] for key in PLACE)
    identity = short_hash([task, table_digest, lineage or _lineage(config), fraction, seed])
    words = f"{task[:30]}-{config['model'][:30]}-f{fraction:.4g}-s{seed}"
    return f"{file_name(words)}-{identity}/{config['settings']['max_steps']}-steps"


@dataclass(frozen=True)
class Entry:
    """A model with its settings: one line of a leaderboard."""

    model: str
    settings: Settings
    stop_when_solved: bool = False
    source: str | None = None  # a plug-in's hash
    stop_at_99: bool = False

    @classmethod
    def of(
        cls, model: str, settings: dict[str, Any], stop_when_solved: bool = False, stop_at_99: bool = False
    ) -> "Entry":
        spec = find_model(model)
        return cls(model, spec.settings(settings), stop_when_solved, spec.source(), stop_at_99)

    @cached_property
    def config(self) -> dict[str, Any]:
        """A setting left on auto stays so here, so that a login node and a GPU node agree on a run's name."""
        return {
            "protocol": PROTOCOL,
            "model": self.model,
            "settings": self.settings.model_dump(mode="json"),
            "stop_when_solved": self.stop_when_solved,
        } | {key: value for key, value in (("source", self.source), ("stop_at_99", self.stop_at_99)) if value}

    @cached_property
    def label(self) -> str:
        changes = self.settings.changes()
        changes.pop("max_steps", None)  # the budget is printed beside every entry
        name = f"{self.model}@{self.source[:6]}" if self.source else self.model
        return " ".join([name, *(f"{key}={value}" for key, value in changes.items())])

    @cached_property
    def lineage(self) -> str:
        return _lineage(self.config)


@dataclass(frozen=True)
class Run:
    """Training on a fraction of a table. Making one checks it."""

    kind: ClassVar[str] = "train"
    table: Table
    entry: Entry
    fraction: float
    seed: int

    def __post_init__(self) -> None:
        _ = self.training_cells
        check_seed(self.seed)
        try:
            self.entry.settings.check(self.table.size)
        except ValueError as error:
            raise InputError(f"{self.entry.model} on {self.table.name}: {error}.") from None

    @property
    def training_cells(self) -> int:
        return training_count(self.table, self.fraction)

    @property
    def config(self) -> dict[str, Any]:
        return {"task": self.table.name, "fraction": self.fraction, "seed": self.seed} | self.entry.config

    @cached_property
    def path(self) -> str:
        """The run's folder within an output folder. Budgets of one lineage are siblings."""
        return run_path(self.config, self.table.digest, self.entry.lineage)

    @cached_property
    def cost(self) -> Cost:
        return self.entry.settings.cost(self.table.size, self.training_cells)

    def __str__(self) -> str:
        return f"{self.entry.label} on {self.table.name}, fraction {self.fraction:g}, seed {self.seed}"


@dataclass(frozen=True)
class ComplexityRun(Run):
    """The search for a table's H*. Its entry's model is "complexity", and it fits every cell."""

    kind: ClassVar[str] = "complexity"

    @classmethod
    def of(cls, table: Table, settings: dict[str, Any], seed: int) -> "ComplexityRun":
        # Starts are cheap on a small table, and on a group's isotope they end at the first that reaches 3.
        starts = 32 if table.size <= 8 else 8 if table.size <= 32 or is_group_isotope(table.cells) else 2
        settings = {"starts": starts} | settings
        return cls(table, Entry(cls.kind, validate(ComplexitySettings, settings, cls.kind)), 1.0, check_seed(seed))

    @property
    def training_cells(self) -> int:
        if not self.table.defined_count:
            raise InputError(f"{self.table.name} has no defined cell, so it has no H*.")
        return self.table.defined_count

    def __str__(self) -> str:
        return f"{self.entry.label} of {self.table.name}, seed {self.seed}"
