"""All that W&B is told about a run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hypercube_bench.benchmark.runs.records import Record
from hypercube_bench.benchmark.runs.spec import Run, short_hash
from hypercube_bench.benchmark.runs.store import RunFolder

# Curves follow a sample of the cells. Under the summary's names, a last point would pass for a result.
CURVE = "curve/"


@dataclass(frozen=True)
class Subject:
    """A run as W&B knows it."""

    folder: Path
    group: str
    kind: str
    label: str
    run_config: dict[str, Any]
    table_sha256: str
    size: int

    @classmethod
    def planned(cls, run: Run, out: Path, group: str) -> "Subject":
        return cls(out / run.path, group, run.kind, run.entry.label, run.config, run.table.digest, run.table.size)

    @classmethod
    def stored(cls, record: Record, folder: Path, group: str) -> "Subject":
        return cls(folder, group, record.kind, record.label, record.config, record.table.sha256, record.table.size)

    @property
    def id(self) -> str:
        """From the record's facts, not its folder's name, so that moving a folder changes nothing."""
        return short_hash([self.group, self.run_config, self.table_sha256])

    @property
    def name(self) -> str:
        config = self.run_config
        return f"{config['task']} {self.label} f{config['fraction']:g} s{config['seed']}"

    @property
    def config(self) -> dict[str, Any]:
        general = {key: value for key, value in self.run_config.items() if key != "settings"}
        facts = {"entry": self.label, "size": self.size, "table_sha256": self.table_sha256}
        return self.run_config["settings"] | general | facts

    def points(self, finished: bool) -> list[dict[str, Any]]:
        """W&B cannot take a point back, so the last one, which the end of the run may replace, waits until then."""
        try:
            points = RunFolder(self.folder).read_curves()
        except FileNotFoundError:
            return []
        return points if finished else points[:-1]


@dataclass(frozen=True)
class Ended:
    """A finished or failed run."""

    subject: Subject
    summary: dict[str, Any]

    @classmethod
    def of(cls, subject: Subject, record: Record, complexities: dict[str, dict[str, Any]]) -> "Ended":
        result = {key: value for key, value in (record.result or {}).items() if not isinstance(value, list | dict)}
        task_facts = complexities.get(subject.table_sha256, {}) if subject.kind == "train" else {}
        ending = (
            {"outcome": "done"} if record.result is not None else {"outcome": "failed", "failure": record.failure_kind}
        )
        return cls(subject, result | task_facts | ending | {"finished_at": record.finished_at})

    @property
    def finished(self) -> bool:
        return self.summary["outcome"] == "done"

    @property
    def digest(self) -> str:
        return short_hash(self.summary)


def task_complexities(folder: Path) -> dict[str, dict[str, Any]]:
    """What a training run's summary says of H*, for each table on which a search converged."""
    from hypercube_bench.benchmark.scores.frames import load_complexities

    return {
        row.table_sha256: {"h_star": float(row.h_star), "h_star_certified": bool(row.certified)}
        for row in load_complexities(folder).dropna(subset="h_star").itertuples()
    }
