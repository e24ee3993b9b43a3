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

    def settings(self, given: dict[str, Any]) -> "Settings":
        from hypercube_bench.models.settings import validate

        settings_class = resolve_name(self.settings_path) if self.settings_path else self.load().settings_class
        return validate(settings_class, given, self.name)


_BUILT_IN = {
    "hypercube": ("T = Tr(A B C) / n with the regulariser H", "factorisation:HyperCube", "HyperCubeSettings"),
    "hypercube-se": ("HyperCube with shared embeddings, A = B = C†", "factorisation:HyperCubeSE", "SharedSettings"),
    "l2": ("the same product with an L2 penalty", "factorisation:L2Factorisation", "L2Settings"),
    "transformer": ("the two-layer decoder of Power et al. (2022)", "transformer:Transformer", "TransformerSettings"),
    "grokfast": ("that Transformer with Lee et al.'s (2024) gradient filter", "grokfast:Grokfast", "GrokfastSettings"),
    "mlp": ("the two-layer quadratic network of Gromov (2023)", "mlp:QuadraticMLP", "MLPSettings"),
}
BUILT_IN = {
    name: ModelSpec(name, summary, f"hypercube_bench.models.{model}", f"hypercube_bench.models.settings:{settings}")
    for name, (summary, model, settings) in _BUILT_IN.items()
}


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
