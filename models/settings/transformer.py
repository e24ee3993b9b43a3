"""The settings of the Transformer, with and without Grokfast's filter."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, SerializerFunctionWrapHandler, model_serializer, model_validator

from hypercube_bench.models.settings import Cost, Count, NonNegative, Positive, Settings, Whole

Architecture = Literal["power", "grokfast"]
Optimiser = Literal["adamw", "adam", "muon"]
BelowOne = Annotated[NonNegative, Field(lt=1)]
MUON = {"muon_learning_rate": 0.02, "muon_decay_ratio": 0.4, "muon_momentum": 0.95}
OFF_AT_ZERO = {"cooldown", "batch_grows_past"}


class TransformerSettings(Settings):
    """The defaults are those of Power et al. (2022), unless the recipe has its own. Muon's are None without it."""

    RECIPES: ClassVar[dict[str, dict[str, Any]]] = {
        "paper": {},
        "fast": {
            "optimiser": "muon",
            "learning_rate": 1e-2,
            "max_steps": 2_000,
            "cooldown": 0.2,
            # In a longer epoch, its strong decay would wipe out what a cell had taught before it came round again.
            "batch_grows_past": 4_096,
        },
    }

    max_steps: Count = 100_000
    recipe: Literal["paper", "fast"] = "paper"
    architecture: Architecture = "power"
    layers: Count = 2
    hidden_size: Count = 128
    heads: Count = 4
    initial_scale: Positive = 1.0
    batch_size: Count = 512
    batch_grows_past: Whole = 0  # so many training cells, in proportion to them
    optimiser: Optimiser = "adamw"
    learning_rate: Positive = 1e-3
    weight_decay: NonNegative = 1.0
    decay_vectors: bool = True  # the norms' gains, and all biases
    warmup_steps: Count = 10
    cooldown: Annotated[NonNegative, Field(le=1)] = 0  # the share of the budget in which the rates fall to 0
    muon_learning_rate: Positive | None = None
    # Muon's decay is this times weight_decay, so that weight_decay=0 leaves none anywhere.
    muon_decay_ratio: NonNegative | None = None
    muon_momentum: BelowOne | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_from_recipe(cls, given: dict[str, Any]) -> dict[str, Any]:
        given = {key: value for key, value in given.items() if key not in MUON or value is not None}
        filled = cls.RECIPES.get(str(given.get("recipe", "paper")), {}) | given
        return MUON | filled if filled.get("optimiser") == "muon" else filled

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        if self.hidden_size % (2 * self.heads):
            raise ValueError(f"hidden_size must be a multiple of twice the heads, {2 * self.heads}")
        for key in MUON:
            if self.optimiser != "muon" and getattr(self, key) is not None:
                raise ValueError(f"{key} needs optimiser=muon, not {self.optimiser}")
        return self

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """What neither the recipe nor the user turns on is no part of a run's id or record."""
        unused = OFF_AT_ZERO - self.RECIPES[self.recipe].keys()
        return {key: value for key, value in dump(self).items() if value or key not in unused}

    def changes(self) -> dict[str, Any]:
        return ({} if self.recipe == "paper" else {"recipe": self.recipe}) | super().changes()

    def _defaults(self) -> Self:
        # Muon's own defaults add nothing to the name of an entry that has chosen it.
        return type(self)(recipe=self.recipe).model_copy(
            update=MUON if self.optimiser == "muon" else dict.fromkeys(MUON)
        )

    @property
    def budget_shapes_steps(self) -> bool:
        return bool(self.cooldown)

    def rate_share(self, step: int) -> float:
        """What multiplies every learning rate in that step, counted from 0."""
        cooling = (self.max_steps - step) / (self.cooldown * self.max_steps) if self.cooldown else 1
        return min(1, (step + 1) / self.warmup_steps, cooling)

    def batch_cells(self, training_cells: int) -> int:
        grown = self.batch_size * training_cells // self.batch_grows_past if self.batch_grows_past else 0
        return max(1, min(max(self.batch_size, grown), training_cells // 2))

    def cost(self, size: int, training_cells: int) -> Cost:
        parameters = 12 * self.layers * self.hidden_size**2 + 2 * size * self.hidden_size
        batch = self.batch_cells(training_cells)
        cost = self._network_cost(parameters, 2 * batch, batch * (16 * self.layers * self.hidden_size + size))
        newton_schulz = 220 * self.layers * self.hidden_size**3 if self.optimiser == "muon" else 0
        return cost._replace(flop_per_step=cost.flop_per_step + newton_schulz)


class GrokfastSettings(TransformerSettings):
    """The defaults are those of Lee et al. (2024) for modular multiplication."""

    max_steps: Count = 300_000
    recipe: Literal["paper"] = "paper"
    architecture: Architecture = "grokfast"
    optimiser: Optimiser = "adam"
    weight_decay: NonNegative = 0.005
    filter_decay: BelowOne = 0.98
    filter_gain: NonNegative = 2.0
