"""Principal component pursuit on a spectrogram, stopped as soon as the split has settled.

A spectrogram is far from exact recovery. `unmingle.pcp` goes on until it has proved its minimum,
which takes far longer there than a mask needs.
"""

import numpy as np

from unmingle.audio.spectrogram import TINY, Real

GROWTH = 350.0  # Of μ, over all the steps. It closes the residual to well below what is heard.
STEPS = 24  # The slower μ grows, the nearer the result is to the minimum.


def pursue(magnitude: Real, *, nonnegative: bool = False, steps: int = STEPS) -> Real:
    """S of ``min ‖L‖_* + λ‖S‖₁`` subject to ``L + S = M``, and perhaps to ``S ≥ 0``.

    This is the inexact augmented Lagrangian method. `threshold` is 1/μ, and `dual` is Y/μ.
    """
    sparsity, growth = max(magnitude.shape) ** -0.5, GROWTH ** (1 / steps)
    threshold = float(np.linalg.eigvalsh(magnitude.T @ magnitude)[-1]) ** 0.5 / 1.25
    sparse, dual = np.zeros_like(magnitude), np.zeros_like(magnitude)
    for _ in range(steps):
        rest = magnitude + dual - _shrink_rank(magnitude + dual - sparse, threshold)
        kept = rest.clip(None if nonnegative else -sparsity * threshold, sparsity * threshold)
        sparse, dual = rest - kept, kept / growth
        threshold /= growth
    return sparse


def _shrink_rank(matrix: Real, threshold: float) -> Real:
    """`prox.singular_value_threshold`, through the Gram matrix."""
    squares, directions = np.linalg.eigh(matrix.T @ matrix)
    kept = np.maximum(1 - threshold / np.sqrt(np.maximum(squares, TINY)), 0)
    return np.asarray(matrix @ ((directions * kept) @ directions.T))
