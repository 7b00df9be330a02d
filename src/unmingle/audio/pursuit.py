"""Principal component pursuit on a spectrogram, stopped as soon as the split has settled.

A spectrogram is far from exact recovery. `unmingle.pcp` takes hundreds of iterations to prove its
minimum there, and the mask is no better for it.
"""

import numpy as np

from unmingle.audio.spectrogram import TINY, Real

GROWTH = 1.8  # The factor by which μ grows in a step.
STEPS = 10  # After these, the residual is about a thousandth of M.


def pursue(magnitude: Real, *, nonnegative: bool = False, steps: int = STEPS) -> Real:
    """S of ``min ‖L‖_* + λ‖S‖₁`` subject to ``L + S = M``, and perhaps to ``S ≥ 0``.

    This is the inexact augmented Lagrangian method. `threshold` is 1/μ, and `dual` is Y/μ.
    """
    sparsity = max(magnitude.shape) ** -0.5
    threshold = float(np.linalg.eigvalsh(magnitude.T @ magnitude)[-1]) ** 0.5 / 1.25
    sparse, dual = np.zeros_like(magnitude), np.zeros_like(magnitude)
    for _ in range(steps):
        rest = magnitude + dual - _shrink_rank(magnitude + dual - sparse, threshold)
        kept = rest.clip(None if nonnegative else -sparsity * threshold, sparsity * threshold)
        sparse, dual = rest - kept, kept / GROWTH
        threshold /= GROWTH
    return sparse


def _shrink_rank(matrix: Real, threshold: float) -> Real:
    """`prox.singular_value_threshold`, through the Gram matrix."""
    squares, directions = np.linalg.eigh(matrix.T @ matrix)
    kept = np.maximum(1 - threshold / np.sqrt(np.maximum(squares, TINY)), 0)
    return np.asarray(matrix @ ((directions * kept) @ directions.T))
