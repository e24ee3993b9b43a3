"""Stored runs as DataFrames."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hypercube_bench.benchmark.runs.records import Record, Start, TrainResult
from hypercube_bench.benchmark.runs.spec import short_hash
from hypercube_bench.benchmark.runs.store import RunFolder, stored_records
from hypercube_bench.models.floor import reaches_floor

LEADING = ["task", "model", "entry", "fraction", "seed", "status"]
SEARCH_COLUMNS = ["task", "size", "field", "seed", "is_latin", "is_group", "table_sha256", "run_dir"]


def _row(folder: Path, record: Record) -> dict[str, Any]:
    config = dict(record.config)
    # What is left of the config is what two runs must share to be pooled.
    place = {key: config.pop(key, None) for key in ("task", "fraction", "seed")}
    return {
        **config["settings"],
        **{key: value for key, value in config.items() if key != "settings"},
        **place,
        **record.hardware,
        **(record.result or {}),
        "entry": record.label,
        "entry_id": short_hash(config),
        "status": "failed" if record.result is None else "done",
        "error": record.error,
        "size": record.table.size,
        "table_sha256": record.table.sha256,
        "run_dir": str(folder),
    }


def _frame(rows: list[dict[str, Any]], leading: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=list(dict.fromkeys([*leading, *frame.columns])))


def load_everything(folder: str | PathLike[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """`load_runs` and `load_starts`, from one reading of the records."""
    runs, starts = [], []
    for path, record in stored_records(Path(folder)):
        row = _row(path, record)
        if record.kind == "train":
            runs.append(row)
        elif record.result:
            search = {key: row[key] for key in SEARCH_COLUMNS} | {"search_id": (row["entry_id"], row["seed"])}
            starts += [search | {"start": index} | start for index, start in enumerate(record.result["starts"])]
    all_starts = _frame(starts, [*SEARCH_COLUMNS, "start", *Start.model_fields, "search_id"]).astype({"h": float})
    # A search may be stored twice, in two sweeps' folders.
    all_starts = all_starts.drop_duplicates(["task", "table_sha256", "search_id", "start"]).drop(columns="search_id")
    return _frame(runs, [*LEADING, *TrainResult.model_fields]), all_starts


def load_runs(folder: str | PathLike[str]) -> pd.DataFrame:
    """One row for each finished or failed training run at any depth below the folder."""
    return load_everything(folder)[0]


def load_starts(folder: str | PathLike[str]) -> pd.DataFrame:
    """One row for each start of each finished search for H*. `h` is NaN where a start did not converge."""
    return load_everything(folder)[1]


def best_of_starts(starts: pd.DataFrame) -> pd.DataFrame:
    best = starts.groupby("table_sha256").agg(
        task=("task", "first"), h_star=("h", "min"), starts=("start", "size"), is_latin=("is_latin", "first")
    )
    certified = [reaches_floor(h, latin) for h, latin in zip(best["h_star"], best["is_latin"], strict=True)]
    return best.assign(certified=pd.array(certified, dtype=bool)).reset_index()


def load_complexities(folder: str | PathLike[str]) -> pd.DataFrame:
    """One row for each table, with the least H of all its converged starts as `h_star`, or NaN if there is none."""
    return best_of_starts(load_starts(folder))


def load_curves(run_dir: str | PathLike[str]) -> pd.DataFrame:
    """One row for each point of a finished run's curves."""
    folder = RunFolder(Path(run_dir))
    folder.read_record()
    return pd.DataFrame(folder.read_curves())
