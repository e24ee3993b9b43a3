"""Each model's settings and what it costs to run. Free of torch, so that sweeps are planned without it."""

from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from hypercube_bench.tasks.errors import InputError, explain


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("Input should be a number")
    return value


Whole = Annotated[int, BeforeValidator(_not_a_truth_value), Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
NonNegative = Annotated[float, BeforeValidator(_not_a_truth_value), Field(ge=0)]
Positive = Annotated[NonNegative, Field(gt=0)]

# Narrow embeddings are for large tables, whose structure takes longer to show, and their sweeps are cheap.
NARROW_WARM_SWEEPS = 20


class Cost(NamedTuple):
    """Estimates for planning: they refuse what cannot fit and balance a sweep, and never affect a result."""

    weight_bytes: int
    checkpoint_bytes: int
    memory_bytes: int
    flop_per_step: float
    typical_steps: int


class Settings(BaseModel):
    """What every model can be told. All fields enter the run's id."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, validate_default=True)

    max_steps: Count = 10_000
    score_every: Count = 10
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    device: Literal["auto", "cpu", "cuda"] = "auto"

    def changes(self) -> dict[str, Any]:
        """The settings that differ from the defaults: they name a leaderboard entry."""
        defaults, shown = self._defaults(), self.model_dump(mode="json")
        return {key: shown.get(key, value) for key, value in self if value != getattr(defaults, key)}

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


AnySettings = TypeVar("AnySettings", bound=Settings)


def validate(settings_class: type[AnySettings], given: dict[str, Any], owner: str) -> AnySettings:
    """The defaults with `given` applied and checked."""
    try:
        return settings_class.model_validate(given)
    except ValidationError as error:
        raise InputError(f"Settings of {owner}: {explain(error, settings_class)}") from None


class FactorisationSettings(Settings):
    """A setting left out takes its value from the recipe. One that the recipe does not use stays None."""

    RECIPES: ClassVar[dict[str, dict[str, Any]]] = {
        "fast": {"max_steps": 500, "patience": 20, "tolerance": 1e-4, "history": 3, "warm_sweeps": 0},
        "paper": {"max_steps": 3_000, "patience": 100, "tolerance": 1e-5, "momentum": 0.5},
    }
    TUNED: ClassVar[dict[str, dict[str, Any]]]
    SHARED: ClassVar[bool] = False

    recipe: Literal["fast", "paper"] = "fast"
    field: Literal["real", "complex"] = "real"
    epsilon: NonNegative = 0
    learning_rate: Positive = 0.25
    momentum: Annotated[NonNegative, Field(lt=1)] | None = None
    history: Count | None = None
    warm_sweeps: Whole | None = None
    patience: Count = 1
    tolerance: NonNegative = 0
    exact_recovery: bool = False
    # Most runs have no use for this, so it enters an id only where it is set.
    drop_at_once: bool = Field(default=False, exclude_if=lambda value: not value)
    width: Count | None = None
    band: Whole | None = None
    score_every: Count = 1

    @model_validator(mode="before")
    @classmethod
    def _fill_from_recipe(cls, given: dict[str, Any]) -> dict[str, Any]:
        recipe = str(given.get("recipe", "fast"))
        if recipe not in cls.RECIPES:
            return given
        defaults = cls.RECIPES[recipe] | cls.TUNED[recipe]
        for key in ("momentum", "history", "warm_sweeps"):
            if key not in defaults and given.get(key) is not None:
                raise ValueError(f"the {recipe} recipe has no {key}")
        if defaults.get("warm_sweeps") and (given.get("width"), given.get("band")) != (None, None):
            defaults["warm_sweeps"] = NARROW_WARM_SWEEPS
        if str(given.get("exact_recovery")).lower() in ("true", "1", "yes", "on"):
            # Warm sweeps find the answers sooner, but more often end with the wrong multiplicities.
            defaults |= {"warm_sweeps": 0} if recipe == "fast" else {"drop_at_once": True}
        return defaults | {key: value for key, value in given.items() if value is not None}

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.width is not None and self.band is not None:
            raise ValueError("choose width or band, not both")
        if self.drop_at_once and not self.exact_recovery:
            raise ValueError("drop_at_once needs exact_recovery")
        if self.SHARED and self.warm_sweeps:
            raise ValueError("warm_sweeps updates A, B and C in turn, so shared embeddings cannot use it")
        return self

    def changes(self) -> dict[str, Any]:
        leading = {"recipe": None if self.recipe == "fast" else self.recipe, "width": self.width, "band": self.band}
        leading["exact_recovery"] = self.exact_recovery or None
        return {key: value for key, value in leading.items() if value is not None} | super().changes()

    def _defaults(self) -> Self:
        return type(self)(recipe=self.recipe, width=self.width, band=self.band, exact_recovery=self.exact_recovery)

    @property
    def precision_needed(self) -> str:
        # bfloat16 cannot bring T closer to D than about 1%.
        return "float32" if self.exact_recovery and self.precision == "auto" else self.precision

    @property
    def recovery_stages(self) -> tuple[float, ...]:
        """Exact recovery multiplies ε by each of these in turn."""
        return (1, 0) if self.drop_at_once else (1, 1 / 4, 1 / 16, 1 / 64, 0)

    @property
    def stage_steps(self) -> int:
        """The most that exact recovery spends on one ε. Not tied to max_steps, so a longer run extends a shorter."""
        return self.RECIPES[self.recipe]["max_steps"] // len(self.recovery_stages)

    def check(self, size: int) -> None:
        if self.band is not None and 2 * self.band + 1 > size:
            raise ValueError(f"band {self.band} is wider than {size} symbols; the most is {(size - 1) // 2}")

    def cost(self, size: int, training_cells: int) -> Cost:
        order = self.width or size
        lines = order if self.band is None else 2 * self.band + 1
        parts = 2 if self.field == "complex" else 1
        factor = 4 * parts * size * lines * order
        weights = factor * (1 if self.SHARED else 3)
        optimiser = weights * (2 * self.history + 3 if self.history else 1)
        working = (12 * parts + 3) * factor + 4 * parts * (8 * 256 * lines * order + 24 * order**2)
        flop = 6.0 * parts**2 * training_cells * lines * order * (lines + size)
        memory = 2 * weights + optimiser + working
        return Cost(weights, weights + optimiser, memory, flop, min(self.max_steps, 8 * self.patience))

    def smaller(self) -> str:
        return "use narrow embeddings, such as --width 32 or --band 2"


class HyperCubeSettings(FactorisationSettings):
    TUNED: ClassVar = {"fast": {"epsilon": 0.1, "warm_sweeps": 5}, "paper": {"epsilon": 0.1}}


class SharedSettings(FactorisationSettings):
    TUNED: ClassVar = {"fast": {"epsilon": 0.02}, "paper": {"epsilon": 0.01}}
    SHARED: ClassVar = True


class L2Settings(FactorisationSettings):
    TUNED: ClassVar = {"fast": {"epsilon": 0.03}, "paper": {"epsilon": 1.5}}


class ComplexitySettings(Settings):
    """The search for H*. `max_steps` bounds each start."""

    max_steps: Count = 2_000
    score_every: Count = 1
    starts: Count = 8
    field: Literal["auto", "real", "complex"] = "auto"
    epsilon: Positive = 0.05
    # A start ends when it fits the table and the Lagrangian's gradient is this small beside H's own.
    tolerance: NonNegative = 1e-2
    stop_at_floor: bool = True

    @property
    def total_steps(self) -> int:
        return self.starts * self.max_steps

    def factorisation(self, size: int, is_latin: bool) -> HyperCubeSettings:
        """Real starts stall above 3 on groups. On large tables that cannot reach 3, they save three quarters."""
        automatic = "complex" if is_latin or size <= 64 else "real"
        field = automatic if self.field == "auto" else self.field
        shared = self.model_dump(include={"precision", "device", "epsilon"})
        return HyperCubeSettings.model_validate(
            shared | {"field": field, "warm_sweeps": 0, "history": 8, "max_steps": self.total_steps}
        )

    def cost(self, size: int, training_cells: int) -> Cost:
        one = self.factorisation(size, is_latin=True).cost(size, training_cells)
        extra = 2 * one.weight_bytes  # the best start so far, the multipliers and T
        return Cost(
            one.weight_bytes,
            one.checkpoint_bytes + extra,
            one.memory_bytes + extra,
            one.flop_per_step,
            min(self.total_steps, 300 * self.starts),
        )

    def smaller(self) -> str:
        return "H* needs full embeddings, so choose a smaller table"


class TransformerSettings(Settings):
    """The defaults are those of Power et al. (2022)."""

    max_steps: Count = 100_000
    layers: Count = 2
    hidden_size: Count = 128
    heads: Count = 4
    batch_size: Count = 512
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 1.0
    warmup_steps: Count = 10

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.hidden_size % (2 * self.heads):
            raise ValueError(f"hidden_size must be a multiple of twice the heads, {2 * self.heads}")
        return self

    def batch_cells(self, training_cells: int) -> int:
        return max(1, min(self.batch_size, training_cells // 2))

    def cost(self, size: int, training_cells: int) -> Cost:
        parameters = 12 * self.layers * self.hidden_size**2 + 2 * size * self.hidden_size
        batch = self.batch_cells(training_cells)
        return self._network_cost(parameters, 2 * batch, batch * (16 * self.layers * self.hidden_size + size))


class GrokfastSettings(TransformerSettings):
    """The filter's α and λ are the defaults of Lee et al. (2024)."""

    filter_decay: Annotated[NonNegative, Field(lt=1)] = 0.98
    filter_gain: NonNegative = 2.0


class MLPSettings(Settings):
    """Full-batch AdamW, with the width and rate of Doshi, Das, He and Gromov's code for this network."""

    max_steps: Count = 1_000
    hidden_size: Count = 500
    learning_rate: Positive = 1e-2
    weight_decay: NonNegative = 5.0

    def cost(self, size: int, training_cells: int) -> Cost:
        cost = self._network_cost(
            3 * size * self.hidden_size, training_cells, training_cells * (self.hidden_size + size)
        )
        return cost._replace(flop_per_step=cost.flop_per_step / 3)  # the first layer is a look-up
