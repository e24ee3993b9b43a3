"""Commands that carry out one run."""

from functools import partial
from pathlib import Path

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import (
    AS_WRITTEN,
    AsJson,
    Assignments,
    Reading,
    Task,
    parse_assignments,
    print_result,
)
from hypercube_bench.benchmark.cli.tracking import WandbEntity, WandbProject


def train(
    task: Task,
    /,
    *,
    model: str = "hypercube",
    fraction: float = 0.5,
    seed: int = 0,
    recipe: str | None = None,
    max_steps: int | None = None,
    width: int | None = None,
    band: int | None = None,
    exact_recovery: bool = False,
    stop_when_solved: bool = False,
    devices: int = 1,
    nodes: int = 1,
    assignments: Assignments = None,
    reading: Reading = AS_WRITTEN,
    wandb: WandbProject = None,
    wandb_entity: WandbEntity = None,
    out: Path = Path("runs"),
    as_json: AsJson = False,
) -> None:
    """Train one model on a fraction of a table and score it on the rest.

    Args:
        model: A name from `hypercube models`.
        fraction: The share of the defined cells to train on.
        seed: Decides the split and the initial weights.
        recipe: For a factorisation: fast (the default) or paper.
        max_steps: The budget. Raising it continues a run that is stored in --out.
        width: For a factorisation: R × R embeddings in place of n × n.
        band: For a factorisation: cyclic band embeddings of this half-width.
        exact_recovery: For a factorisation: end by taking ε to 0.
        stop_when_solved: Stop once every test cell is right. This reads the test labels.
        devices: Share the run among this many GPUs, or CPU processes, on each node.
        nodes: Share it among this many nodes; start the command with srun.
        out: The folder that holds runs.
    """
    from hypercube_bench.benchmark.runs.spread import Spread

    compute = partial(
        benchmark.train,
        reading.load(task),
        model,
        fraction,
        seed,
        recipe=recipe,
        max_steps=max_steps,
        width=width,
        band=band,
        exact_recovery=exact_recovery,
        stop_when_solved=stop_when_solved,
        settings=parse_assignments(assignments),
        devices=devices,
        nodes=nodes,
        wandb=wandb,
        wandb_entity=wandb_entity,
        out=out,
    )
    if Spread(devices, nodes).rank_from_srun():
        compute()  # only the first task prints
    else:
        print_result(compute, as_json)
