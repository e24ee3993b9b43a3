"""The models by name. Listing them, or planning with a built-in one, does not import torch."""

from dataclasses import dataclass
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from hypercube_bench.models.plugins import import_model, source_hash
from hypercube_bench.tasks.errors import InputError

if TYPE_CHECKING:
    from hypercube_bench.models.base import TableModel
    from hypercube_bench.models.settings import Settings

ENTRY_POINT_GROUP = "hypercube_bench.models"


@dataclass(frozen=True)
class ModelSpec:
    """A built-in model also names its settings class; a plug-in's is found by importing the model."""

    name: str
    summary: str
    class_path: str
    settings_path: str | None = None

    def load(self) -> "type[TableModel]":
        return resolve_name(self.class_path) if self.settings_path else import_model(self.class_path)

    def source(self) -> str | None:
        """What tells versions of a plug-in apart. The protocol's number does that for built-in models."""
        return None if self.settings_path else source_hash(self.load())  # type: ignore[arg-type]

    def has_gradient(self) -> bool:
        """Only then can several processes share a run."""
        return (
            resolve_name(self.settings_path).HAS_GRADIENT
            if self.settings_path
            else self.load().defines("configure_optimizers")
        )

    def can_continue(self, settings: "Settings") -> bool:
        """Whether a run under a larger budget is known to pass through the same states. A subclass must say so anew."""
        return not settings.budget_shapes_steps and bool(self.settings_path or vars(self.load()).get("ignores_budget"))

    def settings(self, given: dict[str, Any]) -> "Settings":
        from hypercube_bench.models.settings import validate

        settings_class = resolve_name(self.settings_path) if self.settings_path else self.load().settings_class
        return validate(settings_class, given, self.name)


def _built_in(name: str, model: str, settings: str, summary: str) -> tuple[str, ModelSpec]:
    """A model's file has the model's name."""
    file = f"{__package__}.{name.replace('-', '_')}"
    return name, ModelSpec(name, summary, f"{file}:{model}", f"{__package__}.settings.{settings}")


BUILT_IN = dict(
    _built_in(*row)
    for row in (
        ("hypercube", "HyperCube", "factorisation:HyperCubeSettings", "T = Tr(A B C) / n with the regulariser H"),
        ("hypercube-se", "HyperCubeSE", "factorisation:SharedSettings", "HyperCube with shared embeddings, A = B = C†"),
        ("l2", "L2Factorisation", "factorisation:L2Settings", "the same product with an L2 penalty"),
        (
            "transformer",
            "Transformer",
            "transformer:TransformerSettings",
            "the decoder of Power et al. (2022), by AdamW or Muon",
        ),
        (
            "grokfast",
            "Grokfast",
            "transformer:GrokfastSettings",
            "the Transformer and gradient filter of Lee et al. (2024)",
        ),
        ("mlp", "QuadraticMLP", "mlp:MLPSettings", "the two-layer quadratic network of Gromov (2023)"),
        ("lookup", "Lookup", "no_gradient:LookupSettings", "recalls a ∘ b, else b ∘ a, else the commonest answer"),
        ("closure", "Closure", "no_gradient:ClosureSettings", "deduces cells from the table's own regularities"),
        ("rfm", "RecursiveFeatureMachine", "no_gradient:RFMSettings", "the kernel machine of Mallinar et al. (2024)"),
    )
)


def known_models() -> dict[str, ModelSpec]:
    """The built-in models, then the installed plug-ins. A plug-in cannot take a built-in model's name."""
    found = (point for point in entry_points(group=ENTRY_POINT_GROUP) if point.name not in BUILT_IN)
    return BUILT_IN | {point.name: ModelSpec(point.name, f"plug-in {point.value}", point.value) for point in found}


def find_model(name: str) -> ModelSpec:
    name = str(name)
    if ":" in name:
        return ModelSpec(name, "plug-in", name)
    known = BUILT_IN if name in BUILT_IN else known_models()
    if name not in known:
        raise InputError(f"No model named {name!r}; choose from {', '.join(known)}, or give package.module:Class.")
    return known[name]
