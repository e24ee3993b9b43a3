import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from helpers import sweep_file
from hypercube_bench.benchmark import (
    InputError,
    RunFailed,
    leaderboard,
    load_model,
    load_runs,
    models,
    sweep,
    table,
    train,
)
from hypercube_bench.benchmark.engine.execute import execute
from hypercube_bench.benchmark.engine.kinds.train import TrainingRun
from hypercube_bench.benchmark.engine.options import Options
from hypercube_bench.benchmark.store.config import Entry
from test_models import build

MANUAL = (Path(__file__).parents[1] / "docs" / "plugins.md").read_text(encoding="utf-8")
EXAMPLE, PROJECT = (re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1] for language in ("python", "toml"))


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes a module to the working directory, to be imported afresh as by a new process."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def forget():
        for name in ("cp_model", "cp_helper"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    def write(name, text):
        (tmp_path / f"{name}.py").write_text(text)
        forget()

    yield write
    forget()


def test_the_manuals_example_installs_and_reaches_the_leaderboard(write_module, tmp_path, monkeypatch):
    write_module("cp_model", EXAMPLE)
    (tmp_path / "pyproject.toml").write_text(PROJECT)
    site = tmp_path / "site-packages"
    install = ["pip", "install", "--no-index", "--no-build-isolation", "--target", site, "."]
    subprocess.run([sys.executable, "-m", *install], check=True, capture_output=True)
    (tmp_path / "cp_model.py").unlink()
    monkeypatch.syspath_prepend(site)

    assert "cp" in models()
    file = sweep_file(
        tmp_path, "[settings.cp]\nrank = [1, 64]", tasks=["add:23"], models=["cp"], fractions=[0.8], seeds=[0]
    )
    assert sweep(file, "out").failures == []
    best, worst = leaderboard("out").overall.itertuples()
    assert re.fullmatch(r"cp@\w{6} rank=64", best.entry)
    assert best.mean_area > 0.9 > worst.mean_area


def test_an_edit_to_the_model_or_its_helper_reuses_no_result(write_module):
    def run():
        return train("s3", "cp_model:CP", max_steps=3)

    write_module("cp_helper", "SCALE = 1\n")
    write_module("cp_model", EXAMPLE + "\n\ndef later():\n    import cp_helper\n")
    first = run()
    assert load_model(first.run_dir).settings.rank == 128
    write_module("unrelated", "")
    assert run() == first
    write_module("cp_model", (EXAMPLE + "\n\ndef later():\n    import cp_helper").replace("\n", "\r\n"))
    assert run() == first
    write_module("cp_helper", "SCALE = 2\n")
    second = run()
    planned = TrainingRun(table("s3"), Entry.of("cp_model:CP", {}), 0.5, 0)
    write_module("cp_model", EXAMPLE.replace("weight_decay=1.0", "weight_decay=2.0"))
    assert len({first.run_dir, second.run_dir, run().run_dir}) == load_runs("runs")["entry"].nunique() == 3
    with pytest.raises(InputError, match="has changed"):
        load_model(first.run_dir)
    assert load_model(first.run_dir, allow_changed_source=True).size == 6
    with pytest.raises(RunFailed, match="source of cp_model:CP changed"):
        execute(planned, Path("runs"), Options())


@pytest.mark.parametrize(
    ("name", "source", "cause"),
    [
        ("cp_model:Missing", EXAMPLE, "no attribute 'Missing'"),
        ("./cp_model.py:CP", EXAMPLE, "write cp_model:CP"),
        ("cp_model:CPSettings", EXAMPLE, "not a subclass"),
        ("cp_model:CP", "import not_installed", "No module named 'not_installed'"),
        ("cp_model:CP", "def broken(:", "SyntaxError"),
    ],
)
def test_a_model_that_cannot_be_loaded_is_refused_before_any_work(name, source, cause, write_module, tmp_path):
    write_module("cp_model", source)
    with pytest.raises(InputError, match=cause):
        train("s3", name)
    assert not (tmp_path / "runs").exists()


def test_scores_of_the_wrong_shape_fail_the_run(write_module):
    write_module("cp_model", EXAMPLE.replace("settings.rank, size, bias", "settings.rank, size + 1, bias"))
    with pytest.raises(RunFailed, match="forward must return"):
        train("s3", "cp_model:CP")
    assert load_runs("runs")["status"].tolist() == ["failed"]


def test_gromovs_analytic_weights_solve_modular_addition():
    p, width = 31, 500
    model = build("mlp", p, hidden_size=width)
    angles = 2 * torch.pi * torch.arange(p)[:, None] * torch.arange(width) / p
    first, second = 2 * torch.pi * torch.rand(2, width)
    phases = {"left": first, "right": second, "readout": first + second}
    model.load_state_dict({name: (angles + phase).cos() for name, phase in phases.items()})
    assert model.predict(torch.arange(p)[:, None], torch.arange(p)).tolist() == table(f"add:{p}").cells.tolist()
