"""What a run leaves behind. Reading it needs neither torch nor the code that wrote it."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError

from hypercube_bench.tasks.errors import InputError, explain
from hypercube_bench.tasks.table import Table

FORMAT_VERSION = 1


class TableFacts(BaseModel):
    sha256: str
    size: int
    defined_cells: int

    @classmethod
    def of(cls, table: Table) -> "TableFacts":
        return cls(sha256=table.digest, size=table.size, defined_cells=table.defined_count)


class Record(BaseModel):
    """Holds `result` if the run finished and `error` if it failed."""

    format_version: Literal[1] = 1
    kind: str
    label: str
    config: dict[str, Any]
    table: TableFacts
    finished_at: str
    hardware: dict[str, Any] = {}
    versions: dict[str, str] = {}
    result: dict[str, Any] | None = None
    error: str | None = None

    @property
    def failure_kind(self) -> str | None:
        """All of a failure that may be shared: its message may quote paths and host names."""
        return self.error and self.error.partition(":")[0]


class TrainResult(BaseModel):
    """Accuracies are those of the final model on all cells. A milestone that was never reached is None."""

    test_accuracy: float
    train_accuracy: float
    recovery_error: float | None
    steps: int
    steps_to_fit: int | None
    steps_to_99: int | None
    steps_to_100: int | None
    seconds_to_99: float | None
    seconds_to_100: float | None
    train_seconds: float
    stop_reason: str
    resumed_from_step: int | None
    run_dir: Path


class Start(BaseModel):
    """Where one start ended. Values are per defined cell; `h` is None unless the start converged."""

    h: float | None
    residual: float
    converged: bool
    base: float | None
    misalignment: float | None
    lower_bound: float | None
    gradient_norm: float
    steps: int
    stop_reason: str
    origin: Literal["random", "rebalanced"]


class ComplexityResult(BaseModel):
    """The best start. `h_star` is a minimum if `certified`, and otherwise the best upper bound found."""

    h_star: float | None
    status: Literal["certified minimum", "upper bound", "not converged"]
    certified: bool
    residual: float
    converged: bool
    base: float | None
    misalignment: float | None
    lower_bound: float | None
    is_latin: bool
    is_group: bool
    is_group_isotope: bool
    field: str
    starts: list[Start]
    steps: int
    seconds: float
    resumed_from_step: int | None
    run_dir: Path


AnyRecord = TypeVar("AnyRecord", bound=BaseModel)


def parse_record(schema: type[AnyRecord], text: bytes | str, place: object) -> AnyRecord:
    try:
        return schema.model_validate_json(text)
    except ValidationError as error:
        if any(found["loc"] == ("format_version",) for found in error.errors()):
            problem = f"is newer than record format {FORMAT_VERSION}; upgrade hypercube-bench."
        else:
            problem = f"is damaged; delete it to run it again. {explain(error, schema)}"
        raise InputError(f"{place} {problem}") from None


def read_record(path: Path) -> Record:
    return parse_record(Record, path.read_bytes(), path)
