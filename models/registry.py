"""The models by name. Looking one up imports neither torch nor, until its settings are needed, pydantic."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from hypercube_bench.tasks.errors import InputError

if TYPE_CHECKING:
    from hypercube_bench.models.base import TableModel
    from hypercube_bench.models.settings import Settings


@dataclass(frozen=True)
class ModelSpec:
    name: str
    summary: str
    class_path: str
    settings_path: str

    def load(self) -> "type[TableModel]":
        return resolve_name(self.class_path)

    def settings(self, given: dict[str, Any]) -> "Settings":
        from hypercube_bench.models.settings import validate

        return validate(resolve_name(self.settings_path), given, self.name)


def _built_in(name: str, summary: str, model: str, settings: str) -> ModelSpec:
    return ModelSpec(name, summary, f"hypercube_bench.models.{model}", f"hypercube_bench.models.settings:{settings}")


BUILT_IN = {
    spec.name: spec
    for spec in (
        _built_in(
            "hypercube", "T = Tr(A B C) / n with the regulariser H", "factorisation:HyperCube", "HyperCubeSettings"
        ),
        _built_in(
            "hypercube-se",
            "HyperCube with shared embeddings, A = B = C†",
            "factorisation:HyperCubeSE",
            "SharedSettings",
        ),
        _built_in("l2", "the same product with an L2 penalty", "factorisation:L2Factorisation", "L2Settings"),
        _built_in(
            "transformer", "the two-layer decoder of Power et al.", "transformer:Transformer", "TransformerSettings"
        ),
    )
}


def find_model(name: str) -> ModelSpec:
    if name not in BUILT_IN:
        raise InputError(f"No model named {name!r}; choose from {', '.join(BUILT_IN)}.")
    return BUILT_IN[name]
