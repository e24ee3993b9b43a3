"""What a reader must be told beside each table of a leaderboard."""

from collections.abc import Iterator

import pandas as pd

from hypercube_bench.benchmark.scores import sheets as kinds
from hypercube_bench.benchmark.scores.board import Board
from hypercube_bench.benchmark.scores.cells import NO_VALUE, Detailed
from hypercube_bench.benchmark.scores.measures import MIXED
from hypercube_bench.benchmark.scores.recipes import CLOSURE
from hypercube_bench.benchmark.scores.sheets import INTERVAL, Sheet, hardware_names
from hypercube_bench.benchmark.store.config import PROTOCOL

STOPS = {"stop_when_solved": "when solved", "stop_at_99": "at 99%"}
H_STAR = (
    "H*: a table's complexity, the least value of HyperCube's regulariser, per cell, that fits the whole table. "
    "A group has 3. A bare value is a certified minimum, and ≤ marks the best upper bound found."
)
RHO = (
    "ρ: Spearman's rank correlation of area with H*, among tasks of like size. At −1, a higher H* is always harder. "
    "Its interval is over those tasks, by Fisher's z. An entry whose areas are all equal has none."
)
CLOSURE_NOTE = (
    "The rules of closure were designed with this suite in view. Its scores show what these tables give away to "
    "someone who knows their kinds, not what a general learner would find."
)
FLOOR = (
    "n ln n random cells are about what it takes to see every row. In a group a cell shows three symbols, so a third "
    "of that is enough to see them all. A threshold for 99% can lie below either."
)
NOISE = "Noise: the share of training cells that were given a wrong symbol. Test cells stay clean."
SPLITS = (
    "Splits: random draws each cell by itself; symmetric keeps (a, b) and (b, a) on one side; diagonal tests on a ∘ a "
    "alone."
)
MEAN = "Test accuracy under each noise or split is the mean over the finished seeds."
MISS = "Steps and seconds to 99% test accuracy: medians over seeds. ∞: the median seed never got there, or failed."
BY_KIND = {
    kinds.OVERALL: ["Mean area: the mean over tasks; 1 is perfect at every fraction. Step budget: a run's most steps."],
    kinds.AREAS: ["Bold marks a row's best area."],
    kinds.CHOSEN: ["Settings were chosen by validation accuracy, for each task, fraction and seed by itself."],
    kinds.RHO: [RHO, H_STAR],
    kinds.BY_TASK: [
        "99% from: the least fraction at which the median seed's final model has 99%; never, if no fraction does."
    ],
    kinds.BY_FRACTION: [
        "Accuracy at a fraction: test accuracy after training on that share of the cells. It is the mean over the "
        "seeds that the area counts, or with no area over all that finished. A dash: not run."
    ],
    kinds.TIME: [MISS],
    kinds.STEPS: [
        MISS,
        "A dash: not run. A step costs more in one recipe than in another, so compare the seconds too.",
    ],
    kinds.ENTRIES: ["Step budget: a run's most steps."],
    kinds.MEAN_NOISE: [NOISE, "The mean is over the tasks and fractions that every entry finished at all its noises."],
    kinds.NOISE: [NOISE, MEAN],
    kinds.SPLIT: [SPLITS, MEAN],
    kinds.SCALING: [
        "Exponent: the slope of log cells on log n, by least squares, where cells is the threshold for 99% and n the "
        "number of symbols. Its interval is over the sizes. A size at which a seed never got there is left out.",
        "Exponent of n ln n: the same fit to that curve, at the same sizes. Cells / n ln n is at the largest of them.",
        FLOOR,
    ],
    kinds.THRESHOLD: [
        "Threshold: the mean over seeds of the least fraction that gives 99%, with Student's interval. It enters no "
        "rank. Never: those seeds missed 99% even at fraction 0.95."
    ],
    kinds.APART: ["A run is in no ranking if it lies off the sweeps' grids, or no other entry has its conditions."],
}
BY_COLUMN = {
    "H*": H_STAR,
    "Recovery error": "Recovery error: the median ‖T − D‖ / ‖D‖ at the largest fraction, where T is the model's tensor "
    "and D the one-hot table. It is given only for runs with exact recovery.",
}


def area(board: Board) -> str:
    by_task = pd.concat(ranking.by_task for ranking in board.rankings if not ranking.is_race)
    grids = by_task.groupby("fractions")["task"].unique()
    fractions = "; ".join(
        grid.replace(" ", ", ") + (f" ({', '.join(tasks)})" if len(grids) > 1 else "") for grid, tasks in grids.items()
    )
    return f"Area: test accuracy of the final model, averaged by trapezoids over the training fractions {fractions}."


def _seconds(board: Board) -> str:
    hardware = hardware_names(board)
    if len(hardware) == 1 and MIXED not in hardware:
        return f"Seconds are on {hardware[0]}."
    return "Compare seconds only on the same hardware; seeds on mixed hardware get none."


def _of_measures(sheet: Sheet, board: Board) -> Iterator[str]:
    shown = [column for column in sheet.rows[0] if any(row[column] != NO_VALUE for row in sheet.rows)]
    if sheet.kind in (kinds.OVERALL, kinds.AREAS, kinds.BY_TASK):
        yield area(board)
        yield from ["Intervals of area: Student's t over seeds. One seed gets none."] * (INTERVAL in shown)
    yield from BY_KIND.get(sheet.kind, ())
    yield from (note for column, note in BY_COLUMN.items() if column in shown)
    if sheet.kind == kinds.OVERALL:
        yield from (note for word, note in {"noise=": NOISE, "split=": SPLITS}.items() if word in sheet.which)
    yield from [_seconds(board)] * ("Seconds" in shown)


def _of_names(sheet: Sheet, board: Board) -> Iterator[str]:
    cells = [*sheet.rows[0], *(row.get("Model") for row in sheet.rows)]
    names = {cell for cell in cells if isinstance(cell, Detailed)}
    if any(name.head.endswith(" †") for name in names):
        stops = " or ".join(text for key, text in STOPS.items() if board.entries[key].any())
        yield f"† Stopped {stops}: the stop rule read the test labels."
    if any(CLOSURE in name.detail for name in names):
        yield CLOSURE_NOTE
    if any("of published budget" in name.detail for name in names):
        yield "A Transformer's score at a share of its published budget says nothing of the full budget."


def sheet_notes(sheet: Sheet, board: Board) -> list[str]:
    return list(dict.fromkeys([*_of_measures(sheet, board), *_of_names(sheet, board)]))


def board_notes(board: Board) -> list[str]:
    """Those that belong to no single table."""
    listed, found = board.entries, []
    ranks = [rank for ranking in board.rankings if not ranking.is_race for rank in ranking.overall["rank"]]
    if listed["recipe_origin"].notna().any():
        found += [
            "Brackets or small print say whose recipe an entry follows; the benchmark is hypercube-bench. Settings "
            "after a name are changes to it. Compare steps with a paper's only under that paper's recipe."
        ]
    for ranking in board.rankings:
        if ranking.is_race:
            found += [f"In {ranking.sweeps}, entries have their own fractions: they are compared by speed, not ranked."]
        if ranking.unfinished_seeds:
            seeds = f"seed{'s' * (len(ranking.unfinished_seeds) > 1)} {', '.join(map(str, ranking.unfinished_seeds))}"
            found += [f"Left out for every entry, until all have finished them: the runs of {seeds}."]
    if (is_current := listed["protocol"] == PROTOCOL).any():
        found += [f"Runs follow hypercube-bench's protocol {PROTOCOL}{', unless marked' * (not is_current.all())}."]
    if (listed["protocol"] == 1).any():
        found += ["Protocol 1 showed each model the symbols in the table's order. Its runs are ranked apart."]
    if len(board.rankings) > 1:
        found += ["Each ranking has its own conditions or grid. Do not compare ranks between them."]
    if any(map(pd.isna, ranks)):
        found += ["An entry is not ranked if a run failed, or it lacks one that a sweep lists or another entry has."]
    if ranks and all(map(pd.isna, ranks)):
        found += ["If a sweep is unfinished, run it again. If these are several, rank each folder by itself."]
    if board.conflicts:
        found += [f"Runs stored twice with different scores: {board.conflicts:,}. The first folder's copy counts."]
    return found


def notes(board: Board, shown: list[Sheet]) -> list[str]:
    return list(dict.fromkeys([*(note for sheet in shown for note in sheet_notes(sheet, board)), *board_notes(board)]))
