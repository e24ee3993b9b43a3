"""Entering a published suite, and checking a pack by running it again."""

import json
import re
from pathlib import Path

import pytest

from helpers import sweep_file
from hypercube_bench.benchmark import InputError, enter, leaderboard, load_runs, pack, report, sweep, train, verify

RESULTS = Path(__file__).parents[1] / "results"


@pytest.mark.usefixtures("no_workers")
def test_an_entrant_is_ranked_on_the_published_seeds_as_leaderboard_would(suite, cli):
    code, output, errors = cli(
        "enter", "tiny", "--model", "plugins:Remembering", "--set", "batch=3", "--json", "--workers", 1
    )
    place, folder = errors.splitlines()
    assert re.fullmatch(
        r"hypercube: plugins:Remembering@\w+ batch=3 is ranked 2 of 3, with a mean area of 0\.\d+\.", place
    )
    assert (code, folder) == (0, "hypercube: your runs are in runs/tiny-plugins_Remembering.")
    assert [row["max_steps"] for row in json.loads(output)["overall"]] == [500, 1, 500]
    for published in (suite, "published:tiny"):
        assert output == cli("leaderboard", "runs", published, "--format", "json")[1]
    assert [(row["rank"], row["least_seeds"]) for row in json.loads(output)["overall"]] == [(1, 2), (2, 2), (3, 2)]
    assert load_runs("runs")[["model", "batch"]].to_numpy().tolist() == [["plugins:Remembering", 3]] * 4


@pytest.mark.usefixtures("no_workers")
def test_a_model_that_only_fits_has_a_budget_of_one_step_in_every_table(tmp_path):
    sweep(sweep_file(tmp_path, models=["plugins:Remembering"], threshold=True, seeds=[0]), "runs")
    board = leaderboard("runs")
    assert [set(frame["max_steps"]) for frame in (board.overall, board.thresholds)] == [{1}, {1}]


@pytest.mark.usefixtures("no_workers")
def test_a_failed_entrant_is_marked_and_costs_no_other_its_rank(suite, cli):
    code, output, errors = cli("enter", "tiny", "--model", "plugins:Exiting", "--json")
    assert (code, errors.count("sys.exit")) == (1, 4)
    assert [row["rank"] for row in json.loads(output)["overall"]] == [1, 2, None]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("tinny", "lookup"), "'tinny' is no suite with a ranking to enter; choose from tiny"),
        (("tiny", "absent:Model"), "absent.*in the folder that holds it"),
        (("tiny", "mlp", {"depth": 2}), "depth"),
    ],
)
def test_a_bad_entry_is_refused_before_any_work(arguments, cause, suite, tmp_path):
    with pytest.raises(InputError, match=cause):
        enter(*arguments, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("no_workers")
def test_an_entrant_is_told_its_rank_under_each_condition_and_can_have_a_report(cli):
    errors = cli("enter", "robustness", "--model", "lookup", "--out", "mine")[2]
    told = dict(re.findall(r"mean area of (\S+), under (.+)\.", errors))
    published = leaderboard(RESULTS / "robustness").overall
    own = published[published["model"] == "lookup"]
    assert sorted(told) == sorted(f"{area:.3f}" for area in own["mean_area"])
    assert {"the usual conditions", "noise=0.2", "split=symmetric"} < set(told.values())
    entered, columns = leaderboard("mine", "published:robustness"), ["entry", "rank", "mean_area"]
    assert entered.conflicts == 0
    assert entered.overall[columns].equals(published[columns])
    page = report("mine", "published:robustness", out="report", models=["lookup", "l2"], tasks="s4").page
    assert "Runs follow hypercube-bench&#39;s protocol 2." in page.read_text()


@pytest.mark.usefixtures("no_workers")
def test_verify_finds_the_one_score_that_was_changed(cli, tmp_path):
    keys = {"models": ["l2", "lookup"], "noise": 0.1, "split": "symmetric"}
    sweep(sweep_file(tmp_path, "settings.l2.max_steps = 9", **keys), "runs")
    lines = [*map(json.loads, (file := pack("runs", out="packed")).read_text().splitlines())]
    lines[1]["result"]["test_accuracy"] += 0.03
    file.write_text(text := "".join(f"{json.dumps(line)}\n" for line in lines))
    code, output, _ = cli("verify", "packed", "--json")
    found = json.loads(output)
    assert code == 1
    assert sorted(run["stored"] - run["rerun"] for run in found["reruns"]) == pytest.approx([0, 0, 0, 0.03])
    assert found["summary"].startswith("3 of 4 reruns agree within 0.02")
    assert file.read_text() == text
    assert verify("packed", 3, tolerance=0.05).summary.startswith("3 of 3 reruns agree within 0.05")


@pytest.mark.usefixtures("no_workers")
def test_verify_runs_a_plug_in_only_if_it_is_named(tmp_path):
    train("s3", "plugins:Linear", out=tmp_path)
    with pytest.raises(InputError, match="1 of plugins:Linear, which --model does not name"):
        verify(tmp_path)
    for model in ("lookup", "closure"):
        train("s3", model, out=tmp_path)
    found = verify(tmp_path, models=["plugins:Linear"])
    assert [rerun.agrees for rerun in found.reruns] == [True]
    assert found.left_out == {"of built-in models, which --model does not name": 2}
    with pytest.raises(InputError, match="of protocol 1"):
        verify(Path(__file__).parent / "stores/format-1/packed")
