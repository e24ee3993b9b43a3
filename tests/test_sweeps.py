import json
import os
import signal

import psutil
import pytest

from helpers import in_foreground, outcome, start, sweep_file, wait_until
from hypercube_bench.benchmark import InputError, leaderboard, load_model, load_runs, status, sweep, train
from hypercube_bench.benchmark.engine.execute import execute
from hypercube_bench.benchmark.engine.machine import Machine, memory_needed
from hypercube_bench.benchmark.engine.options import Options
from hypercube_bench.benchmark.engine.pool import Slot, plan_slots
from hypercube_bench.benchmark.store.run_folder import RunFolder
from hypercube_bench.benchmark.sweeps.definition import load_sweep, shipped_sweeps

LONG_RUN = "[settings.l2]\nrecipe = 'paper'\nepsilon = 0.01\npatience = 9999\nmax_steps = 1500\n"


def test_a_sweep_records_a_failure_goes_on_and_later_runs_only_what_is_missing(cli, tmp_path):
    file = sweep_file(tmp_path, "[settings.l2]\nrecipe = 'paper'\nmax_steps = 30\nlearning_rate = [0.25, 100]")
    exit_status, output, errors = cli("sweep", file)
    assert exit_status == 1
    assert "2 completed, 2 failed" in output
    assert errors.count("diverged") == 2
    report = json.loads(cli("status", "runs/grid", "--json")[1])
    assert [report[state] for state in ("done", "running", "queued", "failed", "missing")] == [2, 0, 0, 2, 0]
    for failure in report["failures"]:
        assert failure["reason"].startswith("diverged")
        assert "FloatingPointError" in (tmp_path / failure["log"]).read_text()
    runs = load_runs("runs/grid")
    assert runs.groupby("entry")["status"].agg(set).to_dict() == {
        "l2 recipe=paper": {"done"},
        "l2 recipe=paper learning_rate=100.0": {"failed"},
    }
    done = runs[runs["status"] == "done"].sort_values("seed")
    assert not list(tmp_path.rglob("*.ckpt")) + list(tmp_path.rglob("*.safetensors"))
    with pytest.raises(InputError, match="keep_weights"):
        load_model(done["run_dir"].iloc[0])
    alone = train("s3", "l2", 0.6, 0, recipe="paper", max_steps=30, out="elsewhere")
    assert done["recovery_error"].iloc[0] == alone.recovery_error

    assert "2 already done, 2 to run" in cli("sweep", file, "--dry-run")[1]
    again = sweep(sweep_file(tmp_path, "[settings.l2]\nrecipe = 'paper'\nmax_steps = 30"))
    assert (again.already_done, again.completed, again.failures) == (2, 0, [])


@pytest.mark.usefixtures("no_workers")
def test_a_dry_run_writes_nothing_and_its_disk_estimate_covers_kept_weights(tmp_path):
    file = sweep_file(
        tmp_path, 'keep_weights = true\nsettings.hypercube.stop = "budget"', tasks=["s4"], models=["hypercube"]
    )
    estimate = sweep(file, tmp_path / "out", dry_run=True).disk_bytes
    assert not (tmp_path / "out").exists()
    sweep(file, tmp_path / "out")
    used = sum(path.stat().st_size for path in (tmp_path / "out").rglob("*"))
    assert used <= estimate <= 2 * used
    assert load_model(load_runs(tmp_path / "out")["run_dir"][0]).predict(0, 5) == 5


def test_a_file_as_people_save_it_gives_the_same_runs(tmp_path):
    clean = load_sweep(sweep_file(tmp_path, tasks=["add"], seeds=[0]))
    path = tmp_path / "notepad.toml"
    path.write_bytes(b'\xef\xbb\xbftasks = ["add", "add:97"]\r\nmodels = "l2"\r\nfractions = [0.6, 0.60]\r\n')
    assert [run.path for run in load_sweep(path).runs] == [run.path for run in clean.runs]


@pytest.mark.parametrize("name", shipped_sweeps())
def test_shipped_sweeps_are_valid(name):
    assert load_sweep(name).runs


def test_slots_share_cores_and_gpus_without_oversubscribing(tmp_path, monkeypatch):
    runs = load_sweep(sweep_file(tmp_path, seeds=list(range(20)))).runs
    assert plan_slots(Machine(8, 10**11, ()), runs, None) == [Slot(1)] * 8
    assert plan_slots(Machine(8, 10**11, ()), runs[:2], None) == [Slot(1)] * 2
    assert plan_slots(Machine(8, 10**11, ()), runs, None, threads=4) == [Slot(4)] * 2
    large = load_sweep(sweep_file(tmp_path, tasks=["add"], seeds=list(range(20)))).runs
    assert plan_slots(Machine(8, 10**11, ()), large, None) == [Slot(1)] * 8
    assert plan_slots(Machine(8, 10**11, ()), large[:2], None) == [Slot(4)] * 2
    assert plan_slots(Machine(8, 2 * memory_needed(large[0]), ()), large, None) == [Slot(4)] * 2
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
    assert plan_slots(Machine(8, 10**11, (10**10,) * 2), runs, None, 2) == [Slot(1, "2"), Slot(1, "5")] * 2


COUNTING = """
import os, time
from pathlib import Path
from hypercube_bench.models.mlp import QuadraticMLP

class Counting(QuadraticMLP):
    def on_train_start(self):
        with open("carried_out", "a") as file:
            print(self._seed, os.getppid(), file=file)
        # Until both sweeps are at work, so that they do compete.
        while len({line.split()[1] for line in Path("carried_out").read_text().splitlines()}) < 2:
            time.sleep(0.02)
"""


def test_two_sweeps_into_one_folder_run_everything_once(tmp_path):
    (tmp_path / "counting.py").write_text(COUNTING)
    settings = 'settings."counting:Counting".max_steps = 20'
    file = sweep_file(tmp_path, settings, models=["counting:Counting"], seeds=list(range(12)))
    processes = [start("sweep", file, "--out", "out", "--workers", 1, cwd=tmp_path) for _ in range(2)]
    for process in processes:
        assert process.communicate(timeout=200)[1] == ""
        assert process.returncode == 0
    carried_out = [int(line.split()[0]) for line in (tmp_path / "carried_out").read_text().splitlines()]
    assert sorted(carried_out) == sorted(load_runs(tmp_path / "out")["seed"]) == list(range(12))
    assert not list(tmp_path.rglob(".partial*"))


def test_a_run_survives_ctrl_c_term_and_kill(tmp_path):
    file = sweep_file(tmp_path, LONG_RUN, seeds=[0])
    (run,) = load_sweep(file).runs
    folder = RunFolder(tmp_path / "out" / run.path)

    def saved_step():
        return folder.read_curves()[-1]["step"] if folder.curves.exists() else 0

    for stop, exit_status in [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]:
        before = saved_step()
        process = start(
            "sweep", file, "--out", tmp_path / "out", "--checkpoint-seconds", 0.05, preexec_fn=in_foreground
        )
        wait_until(lambda before=before: saved_step() > before)
        assert status(tmp_path / "out").running == 1
        os.killpg(process.pid, stop)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == exit_status
        assert load_runs(tmp_path / "out").empty
        assert status(tmp_path / "out").missing == 1

    settings = run.entry.settings.model_dump()
    resumed, unbroken = (train("s3", "l2", 0.6, settings=settings, out=tmp_path / out) for out in ("out", "unbroken"))
    assert resumed.resumed_from_step > 0
    assert outcome(resumed) == outcome(unbroken)


def test_a_killed_worker_is_replaced_and_a_killed_sweep_leaves_none_behind(tmp_path):
    file = sweep_file(tmp_path, LONG_RUN.replace("1500", "900000"), seeds=[0])
    process = start("sweep", file, "--out", tmp_path, "--checkpoint-seconds", 0.05)
    wait_until(lambda: list(tmp_path.rglob("checkpoint.ckpt")))
    (first,) = psutil.Process(process.pid).children()
    first.kill()
    (second,) = wait_until(lambda: set(psutil.Process(process.pid).children()) - {first})
    process.kill()
    process.communicate(timeout=60)  # the worker shares the pipe, so this waits for it too
    wait_until(lambda: not second.is_running() or second.status() == psutil.STATUS_ZOMBIE)
    assert load_runs(tmp_path).empty


def test_each_grid_of_a_file_takes_what_it_leaves_out_from_the_top(tmp_path):
    grids = "settings.mlp.max_steps = 7\n[[grid]]\nfractions = [0.4, 0.6]\n[[grid]]\nmodels = ['mlp']\n[[grid]]"
    runs = load_sweep(sweep_file(tmp_path, grids, seeds=[3])).runs
    found = [(run.entry.model, run.fraction, run.seed, run.entry.settings.max_steps) for run in runs]
    assert found == [("l2", 0.4, 3, 500), ("l2", 0.6, 3, 500), ("mlp", 0.6, 3, 7)]


def test_a_dry_run_shows_which_settings_each_grid_ended_with(cli, tmp_path):
    grids = "settings.l2.max_steps = 7\n[[grid]]\n[[grid]]\nsettings.l2.epsilon = 0.5\nthreshold = true"
    assert cli("sweep", sweep_file(tmp_path, grids, seeds=[0, 1]), "--dry-run")[1].splitlines()[:-1] == [
        "l2: 2 runs, with a budget of 7 steps",
        "l2 epsilon=0.5: 2 runs, with a budget of 500 steps",
        "l2 epsilon=0.5: 1 threshold search, with a budget of 500 steps",
    ]


def test_a_run_can_stop_at_99_percent(tmp_path):
    keys = {"tasks": ["add:31"], "models": ["hypercube"], "fractions": [0.3], "seeds": [0], "stop_at_99": True}
    (run,) = load_sweep(sweep_file(tmp_path, "settings.hypercube.recipe = 'paper'", **keys)).runs
    result = execute(run, tmp_path, Options(keep_weights=False)).read_result()
    assert (result["stop_reason"], result["steps"]) == ("reached_99", result["steps_to_99"])
    assert 0.99 <= result["test_accuracy"] < 1
    assert "† Stopped at 99%" in leaderboard(tmp_path).to_markdown()
