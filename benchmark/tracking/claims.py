"""What an output folder remembers: the projects its runs were sent to, and each run's group."""

import time
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from hypercube_bench.benchmark.runs.store import write_atomically
from hypercube_bench.benchmark.tracking.target import Tracking
from hypercube_bench.tasks.errors import InputError

WANDB_FOLDER = "wandb"


class Claim(BaseModel):
    """One file, written once, so that jobs never write to the same one."""

    project: str
    entity: str | None
    group: str
    runs: list[str]


def read_claims(out: Path) -> list[Claim]:
    """Oldest first."""
    claims = []
    for path in sorted((out / WANDB_FOLDER).glob("claim-*.json")):
        try:
            claims.append(Claim.model_validate_json(path.read_bytes()))
        except ValidationError:
            raise InputError(f"{path} is damaged; delete it.") from None
    return claims


def claim(tracking: Tracking, out: Path, run_paths: Iterable[str]) -> dict[str, str]:
    """Each run's group. A run keeps its first one, since its id on W&B follows from it."""
    claims = read_claims(out)
    groups = {path: earlier.group for earlier in reversed(claims) for path in earlier.runs}
    new = Claim(
        project=tracking.project,
        entity=tracking.entity,
        group=tracking.group or out.resolve().name,
        runs=[path for path in run_paths if path not in groups],
    )
    if new.runs or all((earlier.project, earlier.entity) != (new.project, new.entity) for earlier in claims):
        # Someone else's results may be read-only, and can still be uploaded.
        with suppress(OSError):
            (out / WANDB_FOLDER).mkdir(parents=True, exist_ok=True)
            name = f"claim-{time.time_ns()}-{uuid.uuid4().hex[:8]}.json"
            write_atomically(out / WANDB_FOLDER / name, new.model_dump_json())
    return groups | dict.fromkeys(new.runs, new.group)
