"""Adam with orthogonalised updates of the convolution kernels, as in the Muon optimiser.

A few singular directions dominate a plain update. Giving all of them the same size reaches a given
loss in far fewer steps, which is what matters on a CPU.
"""

import math
from typing import Any

import torch
from torch import Tensor

MIN_OUTPUTS = 8  # Kernels with fewer output channels take plain steps.
WEIGHT_DECAY = 0.3  # Of those kernels, for each unit of the learning rate.
STEP_SIZE = 0.3  # Root mean square of an update, in learning rates. Adam's own is similar.
# A quintic whose iteration takes singular values from above 1/500 to about 1 (Jordan et al.).
QUINTIC, ITERATIONS = (3.4445, -4.775, 2.0315), 5


class OrthogonalisedAdam(torch.optim.Adam):
    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        kernels = [p for p in group["params"] if p.ndim == 4 and len(p) >= MIN_OUTPUTS]
        before = _stacked(kernels)
        loss = super().step(closure)
        updates = _polar_factors(_stacked(kernels) - before)
        updates *= group["lr"] * STEP_SIZE
        before *= 1 - group["lr"] * WEIGHT_DECAY
        for kernel, old, update in zip(kernels, before, updates, strict=True):
            rows, columns = len(kernel), kernel[0].numel()
            new = torch.add(old, update, alpha=math.sqrt(max(rows, columns)))
            kernel.copy_(new[:rows, :columns].view(kernel.shape))
        return loss


def _stacked(kernels: list[Tensor]) -> Tensor:
    """As matrices padded with zeros to one shape, so that one product serves them all."""
    rows, columns = max(map(len, kernels)), max(kernel[0].numel() for kernel in kernels)
    stack = kernels[0].new_zeros(len(kernels), rows, columns)
    for matrix, kernel in zip(stack, kernels, strict=True):
        matrix[: len(kernel), : kernel[0].numel()] = kernel.flatten(1)
    return stack


def _polar_factors(x: Tensor) -> Tensor:
    """Set the singular values of each matrix to about 1, by Newton–Schulz iteration."""
    a, b, c = QUINTIC
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-30)
    for _ in range(ITERATIONS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
