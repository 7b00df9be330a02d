"""Principal component pursuit on a spectrogram, by a fixed number of steps.

These are the iterates of `solvers.admm.ADMM` with every singular value computed, fused for single
precision, which is three times as fast. A test holds the two equal. `unmingle.pcp` would go on to
prove its minimum, which takes far longer on a spectrogram, and which a mask does not need.
"""

import numpy as np

from unmingle.audio.spectrogram import Real
from unmingle.prox import gram_shrinkage

GROWTH = 350.0  # The factor on μ over all the steps. It leaves a residual too small to hear.
STEPS = 24  # The slower μ grows, the nearer the result is to the minimum.


def inexact_alm(magnitude: Real, *, nonnegative: bool = False, steps: int = STEPS) -> Real:
    """S of ``min ‖L‖_* + λ‖S‖₁`` subject to ``L + S = M``, and optionally to ``S ≥ 0``.

    This is the inexact augmented Lagrange multiplier method. `threshold` is 1/μ, and `dual` is Y/μ.
    """
    sparsity, growth = max(magnitude.shape) ** -0.5, GROWTH ** (1 / steps)
    threshold = float(np.linalg.eigvalsh(magnitude.T @ magnitude)[-1]) ** 0.5 / 1.25
    sparse, dual = np.zeros_like(magnitude), np.zeros_like(magnitude)
    for _ in range(steps):
        target = magnitude + dual - sparse
        rest = magnitude + dual - target @ gram_shrinkage(target.T @ target, threshold)[0]
        kept = rest.clip(None if nonnegative else -sparsity * threshold, sparsity * threshold)
        sparse, dual = rest - kept, kept / growth
        threshold /= growth
    return sparse
