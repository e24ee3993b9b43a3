"""Writing a pack."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from hypercube_bench.benchmark.runs.packs import PACK, Pack, PackedRun, read_pack
from hypercube_bench.benchmark.runs.records import Record
from hypercube_bench.benchmark.runs.store import LOCK, RunFolder, output_folder, stored_records, write_atomically
from hypercube_bench.benchmark.sweeps.manifest import manifest_texts
from hypercube_bench.tasks.errors import InputError

CURVE_POINTS = 16
CURVE_DIGITS = 4
# A pack is for sharing, so it names no place on the machine that wrote it.
LOCAL_KEYS = {"representation_file", "figures", "run_dir"}


def _rounded(value: Any) -> Any:
    if isinstance(value, list):
        return [*map(_rounded, value)]
    return float(f"{value:.{CURVE_DIGITS}g}") if isinstance(value, float) else value


def _packed(folder: RunFolder, record: Record) -> PackedRun:
    if isinstance(record, PackedRun):
        return record
    if record.result is None:
        return PackedRun(**dict(record) | {"error": record.failure_kind})
    points, analysis = folder.read_curves() if folder.curves.exists() else [], folder.read_analysis()
    # A report draws the dynamics of an analysed run, so that keeps every point.
    if analysis is None and len(points) > CURVE_POINTS:
        points = [points[round(index)] for index in np.linspace(0, len(points) - 1, CURVE_POINTS)]
    columns = dict.fromkeys(key for point in points for key in point)
    return PackedRun(
        **dict(record),
        curves={key: [_rounded(point.get(key)) for point in points] for key in columns},
        analysis=analysis and {key: value for key, value in analysis.items() if key not in LOCAL_KEYS},
    )


def pack(folder: str | PathLike[str], *more: str | PathLike[str], out: str | PathLike[str]) -> Path:
    """Add the runs at any depth below the folders to the pack in `out`, and return that file. Nothing is removed."""
    if Path(out).suffix == ".jsonl":
        raise InputError(f"A pack is always named {PACK}; in place of {out}, give the folder to write it in.")
    target, found = output_folder(out), []
    for source in (folder, *more):
        if not (records := list(stored_records(Path(source)))):
            raise InputError(f"{source} holds no finished run; give the folder that train or sweep wrote to.")
        found += records
    fresh = [_packed(RunFolder(path), record) for path, record in found]
    outs = dict.fromkeys(path.parent.parent for path, _ in found)
    manifests = {name: text for source in outs for name, text in manifest_texts(source).items()}
    target.mkdir(parents=True, exist_ok=True)
    with FileLock(target / LOCK):
        earlier = read_pack(target)
        merged = Pack({}, earlier.manifests | manifests)
        for run in (*fresh, *earlier.runs.values()):
            merged.add(run)
        write_atomically(target / PACK, merged.text())
    return target / PACK
