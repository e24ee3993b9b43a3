"""Sweep files, and the runs that they stand for."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, ValidationError, model_validator

from hypercube_bench.benchmark.engine.kinds import Run
from hypercube_bench.benchmark.engine.kinds.complexity import ComplexityRun
from hypercube_bench.benchmark.engine.kinds.threshold import ThresholdRun
from hypercube_bench.benchmark.engine.kinds.train import TrainingRun
from hypercube_bench.benchmark.engine.options import Options
from hypercube_bench.benchmark.store.config import Conditions, Entry
from hypercube_bench.benchmark.store.files import Folder, read_toml
from hypercube_bench.benchmark.store.manifests import Manifest, Plan
from hypercube_bench.benchmark.store.records import TableFacts
from hypercube_bench.benchmark.store.snapshots import snapshot_steps
from hypercube_bench.tasks.errors import InputError, explain
from hypercube_bench.tasks.files.cell_list import load_split
from hypercube_bench.tasks.load import load_table
from hypercube_bench.tasks.split import NAMED_RULES, SplitRule
from hypercube_bench.tasks.table import Table

SHIPPED = Path(__file__).with_name("shipped")
MAX_RUNS = 1_000_000


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _combinations(given: dict[str, Any], owner: str) -> list[dict[str, Any]]:
    choices = {key: _listed(value) for key, value in given.items()}
    for key in (key for key, values in choices.items() if not values):
        raise InputError(f"The setting {key} of {owner} is an empty list; give it a value or leave it out.")
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


class TaskFile(BaseModel):
    """A task written as an inline table, for a file that needs the options that settle how to read it."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    file: str
    header: Literal["yes", "no"] | None = None
    blank: str | None = None


def _as_task_file(task: Any) -> Any:
    return {"file": task} if isinstance(task, str) else task


OneOrMore = (BeforeValidator(_listed), Field(min_length=1))


class Grid(BaseModel):
    """Every combination of its tasks, models, settings, fractions and seeds is a run.

    Its other keys are the fields of Conditions.
    """

    model_config = ConfigDict(extra="allow")

    tasks: Annotated[list[Annotated[TaskFile, BeforeValidator(_as_task_file)]], *OneOrMore]
    models: Annotated[list[str], *OneOrMore] = []
    fractions: Annotated[list[float], *OneOrMore] = []
    seeds: Annotated[list[StrictInt], *OneOrMore] = [0]
    threshold: bool = False
    keep_weights: bool = False
    snapshots: Annotated[tuple[int, ...], BeforeValidator(snapshot_steps)] = ()
    settings: dict[str, dict[str, Any]] = {}
    complexity: bool | dict[str, Any] = False

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: dict[str, Any]) -> dict[str, Any]:
        known = [*cls.model_fields, *Conditions.model_fields]
        for key in (key for key in given if key not in known):
            raise ValueError(f"unknown key {key!r}; choose from {', '.join(known)}")
        if type(count := given.get("seeds")) is int and count > 0:
            several = "[0, 1, 2]" if count > 10 else list(range(count))
            raise ValueError(
                f"seeds = {count} is ambiguous; list them, as {several}, or as [{count}] for that one seed"
            )
        return given

    @model_validator(mode="after")
    def _check_there_is_work(self) -> Self:
        if not self.models and (self.fractions or self.threshold or self.complexity is False):
            raise ValueError("models is missing")
        splits = _listed((self.model_extra or {}).get("split", "random"))
        if self.models and not (self.fractions or self.threshold) and any(split in NAMED_RULES for split in splits):
            raise ValueError("fractions is missing")
        return self

    def searches(self) -> list[tuple[dict[str, Any], int]]:
        """The settings and seed of each search for H* that a task gets."""
        if self.complexity is False:
            return []
        given = {} if self.complexity is True else self.complexity
        return [(settings, settings.pop("seeds", 0)) for settings in _combinations(given, "complexity")]

    def _entries(self, conditions: dict[str, Any]) -> list[Entry]:
        """Each model under each combination of its listed settings."""
        return [
            Entry.of(model, settings, **conditions)
            for model in self.models
            for settings in _combinations(self.settings.get(model, {}), model)
        ]

    def blocks(self, tables: list[Table], folder: Path) -> Iterator["Block"]:
        for conditions in _combinations(self.model_extra or {}, "the sweep") if self.models else ():
            if (split := conditions.get("split", "random")) in NAMED_RULES:
                yield Block(self, tables, self._entries(conditions), self.fractions, SplitRule(split))
                continue
            for table in tables:
                rule = load_split(split, table, folder)
                yield Block(
                    self, [table], self._entries(conditions | {"split": rule.name}), [rule.fraction(table)], rule
                )

    def tables(self, folder: Path) -> list[Table]:
        return [load_table(task.file, header=task.header, blank=task.blank, folder=folder) for task in self.tasks]


class Block(NamedTuple):
    """A grid's runs under one set of conditions. A file of training cells makes one for each table."""

    grid: Grid
    tables: list[Table]
    entries: list[Entry]
    fractions: list[float]
    rule: SplitRule

    def training_count(self) -> int:
        return len(self.tables) * len(self.entries) * len(self.fractions) * len(self.grid.seeds)

    def plan(self) -> Plan:
        return Plan(
            tables=[(table.name, TableFacts.of(table)) for table in self.tables],
            entries=[(entry.label, entry.config) for entry in self.entries],
            fractions=self.fractions,
            seeds=self.grid.seeds,
        )

    def runs(self) -> Iterator[Run]:
        for place in itertools.product(self.tables, self.entries, self.fractions, self.grid.seeds):
            yield TrainingRun(*place, self.rule)
        for table, entry in itertools.product(self.tables, self.entries) if self.grid.threshold else ():
            yield ThresholdRun(table, entry, tuple(sorted(set(self.grid.seeds))), self.rule)


@dataclass(frozen=True)
class Sweep:
    name: str
    runs: list[Run]
    options: Options
    plans: list[Plan]

    def write_manifest(self, out: Path) -> None:
        paths, weightless = [run.path for run in self.runs], [run.path for run in self.runs if not run.has_weights]
        kept: dict[str, Any] = {"keep_weights": self.options.keep_weights, "snapshots": self.options.snapshots}
        Manifest(runs=paths, weightless=weightless, plans=self.plans, **kept).write(self.name, out)


def shipped_sweeps() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def _grids(path: Path, keys: dict[str, Any]) -> list[Grid]:
    """One grid for each [[grid]] table, which takes what it leaves out from the top of the file."""
    parts = _listed(keys.pop("grid", {}))
    if not parts or not all(isinstance(part, dict) for part in parts):
        raise InputError(f"{path}: grid must be one or more tables, each under its own [[grid]] line.")
    grids = []
    for number, part in enumerate(parts, start=1):
        place = f"{path}, grid {number}" if part else str(path)
        for key in part.keys() & {"keep_weights", "snapshots"}:
            raise InputError(f"{place}: {key} holds for the whole sweep; move it above the first [[grid]].")
        try:
            grids.append(Grid.model_validate(keys | part))
        except ValidationError as error:
            raise InputError(f"{place}: {explain(error, Grid)}") from None
    # Settings at the top may be meant for the models of any grid.
    all_models = list(dict.fromkeys(model for grid in grids for model in grid.models))
    for part, grid in zip(parts, grids, strict=True):
        models = grid.models if "settings" in part else all_models
        for model in grid.settings.keys() - models:
            raise InputError(f"{path} has settings for {model!r}, which is not among the models: {', '.join(models)}.")
    reached = {
        model for part, grid in zip(parts, grids, strict=True) if "settings" not in part for model in grid.models
    }
    top = keys.get("settings")
    for model in top.keys() - reached if isinstance(top, dict) else ():
        raise InputError(
            f"{path}: the settings for {model!r} at the top reach no run, since a grid's own settings replace them "
            "whole. Move them into the grids that need them."
        )
    return grids


def read_grids(name: Folder) -> tuple[Path, list[Grid]]:
    """Of a shipped sweep or a file, with that file."""
    path = SHIPPED / f"{name}.toml" if name in shipped_sweeps() else Path(name)
    if not path.is_file():
        choices = ", ".join(shipped_sweeps())
        raise InputError(f"No sweep named {str(name)!r}; give a TOML file or choose from {choices}.")
    return path, _grids(path, read_toml(path))


def load_sweep(name: Folder | Sweep) -> Sweep:
    return name if isinstance(name, Sweep) else sweep_of(*read_grids(name))


def sweep_of(path: Path, grids: list[Grid]) -> Sweep:
    """Named after `path`, with every run checked and none listed twice."""
    loaded = [(grid, grid.tables(path.parent)) for grid in grids]
    blocks = [block for grid, tables in loaded for block in grid.blocks(tables, path.parent)]
    if (count := sum(block.training_count() for block in blocks)) > MAX_RUNS:
        raise InputError(f"{path} has {count:,} runs, over the limit of {MAX_RUNS:,}; split it.")
    searches = (
        ComplexityRun.of(table, *search) for grid, tables in loaded for table in tables for search in grid.searches()
    )
    runs = {run.path: run for run in itertools.chain(*(block.runs() for block in blocks), searches)}
    plans = [block.plan() for block in blocks if block.fractions]
    options = Options(grids[0].keep_weights or bool(grids[0].snapshots), snapshots=grids[0].snapshots)
    return Sweep(path.stem, list(runs.values()), options, plans)
