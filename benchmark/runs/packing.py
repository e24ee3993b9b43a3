"""Writing a pack."""

import shutil
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from hypercube_bench.benchmark.runs.packs import PACK, PackedRun, read_pack
from hypercube_bench.benchmark.runs.records import Record
from hypercube_bench.benchmark.runs.store import RunFolder, output_folder, stored_records, write_atomically
from hypercube_bench.benchmark.sweeps.manifest import MANIFESTS, manifest_files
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
        return PackedRun(**dict(record) | {"error": (record.error or "").partition(":")[0]})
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
    target, found = output_folder(out), []
    for source in (folder, *more):
        if not (records := list(stored_records(Path(source)))):
            raise InputError(f"{source} holds no finished run; give the folder that train or sweep wrote to.")
        found += records
    fresh = [_packed(RunFolder(path), record) for path, record in found]
    (target / MANIFESTS).mkdir(parents=True, exist_ok=True)
    with FileLock(target / MANIFESTS / ".lock"):
        runs: dict[str, PackedRun] = {}
        for run in sorted([*fresh, *read_pack(target).values()], key=lambda run: run.result is None):
            runs.setdefault(run.path, run)
        write_atomically(target / PACK, "".join(f"{runs[path].model_dump_json()}\n" for path in sorted(runs)))
        # With its sweeps' lists of runs, a pack can tell what it lacks.
        for source in {path.parent.parent.resolve() for path, _ in found} - {target.resolve()}:
            for manifest in manifest_files(source):
                shutil.copyfile(manifest, target / MANIFESTS / manifest.name)
    return target / PACK
