"""Adam whose steps move a convolution equally in all its directions, as Muon's do.

A few directions take up most of a plain step. Evening them out reaches a given loss in far fewer
steps, which is what matters on a CPU.
"""

import math
from typing import Any

import torch
from torch import Tensor

FEWEST = 8  # Outputs that a kernel needs for its step to be evened out.
SIZE = 0.3  # Root mean square of such a step, in learning rates: about that of Adam's own.


class EvenAdam(torch.optim.Adam):
    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        kernels = [p for p in group["params"] if p.ndim == 4 and len(p) >= FEWEST]
        before = [kernel.clone() for kernel in kernels]
        loss = super().step(closure)
        for kernel, old in zip(kernels, before, strict=True):
            even = _orthogonal((kernel - old).flatten(1))
            size = group["lr"] * SIZE * math.sqrt(max(even.shape))
            kernel.copy_(old + size * even.view(kernel.shape))
        return loss


def _orthogonal(x: Tensor) -> Tensor:
    """The matrix with its singular values set to 1, but for those that are next to nothing."""
    squares, vectors = torch.linalg.eigh(x.double() @ x.double().T)
    scales = (squares.clamp(min=0) + 1e-5 * squares[-1] + 1e-60).rsqrt()
    whitening: Tensor = (vectors * scales) @ vectors.T
    return whitening.to(x.dtype) @ x
