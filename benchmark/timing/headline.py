"""`hypercube speed`."""

from dataclasses import dataclass
from typing import Self

from hypercube_bench.benchmark.progress import progress_bar
from hypercube_bench.tasks.errors import InputError

CASES = ("hypercube", "transformer", "narrow", "matmul", "band")
DEFAULT_CASES = ("hypercube", "transformer", "narrow")


@dataclass(frozen=True)
class Comparison:
    """A larger `ratio` is better: how many times faster we are, or our share of the matmul rate."""

    case: str
    ours: float
    baseline: float
    unit: str
    ratio: float
    note: str

    @classmethod
    def of_times(cls, case: str, ours: float, baseline: float, note: str) -> Self:
        return cls(case, ours, baseline, "s", baseline / ours, note)


def speed(*names: str) -> list[Comparison]:
    """Time our training and a plain baseline, one after the other in this process."""
    chosen = CASES if names == ("all",) else names or DEFAULT_CASES
    for name in set(chosen) - set(CASES):
        raise InputError(f"No speed case named {name!r}; choose from {', '.join(CASES)}, or all.")
    from hypercube_bench.benchmark.timing import cases

    comparisons: list[Comparison] = []
    for done, name in enumerate(chosen):
        with progress_bar("speed", len(chosen)) as report:
            report(done, name)
            comparisons += getattr(cases, name)()
    return comparisons
