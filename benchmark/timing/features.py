"""Each feature through the command line and through Python, on a small input and a large one."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from hypercube_bench import benchmark
from hypercube_bench.benchmark.engine.kinds.train import TrainingRun
from hypercube_bench.benchmark.speedups.clock import seconds_of
from hypercube_bench.benchmark.store.config import Entry
from hypercube_bench.benchmark.store.run_folder import RunFolder
from hypercube_bench.tasks.files.write import write_table
from hypercube_bench.tasks.table import UNDEFINED, Table

HYPERCUBE = str(Path(sys.executable).with_name("hypercube"))
Row = dict[str, Any]


def command_seconds(*arguments: object, folder: Path | None = None, **variables: str) -> float:
    command, environment = [HYPERCUBE, *map(str, arguments)], os.environ | variables
    return seconds_of(lambda: subprocess.run(command, check=True, capture_output=True, cwd=folder, env=environment))


def _both(feature: str, arguments: list[object], call: Callable[[], object]) -> Row:
    return {"feature": feature, "command (s)": command_seconds(*arguments), "Python (s)": seconds_of(call)}


def start_up(_: Path) -> Iterator[Row]:
    for arguments in (["--help"], ["tasks"], ["leaderboard", "--help"]):
        yield {"feature": " ".join(arguments), "command (s)": command_seconds(*arguments)}


def training(scratch: Path) -> Iterator[Row]:
    benchmark.train("c3", "transformer", max_steps=1, out=scratch)  # pays for this process's imports
    for model in benchmark.models():
        for task in ("d14", "c3xd12" if model == "rfm" else "c3xd36"):
            arguments: list[object] = ["train", task, "--model", model, "--max-steps", 20, "--out", scratch / "command"]
            call = partial(benchmark.train, task, model, max_steps=20, out=scratch / "python")
            yield _both(f"train {model} on {task}, 20 steps", arguments, call)
    for task in ("d14", "c3xd36"):
        trained = benchmark.load_model(benchmark.train(task, max_steps=20, out=scratch / "python").run_dir)
        symbols = np.arange(trained.size)
        yield {
            "feature": f"predict all of {task}",
            "Python (s)": seconds_of(partial(trained.predict, symbols[:, None], symbols)),
        }


def structure(scratch: Path) -> Iterator[Row]:
    for task in ("d14", "c2xs4"):
        call = partial(benchmark.complexity, task, out=scratch / "python")
        yield _both(f"complexity {task}", ["complexity", task, "--out", scratch / "command"], call)
        yield _both(f"analyze {task}", ["analyze", call().run_dir], partial(benchmark.analyze, call().run_dir))


def study(scratch: Path) -> Iterator[Row]:
    for task in ("d14", "c3xd36"):
        run = benchmark.train(task, "mlp", max_steps=100, snapshots="log", out=scratch).run_dir
        yield _both(f"analyze mlp on {task}, 12 snapshots", ["analyze", run], partial(benchmark.analyze, run))
        out = scratch / "figures"
        yield _both(f"plot mlp on {task}", ["plot", run, "--out", out], partial(benchmark.plot, run, out=out))
        call = partial(benchmark.threshold, task, "closure", out=scratch / "python")
        arguments: list[object] = ["threshold", task, "--model", "closure", "--out", scratch / "command"]
        yield _both(f"threshold of closure on {task}", arguments, call)


def files(scratch: Path) -> Iterator[Row]:
    for task in ("d100", "d1000"):
        write_table(benchmark.table(task), path := scratch / f"{task}.csv")
        yield _both(f"read {task}.csv", ["table", path, "--json"], partial(benchmark.table, path))
    for task in ("d22", "c3xd36", "d300"):
        whole = benchmark.table(task)
        cells = np.where(np.random.default_rng(0).random(whole.cells.shape) < 0.5, UNDEFINED, whole.cells)
        write_table(replace(whole, cells=cells), path := scratch / f"{task}-half.csv")
        yield _both(f"complete {task}, half blank", ["complete", path, "--json"], partial(benchmark.complete, path))


def _copy_records(result: dict[str, Any], table: Table, count: int, out: Path) -> None:
    entries = [Entry.of(model, {}) for model in ("hypercube", "l2")]
    for index in range(count):
        run = TrainingRun(table, entries[index % 2], (1 + index // 2 % 5) / 6, index // 10)
        (folder := RunFolder(out / run.path)).path.mkdir(parents=True)
        folder.write_record(run.record(result=result))


def records(scratch: Path) -> Iterator[Row]:
    result = benchmark.train("d14", max_steps=5, out=scratch).model_dump(exclude={"run_dir"})
    for count in (1_000, 10_000):
        _copy_records(result, benchmark.table("d14"), count, out := scratch / str(count))
        yield _both(f"leaderboard of {count:,} records", ["leaderboard", out], partial(benchmark.leaderboard, out))
        for name, function in (("report", benchmark.report), ("pack", benchmark.pack)):
            written = scratch / f"{name}-{count}"
            yield _both(
                f"{name} of {count:,} records", [name, out, "--out", written], partial(function, out, out=written)
            )


def entering(scratch: Path) -> Iterator[Row]:
    """With the model that costs least, so that what is timed is the work around its runs."""
    for suite, sample in (("robustness", 5), ("small", 100)):
        out = scratch / "python" / suite
        arguments: list[object] = ["enter", suite, "--model", "lookup", "--out", scratch / "command" / suite]
        yield _both(f"enter {suite}", arguments, partial(benchmark.enter, suite, "lookup", out=out))
        call = partial(benchmark.verify, out, sample)
        yield _both(f"verify {sample} runs", ["verify", out, "--sample", sample], call)


def workers(scratch: Path) -> Iterator[Row]:
    file = scratch / "workers.toml"
    file.write_text(f"tasks = ['cube2:29']\nmodels = ['hypercube']\nfractions = [0.5]\nseeds = {list(range(80))}")
    for count in (1, 2):
        seconds = command_seconds("sweep", file, "--out", scratch / str(count), OMP_NUM_THREADS=str(count))
        yield {"feature": f"sweep of 80 runs, {count} of one-thread workers", "command (s)": seconds}
