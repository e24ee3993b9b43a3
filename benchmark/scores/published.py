"""The scores of the published suites, which the package carries: their packs with no curves, compressed."""

import lzma
from pathlib import Path
from typing import Any

from hypercube_bench.benchmark.store.packs import PACK, Pack
from hypercube_bench.tasks.errors import InputError

SUITES = Path(__file__).with_name("suites")
ENDING = ".jsonl.xz"
# Before a suite's name, in place of a folder.
PREFIX = "published:"


def suites() -> list[str]:
    return sorted(file.name.removesuffix(ENDING) for file in SUITES.glob(f"*{ENDING}"))


def scores_alone(pack: Pack) -> bytes:
    bare: dict[str, Any] = {"curves": {}, "analysis": None, "spectra": None}
    return Pack({path: run.model_copy(update=bare) for path, run in pack.runs.items()}, pack.manifests).text().encode()


def published_scores(suite: str) -> bytes:
    if suite not in suites():
        raise InputError(f"{suite!r} is no suite with a ranking to enter; choose from {', '.join(suites())}.")
    return lzma.decompress((SUITES / f"{suite}{ENDING}").read_bytes())


def unpack(suite: str, folder: Path) -> Path:
    """Returns a new folder below `folder` that has the suite's pack."""
    scores, out = published_scores(suite), folder / suite
    out.mkdir()
    (out / PACK).write_bytes(scores)
    return out
