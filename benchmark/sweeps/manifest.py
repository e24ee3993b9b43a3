"""The list of its runs that a sweep leaves in its folder, so that what is missing can be counted."""

from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from hypercube_bench.benchmark.runs.packs import read_pack
from hypercube_bench.benchmark.runs.store import write_atomically
from hypercube_bench.benchmark.sweeps.definition import Plan, Sweep
from hypercube_bench.tasks.errors import InputError

MANIFESTS = "_sweeps"


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    keep_weights: bool
    runs: list[str]  # their folders
    plans: list[Plan] = []


def write_manifest(sweep: Sweep, out: Path) -> None:
    """Sweeps of different names may share a folder. One of the same name takes the earlier one's place."""
    folder = out / MANIFESTS
    folder.mkdir(parents=True, exist_ok=True)
    manifest = Manifest(keep_weights=sweep.keep_weights, runs=[run.path for run in sweep.runs], plans=sweep.plans)
    with FileLock(folder / ".lock"):
        write_atomically(folder / f"{sweep.name}.json", manifest.model_dump_json())


def manifest_texts(out: Path) -> dict[str, str]:
    """By sweep. A sweep that ran in the folder takes the place of a packed one of its name."""
    files = (path for path in sorted((out / MANIFESTS).glob("*.json")) if not path.name.startswith(".partial-"))
    return read_pack(out).manifests | {path.stem: path.read_text(encoding="utf-8", errors="replace") for path in files}


def read_manifests(out: Path) -> list[Manifest]:
    manifests = []
    for name, text in manifest_texts(out).items():
        try:
            manifests.append(Manifest.model_validate_json(text))
        except ValidationError as error:
            newer = any(found["loc"] == ("format_version",) for found in error.errors())
            advice = "is in a newer format; upgrade hypercube-bench" if newer else "is damaged; run its sweep again"
            raise InputError(f"The list of runs {MANIFESTS}/{name}.json of {out} {advice}.") from None
    return manifests
