"""All that a leaderboard rests on: the stored runs, and those that their sweeps have yet to finish."""

from collections.abc import Iterator
from functools import partial, reduce
from pathlib import Path

import pandas as pd

from hypercube_bench.benchmark.runs.packs import PACK
from hypercube_bench.benchmark.scores.frames import Folder, distinct_starts, entry_columns, load_everything
from hypercube_bench.benchmark.sweeps.manifest import read_manifests
from hypercube_bench.tasks.errors import InputError

ENTRY_COLUMNS = ["entry", "entry_id", "model", "max_steps", "stop_when_solved", "stop_at_99", "protocol"]


def _planned(out: Path) -> Iterator[pd.DataFrame]:
    for plan in (plan for manifest in read_manifests(out) for plan in manifest.plans):
        tables = [{"task": name, "table_sha256": table.sha256, "size": table.size} for name, table in plan.tables]
        entries = pd.DataFrame([entry_columns(*entry) for entry in plan.entries])[ENTRY_COLUMNS]
        axes = (pd.DataFrame(tables), pd.Series(plan.fractions, name="fraction"), pd.Series(plan.seeds, name="seed"))
        yield reduce(partial(pd.merge, how="cross"), axes, entries).assign(status="missing", out=out, hardware=None)


def _with_out(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(out=[Path(run_dir).parent.parent for run_dir in frame["run_dir"]])


def gather(*folders: Folder) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Training runs and starts, each with the folder that it was written to as `out`.

    Every planned run has a row whose status is "missing", which any stored row of that run outranks.
    """
    all_runs, all_starts = [], []
    for folder in folders:
        runs, starts = map(_with_out, load_everything(folder))
        if runs.empty and starts.empty:
            raise InputError(f"{folder} holds no finished run; run train or sweep with --out {folder} first.")
        # One run's folder says nothing of the sweep around it, but a pack's file does.
        outs = sorted(out for out in {*runs["out"], *starts["out"]} if (out / PACK).is_relative_to(folder))
        all_runs += [runs, *(planned for out in outs for planned in _planned(out))]
        all_starts.append(starts)
    return _joined(all_runs), distinct_starts(_joined(all_starts))


def _joined(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """An empty frame lends its columns but not their types."""
    joined = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
    return joined.reindex(columns=joined.columns.union(frames[0].columns, sort=False))
