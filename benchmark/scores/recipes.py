"""Whose method and settings a built-in model's entry follows."""

from typing import Any

import numpy as np

from hypercube_bench.benchmark.scores import literature

# These are printed in other people's papers, where "our" would mean theirs.
FAST, OWN = "benchmark's fast recipe", "benchmark's own"
CLOSURE = f"{OWN}, designed with this suite in view"
FACTORISATION: dict[str | None, str] = {"fast": FAST, "paper": "Huh's recipe"}
# By model, then by its `recipe`. A model without that setting has None.
ORIGINS: dict[str, dict[str | None, str]] = {
    "hypercube": FACTORISATION,
    "hypercube-se": FACTORISATION,
    "l2": FACTORISATION,
    "transformer": {"fast": FAST, None: "Power et al.'s recipe"},
    "grokfast": {None: "as published"},
    "mlp": {None: "Gromov's network, benchmark's tuning"},
    "rfm": {None: "as published"},
    "closure": {None: CLOSURE},
    "lookup": {None: OWN},
}
UNDER_PROTOCOL_1 = {"grokfast": "Lee et al.'s filter, Power et al.'s recipe", "mlp": "Gromov's network, untuned"}


def recipe_facts(config: dict[str, Any]) -> dict[str, Any]:
    """A plug-in has no origin that we know, and only a published recipe has a published budget."""
    model, settings = config["model"], config["settings"]
    origins = ORIGINS.get(model, {})
    origin = origins.get(settings.get("recipe")) or origins.get(None)
    if config["protocol"] == 1:
        origin = UNDER_PROTOCOL_1.get(model, origin)
        model = "transformer" if model == "grokfast" else model
    budget = literature.BUDGETS.get(model) if origins and settings.get("recipe", "paper") == "paper" else None
    return {"recipe_origin": origin, "share_of_published_budget": settings["max_steps"] / budget if budget else np.nan}
