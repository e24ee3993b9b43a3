"""All that a leaderboard rests on: the stored runs, and those that their sweeps have yet to finish."""

from collections.abc import Collection
from functools import partial, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from hypercube_bench.benchmark.scores.frames import entry_columns, runs_frame
from hypercube_bench.benchmark.scores.published import PREFIX, unpack
from hypercube_bench.benchmark.store.files import Folder
from hypercube_bench.benchmark.store.manifests import Plan, read_manifests
from hypercube_bench.benchmark.store.packs import PACK
from hypercube_bench.benchmark.store.records import best_copies
from hypercube_bench.benchmark.store.survey import Stored, some_records


def _planned(plan: Plan) -> pd.DataFrame:
    tables = [{"task": name, "table_sha256": table.sha256, "size": table.size} for name, table in plan.tables]
    entries = pd.DataFrame([entry_columns(*entry) for entry in plan.entries])
    axes = (pd.DataFrame(tables), pd.Series(plan.fractions, name="fraction"), pd.Series(plan.seeds, name="seed"))
    return reduce(partial(pd.merge, how="cross"), axes, entries).assign(status="missing", hardware=None)


class Listed(NamedTuple):
    name: str
    out: Path
    plans: list[Plan]


class Gathered(NamedTuple):
    stored: list[Stored]
    sweeps: list[Listed]

    def runs(self) -> pd.DataFrame:
        """A row for each stored training run, then one for each run of each sweep.

        The latter have the status "missing" and that sweep's place in `sweeps`, whether or not they are stored too.
        """
        planned = (
            _planned(plan).assign(sweep=place) for place, sweep in enumerate(self.sweeps) for plan in sweep.plans
        )
        frames = [runs_frame(best_copies(self.stored)).assign(sweep=np.nan), *planned]
        # An empty frame lends its columns but not their types.
        runs = pd.concat([frame for frame in frames if len(frame)] or frames, ignore_index=True)
        return runs.reindex(columns=runs.columns.union(frames[0].columns, sort=False))

    def of_folders(self, outs: Collection[Path]) -> "Gathered":
        """What was written to these output folders, and the H* of those tables, wherever it was measured."""
        own = [run for run in self.stored if run[0].parent.parent in outs]
        tables = {record.table.sha256 for _, record in own if record.kind != "threshold"}
        searches = [run for run in self.stored if run[1].protocol is None and run[1].table.sha256 in tables]
        return Gathered(own + searches, [sweep for sweep in self.sweeps if sweep.out in outs])

    def conflicts(self) -> int:
        """The training runs that are stored more than once, with different scores."""
        scores: dict[str, set[tuple[float, int | None]]] = {}
        for _, record in self.stored:
            if (result := record.result) and "test_accuracy" in result:
                scores.setdefault(record.path, set()).add((result["test_accuracy"], result.get("steps_to_99")))
        return sum(len(different) > 1 for different in scores.values())


def _add(found: Gathered, folder: Folder) -> None:
    found.stored.extend(stored := some_records(folder))
    # One run's folder says nothing of the sweep around it, but a pack's file does.
    for out in sorted({path.parent.parent for path, _ in stored}):
        manifests = read_manifests(out) if (out / PACK).is_relative_to(folder) else {}
        found.sweeps.extend(Listed(name, out, manifest.plans) for name, manifest in manifests.items())


def gather(*folders: Folder) -> Gathered:
    """`published:SUITE` stands for the scores of that suite that the package carries."""
    found = Gathered([], [])
    for folder in folders:
        if str(folder).startswith(PREFIX):
            with TemporaryDirectory() as scratch:
                _add(found, unpack(str(folder).removeprefix(PREFIX), Path(scratch)))
        else:
            _add(found, folder)
    return found
