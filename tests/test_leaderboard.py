import csv
import io
import shutil

import pytest

from hypercube_bench.benchmark import InputError, leaderboard, load_runs, table
from hypercube_bench.benchmark.runs.spec import Entry, Run
from hypercube_bench.benchmark.runs.store import RunFolder
from hypercube_bench.tasks.table import Table

FRACTIONS = (0.2, 0.4, 0.8)


def store(out, model, accuracies, task="s3", seed=0, solved=False, **settings):
    """Records with given accuracies at FRACTIONS. None leaves a run out, and text makes it a failure."""
    for fraction, accuracy in zip(FRACTIONS, accuracies, strict=True):
        if accuracy is not None:
            run = Run(table(task), Entry.of(model, settings, solved), fraction, seed)
            folder = RunFolder(out / run.path)
            folder.path.mkdir(parents=True)
            failed = isinstance(accuracy, str)
            folder.write_record(run, **({"error": accuracy} if failed else {"result": {"test_accuracy": accuracy}}))
    return folder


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
    assert board.overall["mean_area"].tolist() == pytest.approx([1, 0.5, 0])
    assert "read the test labels" in board.to_markdown()
    store(tmp_path, "l2", (0, 0, 0), Table("s3", table("add:6").symbols, table("add:6").cells), max_steps=10)
    assert leaderboard(tmp_path).by_task["task"].nunique() == 2


def test_a_run_stored_twice_counts_once(tmp_path):
    store(tmp_path / "one", "l2", (0, 1, 1))
    shutil.copytree(tmp_path / "one", tmp_path / "two")
    assert leaderboard(tmp_path).by_task["seeds"].tolist() == [1]


def test_a_users_task_name_stays_text(cli, tmp_path):
    store(tmp_path, "l2", (0, 1, 1), Table("=1+1|<b>", table("s3").symbols, table("s3").cells))
    (row,) = csv.DictReader(io.StringIO(cli("leaderboard", tmp_path, "--format", "csv")[1]))
    assert (row["task"], row["rank"], float(row["area"])) == ("'=1+1|<b>", "1", pytest.approx(5 / 6))
    assert r"=1+1\|&lt;b&gt;" in cli("leaderboard", tmp_path)[1]


def test_a_half_written_record_is_not_read_and_a_damaged_one_is_named(tmp_path):
    record = store(tmp_path, "l2", (None, None, 1)).record
    whole = record.read_text()
    record.rename(record.with_name(".partial-record.json"))
    assert load_runs(tmp_path).empty
    for text, cause in [
        (whole[:50], "damaged"),
        (whole.replace('"format_version": 1', '"format_version": 2'), "upgrade"),
    ]:
        record.write_text(text)
        with pytest.raises(InputError, match=cause):
            load_runs(tmp_path)
