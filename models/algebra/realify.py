"""Complex products as real ones, which bfloat16 can do. Real input passes through unchanged."""

import torch
from torch import Tensor


def as_real(x: Tensor) -> Tensor:
    """(..., k) -> (..., 2k), real and imaginary parts interleaved."""
    return torch.view_as_real(x.resolve_conj()).flatten(-2) if x.is_complex() else x


def from_real(x: Tensor, like: Tensor) -> Tensor:
    """The inverse of `as_real`, in the number type of `like`."""
    x = x.to(like.dtype.to_real())
    return torch.view_as_complex(x.unflatten(-1, (-1, 2))) if like.is_complex() else x


def as_real_operator(y: Tensor) -> Tensor:
    """(..., j, k) -> (..., 2j, 2k), such that as_real(x) @ as_real_operator(y) = as_real(x @ y)."""
    return as_real(torch.stack([y, 1j * y], dim=-2)).flatten(-3, -2) if y.is_complex() else y


def fold_operator_gradient(gradient: Tensor, like: Tensor) -> Tensor:
    """From the gradient with respect to as_real_operator(y) to the gradient with respect to y."""
    gradient = from_real(gradient, like)
    return torch.add(gradient[..., 0::2, :], gradient[..., 1::2, :], alpha=-1j) if like.is_complex() else gradient
