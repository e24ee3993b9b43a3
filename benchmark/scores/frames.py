"""Stored runs as DataFrames."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hypercube_bench.benchmark.runs.records import Record, TrainResult
from hypercube_bench.benchmark.runs.spec import short_hash
from hypercube_bench.benchmark.runs.store import RunFolder, stored_records

LEADING = ["task", "model", "entry", "fraction", "seed", "status"]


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


def load_runs(folder: str | PathLike[str]) -> pd.DataFrame:
    """One row for each finished or failed training run at any depth below the folder."""
    rows = [_row(path, record) for path, record in stored_records(Path(folder)) if record.kind == "train"]
    runs = pd.DataFrame(rows)
    return runs.reindex(columns=list(dict.fromkeys([*LEADING, *TrainResult.model_fields, *runs.columns])))


def load_curves(run_dir: str | PathLike[str]) -> pd.DataFrame:
    """One row for each point of a finished run's curves."""
    folder = RunFolder(Path(run_dir))
    folder.read_record()
    return pd.DataFrame(folder.read_curves())
