"""The GPU against the CPU."""

import json
import os
import subprocess
import sys

import pytest
import torch

from helpers import outcome
from hypercube_bench.benchmark import doctor, load_runs, models, sweep, table, train
from hypercube_bench.models.registry import find_model

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def on_both_devices(name, settings):
    for device in ("cpu", "cuda"):
        torch.manual_seed(0)
        model = find_model(name).load()(23, find_model(name).settings(settings))
        model.set_training_cells(torch.from_numpy(table("mix:23").triples()[::3]), seed=0)
        yield model.to(device)


@pytest.mark.parametrize("settings", [{}, {"field": "complex"}, {"band": 2}, {"width": 8}])
@pytest.mark.parametrize("name", ["hypercube", "hypercube-se", "l2"])
def test_a_factorisations_loss_and_gradient_match_with_no_wait_for_the_gpu(name, settings):
    cpu, gpu = on_both_devices(name, settings)
    gpu.evaluate()  # builds the tiles
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = gpu.evaluate()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    expected = (cpu.evaluate(), cpu.embeddings.grad)
    torch.testing.assert_close((loss, gpu.embeddings.grad), expected, check_device=False, rtol=1e-3, atol=1e-4)


def test_the_transformers_loss_and_gradients_match():
    results = []
    for model in on_both_devices("transformer", {}):
        loss = model.loss(*model.training_cells.T)
        results.append((loss, torch.autograd.grad(loss, [p for p in model.parameters() if p.requires_grad])))
    torch.testing.assert_close(*results, check_device=False, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("model", [*models(), "plugins:Dropping"])
def test_a_continued_gpu_run_equals_an_unbroken_one(model, tmp_path):
    train("s4", model, max_steps=10, out=tmp_path / "pieces")
    continued, unbroken = (train("s4", model, max_steps=30, out=tmp_path / out) for out in ("pieces", "whole"))
    assert outcome(continued) == outcome(unbroken)
    assert set(load_runs(tmp_path)["device"]) == {"cuda"}


def test_a_run_goes_from_the_gpu_to_the_cpu_and_back(tmp_path):
    for steps, visible in ((15, "0"), (20, ""), (35, "0")):
        arguments = ["train", "s4", "--model", "transformer", "--recipe", "fast", "--max-steps", str(steps), "--json"]
        arguments += ["--set", "cooldown=0"]  # so that each budget continues the last
        script = "import sys; from hypercube_bench.benchmark.cli import main; sys.exit(main(sys.argv[1:]))"
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": visible}
        output = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=tmp_path, env=environment)
    assert (json.loads(output)["resumed_from_step"], json.loads(output)["steps"]) == (20, 35)
    assert sorted(load_runs(tmp_path)["hardware"] == torch.cuda.get_device_name()) == [False, True, True]


def test_a_sweeps_records_say_how_many_runs_shared_the_gpu(tmp_path):
    (file := tmp_path / "grid.toml").write_text('tasks = ["s3"]\nmodels = ["mlp"]\nfractions = [0.5]\nseeds = [0, 1]')
    assert sweep(file, tmp_path, workers=2).failures == []
    shared = ", shared by 2 runs" * (torch.cuda.device_count() == 1)
    assert set(load_runs(tmp_path)["hardware"]) == {torch.cuda.get_device_name() + shared}


def test_the_doctor_finds_no_fault():
    assert [check for check in doctor().checks if not check.passed] == []
