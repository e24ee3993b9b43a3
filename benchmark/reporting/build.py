"""Writing the report's page, with its figures and tables as files beside it."""

import itertools
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Unpack

from jinja2 import Environment, PackageLoader, StrictUndefined

from hypercube_bench.benchmark.reporting import (
    citation,
    curves,
    findings,
    glossary,
    images,
    pictures,
    speed,
    tables,
    trends,
)
from hypercube_bench.benchmark.reporting.glyphs import missing_glyphs_said_once
from hypercube_bench.benchmark.reporting.sections import Section, sections
from hypercube_bench.benchmark.reporting.style import NARROW, WIDTH, Drawing, Looks, theme
from hypercube_bench.benchmark.scores import formats, sheets
from hypercube_bench.benchmark.scores.board import Board, View
from hypercube_bench.benchmark.scores.cells import Best, Detailed, Summary
from hypercube_bench.benchmark.scores.notes import board_notes, sheet_notes
from hypercube_bench.benchmark.store.config import PROTOCOL, file_name
from hypercube_bench.benchmark.store.files import Folder, output_folder, write_atomically

PAGE, FIGURES, TABLES = "report.html", "figures", "tables"
Painter = Callable[[Section, Looks], Iterator[Drawing]]
# Each of these is given one ranking at a time.
PAINTERS: tuple[Painter, ...] = (
    curves.accuracy_against_fraction,
    curves.area_against_h_star,
    speed.steps_and_seconds,
    pictures.s3_dynamics,
    pictures.learned_blocks,
)
SUMMARIES = (sheets.OVERALL, sheets.AREAS, sheets.STEPS, sheets.MEAN_NOISE, sheets.SCALING)
OPTIONS = {"tasks": "task", "models": "model", "names": "name"}


@dataclass(frozen=True)
class Report:
    """Each of `figures` is a PNG, with a PDF beside it."""

    page: Path
    figures: list[Path]


class Picture(NamedTuple):
    caption: str
    stem: str
    wide: images.Embedded
    narrow: images.Embedded | None  # drawn anew for a phone


class Table(NamedTuple):
    sheet: sheets.Sheet
    notes: list[str]
    stem: str

    @property
    def has_ranges(self) -> bool:
        numbers = (text for row in self.sheet.rows for column, text in row.items() if column != "Model")
        return any(isinstance(text, Detailed) for text in numbers)


class Block(NamedTuple):
    tables: list[Table]
    pictures: list[Picture]

    @property
    def leading(self) -> int:
        """How many of the tables, being summaries, come before the figures."""
        return len(list(itertools.takewhile(lambda table: table.sheet.kind in SUMMARIES, self.tables)))


def _provenance(sheet: sheets.Sheet, part: Section) -> str:
    """Away from the page, a table must name its sweep and protocol. Rows of an earlier protocol say so already."""
    is_current = set(part.board.entries["protocol"]) == {PROTOCOL}
    return (sheet.which or part.name) + f"; protocol {PROTOCOL}" * is_current


@dataclass
class Contents:
    """What a page holds and links to. With no folder for them, no figure is drawn."""

    models: list[str]
    out: Path | None
    texts: dict[str, str] = field(default_factory=dict)
    figures: list[Path] = field(default_factory=list)
    stems: set[str] = field(default_factory=set)

    def _stem(self, folder: str, section: Section, name: str) -> str:
        words = f"{file_name(section.name)[:40]}-{file_name(name)}".strip("-_").replace(".", "_")
        numbered = (f"{folder}/{words}{f'-{number}' * (number > 1)}" for number in itertools.count(1))
        stem = next(stem for stem in numbered if stem.lower() not in self.stems)
        self.stems.add(stem.lower())
        return stem

    def _table(self, sheet: sheets.Sheet, part: Section) -> Table:
        sheet, name = tables.without_empty_columns(sheet), sheet.kind.lower().replace("*", " star").replace(" ", "-")
        table = Table(sheet, sheet_notes(sheet, part.board), self._stem(TABLES, part, name.replace("%", "")))
        captioned, remarks = sheet._replace(which=_provenance(sheet, part)), table.notes + board_notes(part.board)
        self.texts[f"{table.stem}.tex"] = formats.sheet_as_latex(captioned, remarks, Path(table.stem).name)
        self.texts[f"{table.stem}.csv"] = formats.sheet_as_csv(sheet)
        return table

    def _pictures(self, part: Section, paint: Painter, out: Path) -> Iterator[Picture]:
        wide, narrow = (paint(part, Looks(self.models, width)) for width in (WIDTH, NARROW))
        for drawing, small in zip(wide, narrow, strict=True):
            stem = self._stem(FIGURES, part, drawing.name)
            self.figures.append(out / f"{stem}.png")
            is_narrower = small.figure.get_figwidth() < drawing.figure.get_figwidth()
            saved = images.save(drawing.figure, self.figures[-1])
            yield Picture(drawing.caption, stem, saved, images.embed(small.figure) if is_narrower else None)

    def _block(self, part: Section, shown: list[sheets.Sheet], *painters: Painter) -> Block:
        drawn = [picture for paint in painters if self.out for picture in self._pictures(part, paint, self.out)]
        return Block([self._table(sheet, part) for sheet in shown], drawn)

    def blocks(self, section: Section) -> Iterator[Block]:
        board = section.board
        yield self._block(section, sheets.robustness_sheets(board), trends.accuracy_against_noise)
        for ranking in board.rankings:
            part, shown = section.part(ranking), sheets.ranking_sheets(ranking, board)
            yield self._block(part, shown[:1]) if section.is_brief(ranking) else self._block(part, shown, *PAINTERS)
        yield self._block(section, sheets.sheets_beside(board), trends.threshold_against_size)

    def whole(self, section: Section) -> str:
        """The section's leaderboard, unrounded."""
        name = f"{self._stem(TABLES, section, 'leaderboard')}.csv"
        self.texts[name] = formats.csv(section.board)
        return name


def _sweeps(board: Board) -> str:
    return ", ".join(dict.fromkeys(ranking.sweeps for ranking in board.rankings if ranking.sweeps))


def _page(parts: list[Section], contents: Contents, command: str) -> str:
    loader = PackageLoader("hypercube_bench.benchmark.reporting", "")
    pages = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pages.tests |= {"best": lambda text: isinstance(text, Best)}
    pages.tests |= {"summary": lambda text: isinstance(text, Summary)}
    pages.tests |= {"detailed": lambda text: isinstance(text, Detailed)}
    shown = [
        section._asdict()
        | {
            "scope": findings.scope(section),
            "findings": findings.findings(section),
            "tasks": glossary.tasks(section.board),
            "notes": board_notes(section.board),
            "sweeps": _sweeps(section.board),
            "blocks": [block for block in contents.blocks(section) if any(block)],
            "csv": contents.whole(section),
        }
        for section in parts
    ]
    return pages.get_template("page.html").render(
        sections=shown,
        models=glossary.models([section.board for section in parts]),
        command=command,
        version=citation.version(),
        bibtex=citation.bibtex(),
        side_by_side=tables.side_by_side,
        name_columns=tables.NAME_COLUMNS,
        text_columns=sheets.TEXT_COLUMNS,
        dpi=images.DPI,
    )


def page_without_figures(parts: list[Section]) -> str:
    return _page(parts, Contents([], out=None), command="")


def write_report(parts: list[Section], out: Path, command: str) -> Report:
    """`command` is the one that a reader can run to write it again."""
    (out / TABLES).mkdir(parents=True, exist_ok=True)
    contents = Contents(glossary.model_names([section.board for section in parts]), out)
    with theme(), missing_glyphs_said_once():
        page = _page(parts, contents, command)
    for name, text in contents.texts.items():
        (out / name).write_text(text, encoding="utf-8")
    write_atomically(out / PAGE, page)
    return Report(out / PAGE, contents.figures)


def _shared_name(folder: Folder) -> str:
    """A report is for sharing, so it names no place outside the folder in which it was made."""
    path, here = Path(folder).resolve(), Path.cwd().resolve()
    return str(path.relative_to(here)) if path.is_relative_to(here) else path.name


def _command(folders: tuple[Folder, ...], view: Mapping[str, Any]) -> str:
    words = ["hypercube", "report", *map(_shared_name, folders)]
    for key, given in ((key, given) for key, given in view.items() if given):
        values = [f"{old}={new}" for old, new in given.items()] if isinstance(given, Mapping) else given
        listed = [] if given is True else [values] if isinstance(values, str | float | int) else values
        words += [f"--{OPTIONS.get(key, key).replace('_', '-')}", *map(str, listed)]
    return shlex.join(words)


def report(folder: Folder, *more: Folder, out: Folder = "report", **view: Unpack[View]) -> Report:
    """Write the leaderboard of the runs at any depth below the folders, with its figures, as one HTML page."""
    return write_report(sections(folder, *more, **view), output_folder(out), _command((folder, *more), view))
