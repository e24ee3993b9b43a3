"""A run's folder. Only the holder of its lock writes there, by atomic renames, and the record comes last."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from hypercube_bench.benchmark.runs.packs import PACK, PackedRun, read_pack
from hypercube_bench.benchmark.runs.records import Record, TableFacts, read_record
from hypercube_bench.benchmark.runs.spec import Run
from hypercube_bench.tasks.errors import InputError
from hypercube_bench.tasks.table import Table

RECORD, FAILURE = "record.json", "failure.json"
WEIGHTS, CHECKPOINT, LOCK = "weights.safetensors", "checkpoint.ckpt", ".lock"


def output_folder(out: str | os.PathLike[str]) -> Path:
    """`out` as a path, once it is known that it can be a folder."""
    nearest = next(path for path in (Path(out), *Path(out).absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write to {out}: {nearest} is a file, not a folder.")
    return Path(out)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write. It becomes `path` once it is whole and on the disk."""
    partial = path.with_name(f".partial-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, text: str) -> None:
    with replacing(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _is_done(folder: str, with_weights: bool) -> bool:
    return os.access(f"{folder}/{RECORD}", os.F_OK) and (not with_weights or os.access(f"{folder}/{WEIGHTS}", os.F_OK))


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def record(self) -> Path:
        return self.path / RECORD

    @property
    def failure(self) -> Path:
        return self.path / FAILURE

    @property
    def error_log(self) -> Path:
        return self.path / "error.log"

    @property
    def curves(self) -> Path:
        return self.path / "curves.json"

    @property
    def weights(self) -> Path:
        return self.path / WEIGHTS

    @property
    def table(self) -> Path:
        return self.path / "table.npz"

    @property
    def checkpoint(self) -> Path:
        return self.path / CHECKPOINT

    @property
    def analysis(self) -> Path:
        return self.path / "analysis" / "analysis.json"

    @property
    def picture(self) -> Path:
        return self.analysis.with_name("picture.json")

    def _packed(self) -> PackedRun | None:
        """The run's line in its output folder's pack, unless it has a result of its own."""
        if self.record.exists():
            return None
        return read_pack(self.path.parent.parent).runs.get(f"{self.path.parent.name}/{self.path.name}")

    def lock(self, wait: bool) -> FileLock:
        """Entering it raises filelock.Timeout if it is held and `wait` is false. A dead holder frees it."""
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path / LOCK, blocking=wait)

    def is_done(self, with_weights: bool = False) -> bool:
        return _is_done(str(self.path), with_weights)

    def shorter_checkpoint(self) -> Path | None:
        """The checkpoint of the same run under the largest smaller budget."""
        budget = int(self.path.name.removesuffix("-steps"))
        found = {
            int(steps): path
            for path in self.path.parent.glob(f"*-steps/{self.checkpoint.name}")
            if (steps := path.parent.name.removesuffix("-steps")).isdecimal() and int(steps) < budget
        }
        return found[max(found)] if found else None

    def write_curves(self, points: list[dict[str, Any]]) -> None:
        write_atomically(self.curves, json.dumps(points, separators=(",", ":")))

    def read_curves(self) -> list[dict[str, Any]]:
        packed = self._packed()
        return packed.points() if packed else json.loads(self.curves.read_bytes())

    def read_analysis(self) -> dict[str, Any] | None:
        """What `analyze` found, with the picture of a small table; None if it was never called."""
        if packed := self._packed():
            return packed.analysis
        if not self.analysis.exists():
            return None
        picture = json.loads(self.picture.read_bytes()) if self.picture.exists() else None
        return json.loads(self.analysis.read_bytes()) | {"picture": picture}

    def write_table(self, table: Table) -> None:
        with replacing(self.table) as partial:
            np.savez(partial, name=table.name, symbols=table.symbols, cells=table.cells.astype(np.int16))

    def read_table(self) -> Table:
        with np.load(self.table) as saved:
            return Table(str(saved["name"]), tuple(saved["symbols"].tolist()), saved["cells"])

    def write_record(self, run: Run, **fields: Any) -> None:
        """Record the run as finished, given a `result`, or as failed, given an `error`."""
        record = Record(
            kind=run.kind,
            label=run.entry.label,
            config=run.config,
            table=TableFacts.of(run.table),
            finished_at=datetime.now(UTC).isoformat(timespec="seconds"),
            **fields,
        )
        write_atomically(self.failure if record.result is None else self.record, record.model_dump_json(indent=1))

    def read_record(self) -> Record:
        if (packed := self._packed()) and packed.result is not None:
            return packed
        if not self.record.is_file():
            inside = sorted(found.parent for found in self.path.glob(f"*/{RECORD}"))
            hint = f"did you mean {inside[-1]}?" if inside else "give the run_dir that a finished run printed."
            raise InputError(f"{self.path} holds no finished run; {hint}")
        return read_record(self.record)

    def read_result(self) -> dict[str, Any]:
        return (self.read_record().result or {}) | {"run_dir": self.path.absolute()}


class Survey:
    """Quick looks at very many runs, by `Run.path`. Runs that had no folder when it began cost no system call."""

    def __init__(self, out: Path) -> None:
        self._out = str(out)
        self._begun = set(os.listdir(out)) if out.is_dir() else set()  # noqa: PTH208 (paths cost more than the looks)
        self._packed = {path for path, run in read_pack(out).runs.items() if run.result is not None}

    def _has_begun(self, path: str) -> bool:
        return path.partition("/")[0] in self._begun

    def is_done(self, path: str, with_weights: bool) -> bool:
        if path in self._packed and not with_weights:
            return True
        return self._has_begun(path) and _is_done(f"{self._out}/{path}", with_weights)

    def stamp(self, path: str, name: str) -> int:
        """A number that changes when that file of the run is written again; 0 if there is none."""
        try:
            return os.stat(f"{self._out}/{path}/{name}").st_mtime_ns if self._has_begun(path) else 0  # noqa: PTH116
        except FileNotFoundError:
            return 0

    def is_locked(self, path: str) -> bool:
        if not self._has_begun(path):
            return False
        try:
            # Shared and read-only, so that two onlookers do not see each other and need no right to write.
            with open(f"{self._out}/{path}/{LOCK}", "rb", buffering=0) as lock:  # noqa: PTH123
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False


def _packed_records(out: Path) -> list[tuple[Path, Record]]:
    return [(out / path, run) for path, run in read_pack(out).runs.items()]


def stored_records(folder: Path) -> Iterator[tuple[Path, Record]]:
    """Each finished or failed run at any depth below `folder`, with its own folder. Packed runs come last."""
    if folder.is_file():
        if folder.name != PACK:
            raise InputError(f"{folder} is a file; give a folder of runs, or a pack, which must be named {PACK}.")
        yield from _packed_records(folder.parent)
        return
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}; give the one that train or sweep wrote to.")
    packed = []
    for parent, children, files in os.walk(folder):
        children.sort()
        if PACK in files:
            packed += _packed_records(Path(parent))
        if name := next((name for name in (RECORD, FAILURE) if name in files), None):
            yield Path(parent), read_record(Path(parent, name))
    yield from (found for found in packed if not RunFolder(found[0]).is_done())
