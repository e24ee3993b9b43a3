"""A pack: one file that stands for an output folder's runs, with a line for each and no weights."""

from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field

from hypercube_bench.benchmark.runs.records import Record, parse_record
from hypercube_bench.benchmark.runs.spec import run_path
from hypercube_bench.tasks.errors import InputError

PACK = "records.jsonl"


class PackedRun(Record):
    """`curves` holds a list for each column."""

    curves: dict[str, list[Any]] = Field(default_factory=dict)
    analysis: dict[str, Any] | None = None

    @property
    def path(self) -> str:
        return run_path(self.config, self.table.sha256)

    def points(self) -> list[dict[str, Any]]:
        return [dict(zip(self.curves, values, strict=True)) for values in zip(*self.curves.values(), strict=True)]


@lru_cache(maxsize=8)
def _parse(file: Path, _version: tuple[int, ...]) -> dict[str, PackedRun]:
    runs: dict[str, PackedRun] = {}
    for number, line in enumerate(file.read_text(encoding="utf-8-sig", errors="replace").split("\n"), start=1):
        if line.strip():
            run = parse_record(PackedRun, line, place := f"Line {number} of {file}")
            try:
                path = run.path
            except (KeyError, TypeError, ValueError):
                raise InputError(f"{place} is damaged, as its config names no run; delete it.") from None
            # Packs may be joined end to end. A result outranks a failure.
            if runs.setdefault(path, run).result is None:
                runs[path] = run
    return runs


def read_pack(out: Path) -> dict[str, PackedRun]:
    """The runs of an output folder's pack, if it has one, by the folder that each would have."""
    if not (file := out / PACK).is_file():
        return {}
    status = file.stat()
    return _parse(file, (status.st_ino, status.st_mtime_ns, status.st_size))
