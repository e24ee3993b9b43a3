"""What every model can be told, and what it costs to run. Free of torch, so that sweeps are planned without it."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hypercube_bench.tasks.errors import InputError, explain


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


_Integer = Annotated[int, BeforeValidator(_not_a_truth_value), Field(le=10**12)]
Whole = Annotated[_Integer, Field(ge=0)]
Count = Annotated[_Integer, Field(ge=1)]
NonNegative = Annotated[float, BeforeValidator(_not_a_truth_value), Field(ge=0)]
Positive = Annotated[float, BeforeValidator(_not_a_truth_value), Field(gt=0)]


class Cost(NamedTuple):
    """Estimates for planning: they refuse what cannot fit and balance a sweep, and never affect a result."""

    weight_bytes: int
    checkpoint_bytes: int
    memory_bytes: int
    flop_per_step: float
    typical_steps: int
    more_on_a_gpu: int = 0  # bytes, beyond memory_bytes


class WorkSettings(BaseModel):
    """What any run can be told, whatever its kind. All fields enter the run's id."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    max_steps: Count = 10_000
    score_every: Count = 10
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"

    def as_shown(self) -> dict[str, Any]:
        """Every setting as JSON has it, also those that a dump leaves out as unused."""
        return dict(self) | self.model_dump(mode="json")

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the defaults: they name a leaderboard entry."""
        defaults, shown = self._defaults(), self.as_shown()
        return {key: shown[key] for key, value in self if value != getattr(defaults, key)}

    def _defaults(self) -> Self:
        return type(self)()

    @property
    def total_steps(self) -> int:
        return self.max_steps

    @property
    def precision_needed(self) -> str:
        return self.precision

    def batch_cells(self, training_cells: int) -> int:
        """How many cells one step trains on."""
        return training_cells

    def check(self, size: int) -> None:
        """Raise ValueError if these settings make no sense on a table of that many symbols."""

    def cost(self, size: int, training_cells: int) -> Cost:
        return self._network_cost(parameters=500_000, passes=self.batch_cells(training_cells))

    def _network_cost(self, parameters: int, passes: int, activations: int = 0) -> Cost:
        weights = 4 * parameters
        return Cost(weights, 3 * weights, 6 * weights + 16 * activations, 6.0 * parameters * passes, self.max_steps)

    def smaller(self) -> str:
        """What to try when the run cannot fit in memory."""
        return "choose a smaller table or model"


class Settings(WorkSettings):
    """What every model can be told."""

    # False for a built-in model that has no optimiser, which planning must know without importing it.
    HAS_GRADIENT: ClassVar[bool] = True

    stop: Literal["budget", "settled"] = "budget"

    @property
    def budget_shapes_steps(self) -> bool:
        """Whether `max_steps` sets a schedule, so that a longer run is no continuation of a shorter one."""
        return False


def validate[AnySettings: BaseModel](
    settings_class: type[AnySettings], given: dict[str, Any], owner: str
) -> AnySettings:
    """The defaults with `given` applied and checked."""
    try:
        return settings_class.model_validate(given)
    except ValidationError as error:
        raise InputError(f"Settings of {owner}: {explain(error, settings_class)}") from None
