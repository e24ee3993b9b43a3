"""Muon (Jordan et al. 2024) for a network's inner matrices, and AdamW for its other parameters.

`torch.optim.Muon` takes the same step. But it needs a second optimiser beside it, which Lightning would count as a
second step, and it iterates one matrix at a time in bfloat16, even on a CPU that has to emulate that.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw

NEWTON_SCHULZ_STEPS = 5
# Each step maps a singular value s to a s + b s³ + c s⁵, which is steep at 0 and settles only near 1.
QUINTIC = (3.4445, -4.7750, 2.0315)
LEAST_NORM = 1e-7


def _multiplier(gram: Tensor) -> Tensor:
    """Z = a I + b G + c G², where G = X Xᵀ: one step takes X to Z X."""
    a, b, c = QUINTIC
    multiplier = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
    multiplier.diagonal(dim1=1, dim2=2).add_(a)
    return multiplier


def _steps_on_gram(x: Tensor, steps: int) -> Tensor:
    """The next G is Z G Z, so any number of steps needs only two products with X itself."""
    gram = x @ x.mT
    total = multiplier = _multiplier(gram)
    for _ in range(steps - 1):
        gram = multiplier @ gram @ multiplier
        multiplier = _multiplier(gram)
        total = multiplier @ total
    return total @ x


def orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """Roughly U Vᵀ for each U S Vᵀ of a stack (matrix, rows, columns), with products in `dtype`. Cheapest if wide."""
    x = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=LEAST_NORM)).to(dtype)
    # G squares the condition number, which bfloat16 cannot bear for several steps. A square X would gain nothing.
    if dtype != torch.bfloat16 and x.shape[2] >= 2 * x.shape[1]:
        return _steps_on_gram(x, NEWTON_SCHULZ_STEPS)
    for _ in range(NEWTON_SCHULZ_STEPS):
        x = _steps_on_gram(x, 1)
    return x


def _wide(matrix: Tensor) -> Tensor:
    return matrix.T if matrix.shape[0] > matrix.shape[1] else matrix


class MuonWithAdamW(torch.optim.Optimizer):
    """Groups of parameters, each with its own `lr` and decoupled `weight_decay`.

    `matrices` also has a `momentum` β: M ← β M + (1 − β) G, and then W moves against the orthogonalised
    β M + (1 − β) G, times √(rows / columns) if it is tall. Each of `others` also has AdamW's `betas`.
    """

    def __init__(self, matrices: dict[str, Any], others: list[dict[str, Any]], product_dtype: torch.dtype) -> None:
        super().__init__([matrices, *others], {})
        self.product_dtype = product_dtype

    @torch.no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        matrices, *others = self.param_groups
        self._step_matrices(matrices)
        for group in others:
            self._step_others(group)
        return loss

    def _kept(self, name: str, parameters: list[Tensor], shape: tuple[int, ...] | None = None) -> list[Tensor]:
        """Each parameter's state of that name, which starts as zeros."""
        for parameter in parameters:
            if name not in self.state[parameter]:
                self.state[parameter][name] = parameter.new_zeros(parameter.shape if shape is None else shape)
        return [self.state[parameter][name] for parameter in parameters]

    def _step_matrices(self, group: dict[str, Any]) -> None:
        rate, momentum = group["lr"], group["momentum"]
        by_shape = defaultdict(list)
        for weight, average in zip(group["params"], self._kept("average", group["params"]), strict=True):
            average.lerp_(weight.grad, 1 - momentum)
            direction = _wide(weight.grad.lerp(average, momentum))
            by_shape[direction.shape].append((weight, direction))
        for alike in by_shape.values():
            weights, directions = zip(*alike, strict=True)
            for weight, update in zip(weights, orthogonalise(torch.stack(directions), self.product_dtype), strict=True):
                rows, columns = weight.shape
                weight.mul_(1 - rate * group["weight_decay"])
                _wide(weight).add_(update, alpha=-rate * max(1, rows / columns) ** 0.5)

    def _step_others(self, group: dict[str, Any]) -> None:
        parameters = group["params"]
        adamw(
            parameters,
            [parameter.grad for parameter in parameters],
            self._kept("average", parameters),
            self._kept("mean_square", parameters),
            [],
            self._kept("steps", parameters, shape=()),
            fused=True,
            amsgrad=False,
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            lr=group["lr"],
            weight_decay=group["weight_decay"],
            eps=1e-8,
            maximize=False,
        )
