"""The comparisons that `hypercube speed` makes. Our side of each is a real run, through the Trainer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from hypercube_bench.benchmark.completion import fill
from hypercube_bench.benchmark.completion.factorising import factorise
from hypercube_bench.benchmark.engine.execute import execute
from hypercube_bench.benchmark.engine.kinds.train import TrainingRun, TrainResult
from hypercube_bench.benchmark.engine.options import Options
from hypercube_bench.benchmark.engine.progress import progress_bar
from hypercube_bench.benchmark.speedups import baselines
from hypercube_bench.benchmark.speedups.clock import median_seconds, seconds_of
from hypercube_bench.benchmark.store.config import Entry
from hypercube_bench.models.hardware import choose_device, choose_precision, has_native_bfloat16
from hypercube_bench.models.hypercube import HyperCube
from hypercube_bench.models.settings.factorisation import HyperCubeSettings
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.load import load_table
from hypercube_bench.tasks.split import shuffled_triples, split_table
from hypercube_bench.tasks.table import UNDEFINED

# Steps to 100% on S5 at fraction 0.3 in Huh (2025), rounded.
PUBLISHED_STEPS = 134
NARROW_WIDTH = 32
# To 95% in Lee et al. (2024).
GROKFAST_STEPS = 910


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


def _cells(task: str, fraction: float) -> tuple[int, torch.Tensor]:
    table = load_table(task)
    return table.size, torch.from_numpy(split_table(table, fraction, 0).train).to(choose_device("auto"))


def train_once(task: str, fraction: float, entry: Entry, seed: int = 0) -> TrainResult:
    run = TrainingRun(load_table(task), entry, fraction, seed)
    with TemporaryDirectory() as out:
        return TrainResult(**execute(run, Path(out), Options(keep_weights=False)).read_result())


@cache
def dense_seconds(task: str, fraction: float) -> float:
    return median_seconds(baselines.dense_step(*_cells(task, fraction)), repeats=3)


def times_to(
    percent: int, task: str, fraction: float, model: str, settings: dict[str, Any], seeds: int = 3
) -> tuple[list[float], list[float]]:
    """Each seed's steps, and its seconds, to that test accuracy. One that uses up its budget has infinity."""
    entry = Entry.of(model, settings, stop_when_solved=percent == 100, stop_at_99=percent < 100)
    results = [train_once(task, fraction, entry, seed) for seed in range(seeds)]
    return (
        [getattr(result, f"steps_to_{percent}") or math.inf for result in results],
        [getattr(result, f"seconds_to_{percent}") or math.inf for result in results],
    )


def _seconds_to_solve(model: str, **settings: Any) -> tuple[float, str]:
    """On S5 at fraction 0.3: the median of three seeds, and the steps of each."""
    steps, seconds = times_to(100, "s5", 0.3, model, settings)
    return median(seconds), ", ".join(map(str, steps))


def _time_to_solve(name: str, **settings: Any) -> Comparison:
    ours, steps = _seconds_to_solve("hypercube", **settings)
    step = dense_seconds("s5", 0.3)
    note = f"median of 3 seeds ({steps} steps) against {PUBLISHED_STEPS} dense steps of {step:.3g} s"
    return Comparison.of_times(f"s5 at 0.3 to 100%, {name}", ours, PUBLISHED_STEPS * step, note)


def hypercube() -> Iterator[Comparison]:
    yield _time_to_solve("full model")
    yield _time_to_solve("L-BFGS alone", warm_sweeps=0)
    if has_native_bfloat16(choose_device("auto")):
        yield _time_to_solve("float32", precision="float32")


def narrow() -> Iterator[Comparison]:
    yield _time_to_solve(f"width {NARROW_WIDTH}", width=NARROW_WIDTH)


def transformer() -> Iterator[Comparison]:
    plain = median_seconds(baselines.transformer_step(*_cells("s5", 0.5)), repeats=30)
    for precision in _precisions():
        result = train_once("s5", 0.5, Entry.of("transformer", {"max_steps": 1000, "precision": precision}))
        note = "batch 512; ours includes the Trainer and scoring"
        yield Comparison.of_times(
            f"Transformer step on s5, {precision}", result.train_seconds / result.steps, plain, note
        )


def _precisions() -> list[str]:
    return ["bfloat16", "float32"] if has_native_bfloat16(choose_device("auto")) else ["float32"]


class StepSeconds(NamedTuple):
    step: float
    evaluation: float


def step_seconds(task: str, fraction: float, settings: dict[str, Any]) -> StepSeconds:
    """One L-BFGS step of HyperCube with a full history, and the part of it that is the loss and gradient."""
    size, cells = _cells(task, fraction)
    model = HyperCube(size, HyperCubeSettings(**settings)).to(cells.device)
    model.product_dtype = choose_precision(model.settings.precision, cells.device)
    model.set_training_cells(cells, seed=0)
    optimiser: Any = model.configure_optimizers()
    evaluations = []

    def evaluate() -> torch.Tensor:
        evaluations.append(seconds_of(model.evaluate))
        return model.last_loss

    steps = [seconds_of(lambda: optimiser.step(evaluate)) for _ in range(optimiser.history + 6)]
    return StepSeconds(median(steps[-5:]), median(evaluations[-5:]))


def _step_rate(task: str, fraction: float, precision: str) -> Comparison:
    size, cells = _cells(task, fraction)
    step, evaluation = step_seconds(task, fraction, {"precision": precision})
    order = 8192 if cells.is_cuda else 2048
    peak = 2 * order**3 / median_seconds(baselines.square_matmul(order, getattr(torch, precision), cells.device), 9)
    ours = 12 * len(cells) * size**3 / step
    note = f"the optimiser takes {1 - evaluation / step:.0%} of a step"
    return Comparison(
        f"step on {task} at {fraction}, {precision}", ours / 1e9, peak / 1e9, "GFLOP/s", ours / peak, note
    )


def matmul() -> Iterator[Comparison]:
    for precision in _precisions():
        for task in ("s5", "add"):
            for fraction in (0.1, 0.3, 0.8):
                yield _step_rate(task, fraction, precision)


def band() -> Iterator[Comparison]:
    task, fraction = "add:499", 0.12
    plain = median_seconds(baselines.band_step(*_cells(task, fraction), half_width=2), repeats=2)
    result = train_once(
        task, fraction, Entry.of("hypercube", {"band": 2, "max_steps": 20, "warm_sweeps": 0, "stop": "budget"})
    )
    note = "ours includes the regulariser, L-BFGS and scoring"
    yield Comparison.of_times(f"step on {task} at {fraction}, band 2", result.train_seconds / result.steps, plain, note)


def _to_95(task: str, model: str, **settings: Any) -> tuple[float, float]:
    """The median steps and seconds of three seeds, at fraction 0.5."""
    steps, seconds = times_to(95, task, 0.5, model, settings)
    return median(steps), median(seconds)


def muon() -> Iterator[Comparison]:
    for precision in _precisions():
        (steps, ours), (paper_steps, paper) = (
            _to_95("add", "transformer", recipe=recipe, precision=precision) for recipe in ("fast", "paper")
        )
        note = f"medians of 3 seeds: {steps:,} steps against the paper recipe's {paper_steps:,}"
        yield Comparison.of_times(f"fast Transformer on add at 0.5 to 95%, {precision}", ours, paper, note)


def grokfast() -> Iterator[Comparison]:
    steps, seconds = _to_95("a*b mod 97", "grokfast", max_steps=10 * GROKFAST_STEPS)
    note = f"median of 3 seeds, in {seconds:.3g} s, against the published steps"
    yield Comparison("grokfast on a*b mod 97 to 95%", steps, GROKFAST_STEPS, "steps", GROKFAST_STEPS / steps, note)


def closure() -> Iterator[Comparison]:
    ours, rival = (_seconds_to_solve(model)[0] for model in ("closure", "hypercube"))
    yield Comparison.of_times("s5 at 0.3 to 100%, closure", ours, rival, "medians of 3 seeds, against our hypercube")


def rfm() -> Iterator[Comparison]:
    plain = median_seconds(baselines.rfm_iteration(*_cells("add:61", 0.5)), repeats=3)
    result = train_once("add:61", 0.5, Entry.of("rfm", {"max_steps": 10}))
    note = "against its definition; ours includes the Trainer and scoring"
    yield Comparison.of_times("RFM iteration on add:61 at 0.5", result.train_seconds / result.steps, plain, note)


def complete() -> Iterator[Comparison]:
    """Too few cells would leave the factorisations guessing, so both get a quarter."""
    rng, whole = np.random.default_rng(0), load_table("s5")
    rows, columns, symbols = (rng.permutation(whole.size) for _ in range(3))
    cells = np.where(rng.random(whole.cells.shape) < 0.25, symbols[whole.cells[np.ix_(rows, columns)]], UNDEFINED)
    table = replace(whole, cells=cells.astype(whole.cells.dtype))
    given = shuffled_triples(table, 0)
    ours = median_seconds(lambda: fill.complete(table), repeats=3)
    rival = seconds_of(lambda: factorise(table.size, given, len(given) // 10, 0, None))
    yield Comparison.of_times("completing an isotope of S5 from 25%", ours, rival, "against factorisations alone")


CASES = {
    case.__name__: case
    for case in (hypercube, transformer, narrow, matmul, band, muon, grokfast, closure, rfm, complete)
}
DEFAULT_CASES = ("hypercube", "transformer", "narrow")


def speed(*names: str) -> list[Comparison]:
    """Time our training and a plain baseline, one after the other in this process."""
    chosen = tuple(CASES) if names == ("all",) else names or DEFAULT_CASES
    for name in set(chosen) - set(CASES):
        raise InputError(f"No speed case named {name!r}; choose from {', '.join(CASES)}, or all.")
    comparisons: list[Comparison] = []
    for done, name in enumerate(chosen):
        with progress_bar("speed", len(chosen)) as report:
            report(done, name)
            comparisons += CASES[name]()
    return comparisons
