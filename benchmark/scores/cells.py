"""How a single value or name is written in a table."""

from decimal import ROUND_CEILING, Decimal
from typing import Any, Self

import numpy as np
import pandas as pd

from hypercube_bench.models.theory.floor import FLOOR

NO_VALUE = "–"


class Detailed(str):
    """A cell that the report sets as `head`, with `detail` in small print."""

    head: str
    detail: str

    def __new__(cls, text: str, head: str, detail: str) -> Self:
        cell = super().__new__(cls, text)
        cell.head, cell.detail = head, detail
        return cell


Names = dict[str, Detailed]


class Best(str):
    """A cell that is set in bold."""


class Summary(str):
    """Stands for a name in a row that sums up the others."""


def number(value: float, spec: str = ".3f") -> str:
    return NO_VALUE if pd.isna(value) else "∞" if value == np.inf else format(value, spec)


def steps_text(steps: float) -> str:
    """A median of two counts may end in a half."""
    return number(steps, ",.1f").removesuffix(".0")


def seconds_text(seconds: float) -> str:
    return number(seconds, ",.0f" if seconds >= 99.95 else ".1f" if seconds >= 0.995 else ".2g")


def span(low: float, high: float, spec: str = ".3f") -> str:
    return NO_VALUE if pd.isna(low) else " to ".join(dict.fromkeys(number(end, spec) for end in (low, high)))


def h_star_text(row: Any) -> str:
    if pd.isna(row.certified):
        return NO_VALUE
    if pd.isna(row.h_star):
        return "not converged"
    if row.certified:
        return f"{FLOOR:.3f}"
    # Rounded down, an upper bound would claim more than was found.
    return f"≤ {Decimal(str(row.h_star)).quantize(Decimal('0.001'), ROUND_CEILING)}"


def with_gaps(text: str, row: Any) -> str:
    gaps = [f"{count:,} {what}" for count, what in ((row.failed, "failed"), (row.missing, "missing")) if count]
    return f"{text} ({', '.join(gaps)})" if gaps else text


def marked(row: Any, with_recipe: bool = True, *more: str) -> Detailed:
    """An entry's name with what no score of it may be read without. The report always shows the recipe."""
    share, dagger = row.share_of_published_budget, " †" * bool(row.stop_when_solved or row.stop_at_99)
    recipe = [row.recipe_origin] if pd.notna(row.recipe_origin) else []
    rest = [f"{100 * share:.3g}% of published budget"] * bool(share < 1) + [*more]
    said = ", ".join(recipe * with_recipe + rest)
    return Detailed(row.entry + f" ({said})" * bool(said) + dagger, row.entry + dagger, ", ".join(recipe + rest))


def full_names(entries: pd.DataFrame) -> dict[str, Detailed]:
    return {row.entry: marked(row) for row in entries.drop_duplicates("entry").itertuples()}
