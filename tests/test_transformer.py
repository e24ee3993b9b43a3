"""The Transformer's two networks, its optimisers, and Grokfast's filter."""

import pytest
import torch
from torch import nn

from helpers import outcome
from hypercube_bench.benchmark import InputError, load_model, train
from hypercube_bench.benchmark.store.config import Entry
from hypercube_bench.models.optimisers.muon import orthogonalise
from hypercube_bench.models.registry import find_model

SMALL = {"hidden_size": 16, "device": "cpu"}


def build(name, size, **settings):
    torch.manual_seed(0)
    spec = find_model(name)
    return spec.load()(size, spec.settings(settings))


def trained_parameters(model):
    return {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}


def disturbed(model):
    """In float64, and with no bias at 0 nor gain at 1, where a mistake would not show."""
    for parameter in trained_parameters(model.double()).values():
        parameter.detach().add_(0.1 * torch.randn_like(parameter))
    return model


def equations(size, cells):
    a, b = torch.randint(size, (2, cells))
    return a, b, torch.stack([a, torch.full_like(a, size), b, torch.full_like(a, size + 1)], dim=1)


def weights(result):
    return load_model(result.run_dir).state_dict()


@pytest.mark.parametrize("architecture", ["power", "grokfast"])
@pytest.mark.parametrize("layers", [1, 2, 3])
@pytest.mark.parametrize("cells", [3, 40])
def test_the_shortcuts_change_neither_logits_nor_gradients(architecture, layers, cells, either_route):
    model = disturbed(build("transformer", 7, architecture=architecture, layers=layers, **SMALL))
    a, b, tokens = equations(7, cells)
    trained = list(trained_parameters(model).values())
    ours, plain = model(a, b), model.network(tokens).logits[:, -1, :7]
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(logits.sin().sum(), trained) for logits in (ours, plain)))


def test_only_the_fast_recipes_batch_grows_and_keeps_an_epoch_to_eight_steps():
    def batches(**settings):
        return [find_model("transformer").settings(settings).batch_cells(cells) for cells in (500, 4096, 7200, 12960)]

    assert batches(recipe="fast") == [250, 512, 900, 1620]
    assert batches(recipe="fast", batch_size=64) == [64, 64, 112, 202]
    assert batches() == batches(optimiser="muon") == [250, 512, 512, 512]
    assert batches(batch_grows_past=7200) == [250, 512, 512, 921]
    assert batches(recipe="fast", batch_grows_past=0) == [250, 512, 512, 512]


@pytest.mark.parametrize("key", ["cooldown", "batch_grows_past"])
def test_zero_turns_a_part_of_the_fast_recipe_off_and_is_no_change_to_the_papers(key):
    settings = find_model("transformer").settings
    assert settings({key: 0}).model_dump() == settings({}).model_dump()
    assert settings({key: 0}).changes() == {}
    stored = settings({"recipe": "fast", key: 0}).model_dump(mode="json")
    assert settings(stored).changes() == {"recipe": "fast", key: 0}
    with pytest.raises(InputError, match=key):
        settings({"recipe": "fast", key: None})


def test_the_transformer_has_the_published_size_and_batches():
    model = build("transformer", 97)
    assert sum(p.numel() for p in model.network.model.decoder.layers.parameters()) == 2 * (12 * 128**2 + 4 * 128)
    assert [model.settings.batch_cells(cells) for cells in (1, 100, 4704)] == [1, 50, 512]
    model.set_training_cells(torch.arange(10)[:, None].expand(-1, 3), seed=0)
    epochs = [torch.cat([model.batch_at(step), model.batch_at(step + 1)])[:, 0].tolist() for step in (0, 2)]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(range(10))
    assert epochs[0] != epochs[1]


def test_the_fast_recipe_starts_from_the_paper_recipes_network():
    fast, paper = (build("transformer", 7, recipe=recipe).state_dict() for recipe in ("fast", "paper"))
    torch.testing.assert_close(fast, paper, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["transformer", "grokfast"])
def test_the_initial_scale_multiplies_the_trained_matrices_and_nothing_else(name):
    plain, scaled = (dict(build(name, 7, initial_scale=scale, **SMALL).named_parameters()) for scale in (1, 3))
    for key, parameter in plain.items():
        is_kept = "norm" in key or "bias" in key or (name == "transformer" and "positions" in key)
        assert torch.equal(scaled[key], parameter * (1 if is_kept else 3)), key


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 1e-4), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("shape", [(12, 12), (12, 48)])
def test_newton_schulz_maps_each_matrixs_singular_values_by_the_quintic(dtype, tolerance, shape):
    torch.manual_seed(0)
    matrices = torch.randn(3, *shape).double() * torch.tensor([1e-3, 1, 1e3])[:, None, None]
    left, values, right = torch.linalg.svd(matrices, full_matrices=False)
    values = values / values.norm(dim=1, keepdim=True)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    found, expected = orthogonalise(matrices, dtype), left @ values.diag_embed() @ right
    assert found.dtype == dtype
    assert (found - expected).norm() < tolerance * expected.norm()
    assert not orthogonalise(0 * matrices, dtype).any()


@pytest.mark.parametrize("rank", [1, 5, 128])
def test_newton_schulz_stays_accurate_in_float32_on_a_wide_matrix_of_any_rank(rank):
    torch.manual_seed(0)
    matrices = torch.randn(2, 128, rank) @ torch.randn(2, rank, 512)
    found, expected = orthogonalise(matrices, torch.float32), orthogonalise(matrices.double(), torch.float64)
    assert (found - expected).norm() < 5e-3 * expected.norm()


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_muon_steps_as_torchs_muon_and_adamw_do_together(dtype):
    settings = {"optimiser": "muon", "learning_rate": 0.01, "weight_decay": 4, "warmup_steps": 1}
    muon = {"muon_learning_rate": 0.05, "muon_decay_ratio": 0.5, "muon_momentum": 0.7}
    model, twin = (build("transformer", 7, **settings, **muon, **SMALL) for _ in range(2))
    model.product_dtype = dtype
    ours, theirs = trained_parameters(model), trained_parameters(twin)
    inner = [name for name in theirs if "_proj" in name or ".fc" in name]
    optimisers = [
        model.configure_optimizers()["optimizer"],
        torch.optim.Muon([theirs[name] for name in inner], lr=0.05, weight_decay=2, momentum=0.7),
        torch.optim.AdamW([theirs[name] for name in theirs if name not in inner], 0.01, (0.9, 0.98), weight_decay=4),
    ]
    assert optimisers[0].product_dtype == dtype
    for _ in range(6):
        for name, parameter in ours.items():
            parameter.grad = torch.randn_like(parameter)
            theirs[name].grad = parameter.grad.clone()
        for optimiser in optimisers:
            optimiser.step()
    for name, parameter in ours.items():
        # torch's Muon iterates in bfloat16.
        assert (parameter - theirs[name]).norm() < (0.02 if name in inner else 1e-6) * parameter.norm(), name


@pytest.mark.parametrize(("name", "decay", "is_decoupled"), [("transformer", 1, True), ("grokfast", 0.005, False)])
def test_each_paper_has_its_own_optimiser(name, decay, is_decoupled):
    (group,) = build(name, 7, **SMALL).configure_optimizers()["optimizer"].param_groups
    assert (group["initial_lr"], group["betas"], group["weight_decay"]) == (1e-3, (0.9, 0.98), decay)
    assert group["decoupled_weight_decay"] == is_decoupled


def test_the_fast_recipe_generalises_within_a_few_hundred_steps(tmp_path):
    settings = {"hidden_size": 64, "stop": "settled"}
    result = train("add:23", "transformer", 0.8, recipe="fast", max_steps=400, settings=settings, out=tmp_path)
    assert result.steps_to_95 is not None


@pytest.mark.parametrize(("name", "settings"), [("transformer", {"recipe": "fast", "cooldown": 0}), ("grokfast", {})])
def test_a_continued_run_equals_an_unbroken_one(name, settings, tmp_path):
    def run(steps, out):
        return train("mix:7", name, 0.7, max_steps=steps, settings=settings | SMALL, out=tmp_path / out)

    run(4, "pieces")  # within the warm-up
    run(13, "pieces")
    continued, unbroken = run(20, "pieces"), run(20, "whole")
    assert (continued.resumed_from_step, unbroken.resumed_from_step) == (13, None)
    assert outcome(continued) == outcome(unbroken)
    torch.testing.assert_close(weights(continued), weights(unbroken), rtol=0, atol=0)


def test_a_larger_budget_starts_afresh_after_a_cooldown(tmp_path):
    def run(steps, out):
        return train("mix:7", "transformer", 0.7, recipe="fast", max_steps=steps, settings=SMALL, out=tmp_path / out)

    run(15, "both")
    second, alone = run(20, "both"), run(20, "alone")
    assert second.resumed_from_step is None
    torch.testing.assert_close(weights(second), weights(alone), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("settings", "last"),
    [
        ({"recipe": "fast"}, [1, 1, 0.75, 0.5, 0.25]),
        ({"recipe": "fast", "cooldown": 0}, [1] * 5),
        ({"cooldown": 0.5}, [0.5, 0.4, 0.3, 0.2, 0.1]),
        ({}, [1] * 5),
    ],
)
def test_every_rate_warms_up_and_falls_in_a_line_over_the_cooldown(settings, last):
    setup = build("transformer", 7, max_steps=20, warmup_steps=2, **settings, **SMALL).configure_optimizers()
    optimiser, shares = setup["optimizer"], []
    for parameter in (parameter for group in optimiser.param_groups for parameter in group["params"]):
        parameter.grad = torch.zeros_like(parameter)
    for _ in range(20):
        (share,) = {round(group["lr"] / group["initial_lr"], 9) for group in optimiser.param_groups}
        shares.append(share)
        optimiser.step()
        setup["lr_scheduler"]["scheduler"].step()
    assert (shares[:3], shares[-5:]) == ([0.5, 1, 1], last)


def test_two_processes_train_the_fast_recipe_as_one_does(tmp_path):
    settings = {"recipe": "fast", "precision": "float32", "batch_size": 7, "warmup_steps": 1} | SMALL
    alone, shared = (
        train("s3", "transformer", max_steps=4, settings=settings, devices=count, out=tmp_path / str(count))
        for count in (1, 2)
    )
    torch.testing.assert_close(weights(shared), weights(alone), rtol=0, atol=5e-4)


def test_grokfasts_network_is_that_of_its_authors():
    model = disturbed(build("grokfast", 7, **SMALL))
    a, b, tokens = equations(7, 20)
    decoder = model.network.model.decoder
    states = decoder.embed_tokens(tokens) + decoder.embed_positions.weight[2:6]
    future = torch.ones(4, 4, dtype=torch.bool).triu(1)
    for layer in decoder.layers:
        attention, own = nn.MultiheadAttention(16, 4, batch_first=True).double(), layer.self_attn
        for part in ("weight", "bias"):
            joined = torch.cat([getattr(projection, part) for projection in (own.q_proj, own.k_proj, own.v_proj)])
            getattr(attention, f"in_proj_{part}").detach().copy_(joined.detach())
        attention.out_proj.load_state_dict(own.out_proj.state_dict())
        states = layer.input_norm(states)
        states = states + attention(states, states, states, attn_mask=future)[0]
        states = states + nn.Sequential(layer.final_layer_norm, layer.fc1, nn.GELU(), layer.fc2)(states)
    torch.testing.assert_close(model(a, b), model.network.lm_head(decoder.final_layer_norm(states))[:, -1, :7])
    assert decoder.embed_positions.weight.requires_grad


def test_grokfasts_attention_starts_as_torchs_does():
    ours, torchs = build("grokfast", 7).network.model.decoder.layers[1].self_attn, nn.MultiheadAttention(128, 4)
    for projection in (ours.q_proj, ours.k_proj, ours.v_proj, ours.out_proj):
        like = torchs.out_proj.weight if projection is ours.out_proj else torchs.in_proj_weight
        assert projection.weight.std().item() == pytest.approx(like.std().item(), rel=0.03)
        assert not projection.bias.any()


def test_grokfast_adds_twice_the_moving_average_of_the_gradient():
    model = build("grokfast", 3, **SMALL)
    parameter = model.network.lm_head.weight
    average = None
    for gradient in torch.randn(4, *parameter.shape):
        parameter.grad = gradient.clone()
        model.on_before_optimizer_step(None)
        average = gradient if average is None else 0.98 * average + 0.02 * gradient
        torch.testing.assert_close(parameter.grad, gradient + 2 * average)


def test_under_the_transformers_settings_grokfast_differs_by_its_filter_alone(tmp_path):
    def run(name, **settings):
        return weights(train("s3", name, max_steps=12, settings=settings | SMALL, out=tmp_path))

    plain, alike = run("transformer"), {"architecture": "power", "optimiser": "adamw", "weight_decay": 1}
    torch.testing.assert_close(run("grokfast", filter_gain=0, **alike), plain, rtol=0, atol=0)
    assert not torch.equal(run("grokfast", **alike)["network.lm_head.weight"], plain["network.lm_head.weight"])


@pytest.mark.parametrize(
    ("name", "settings", "label"),
    [
        ("transformer", {"recipe": "paper"}, "transformer"),
        ("transformer", {"recipe": "fast"}, "transformer recipe=fast"),
        ("transformer", {"layers": 1, "recipe": "fast"}, "transformer recipe=fast layers=1"),
        ("transformer", {"recipe": "fast", "muon_momentum": 0}, "transformer recipe=fast muon_momentum=0.0"),
        ("transformer", {"recipe": "fast", "optimiser": "adam"}, "transformer recipe=fast optimiser=adam"),
        ("transformer", {"optimiser": "muon"}, "transformer optimiser=muon"),
        ("grokfast", {}, "grokfast"),
        ("grokfast", {"architecture": "power"}, "grokfast architecture=power"),
    ],
)
def test_an_entry_is_named_by_what_was_chosen_and_read_back_from_its_record(name, settings, label):
    entry = Entry.of(name, settings)
    assert entry.label == label
    assert Entry.of(name, entry.config["settings"]) == entry


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("transformer", {"recipe": "quick"}, "'paper' or 'fast'"),
        ("transformer", {"optimiser": "lion"}, "'adamw', 'adam' or 'muon'"),
        ("transformer", {"architecture": "gpt"}, "'power' or 'grokfast'"),
        ("transformer", {"muon_momentum": 0.9}, "muon_momentum needs optimiser=muon, not adamw"),
        ("transformer", {"recipe": "fast", "muon_momentum": 1}, "muon_momentum.*less than 1"),
        ("transformer", {"initial_scale": 0}, "initial_scale.*greater than 0"),
        ("transformer", {"weight_decay": -1}, "weight_decay.*greater than or equal to 0"),
        ("transformer", {"layers": 0}, "layers.*greater than or equal to 1"),
        ("transformer", {"layers": -1}, "layers.*greater than or equal to 1"),
        ("transformer", {"hidden_size": 12}, "multiple of twice the heads, 8"),
        ("grokfast", {"recipe": "fast"}, "recipe.*'paper'"),
    ],
)
def test_bad_settings_are_refused_by_name(name, settings, message):
    with pytest.raises(InputError, match=message):
        Entry.of(name, settings)
