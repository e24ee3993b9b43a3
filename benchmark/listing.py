"""What there is to run."""

from hypercube_bench.models.registry import known_models
from hypercube_bench.tasks.catalogue import SUITE


def tasks() -> dict[str, str]:
    """The twelve tasks of Power et al., each with its operation."""
    return dict(SUITE)


def models() -> dict[str, str]:
    """The models, each with a line on what it is."""
    return {name: spec.summary for name, spec in known_models().items()}
