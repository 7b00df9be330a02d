"""Singular value thresholding with a backward pass that is finite everywhere.

Autograd through an SVD divides by differences of singular values, and so gives NaN on black frames
and still video. The map itself is Lipschitz. For a wide X it is ``F(XXᴴ) X``, where F applies
``f(σ²) = max(1 − (τ/σ)ᵖ, 0)`` to the eigenvalues, and the derivative of such a matrix function
needs only the divided differences of f, which are bounded.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from unmingle.errors import InputError
from unmingle.prox import gram_shrinkage


def singular_value_threshold(
    x: Tensor, threshold: Tensor | float, *, garrote: bool = False
) -> Tensor:
    """`unmingle.prox.singular_value_threshold`, faster, and safe to differentiate.

    This is Γ in equation (5a) of Van Luong et al. It goes through a Gram matrix in double
    precision, which resolves singular values down to 1e-8 of the largest.

    Parameters
    ----------
    x, threshold
        As for `unmingle.prox.singular_value_threshold`.
    garrote : bool
        Shrink the singular values by `unmingle.prox.garrote`, in place of soft thresholding.
    """
    if not (x.is_floating_point() or x.is_complex()):
        x = x.double()
    if x.shape[-2] > x.shape[-1]:
        return singular_value_threshold(x.mT, threshold, garrote=garrote).mT
    tau = torch.as_tensor(threshold, dtype=torch.float64)
    if tau.is_cpu and (tau < 0).any():  # To ask another device would mean waiting for it.
        raise InputError("a threshold cannot be negative")
    tau = tau.to(x.device).expand(x.shape[:-2])
    result: Tensor = _Threshold.apply(x, tau, 2 if garrote else 1)  # type: ignore[no-untyped-call]
    return result


def largest_singular_value(x: Tensor) -> Tensor:
    """σ₁ of each matrix. Eigenvalues, unlike eigenvectors, always have finite gradients."""
    x = _double(x.mT if x.shape[-2] > x.shape[-1] else x)
    largest: Tensor = torch.linalg.eigvalsh(x @ x.mH)[..., -1]
    return largest.clamp(min=1e-60).sqrt()


class _Threshold(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, tau: Tensor, power: int) -> Tensor:
        precise, tau = _double(x), tau[..., None]
        shrink, sigma, f, vectors = gram_shrinkage(precise @ precise.mH, tau, power)
        context.power = power
        context.save_for_backward(precise, tau, sigma, f, vectors, shrink)
        return _times(shrink, x)

    @staticmethod
    @once_differentiable
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        x, tau, sigma, f, vectors, shrink = context.saved_tensors
        precise, kept, power = _double(upstream), sigma > tau, context.power
        projected = vectors.mH @ (precise @ x.mH) @ vectors

        a, b = sigma[..., :, None], sigma[..., None, :]
        both, one = kept[..., :, None] & kept[..., None, :], kept[..., :, None] ^ kept[..., None, :]
        across = torch.where(one, (f[..., :, None] - f[..., None, :]) / ((a - b) * (a + b)), 0)
        ratio = tau[..., None] / (a * b)
        differences = torch.where(both, ratio / (a + b) if power == 1 else ratio**2, across)

        by_gram = vectors @ (differences * (projected + projected.mH)) @ vectors.mH
        slope = torch.where(kept, -power * tau ** (power - 1) / sigma**power, 0)
        by_tau = (slope * projected.diagonal(dim1=-2, dim2=-1).real).sum(-1)
        return _times(shrink, upstream).add_(_times(by_gram, x).to(upstream.dtype)), by_tau, None


def _times(matrix: Tensor, x: Tensor) -> Tensor:
    """``matrix @ x`` in the precision of x, with the short axis last in memory, as in layers."""
    return (x.mT @ matrix.mT.to(x.dtype)).mT


def _double(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float64))
