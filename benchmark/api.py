"""The functions that list what there is and carry out one run.

The command line takes its options and their help from here, so the work is imported only once it is called.
"""

from collections.abc import Sequence
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any

from hypercube_bench.models.registry import known_models
from hypercube_bench.tasks.catalogue import SUITE
from hypercube_bench.tasks.errors import InputError, note

if TYPE_CHECKING:
    from hypercube_bench.benchmark.engine.kinds.complexity import ComplexityResult
    from hypercube_bench.benchmark.engine.kinds.threshold import ThresholdResult
    from hypercube_bench.benchmark.engine.kinds.train import TrainResult
    from hypercube_bench.tasks.load import TaskLike


def tasks() -> dict[str, str]:
    """The twelve tasks of Power et al., each with its operation."""
    return dict(SUITE)


def models() -> dict[str, str]:
    """The models, each with a line on what it is."""
    return {name: spec.summary for name, spec in known_models().items()}


def _merged(settings: dict[str, Any] | None, **named: Any) -> dict[str, Any]:
    """The general settings together with those that have an argument of their own."""
    if not isinstance(settings, dict | None):
        raise InputError(f"settings must be a dictionary, such as {{'epsilon': 0.05}}; got {settings!r}.")
    merged = dict(settings or {})
    for key, value in named.items():
        if value is not None and str(merged.setdefault(key, value)) != str(value):
            raise InputError(f"{key} is given twice, as {value} and as {merged[key]}; keep one.")
    return merged


def train(
    task: "TaskLike",
    model: str = "hypercube",
    fraction: float | None = None,
    seed: int = 0,
    *,
    recipe: str | None = None,
    max_steps: int | None = None,
    width: int | None = None,
    band: int | None = None,
    exact_recovery: bool = False,
    stop_when_solved: bool = False,
    keep_order: bool = False,
    split: str | PathLike[str] = "random",
    noise: float = 0,
    validation: float = 0,
    snapshots: str | Sequence[int] | None = None,
    settings: dict[str, Any] | None = None,
    devices: int = 1,
    nodes: int = 1,
    wandb: str | None = None,
    wandb_entity: str | None = None,
    out: str | PathLike[str] = "runs",
) -> "TrainResult":
    """Train one model on a fraction of a table and score it on the rest.

    A finished run is read back, and an interrupted one resumes.

    Args:
        model: A name from `hypercube models`.
        fraction: The share of the defined cells to train on; 0.5 unless a file of cells sets it.
        seed: Decides the split, the hidden order of the symbols and the initial weights.
        recipe: fast or paper. A factorisation's default is fast, and the Transformer's paper.
        max_steps: The budget. Raising it continues a stored run, unless that has a cool-down.
        width: For a factorisation: R × R embeddings in place of n × n.
        band: For a factorisation: cyclic band embeddings of this half-width.
        exact_recovery: For a factorisation: end by taking ε to 0.
        stop_when_solved: Stop once every test cell is right. This reads the test labels.
        keep_order: Show the model the symbols in the table's order, which can give the answers away.
        split: random; symmetric, with (a, b) and (b, a) on one side; diagonal, testing on a ∘ a; or a file of cells.
        noise: The share of the training cells that get a wrong symbol.
        validation: The share of the training cells that are held out, to choose settings by.
        snapshots: Also keep the weights at these steps, such as 1,300,5000; log is six steps in each power of ten.
        devices: Share the run among this many GPUs, or CPU processes, on each node.
        nodes: Share it among this many nodes; start the command with srun.
        out: The folder that holds runs.

    Raises:
        InputError: Before any work, if the request is bad.
        RunFailed: If training fails.
    """
    from hypercube_bench.benchmark.engine.kinds.train import TrainingRun, TrainResult
    from hypercube_bench.benchmark.store.config import Entry
    from hypercube_bench.benchmark.store.snapshots import LOG_STEPS, snapshot_steps
    from hypercube_bench.benchmark.sweeps.one_run import run_here
    from hypercube_bench.tasks.files.cell_list import load_split
    from hypercube_bench.tasks.load import load_table
    from hypercube_bench.tasks.split import check_seed

    given = _merged(
        settings, recipe=recipe, max_steps=max_steps, width=width, band=band, exact_recovery=exact_recovery or None
    )
    rule = load_split(split, table := load_table(task))
    shown = {"keep_order": keep_order, "split": rule.name, "noise": noise, "validation": validation}
    entry = Entry.of(model, given, stop_when_solved=stop_when_solved, **shown)
    run = TrainingRun(table, entry, rule.fraction(table, fraction), check_seed(seed), rule)
    steps = snapshot_steps(snapshots)
    result = TrainResult(**run_here(run, out, wandb, wandb_entity, devices, nodes, steps))
    if steps and steps != LOG_STEPS and steps[-1] > result.steps:
        hint = "; --set stop=budget trains on" if result.stop_reason == "settled" else ""
        note(f"the run ended at step {result.steps} ({result.stop_reason}), and has no snapshot after it{hint}.")
    return result


def threshold(
    task: "TaskLike",
    model: str = "hypercube",
    seeds: int = 3,
    *,
    recipe: str | None = None,
    max_steps: int | None = None,
    width: int | None = None,
    band: int | None = None,
    stop_when_solved: bool = False,
    keep_order: bool = False,
    split: str = "random",
    noise: float = 0,
    validation: float = 0,
    settings: dict[str, Any] | None = None,
    wandb: str | None = None,
    wandb_entity: str | None = None,
    out: str | PathLike[str] = "runs",
) -> "ThresholdResult":
    """Find the least training fraction, up to 0.95, from which a model gets 99% of the test cells right.

    It bisects to within 2% for each seed, and so assumes that accuracy rises with the fraction. Its other arguments
    are those of train.

    Args:
        seeds: How many seeds, counted from 0. An interval needs two.
        max_steps: The budget of each probe.
        split: random, symmetric or diagonal.
    """
    from hypercube_bench.benchmark.engine.kinds.threshold import MOST_SEEDS, ThresholdResult, ThresholdRun
    from hypercube_bench.benchmark.store.config import Entry
    from hypercube_bench.benchmark.sweeps.one_run import run_here
    from hypercube_bench.tasks.files.cell_list import load_split
    from hypercube_bench.tasks.load import load_table

    if not (isinstance(seeds, Integral) and 1 <= seeds <= MOST_SEEDS):
        raise InputError(f"seeds is how many seeds to try, from 1 to {MOST_SEEDS:,}; got {seeds!r}.")
    given = _merged(settings, recipe=recipe, max_steps=max_steps, width=width, band=band)
    rule = load_split(split, table := load_table(task))
    shown = {"keep_order": keep_order, "split": rule.name, "noise": noise, "validation": validation}
    entry = Entry.of(model, given, stop_when_solved=stop_when_solved, **shown)
    return ThresholdResult(**run_here(ThresholdRun(table, entry, tuple(range(seeds)), rule), out, wandb, wandb_entity))


def complexity(
    task: "TaskLike",
    starts: int | None = None,
    seed: int = 0,
    *,
    max_steps: int | None = None,
    settings: dict[str, Any] | None = None,
    wandb: str | None = None,
    wandb_entity: str | None = None,
    out: str | PathLike[str] = "runs",
) -> "ComplexityResult":
    """Measure H*: the least H that fits the whole table, per defined cell.

    Args:
        starts: The most random starts to try; by default 2 to 32, by size. A Latin square stops on reaching 3.
        seed: Decides the starts.
        max_steps: The budget of each start.
        out: The folder that holds runs.
    """
    from hypercube_bench.benchmark.engine.kinds.complexity import ComplexityResult, ComplexityRun
    from hypercube_bench.benchmark.sweeps.one_run import run_here
    from hypercube_bench.tasks.load import load_table

    run = ComplexityRun.of(load_table(task), _merged(settings, starts=starts, max_steps=max_steps), seed)
    return ComplexityResult(**run_here(run, out, wandb, wandb_entity))
