"""The claims about learning S5, tested on the records of the s5-speed sweep."""

import numpy as np
import pandas as pd

from hypercube_bench.benchmark.paper.verdicts import Claim, verdict, verdict_by_fraction
from hypercube_bench.benchmark.scores import literature
from hypercube_bench.benchmark.scores.measures import time_to_target
from hypercube_bench.benchmark.scores.sheets import seconds_text, span, steps_text

# As a ratio, a model groks if it needs this many times the steps that fitting took.
GROKKING_DELAY = 10
SERIES = {
    "hypercube, paper": ("hypercube", "paper"),
    "hypercube, fast": ("hypercube", "fast"),
    "hypercube-se, paper": ("hypercube-se", "paper"),
    "hypercube-se, fast": ("hypercube-se", "fast"),
    "transformer": ("transformer", "paper"),
    "transformer, fast": ("transformer", "fast"),
    "grokfast": ("grokfast", "paper"),
}


def _times(runs: pd.DataFrame, series: str) -> pd.DataFrame:
    """Medians by fraction, at which each series has one budget."""
    model, recipe = SERIES[series]
    own = runs[(runs["model"] == model) & (runs["recipe"] == recipe)]
    times = time_to_target(own, ["fraction"]).join(time_to_target(own, ["fraction"], 100)["steps_to_100"])
    fits = own["steps_to_fit"].astype(float).fillna(np.inf).groupby(own["fraction"]).median()
    times = times.assign(steps_to_fit=fits, budget=own.groupby("fraction")["max_steps"].first())
    return times.assign(
        published=pd.Series(literature.S5_STEPS.get(model, {}) if recipe != "fast" else {}, dtype=float)
    )


def _times_faster(theirs: pd.DataFrame, own: pd.DataFrame) -> pd.Series:
    """By fraction. There is no such ratio between two machines."""
    own = own.reindex(theirs.index)
    return (theirs["seconds_to_99"] / own["seconds_to_99"]).where(theirs["hardware"] == own["hardware"])


def _factor(ratio: float) -> str:
    return f"{ratio:,.{int(ratio < 9.95)}f}×" if 0 < ratio < np.inf else "–"


def _factors(ratios: pd.Series) -> str:
    return " and ".join(map(_factor, ratios))


def _fractions(values: pd.Series) -> str:
    return " and ".join(f"{fraction:g}" for fraction in values.index)


def fewer_steps(runs: pd.DataFrame) -> Claim:
    transformer = _times(runs, "transformer")
    series = {name: _times(runs, name) for name in SERIES}
    faster = {name: _times_faster(transformer, times) for name, times in series.items()}
    rows = [
        {
            "Fraction": f"{fraction:g}",
            "Model": name,
            "Steps to 99%": steps_text(row.steps_to_99) + f" (budget {row.budget:,})" * (row.steps_to_99 == np.inf),
            "Times fewer": _factor(float(transformer["steps_to_99"][fraction]) / row.steps_to_99),
            "Seconds to 99%": seconds_text(row.seconds_to_99),
            "Times faster": _factor(faster[name][fraction]),
            "Published steps": steps_text(row.published) if name == "transformer" else "",
            "Seeds": str(row.timed_seeds),
        }
        for fraction in transformer.index
        for name, times in series.items()
        for row in times[times.index == fraction].itertuples()
    ]
    # A Transformer that missed took at least its budget.
    own = {name: times.reindex(transformer.index) for name, times in series.items()}
    steps = np.minimum(transformer["steps_to_99"], transformer["budget"]) / own["hypercube, paper"]["steps_to_99"]
    paper, fast = faster["hypercube, paper"], faster["hypercube, fast"]
    bounded = np.where(transformer["steps_to_99"] == np.inf, "over ", "") + steps.map(_factor)
    both_fast = own["transformer, fast"]["steps_to_99"] / own["hypercube, fast"]["steps_to_99"]
    measured = (
        f"{' and '.join(bounded)} at fractions {_fractions(steps)}. "
        f"In CPU seconds {_factors(paper)}, or {_factors(fast)} by our fast recipe"
    ) + f". With our fast recipes for both, {_factors(both_fast)} in steps" * bool(both_fast.notna().any())
    claim = "HyperCube learns S5 in 100× fewer steps than the Transformer"
    return Claim(claim, measured, verdict_by_fraction(steps >= 100), rows)


def _by_fraction(columns: dict[str, pd.Series]) -> list[dict[str, str]]:
    table = pd.DataFrame(columns).sort_index().fillna("")
    return [{"Fraction": f"{fraction:g}", **row} for fraction, row in table.to_dict("index").items()]


def no_grokking(runs: pd.DataFrame) -> Claim:
    series = {name: _times(runs, name) for name in ("hypercube, paper", "hypercube-se, paper", "transformer")}
    cells = {
        name: times["steps_to_fit"].map(steps_text) + " → " + times["steps_to_99"].map(steps_text)
        for name, times in series.items()
    }
    own, _, theirs = (times["steps_to_99"] - times["steps_to_fit"] for times in series.values())
    ratios = series["hypercube, paper"]["steps_to_99"] / series["hypercube, paper"]["steps_to_fit"]
    measured = (
        f"At fractions {_fractions(theirs)}, 99% comes {' and '.join(own[theirs.index].map(steps_text))} steps after "
        f"the fit, against the Transformer's {' and '.join(theirs.map(steps_text))}. Over all fractions it takes "
        f"{_factor(ratios.min())} to {_factor(ratios.max())} the steps of the fit"
    )
    as_gap, as_ratio = verdict_by_fraction(own[theirs.index] < theirs), verdict(ratios < GROKKING_DELAY)
    return Claim(
        "HyperCube does not grok",
        measured,
        f"As a gap: {as_gap.lower()}. As a ratio: {as_ratio.lower()}",
        _by_fraction(cells),
    )


def shared_embeddings(runs: pd.DataFrame) -> Claim:
    series = {name: _times(runs, name) for name in SERIES if name.startswith("hypercube")}
    full, shared = series["hypercube, paper"], series["hypercube-se, paper"]
    ratios = (full["steps_to_100"] / shared["steps_to_100"]).dropna()
    columns = {
        name: times["steps_to_100"].map(steps_text) + times["published"].map(lambda x: f" ({x:g})" if x > 0 else "")
        for name, times in series.items()
    }
    rows = _by_fraction(columns | {"SE's gain, paper": ratios.map(_factor)})
    measured = ", and ".join(f"{_factor(ratios.iloc[end])} at fraction {ratios.index[end]:g}" for end in (0, -1))
    return Claim("HyperCube-SE needs 10× fewer steps again", measured, verdict_by_fraction(ratios >= 10), rows)


def perfect_from_5_percent(runs: pd.DataFrame) -> Claim:
    own = runs[(runs["model"] == "hypercube-se") & (runs["recipe"] == "paper")]
    steps = _times(runs, "hypercube-se, paper")["steps_to_100"][0.05]
    accuracies = span(own["test_accuracy"].min(), own["test_accuracy"].max(), ".2%").replace(".00", "")
    measured = f"{accuracies} at each fraction from 0.05, where it takes {steps_text(steps)} steps"
    return Claim("HyperCube-SE is perfect from 5% of S5", measured, verdict(own["test_accuracy"] == 1), [])
