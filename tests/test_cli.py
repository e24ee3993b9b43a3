import json
import os
import pty
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from helpers import HYPERCUBE, sweep_file
from hypercube_bench.benchmark import train


def test_table_prints_json_with_null_for_undefined_cells(cli):
    status, output, _ = cli("table", "div:3", "--json")
    assert status == 0
    assert json.loads(output) == {"symbols": ["0", "1", "2"], "table": [[None, 0, 0], [None, 1, 2], [None, 2, 1]]}


def test_listings_name_every_task_model_and_setting(cli):
    assert {"add", "cube2", "s5aba"} <= set(cli("tasks")[1].split())
    assert {"hypercube", "hypercube-se", "l2", "transformer"} <= set(cli("models")[1].split())
    assert ["epsilon", "1.5"] in [line.split() for line in cli("models", "l2", "--recipe", "paper")[1].splitlines()]
    assert ["cooldown", "0"] in [line.split() for line in cli("models", "transformer")[1].splitlines()]


def test_train_prints_json_alone_and_stores_a_whole_record(cli):
    status, output, errors = cli("train", "s3", "--model", "l2", "--seed", "0", "--set", "epsilon=0.3", "--json")
    assert (status, errors) == (0, "")
    result = json.loads(output)
    assert result == train("s3", "l2", 0.5, 0, settings={"epsilon": 0.3}).model_dump(mode="json")
    record = json.loads(Path(result["run_dir"], "record.json").read_text())
    assert record["format_version"] == 2
    assert (record["config"]["settings"]["epsilon"], record["config"]["settings"]["precision"]) == (0.3, "auto")
    assert record["hardware"]["precision"] in ("float32", "bfloat16", "bfloat16+float32")
    assert len(record["table"]["sha256"]) == 64
    assert "torch" in record["versions"]


def test_a_terminal_gets_a_progress_bar(tmp_path):
    ours, theirs = pty.openpty()
    command = [HYPERCUBE, "train", "s3", "--max-steps", "20", "--out", tmp_path, "--json"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # how Linux says that a terminal's other end has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    assert json.loads(process.communicate()[0])["steps"] == 20
    assert b"20/20" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train addd", "choose from add, sub"),
        ("train s3 --model tuker", "choose from hypercube, hypercube-se, l2, transformer"),
        ("train div:6", "prime"),
        ("train s3 --fraction 1.5", "between 0 and 1"),
        ("train s3 --fraction 0.001", "no training cell"),
        ("train s3 --fraction half", "half"),
        ("train s3 --seed -1", "seed"),
        ("train s3 --max-steps 0", "max_steps"),
        ("train s3 --recipe slow", "'fast' or 'paper'"),
        ("train s3 --model mlp --recipe paper", "unknown key 'recipe'"),
        ("train s3 --set epsilom=1", "epsilon"),
        ("train s3 --set epsilon", "KEY=VALUE"),
        ("train s3 --set epsilon=nan", "finite"),
        ("train s3 --set momentum=0.9", "fast recipe has no momentum"),
        ("train s3 --set max_steps=4 --max-steps 5", "twice"),
        ("train s3 --band 3", "the most is 2"),
        ("train s3 --band 1 --width 2", "not both"),
        ("train add:5003", "--width 32 or --band 2"),
        ("train s3 --split symetric", "choose from random, symmetric, diagonal"),
        ("train s3 --noise 10", "noise"),
        ("train s3 --noise nan", "noise"),
        ("train s3 --validation 0.001", "no validation cell"),
        ("train s3 --validation 1", "validation"),
        ("threshold s3 --seeds 0", "seeds"),
        ("train s3 --sead 1", "--sead"),
        (f"train s3 --out {os.devnull}/runs", "not a folder"),
        (f"sweep demo --dry-run --out {os.devnull}", "not a folder"),
        ("sweep nothing", "demo"),
        ("leaderboard nowhere", "no folder"),
        ("leaderboard .", "no finished"),
        ("leaderboard . --format pdf", "csv"),
        ("leaderboard", "DIR"),
        ("report nowhere", "no folder"),
        ("pack . --out packed", "no finished"),
        ("pack . --out packed.jsonl", "give the folder"),
        ("speed warp", "transformer"),
        ("trane", "train"),
    ],
)
def test_bad_input_gets_one_line_and_starts_no_work(arguments, cause, cli, tmp_path):
    status, output, errors = cli(*arguments.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert cause in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("keys", "extra", "cause"),
    [
        ({"fraction": [0.5], "fractions": None}, "", "unknown key 'fraction'; choose from tasks"),
        ({"tasks": None}, "", "tasks is missing"),
        ({"tasks": []}, "", "tasks"),
        ({"tasks": ["s3", "div:6"]}, "", "prime"),
        ({"fractions": [0.5, 50]}, "", "between 0 and 1"),
        ({"seeds": [0.5]}, "", "seeds"),
        ({"seeds": 3}, "", "seeds = 3 is ambiguous; list them, as [0, 1, 2], or as [3]"),
        ({}, "settings.l2.max_steps = 5\n[[grid]]\nsettings.l2.epsilon = 0.1", "'l2' at the top reach no run"),
        ({}, "[settings.l2]\nepsilom = 1", "unknown key 'epsilom'"),
        ({}, "[settings.l2]\nepsilon = []", "empty list"),
        ({}, "[settings.l2]\nepsilon = true", "number"),
        ({}, "[settings.hypercube]\nepsilon = 1", "not among the models"),
        ({}, "oops\n", "line 5"),
        ({}, "[[grid]]\n[[grid]]\nfraction = [0.5]", "grid 2: unknown key 'fraction'"),
        ({}, "[[grid]]\nkeep_weights = true", "whole sweep"),
        ({"grid": 3}, "", "[[grid]]"),
        ({"tasks": ["s3", "add:5003"]}, "", "TB of memory"),
    ],
)
def test_a_bad_sweep_file_gets_one_line_and_starts_no_work(keys, extra, cause, cli, tmp_path):
    status, _, errors = cli("sweep", sweep_file(tmp_path, extra, **keys))
    assert (status, errors.count("\n")) == (2, 1)
    assert cause in errors
    assert not (tmp_path / "runs").exists()


def test_help_listings_and_the_reports_do_not_import_torch(tmp_path):
    train("s3", max_steps=2, out=tmp_path)
    program = f"""
import sys
from hypercube_bench.benchmark.cli import main
for arguments in (["--help"], ["tasks"], ["models"], ["leaderboard", "--help"]):
    assert main(arguments) == 0
assert not {{"numpy", "pandas", "pydantic"}} & set(sys.modules)
assert main(["leaderboard", {str(tmp_path)!r}]) == 0
assert main(["report", {str(tmp_path)!r}, "--out", {str(tmp_path / "report")!r}]) == 0
assert main(["pack", {str(tmp_path)!r}, "--out", {str(tmp_path / "pack")!r}]) == 0
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
