"""The text of every file that is made, in whole or in part, from the published records."""

import itertools
import re
from pathlib import Path

from hypercube_bench.benchmark.paper import speed_claims, structure_claims
from hypercube_bench.benchmark.paper.records import PENDING, SWEEPS
from hypercube_bench.benchmark.paper.verdicts import Claim
from hypercube_bench.benchmark.reporting.citation import bibtex
from hypercube_bench.benchmark.reporting.sections import Section, sections_by_folder
from hypercube_bench.benchmark.scores.formats import WRITERS, Format, markdown_table
from hypercube_bench.benchmark.scores.gathering import gather
from hypercube_bench.benchmark.scores.sheets import Sheet, robustness_sheets, sheets
from hypercube_bench.benchmark.store.packs import PACK, read_pack
from hypercube_bench.benchmark.sweeps.definition import SHIPPED, load_sweep
from hypercube_bench.tasks.files.escapes import markdown_text

TABLES: dict[str, Format] = {"leaderboard.md": "md", "leaderboard.csv": "csv", "leaderboard.tex": "latex"}
PAGES = ("README.md", "docs/claims.md", "docs/entering.md", "results/README.md")
SHOWN = ("small", "power", *(name for name in SWEEPS if name not in ("small", "power")))
COMMAND = "make results"
BLOCK = re.compile(r"(<!-- make results: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _claims(parts: dict[str, Section]) -> dict[str, Claim]:
    power, small, poster = parts["power"], parts["small"], parts["poster"]
    speed = parts["s5-speed"].runs.query("status != 'missing'")
    return {
        "fewer-steps": speed_claims.fewer_steps(speed),
        "no-grokking": speed_claims.no_grokking(speed),
        "shared-embeddings": speed_claims.shared_embeddings(speed),
        "five-percent": speed_claims.perfect_from_5_percent(speed),
        "accuracy-falls": structure_claims.accuracy_falls(power, small),
        "transformer-bias": structure_claims.transformer_bias(parts.get("transformer-paper")),
        "unitary": structure_claims.unitary_representations(poster),
        "l2": structure_claims.l2_is_low_rank(poster),
        "floor": structure_claims.floor_on_groups(power, small, poster),
        "h-star": structure_claims.published_h_star(power),
    }


def _progress(name: str, root: Path) -> dict[str, str]:
    published, pending = (read_pack(root / folder / name).runs for folder in ("results", PENDING))
    results = [run.result for run in published.values() if run.result]
    seconds = sum(result["train_seconds" if "train_seconds" in result else "seconds"] for result in results)
    wanted = [run.path for run in load_sweep(name).runs]
    return {
        "Sweep": name,
        "Published runs and searches": f"{len(results):,}",
        "Their protocol": ", ".join({str(run.protocol) for run in published.values() if run.protocol}) or "–",
        "Their hours": f"{seconds / 3600:.2f}",
        "Done, not yet published": f"{len(pending):,}",
        "Still to run": f"{sum(path not in published and path not in pending for path in wanted):,} of {len(wanted):,}",
    }


def _headline(section: Section) -> Sheet:
    return (robustness_sheets(section.board) or sheets(section.board))[0]


def _published(root: Path) -> list[str]:
    return [name for name in SHOWN if (root / "results" / name / PACK).exists()]


def _described(section: Section) -> Section:
    """In the words of the comment with which its sweep's file opens."""
    lines = (SHIPPED / f"{section.name}.toml").read_text(encoding="utf-8").splitlines()
    about = " ".join(line.removeprefix("# ") for line in itertools.takewhile(lambda line: line[:1] == "#", lines))
    return section._replace(about=about, sweep_link=f"../benchmark/sweeps/shipped/{section.name}.toml")


def _blocks(parts: dict[str, Section], root: Path) -> dict[str, list[dict[str, str]]]:
    claims = _claims(parts)
    return (
        {name: claim.rows for name, claim in claims.items()}
        | {"claims": [{"Claim": c.claim, "Measured": c.measured, "Verdict": c.verdict} for c in claims.values()]}
        | {"progress": [_progress(name, root) for name in SWEEPS]}
        | {"groups-first": [row for name in ("power", "small") for row in structure_claims.on_groups(parts[name])]}
        | {name: [] for name in SWEEPS}
    )


def published_sections(root: Path) -> list[Section]:
    found = gather(*(root / "results" / name for name in _published(root)))
    return [*map(_described, sections_by_folder(found))]


def generated_files(found: list[Section], root: Path) -> dict[Path, str]:
    parts = {section.name: section for section in found}
    tables = {name: markdown_table(rows) if rows else "Not run yet." for name, rows in _blocks(parts, root).items()}
    for name, sheet in zip(parts, map(_headline, found), strict=True):
        tables[name] = f"**{markdown_text(sheet.title)}**\n\n{markdown_table(sheet.rows)}"
    tables["citation"] = f"```bibtex\n{bibtex()}\n```"

    def filled(page: Path) -> str:
        return BLOCK.sub(
            lambda block: f"{block[1]}\n{tables[block[2]]}\n\n{block[3]}", page.read_text(encoding="utf-8")
        )

    return {root / page: filled(root / page) for page in PAGES} | {
        root / "results" / name / file: WRITERS[format](section.board)
        for name, section in parts.items()
        for file, format in TABLES.items()
    }
