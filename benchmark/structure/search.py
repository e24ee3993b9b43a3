"""A complexity run, from its table to its result."""

import math
from typing import Any

import torch

from hypercube_bench.benchmark.runs.fitting import Finished, Observer, fit, seeded
from hypercube_bench.benchmark.runs.options import Options
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.benchmark.runs.store import RunFolder
from hypercube_bench.models.constrained import ROUND_STEPS, LeastH
from hypercube_bench.models.floor import reaches_floor
from hypercube_bench.models.settings import ComplexitySettings
from hypercube_bench.tasks import facts
from hypercube_bench.tasks.split import shuffled_triples


class _Rounds(Observer):
    def observe(self, model: LeastH, step: int, outputs: dict[str, Any]) -> None:
        progress, curves = model.progress, self.state["curves"]
        start = len(model.ended) + (model.stop_reason is None)
        steps = progress["steps"]
        # Every round at first, then at doubling intervals. A start that just began has no step to show.
        interval = ROUND_STEPS * 2 ** max(0, int(math.log2(steps or 1)) - 7)
        if steps == 1 or (steps and steps % interval == 0) or model.stop_reason:
            point = {"step": step, "seconds": self.seconds(), "start": start, "residual": progress["residual"]}
            curves.append(point | {"loss": outputs["total_loss"].item()} | model.diagnostics())
        if self.report:
            residual = f", residual {progress['residual']:.1e}" if progress["residual"] else ""
            self.report(step, f"start {start} of up to {model.search.starts}{residual}")


def search_h_star(run: Run, folder: RunFolder, options: Options) -> Finished:
    settings, cells = run.entry.settings, run.table.cells
    assert isinstance(settings, ComplexitySettings)
    latin, isotope = facts.is_latin(cells), facts.is_group_isotope(cells)
    rounds = _Rounds(options.report)
    with seeded(run.seed):
        triples = torch.from_numpy(shuffled_triples(run.table, run.seed))
        model = LeastH(run.table.size, triples, run.seed, settings, latin, isotope)
        # The budget ends each start, so a search under a smaller one is no beginning of this one.
        fit(model, rounds, folder, options, extend=False)
    model.settle()
    best = model.best_start
    certified = reaches_floor(best["h"], latin)
    result = {
        "h_star": best["h"],
        "status": "certified minimum" if certified else "upper bound" if best["converged"] else "not converged",
        "certified": certified,
        **{key: best[key] for key in ("residual", "converged", "base", "misalignment", "lower_bound")},
        "is_latin": latin,
        "is_group": facts.is_group(cells),
        "is_group_isotope": isotope,
        "field": model.settings.field,
        "starts": model.ended,
        "steps": rounds.state["step"],
        "seconds": rounds.state["seconds"],
        "resumed_from_step": rounds.resumed_from_step,
    }
    return Finished(model, result, rounds.state["curves"])
