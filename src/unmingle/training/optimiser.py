"""Adam with orthogonalised updates of the convolution kernels, as in the Muon optimiser.

A few singular directions dominate a plain update. Giving all of them the same size reaches a given
loss in far fewer steps, which is what matters on a CPU.
"""

import math
from typing import Any

import torch
from torch import Tensor

MIN_OUTPUTS = 8  # Kernels with fewer output channels take plain steps.
STEP_SIZE = 0.3  # Root mean square of an update, in learning rates. Adam's own is similar.


class OrthogonalisedAdam(torch.optim.Adam):
    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        kernels = [p for p in group["params"] if p.ndim == 4 and len(p) >= MIN_OUTPUTS]
        before = [kernel.clone() for kernel in kernels]
        loss = super().step(closure)
        for kernel, old in zip(kernels, before, strict=True):
            update = _polar_factor((kernel - old).flatten(1))
            size = group["lr"] * STEP_SIZE * math.sqrt(max(update.shape))
            kernel.copy_(old + size * update.view(kernel.shape))
        return loss


def _polar_factor(x: Tensor) -> Tensor:
    """The matrix with its singular values set to 1, except those that are nearly zero."""
    squares, vectors = torch.linalg.eigh(x.double() @ x.double().T)
    scales = (squares.clamp(min=0) + 1e-5 * squares[-1] + 1e-60).rsqrt()
    whitening: Tensor = (vectors * scales) @ vectors.T
    return whitening.to(x.dtype) @ x
