"""Commands that check."""

from pathlib import Path

from hypercube_bench import benchmark
from hypercube_bench.benchmark.cli.common import AsJson, Several


def doctor(
    *, cluster: Path | None = None, out: Path = Path("runs"), model: Several = None, as_json: AsJson = False
) -> int:
    """Check that this machine gives the right results: arithmetic, resuming, memory and DDP on each device.

    Args:
        cluster: A TOML profile. Check inside a SLURM job, and check requeueing and locks between nodes too.
        out: With --cluster: a folder on the file system that your sweeps will use.
        model: Models to check besides the installed ones, as package.module:Class.
    """
    checkup = benchmark.doctor(cluster, models=model or (), out=out)
    if as_json:
        print(checkup.model_dump_json(indent=2))
    else:
        for check in checkup.checks:
            print(f"{'ok' if check.passed else 'FAILED':<6}  {check.place}  {check.name}: {check.detail}")
            print(f"        Remedy: {check.remedy}\n" if check.remedy else "", end="")
        print(f"{sum(check.passed for check in checkup.checks)} of {len(checkup.checks)} checks passed.")
    return int(not checkup.passed)


def verify(
    folder: Path,
    /,
    *,
    sample: int = 20,
    seed: int = 0,
    tolerance: float = 0.02,
    max_seconds: float = 300,
    model: Several = None,
    as_json: AsJson = False,
) -> int:
    """Rerun a random sample of a pack's training runs, and say which scores agree.

    Args:
        folder: A pack, or any folder of runs.
        sample: How many runs.
        seed: Chooses the sample.
        tolerance: The most by which two test accuracies may differ, from 0 to 1.
        max_seconds: Leave out the runs that took longer.
        model: Only these models. A plug-in's code runs only if you name it here.
    """
    from tabulate import tabulate

    found = benchmark.verify(folder, sample, seed=seed, tolerance=tolerance, max_seconds=max_seconds, models=model)
    if as_json:
        print(found.model_dump_json(indent=2))
    else:
        rows = [rerun.model_dump() for rerun in found.reruns]
        print(tabulate(rows, "keys", "github", missingval="failed", floatfmt=".4g"))
        print(f"\n{found.summary}")
    return int(not found.agrees)
