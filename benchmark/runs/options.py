from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """How a run is carried out. None of this changes its result or its id."""

    keep_weights: bool = True
    checkpoint_seconds: float = 10
    # Called with the step and a few words on how the run stands.
    report: Callable[[int, str], None] | None = None
