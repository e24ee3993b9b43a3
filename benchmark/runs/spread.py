"""How many processes share one run, and which of them srun has started."""

import os
from dataclasses import dataclass

from hypercube_bench.tasks.errors import InputError


@dataclass(frozen=True)
class Spread:
    devices: int = 1  # on each node
    nodes: int = 1

    def __post_init__(self) -> None:
        for name, count in vars(self).items():
            if count < 1:
                raise InputError(f"{name} must be at least 1; got {count}.")

    @property
    def size(self) -> int:
        return self.devices * self.nodes

    def rank_from_srun(self) -> int | None:
        """None unless srun started the run's processes. Runs of one process are independent, however started."""
        tasks, nodes = (int(os.environ.get(f"SLURM_STEP_NUM_{what}", 1)) for what in ("TASKS", "NODES"))
        if self.size == 1 or (tasks == 1 and self.nodes == 1):
            return None
        if (tasks, nodes) != (self.size, self.nodes):
            raise InputError(
                f"This run needs {self.size} tasks on {self.nodes} nodes but has {tasks} on {nodes}; "
                f"start it with srun --nodes={self.nodes} --ntasks-per-node={self.devices}."
            )
        return int(os.environ["SLURM_PROCID"])


ALONE = Spread()
