"""A change that moves these makes the stored results stale, and needs a new protocol or a rerun."""

import pytest

from hypercube_bench.benchmark import load_curves, train
from hypercube_bench.benchmark.store.config import short_hash
from hypercube_bench.benchmark.sweeps.definition import load_sweep

IDS = {
    "poster": "0ccfc244ad33",
    "small": "a0e6baea41e1",
    "s5-speed": "43dec318834b",
    "robustness": "99c3decd3963",
    "power": "31e90e615e18",
    "scaling": "619380b84335",
    "transformer-paper": "78a5bfacb4d7",
}
LOSSES = {
    "hypercube": 0.84717,
    "hypercube-se": 1.0044,
    "l2": 1.3826,
    "transformer": 3.3895,
    "grokfast": 3.4741,
    "mlp": 1.0346,
    "rfm": 1.0795,
}


@pytest.mark.parametrize("name", IDS)
def test_the_published_sweeps_keep_their_ids(name):
    assert short_hash([run.path for run in load_sweep(name).runs]) == IDS[name]


@pytest.mark.parametrize("model", LOSSES)
def test_a_few_steps_on_the_cpu_end_where_they_did(model, tmp_path):
    settings = {"device": "cpu"} | ({} if model == "rfm" else {"precision": "float32"})
    recipe = "fast" if model == "transformer" else None
    result = train("mix:23", model, 0.6, recipe=recipe, max_steps=8, settings=settings, out=tmp_path)
    assert load_curves(result.run_dir)["test_loss"].iloc[-1] == pytest.approx(LOSSES[model], rel=1e-3)
