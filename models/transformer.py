"""The decoder-only Transformer of Power et al. (2022), reading "a ∘ b =" and trained on the answer alone."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn
from transformers import OPTConfig, OPTForCausalLM

from hypercube_bench.models.base import TableModel
from hypercube_bench.models.optimisers.muon import MuonWithAdamW
from hypercube_bench.models.settings.transformer import TransformerSettings

MAX_TOKENS = 6
BETAS = (0.9, 0.98)


def _sinusoids(positions: int, width: int) -> Tensor:
    angles = torch.arange(positions)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, heads: int) -> Tensor:
    """Causal attention of a sequence's last tokens. With four tokens, broadcasting beats batched products."""
    queries, keys, values = (x.unflatten(-1, (heads, -1)) for x in (queries, keys, values))  # (token, cell, head, -1)
    if queries.is_cuda:  # all at once, in the fewest kernels
        scores = (queries[:, None] * keys).sum(-1, keepdim=True).mul(queries.shape[-1] ** -0.5)
        if len(queries) > 1:
            ahead = scores.new_full(scores.shape[:2], -torch.inf).triu(len(keys) - len(queries) + 1)
            scores = scores + ahead[..., None, None, None]
        return (scores.softmax(dim=1).to(values.dtype) * values).sum(1).flatten(-2)
    mixed = []
    for seen, query in enumerate(queries, start=len(keys) - len(queries) + 1):
        weights = (keys[:seen] * query).sum(-1, keepdim=True).mul(query.shape[-1] ** -0.5).softmax(dim=0)
        mixed.append((weights.to(values.dtype) * values[:seen]).sum(0))
    return torch.stack(mixed).flatten(-2)


def _opt(size: int, settings: TransformerSettings, **block: Any) -> Any:
    options: dict[str, Any] = {
        "vocab_size": size + 2,  # the symbols, then "∘" and "="
        "hidden_size": settings.hidden_size,
        "ffn_dim": 4 * settings.hidden_size,
        "num_hidden_layers": settings.layers,
        "num_attention_heads": settings.heads,
        "max_position_embeddings": MAX_TOKENS,
        "dropout": 0.0,
        "tie_word_embeddings": False,
        "pad_token_id": None,
        "use_cache": False,
    }
    network = OPTForCausalLM(OPTConfig(**options, **block))
    # Both papers' code keeps PyTorch's initial weights, which are several times larger than OPT's.
    for module in network.modules():
        if isinstance(module, nn.Linear | nn.Embedding):
            module.reset_parameters()
    return network


def _power_network(size: int, settings: TransformerSettings) -> Any:
    """Post-norm, ReLU, no biases and sinusoidal positions."""
    network = _opt(size, settings, do_layer_norm_before=False, enable_bias=False)
    positions = network.model.decoder.embed_positions
    positions.requires_grad_(False)
    positions.weight[positions.offset :] = _sinusoids(MAX_TOKENS, settings.hidden_size)
    return network


def _normalise_input(layer: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return layer.input_norm(inputs[0]), *inputs[1:]


def _grokfast_network(size: int, settings: TransformerSettings) -> Any:
    """That of Lee et al. (2024): pre-norm, GELU, biases and learned positions."""
    network = _opt(size, settings, do_layer_norm_before=True, enable_bias=True, activation_function="gelu")
    for layer in network.model.decoder.layers:
        # Unlike OPT's, their first norm also acts on the residual stream.
        layer.input_norm, layer.self_attn_layer_norm = layer.self_attn_layer_norm, nn.Identity()
        layer.register_forward_pre_hook(_normalise_input)
        # As nn.MultiheadAttention starts, which draws these three as one matrix.
        attention = layer.self_attn
        for projection in (attention.q_proj, attention.k_proj, attention.v_proj):
            nn.init.xavier_uniform_(projection.weight, gain=0.5**0.5)
        for projection in attention.children():
            nn.init.zeros_(projection.bias)
    return network


class Transformer(TableModel):
    """`network` is an OPT with the block that `architecture` names, and no dropout.

    `forward` gives the logits of `network` but skips the work that cannot change them: "a ∘" is computed once
    for each a, and the last layer only at "=". A GPU shares no prefix, since that takes more kernels than it saves.
    """

    settings_class = TransformerSettings
    settings: TransformerSettings

    def __init__(self, size: int, settings: TransformerSettings) -> None:
        super().__init__(size, settings)
        self.pre_norm = settings.architecture == "grokfast"
        self.network = (_grokfast_network if self.pre_norm else _power_network)(size, settings)
        for parameter in self._trained():
            if parameter.ndim == 2:
                parameter.detach().mul_(settings.initial_scale)

    def _trained(self) -> list[nn.Parameter]:
        return [parameter for parameter in self.parameters() if parameter.requires_grad]

    def symbol_vectors(self) -> Tensor:
        return self.network.model.decoder.embed_tokens.weight[: self.size]

    def _block(self, layer: Any, states: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        mixed = _attend(layer.self_attn.q_proj(states), keys, values, self.settings.heads)
        states = layer.self_attn_layer_norm(states + layer.self_attn.out_proj(mixed))
        if self.pre_norm:
            return states + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(states))))
        return layer.final_layer_norm(states + layer.fc2(layer.fc1(states).relu_()))

    def _whole_equations(self, a: Tensor, b: Tensor, positions: Tensor) -> Tensor:
        decoder = self.network.model.decoder
        tokens = torch.stack([a, torch.full_like(a, self.size), b, torch.full_like(a, self.size + 1)])
        states = decoder.embed_tokens(tokens) + positions[:4]
        for layer in decoder.layers:
            states = layer.input_norm(states) if self.pre_norm else states
            keys, values = layer.self_attn.k_proj(states), layer.self_attn.v_proj(states)
            states = self._block(layer, states[3:] if layer is decoder.layers[-1] else states, keys, values)
        return states[0]

    def _with_shared_prefixes(self, a: Tensor, b: Tensor, positions: Tensor) -> Tensor:
        decoder = self.network.model.decoder
        cells = torch.arange(len(a), device=a.device)
        firsts, first_of_cell = (cells[: self.size], a) if self.size < len(a) else (a, cells)
        # Both halves are (token, cell, width).
        prefix = decoder.embed_tokens(torch.stack([firsts, torch.full_like(firsts, self.size)])) + positions[:2]
        suffix = decoder.embed_tokens(torch.stack([b, torch.full_like(b, self.size + 1)])) + positions[2:4]
        for layer in decoder.layers:
            if self.pre_norm:
                prefix, suffix = layer.input_norm(prefix), layer.input_norm(suffix)
            projections = (layer.self_attn.k_proj, layer.self_attn.v_proj)
            early = [project(prefix) for project in projections]
            keys, values = (
                torch.cat([known.index_select(1, first_of_cell), project(suffix)])
                for known, project in zip(early, projections, strict=True)
            )
            if layer is decoder.layers[-1]:
                suffix = suffix[1:]
            else:
                prefix = self._block(layer, prefix, *early)
            suffix = self._block(layer, suffix, keys, values)
        return suffix[0]

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        decoder = self.network.model.decoder
        positions = decoder.embed_positions.weight[decoder.embed_positions.offset :, None]
        last = (self._whole_equations if a.is_cuda else self._with_shared_prefixes)(a, b, positions)
        return self.network.lm_head(decoder.final_layer_norm(last) if self.pre_norm else last)[:, : self.size]

    def _adam_groups(self, parameters: list[nn.Parameter]) -> list[dict[str, Any]]:
        settings = self.settings
        by_decay = defaultdict(list)
        for parameter in parameters:
            by_decay[settings.weight_decay if settings.decay_vectors or parameter.ndim == 2 else 0].append(parameter)
        return [
            {"params": alike, "lr": settings.learning_rate, "betas": BETAS, "weight_decay": decay}
            for decay, alike in by_decay.items()
        ]

    def _optimiser(self) -> torch.optim.Optimizer:
        settings = self.settings
        if settings.optimiser != "muon":
            kind = torch.optim.AdamW if settings.optimiser == "adamw" else torch.optim.Adam
            return kind(self._adam_groups(self._trained()), fused=True)
        assert settings.muon_decay_ratio is not None
        matrices = [weight for weight in self.network.model.decoder.layers.parameters() if weight.ndim == 2]
        others = [parameter for parameter in self._trained() if all(parameter is not weight for weight in matrices)]
        muon = {
            "params": matrices,
            "lr": settings.muon_learning_rate,
            "momentum": settings.muon_momentum,
            "weight_decay": settings.muon_decay_ratio * settings.weight_decay,
        }
        return MuonWithAdamW(muon, self._adam_groups(others), self.product_dtype)

    def configure_optimizers(self) -> Any:
        optimiser = self._optimiser()
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, self.settings.rate_share)
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}
