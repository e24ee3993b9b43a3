"""Stored runs as DataFrames."""

from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from hypercube_bench.benchmark.runs.records import Record, Start, TrainResult
from hypercube_bench.benchmark.runs.spec import entry_config, short_hash
from hypercube_bench.benchmark.runs.store import RunFolder, stored_records
from hypercube_bench.models.floor import reaches_floor

Folder = str | PathLike[str]

LEADING = ["task", "model", "entry", "fraction", "seed", "status"]
SEARCH_COLUMNS = ["task", "size", "field", "seed", "is_latin", "is_group", "table_sha256", "run_dir"]


def _hardware_name(hardware: dict[str, Any]) -> str | None:
    """Seconds are comparable where this is the same."""
    if not hardware:
        return None
    threads, processes = hardware.get("threads"), hardware.get("processes", 1)
    name = hardware.get("gpu") or f"{hardware.get('cpu')}, {threads} thread{'s' * (threads != 1)}"
    return name if processes == 1 else f"{name}, {processes} processes"


def entry_columns(label: str, config: dict[str, Any]) -> dict[str, Any]:
    general = {key: value for key, value in config.items() if key != "settings"}
    return (
        config["settings"]
        | {"stop_at_99": False}
        | general
        | {"entry": label, "entry_id": short_hash(entry_config(config))}
    )


def _row(folder: Path, record: Record) -> dict[str, Any]:
    return {
        **entry_columns(record.label, record.config),
        **record.hardware,
        **(record.result or {}),
        "hardware": _hardware_name(record.hardware),
        "status": "failed" if record.result is None else "done",
        "error": record.error,
        "size": record.table.size,
        "table_sha256": record.table.sha256,
        "run_dir": str(folder),
    }


def _frame(rows: list[dict[str, Any]], leading: list[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=list(dict.fromkeys([*leading, *frame.columns])))


def load_everything(folder: Folder) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The training runs and the searches' starts, from one reading of the records."""
    runs, starts = [], []
    for path, record in stored_records(Path(folder)):
        row = _row(path, record)
        if record.kind == "train":
            runs.append(row)
        elif record.result:
            search = {key: row[key] for key in SEARCH_COLUMNS} | {"search_id": (row["entry_id"], row["seed"])}
            starts += [search | {"start": index} | start for index, start in enumerate(record.result["starts"])]
    all_starts = _frame(starts, [*SEARCH_COLUMNS, "start", *Start.model_fields, "search_id"]).astype({"h": float})
    return _frame(runs, [*LEADING, *TrainResult.model_fields]), all_starts


def distinct_starts(starts: pd.DataFrame) -> pd.DataFrame:
    """A search may be stored twice, in two sweeps' folders."""
    return starts.drop_duplicates(["task", "table_sha256", "search_id", "start"]).drop(columns="search_id")


def load_runs(folder: Folder) -> pd.DataFrame:
    """One row for each finished or failed training run at any depth below the folder."""
    return load_everything(folder)[0]


def load_starts(folder: Folder) -> pd.DataFrame:
    """One row for each start of each finished search for H*. `h` is NaN where a start did not converge."""
    return distinct_starts(load_everything(folder)[1])


def best_of_starts(starts: pd.DataFrame) -> pd.DataFrame:
    best = starts.groupby("table_sha256").agg(
        task=("task", "first"), h_star=("h", "min"), starts=("start", "size"), is_latin=("is_latin", "first")
    )
    certified = [reaches_floor(h, latin) for h, latin in zip(best["h_star"], best["is_latin"], strict=True)]
    return best.assign(certified=pd.array(certified, dtype=bool)).reset_index()


def load_complexities(folder: Folder) -> pd.DataFrame:
    """One row for each table, with the least H of all its converged starts as `h_star`, or NaN if there is none."""
    return best_of_starts(load_starts(folder))


def load_curves(run_dir: Folder) -> pd.DataFrame:
    """One row for each point of a finished run's curves."""
    folder = RunFolder(Path(run_dir))
    folder.read_record()
    return pd.DataFrame(folder.read_curves())
