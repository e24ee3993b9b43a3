"""Where runs go on W&B."""

import os
from dataclasses import dataclass

from hypercube_bench.benchmark.tracking.process import uploader
from hypercube_bench.tasks.errors import InputError


@dataclass(frozen=True)
class Tracking:
    """Never holds the key: each process finds that where wandb does. With no group, the output folder names it."""

    project: str
    entity: str | None = None
    group: str | None = None

    def __str__(self) -> str:
        return f"{self.entity}/{self.project}" if self.entity else self.project


def parse_target(project: str, entity: str | None, group: str | None = None) -> Tracking:
    owner, slash, name = project.rpartition("/")
    if not name.strip() or (slash and not owner) or "/" in owner + (entity or ""):
        given = f"{entity}/{project}" if entity else project
        raise InputError(f"--wandb takes PROJECT or ENTITY/PROJECT; got {given!r}.")
    if owner and entity and owner != entity:
        raise InputError(f"The W&B entity is given twice, as {owner} and as {entity}; keep one.")
    return Tracking(name, owner or entity or os.getenv("WANDB_ENTITY") or None, os.getenv("WANDB_RUN_GROUP") or group)


def choose_tracking(project: str | None, entity: str | None = None, group: str | None = None) -> Tracking | None:
    """What --wandb and --wandb-entity ask for, or None. Checks the name and the key, without the network."""
    if project is None:
        if entity is not None:
            raise InputError("--wandb-entity needs --wandb PROJECT.")
        return None
    tracking = parse_target(project, entity, group)
    with uploader("access:check_access", tracking) as check:
        return None if check.answer() == "disabled" else tracking
