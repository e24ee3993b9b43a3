"""Sweep files, and the runs that they stand for."""

import itertools
import tomllib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, StrictInt, ValidationError

from hypercube_bench.benchmark.runs.spec import Entry, Run
from hypercube_bench.tasks.errors import InputError, explain
from hypercube_bench.tasks.load import load_table

SHIPPED = Path(__file__).with_name("shipped")
MAX_RUNS = 1_000_000


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


OneOrMore = (BeforeValidator(_listed), Field(min_length=1))


class SweepFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    tasks: Annotated[list[str], *OneOrMore]
    models: Annotated[list[str], *OneOrMore]
    fractions: Annotated[list[float], *OneOrMore]
    seeds: Annotated[list[StrictInt], *OneOrMore] = [0]
    stop_when_solved: bool = False
    keep_weights: bool = False
    settings: dict[str, dict[str, Any]] = {}

    def entries(self) -> list[Entry]:
        """Each model under each combination of its listed settings."""
        for model in self.settings.keys() - self.models:
            raise InputError(
                f"There are settings for {model!r}, which is not among the models: {', '.join(self.models)}."
            )
        entries = []
        for model in self.models:
            choices = {key: _listed(value) for key, value in self.settings.get(model, {}).items()}
            for key in (key for key, values in choices.items() if not values):
                raise InputError(f"The setting {key} of {model} is an empty list; give it a value or leave it out.")
            for values in itertools.product(*choices.values()):
                entries.append(Entry.of(model, dict(zip(choices, values, strict=True)), self.stop_when_solved))
        return entries


@dataclass(frozen=True)
class Sweep:
    name: str
    runs: list[Run]
    keep_weights: bool


def shipped_sweeps() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def _read(name: str | PathLike[str]) -> tuple[Path, SweepFile]:
    path = SHIPPED / f"{name}.toml" if name in shipped_sweeps() else Path(name)
    if not path.is_file():
        raise InputError(
            f"No sweep named {str(name)!r}; give a TOML file or choose from {', '.join(shipped_sweeps())}."
        )
    try:
        return path, SweepFile.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, SweepFile)}") from None


def load_sweep(name: str | PathLike[str]) -> Sweep:
    """A shipped sweep or a file, with every run checked and none listed twice."""
    path, file = _read(name)
    entries = file.entries()
    if (count := len(file.tasks) * len(entries) * len(file.fractions) * len(file.seeds)) > MAX_RUNS:
        raise InputError(f"{path} has {count:,} runs, over the limit of {MAX_RUNS:,}; split it.")
    tables = [load_table(task, folder=path.parent) for task in file.tasks]
    runs = itertools.starmap(Run, itertools.product(tables, entries, file.fractions, file.seeds))
    return Sweep(path.stem, list({run.path: run for run in runs}.values()), file.keep_weights)
