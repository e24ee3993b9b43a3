import csv
import io
import itertools
import json
import math
import shutil
import subprocess

import numpy as np
import pytest
from scipy import stats

from helpers import sweep_file
from hypercube_bench.benchmark import InputError, leaderboard, load_runs, table
from hypercube_bench.benchmark.engine.kinds.train import TrainingRun
from hypercube_bench.benchmark.scores.recipes import recipe_facts
from hypercube_bench.benchmark.store.config import Entry
from hypercube_bench.benchmark.sweeps.definition import load_sweep
from hypercube_bench.tasks.table import Table
from record_helpers import (
    FRACTIONS,
    named,
    store,
    store_h_star,
    store_noises,
    store_race,
    store_sizes,
    store_sweep,
    threshold_result,
    write,
)


def test_area_is_the_trapezoid_mean_over_seeds_then_tasks(tmp_path):
    for task, seed, accuracies in [("s3", 0, (0, 1, 1)), ("s3", 1, (0, 0, 1)), ("add:7", 0, (1, 1, 1))]:
        store(tmp_path, "hypercube", accuracies, task, seed)
        store(tmp_path, "l2", (0, 0, 0.3), task, seed)
    board = leaderboard(tmp_path)
    assert board.overall["entry"].tolist() == ["hypercube", "l2"]
    assert board.overall["rank"].tolist() == [1, 2]
    assert board.overall["mean_area"].tolist() == pytest.approx([(1 + (5 / 6 + 1 / 3) / 2) / 2, 0.1])
    cell = board.by_task.set_index(["task", "entry"]).loc["s3", "hypercube"]
    assert (cell["seeds"], cell["fraction_for_99"]) == (2, 0.8)


@pytest.mark.parametrize(("gap", "mark"), [(None, "1 missing"), ("diverged", "1 failed")])
def test_an_incomplete_entry_is_marked_and_unranked(gap, mark, tmp_path):
    store(tmp_path, "hypercube", (gap, 1, 1))
    store(tmp_path, "l2", (0, 0, 0))
    board = leaderboard(tmp_path)
    assert board.overall.dropna(subset="rank")["entry"].tolist() == ["l2"]
    assert board.by_task.set_index("entry")["area"].isna().to_dict() == {"l2": False, "hypercube": True}
    assert mark in board.to_markdown()


def test_budgets_stop_rules_and_tables_of_one_name_are_not_pooled(tmp_path):
    store(tmp_path, "l2", (0, 0, 0), max_steps=10)
    store(tmp_path, "l2", (1, 1, 1), max_steps=20)
    store(tmp_path, "l2", (0.5, 0.5, 0.5), max_steps=20, solved=True)
    board = leaderboard(tmp_path)
    assert board.overall["mean_area"].tolist() == pytest.approx([1, 0, 0.5])
    assert board.overall["rank"].tolist() == [1, 2, 1]
    assert "read the test labels" in board.to_markdown()
    store(tmp_path, "l2", (0, 0, 0), Table("s3", table("add:6").symbols, table("add:6").cells), max_steps=10)
    assert leaderboard(tmp_path).by_task["task"].nunique() == 2


def test_a_run_stored_twice_counts_once(tmp_path):
    store(tmp_path / "one", "l2", (0, 1, 1))
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    assert leaderboard(tmp_path).by_task["seeds"].tolist() == [1]
    assert "stored twice" not in leaderboard(tmp_path).to_markdown()
    store(tmp_path / "rerun", "l2", (0, 0, 1))
    board = leaderboard(tmp_path / "rerun", tmp_path / "one")
    assert board.overall["mean_area"].tolist() == pytest.approx([1 / 3])
    assert "stored twice with different scores: 1." in board.to_markdown()


def test_a_users_task_name_stays_text(cli, tmp_path):
    store(tmp_path, "l2", (0, 1, 1), named("=1+1|<b>"))
    (row,) = csv.DictReader(io.StringIO(cli("leaderboard", tmp_path, "--format", "csv")[1]))
    assert (row["task"], row["rank"], float(row["area"])) == ("'=1+1|<b>", "1", pytest.approx(5 / 6))
    assert r"=1+1\|&lt;b&gt;" in cli("leaderboard", tmp_path)[1]


def test_a_half_written_record_is_not_read_and_a_damaged_one_is_named(tmp_path, capsys):
    record = store(tmp_path, "l2", (None, None, 1)).record
    whole = record.read_text()
    record.rename(record.with_name(".partial-record.json"))
    assert load_runs(tmp_path).empty
    record.write_text(whole[:50])
    assert load_runs(tmp_path).empty
    assert f"{record} is damaged" in capsys.readouterr().err
    record.write_text(whole.replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(InputError, match="upgrade"):
        load_runs(tmp_path)


def test_areas_and_intervals_follow_their_plain_definitions(tmp_path):
    accuracies = np.random.default_rng(0).random((2, 12, len(FRACTIONS)))  # task, seed, fraction
    for task, by_seed in zip(("add:7", "s3"), accuracies, strict=True):
        for seed, values in enumerate(by_seed):
            store(tmp_path, "l2", values, task, seed)
    areas, board = np.trapezoid(accuracies, FRACTIONS) / 0.6, leaderboard(tmp_path)
    assert board.by_task["area"].tolist() == pytest.approx(areas.mean(axis=1))
    found = [
        *board.by_task[["area_low", "area_high"]].to_numpy(),
        *board.overall[["mean_area_low", "mean_area_high"]].to_numpy(),
    ]
    for bounds, values in zip(found, [*areas, areas.mean(axis=0)], strict=True):
        expected = stats.ttest_1samp(values, 0).confidence_interval()
        assert bounds == pytest.approx(expected)
    assert leaderboard(tmp_path).to_csv() == board.to_csv()


def test_one_seed_gets_no_interval(tmp_path):
    store(tmp_path, "l2", (0, 0, 1), "add:7")
    for seed in (0, 1):
        store(tmp_path, "l2", (0, seed, 1), "s3", seed)
    board = leaderboard(tmp_path)
    assert board.by_task.set_index("task")["area_low"].isna().to_dict() == {"add:7": True, "s3": False}
    assert board.overall["mean_area_low"].isna().all()
    assert "|1to2|" in board.to_markdown().replace(" ", "")


@pytest.mark.parametrize(
    ("steps", "median"),
    [((10, 30, None), 30), ((10, None, None), math.inf), ((10, None), math.inf), ((10, 20, "diverged"), 20)],
)
def test_a_miss_or_a_failure_counts_as_infinite(steps, median, tmp_path):
    for seed, count in enumerate(steps):
        accuracies = (0, count, 1) if isinstance(count, str) else (0, 1, 1)
        store(tmp_path, "l2", accuracies, seed=seed, steps=count if isinstance(count, int) else None)
    (row,) = leaderboard(tmp_path).by_task.itertuples()
    assert (row.timed_fraction, row.steps_to_99, row.seconds_to_99) == (0.4, median, median / 10)
    assert (row.reached_99, row.timed_seeds) == (sum(isinstance(count, int) for count in steps), len(steps))
    (parsed,) = json.loads(leaderboard(tmp_path).to_json(), parse_constant=pytest.fail)["by_task"]
    assert float(parsed["steps_to_99"]) == median


def test_the_fraction_can_be_chosen_among_those_that_were_run(cli, tmp_path):
    store(tmp_path, "l2", (0, 1, None), steps=50)
    store(tmp_path, "l2", (None, None, 1), steps=7)
    assert leaderboard(tmp_path, fraction=0.8).by_task["steps_to_99"].tolist() == [7]
    status, _, errors = cli("leaderboard", tmp_path, "--fraction", 0.5)
    assert (status, "choose from 0.2, 0.4, 0.8" in errors) == (2, True)


def test_seconds_from_different_hardware_are_not_pooled(tmp_path):
    for model, seed, hardware in [("l2", 0, {}), ("l2", 1, {"threads": 2}), ("mlp", 0, {"gpu": "H100"})]:
        store(tmp_path, model, (1, 1, 1), seed=seed, steps=10, hardware=hardware)
    board = leaderboard(tmp_path)
    l2, mlp = board.by_task.itertuples()
    assert (l2.steps_to_99, math.isnan(l2.seconds_to_99), l2.hardware) == (10, True, "mixed")
    assert (mlp.seconds_to_99, mlp.hardware) == (1, "H100")
    assert "H100" in board.to_markdown()


def swept(folder, name, accuracies, fractions=FRACTIONS, task="s3", seeds=(0,)):
    """A whole sweep, in which each model has its accuracies."""
    file = sweep_file(folder, name=name, tasks=[task], models=list(accuracies), fractions=fractions, seeds=seeds)
    load_sweep(file).write_manifest(folder / name)
    for model, seed in itertools.product(accuracies, seeds):
        store(folder / name, model, accuracies[model], task, seed)
    return folder / name


def test_stray_runs_are_listed_apart_and_change_no_ranking(tmp_path):
    published = swept(tmp_path, "published", {"l2": (0, 1, 1), "mlp": (0, 0, 1)})
    before = leaderboard(published)
    store(tmp_path / "mine", "l2", (1, None, None), seed=7)
    store(tmp_path / "mine", "mlp", ("diverged", None, None), "add:5")
    store(tmp_path / "mine", "l2", (None, 0.5, None), solved=True)
    board = leaderboard(published, tmp_path / "mine")
    assert board.overall.equals(before.overall) and board.by_task.equals(before.by_task)
    assert board.apart[["task", "fraction", "seeds", "failed"]].to_numpy().tolist() == [
        ["add:5", 0.2, 0, 1],
        ["s3", 0.2, 1, 0],
        ["s3", 0.4, 1, 0],
    ]
    assert "Runs in no ranking" in board.to_markdown() and board.to_csv().count(",apart,") == 3
    store(tmp_path / "mine", "lookup", (1, 1, 1))
    store(tmp_path / "mine", "hypercube", (1, None, None))
    overall = leaderboard(published, tmp_path / "mine").overall
    assert (overall["entry"].tolist(), overall["missing"].tolist()) == (
        ["lookup", "l2", "mlp", "hypercube"],
        [0, 0, 0, 2],
    )


def test_each_sweeps_grid_has_a_ranking_unless_they_add_up(tmp_path):
    both = {"l2": (0, 1, 1), "mlp": (0, 0, 1)}
    first, more_seeds = swept(tmp_path, "first", both), swept(tmp_path, "more", both, seeds=(1,))
    assert leaderboard(first, more_seeds).overall["least_seeds"].tolist() == [2, 2]
    part = swept(tmp_path, "part", {"lookup": (None, None, 0.5)}, fractions=[0.8])
    assert leaderboard(first, part).overall[["ranking", "entry", "rank"]].to_numpy().tolist() == [
        ["first", "l2", 1],
        ["first", "mlp", 2],
        ["part", "l2", 1],
        ["part", "mlp", 1],
        ["part", "lookup", 3],
    ]


def test_settings_are_chosen_by_validation_for_each_run_and_never_by_the_test(cli, tmp_path):
    # (validation, test) at each seed
    candidates = {0.01: [(0.9, 0.2), (0.1, 1.0), (0.5, 0.3)], 0.3: [(0.8, 1.0), (0.2, 0.4), (0.5, 1.0)]}
    for epsilon, by_seed in candidates.items():
        for seed, (held, tested) in enumerate(by_seed):
            run = TrainingRun(table("s3"), Entry.of("l2", {"epsilon": epsilon}, validation=0.2), 0.5, seed)
            folder = write(tmp_path, run, result={"test_accuracy": tested, "validation_accuracy": held})
    board = leaderboard(tmp_path, select_by_validation=True)
    assert board.overall["mean_area"].tolist() == pytest.approx([0.3])
    assert [name.split()[1] for name in board.choices["chosen"]] == ["epsilon=0.01", "epsilon=0.3", "epsilon=0.01"]
    for format in ("md", "latex", "csv", "json"):
        assert "chosen by validation" in cli("leaderboard", tmp_path, "--select-by-validation", "--format", format)[1]
    folder.record.unlink()
    assert leaderboard(tmp_path, select_by_validation=True).overall["rank"].isna().all()
    store(tmp_path / "plain", "l2", (0, 1, 1))
    with pytest.raises(InputError, match="--validation"):
        leaderboard(tmp_path / "plain", select_by_validation=True)


def test_a_table_for_a_paper_is_filtered_named_and_has_its_best_in_bold(cli, tmp_path):
    for task, accuracies in {"s3": (0, 1, 1), "add:5": (0, 0, 0), "add:7": (1, 1, 1)}.items():
        store(tmp_path, "l2", accuracies, task, epsilon=0.5)
        store(tmp_path, "mlp", (0, 0.25, 0.5), task)
    store(tmp_path, "lookup", (1, None, None))
    chosen = [
        "--task",
        "s3",
        "add:5",
        "--model",
        "l2",
        "mlp",
        "--name",
        "l2 epsilon=0.5=L|2 & ε=½",
        "mlp==MLP",
        "s3=S_3",
    ]
    texts = {
        format: cli("leaderboard", tmp_path, *chosen, "--format", format)[1]
        for format in ("md", "latex", "csv", "json")
    }
    assert not any("add:7" in text or "lookup" in text for text in texts.values())
    squeezed = texts["md"].replace(" ", "")
    assert r"|Task|L\|2&amp;ε=½|=MLP|" in squeezed
    assert "|S_3|**0.833**|0.292|\n|add:5|0.000|**0.292**|\n|Mean|**0.417**|0.292|" in squeezed
    assert "|S_3|=MLP(Gromov'snetwork,benchmark'stuning)|1|0.000|0.250|0.500|" in squeezed
    assert r"S\_3 & \textbf{0.833} & 0.292" in texts["latex"]
    best = [
        (row["task"], row["entry"], row["accuracy_at_0.4"])
        for row in csv.DictReader(io.StringIO(texts["csv"]))
        if row["best"] == "True"
    ]
    assert best == [("S_3", "L|2 & ε=½", "1"), ("add:5", "'=MLP", "0.25")]
    assert len(json.loads(texts["json"])["by_fraction"]) == 12
    for bad, cause in [
        (["--task", "s4"], "choose from"),
        (["--name", "l3=x"], "OLD=NEW"),
        (["--name", "mlp=x", "lookup=x"], "same name"),
    ]:
        status, _, errors = cli("leaderboard", tmp_path, *bad)
        assert (status, cause in errors) == (2, True)


def test_a_sweep_in_progress_is_not_ranked_on_the_part_that_is_done(tmp_path):
    out = tmp_path / "out"
    load_sweep(sweep_file(tmp_path, models=["l2", "mlp"], fractions=FRACTIONS, seeds=[0])).write_manifest(out)
    run = store(out, "l2", (None, 1, 1))
    overall = leaderboard(out).overall
    assert overall[["entry", "missing"]].to_numpy().tolist() == [["l2", 1], ["mlp", 3]]
    assert overall["mean_area"].isna().all()
    assert len(load_runs(out)) == 2
    assert leaderboard(run.path).overall["entry"].tolist() == ["l2"]
    store(tmp_path / "elsewhere", "l2", (0, None, None))
    assert leaderboard(out, tmp_path / "elsewhere").overall["mean_area"][0] == pytest.approx(5 / 6)


def test_an_unfinished_sweep_is_ranked_on_the_seeds_that_all_its_entries_have(tmp_path):
    def stored(name, seeds_done):
        file = sweep_file(tmp_path, name=name, models=list(seeds_done), seeds=[0, 1, 2])
        return store_sweep(
            tmp_path / name,
            file,
            lambda run: {"test_accuracy": run.seed / 4} if run.seed < seeds_done[run.entry.model] else None,
        )

    suite = stored("suite", {"l2": 3, "mlp": 2})
    board = leaderboard(suite, stored("whole", {"lookup": 3}), stored("begun", {"rfm": 1}))
    ranked = board.overall.dropna(subset="rank")[["entry", "mean_area", "least_seeds"]]
    assert ranked.to_numpy().tolist() == [["l2", 0.125, 2], ["lookup", 0.125, 2], ["mlp", 0.125, 2]]
    assert (board.overall["missing"].tolist(), len(board.apart)) == ([0, 0, 0, 1], 0)
    assert "until all have finished them: the runs of seed 2." in board.to_markdown()


def test_entries_with_their_own_fractions_are_compared_by_speed_and_lack_only_what_was_planned(tmp_path):
    board = leaderboard(store_race(tmp_path, [0.3, 0.5]))
    assert board.overall["rank"].isna().all() and board.by_task["area"].isna().all()
    assert board.times["steps_to_99"].tolist() == [2, 2, 50, math.inf]
    assert "|s4|l2(benchmark'sfastrecipe)|1|–|50|" in board.to_markdown().replace(" ", "")
    assert [row["steps_to_99_at_0.3"] for row in csv.DictReader(io.StringIO(board.to_csv()))] == ["2", "", "inf"]
    assert (board.overall["missing"].tolist(), "not ranked if" in board.to_markdown()) == ([0, 0, 0], False)
    next(tmp_path.glob("s4-l2-*/*/record.json")).unlink()
    assert leaderboard(tmp_path).overall["missing"].tolist() == [0, 1, 0]


def test_accuracy_is_compared_across_noises_and_splits_in_every_format(tmp_path):
    board = leaderboard(store_noises(tmp_path))
    squeezed = board.to_markdown().replace(" ", "")
    assert "|l2(benchmark'sfastrecipe)|0.475|0.375|0.275|" in squeezed
    assert "|s3|hypercube(benchmark'sfastrecipe)|0.6|2|0.950|0.750|0.550|" in squeezed
    assert "|s3|hypercube(benchmark'sfastrecipe)|0.6|2|0.950|0.475|" in squeezed
    assert "0.950 & 0.750 & 0.550" in board.to_latex() and board.to_latex().isascii()
    assert len(json.loads(board.to_json())["robustness"]) == board.to_csv().count(",robustness,") == 16


def test_the_thresholds_growth_is_fitted_over_the_sizes_that_got_there(tmp_path):
    board = leaderboard(store_sizes(tmp_path), names={"add": "Z97"})
    closure, hypercube = board.scaling.itertuples()
    assert (closure.exponent, hypercube.exponent) == pytest.approx((1, 1.5))
    assert (closure.entry, closure.sizes, closure.least_seeds) == ("closure", 5, 1)
    assert closure.cells_over_floor == pytest.approx(2 / math.log(97))
    assert (hypercube.sizes, hypercube.sizes_left_out, hypercube.most_size) == (3, 1, 25)
    assert "3 (1 left out)" in board.to_markdown() and "& 1.50 &" in board.to_latex() and board.to_latex().isascii()
    fitted = [row["exponent"] for row in csv.DictReader(io.StringIO(board.to_csv())) if row["ranking"] == "scaling"]
    assert fitted == ["1", "1.5"] and json.loads(board.to_json())["scaling"][1]["exponent"] == 1.5
    assert leaderboard(tmp_path, tasks=["add:9", "add:16"]).scaling.empty
    for format in ("md", "latex", "csv", "json"):
        assert "designed with this suite in view" in board.to_text(format)


def test_the_exponents_interval_is_that_of_a_regression(tmp_path):
    cells = {11: 40, 23: 150, 31: 180, 47: 420}
    file = sweep_file(tmp_path, tasks=[f"sub:{size}" for size in cells], fractions=None, threshold=True)
    store_sweep(tmp_path, file, lambda run: threshold_result(run, cells[run.table.size]))
    (row,), fit = leaderboard(tmp_path).scaling.itertuples(), stats.linregress(*np.log([[*cells], [*cells.values()]]))
    assert (row.exponent_low, row.exponent_high) == pytest.approx(stats.t.interval(0.95, 2, fit.slope, fit.stderr))


def test_recovery_error_is_shown_only_after_exact_recovery(tmp_path):
    for exact, error in ((False, 0.8), (True, 0.002)):
        run = TrainingRun(table("s3"), Entry.of("hypercube", {"exact_recovery": exact}), 0.5, 0)
        write(tmp_path, run, result={"test_accuracy": 1, "recovery_error": error})
        assert ("Recovery error" in leaderboard(tmp_path).to_markdown()) == exact
    board = leaderboard(tmp_path)
    assert board.by_task["recovery_error"].tolist() == [0.8, 0.002]
    assert ("0.800" in board.to_markdown(), "0.002" in board.to_markdown()) == (False, True)


@pytest.mark.parametrize(
    ("model", "recipe", "origin", "share"),
    [
        ("hypercube", "paper", "Huh's recipe", math.nan),
        ("transformer", "paper", "Power et al.'s recipe", 0.02),
        ("transformer", "fast", "benchmark's fast recipe", math.nan),
        ("mine:Model", "paper", None, math.nan),
    ],
)
def test_only_a_published_recipe_has_a_published_budget(model, recipe, origin, share):
    facts = recipe_facts({"protocol": 2, "model": model, "settings": {"recipe": recipe, "max_steps": 2000}})
    assert list(facts.values()) == [origin, pytest.approx(share, nan_ok=True)]


@pytest.mark.parametrize(("protocol", "share"), [(1, 0.3), (2, 0.1)])
def test_grokfast_is_held_to_the_budget_of_the_recipe_that_it_followed(protocol, share):
    facts = recipe_facts({"protocol": protocol, "model": "grokfast", "settings": {"max_steps": 30_000}})
    assert facts["share_of_published_budget"] == share


def test_rho_is_taken_among_tasks_of_like_size_and_only_for_whole_entries(tmp_path):
    for size, direction in ((5, -1), (11, 1)):
        for index, operation in enumerate(("add", "mix", "quad2", "cube1", "cube2")):
            store_h_star(tmp_path, task := f"{operation}:{size}", 4 + index)
            store(tmp_path, "l2", [0.5 + direction * index / 10] * 3, task)
            store(tmp_path, "mlp", (index / 10, 0, None if task == "mix:5" else 1), task)
    found = leaderboard(tmp_path).correlations
    assert found[["sizes", "entry"]].to_numpy().tolist() == [["5", "l2"], ["11", "l2"], ["11", "mlp"]]
    assert found["rho"].tolist() == pytest.approx([-1, 1, 1])


@pytest.mark.parametrize(("h", "shown"), [(3.0002, "3.001"), (4.001, "4.001"), (15.9999, "16.000")])
def test_an_upper_bound_on_h_star_is_never_rounded_down(tmp_path, h, shown):
    store_h_star(tmp_path, "mix:5", h)
    assert f"≤ {shown} " in leaderboard(tmp_path).to_markdown()


def test_a_short_transformer_says_so_on_every_line_of_every_format(cli, tmp_path):
    store(tmp_path, "transformer", (0, 1, 1), max_steps=5000)
    for format, percent in (("md", "5% of published"), ("latex", r"5\% of published")):
        lines = [
            line for line in cli("leaderboard", tmp_path, "--format", format)[1].splitlines() if "transformer" in line
        ]
        assert [percent in line for line in lines] == [True] * 5
    (row,) = csv.DictReader(io.StringIO(leaderboard(tmp_path).to_csv()))
    assert row["share_of_published_budget"] == "0.05"
    parsed = json.loads(leaderboard(tmp_path).to_json())
    assert parsed["overall"][0]["share_of_published_budget"] == 0.05


def test_latex_keeps_a_users_task_name_as_text(tmp_path):
    store(tmp_path, "l2", (0, 1, 1), named(r"[1] a^2 & \input{x} 5% --b_c"))
    assert (
        r"{[}1{]} a\textasciicircum{}2 \& \textbackslash{}input\{x\} 5\% -{}-b\_c &" in leaderboard(tmp_path).to_latex()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_fits_the_page(tmp_path):
    store(tmp_path, "l2", (0, 1, 1), task := named(r"""[*#$%&_{}\^~<>|`'" é"""), solved=True)
    store_h_star(tmp_path, task, 3.5)
    for size in range(3, 11):
        for rate in range(1, 8):
            store(tmp_path, "l2", (None, None, 1), f"add:{size}", recipe="paper", learning_rate=rate / 7)
    preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "board.tex").write_text(preamble + leaderboard(tmp_path).to_latex() + r"\end{document}")
    built = subprocess.run(["pdflatex", "-halt-on-error", "board.tex"], cwd=tmp_path, capture_output=True)
    assert built.returncode == 0, built.stdout.decode(errors="replace")
    assert b"Overfull" not in built.stdout and b"too large" not in built.stdout
