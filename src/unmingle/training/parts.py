"""The paper's objective, for clips whose low-rank and sparse parts are known."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from unmingle.training.loop import Clips, measure


@dataclass(frozen=True)
class Errors:
    """Mean squared errors for each entry."""

    low_rank: float
    sparse: float

    @property
    def mean(self) -> float:
        return (self.low_rank + self.sparse) / 2


def loss(found: tuple[Tensor, Tensor], low_rank: Tensor, sparse: Tensor) -> Tensor:
    """Equation (12) of the paper, divided by the number of entries in a clip."""
    return ((found[0] - low_rank).square().mean() + (found[1] - sparse).square().mean()) / 2


class PartsObjective:
    """For batches of M, L and S, each (batch, T, H, W)."""

    scale = 1000.0  # Errors near 1e-5 have gradients near Adam's epsilon, and far below the clip.
    warm_up, optimiser = 1, torch.optim.Adam

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        return loss(network(batch[0]), *batch[1:])

    def measure(self, network: nn.Module, batch: Sequence[Tensor]) -> dict[str, float]:
        parts = zip(("low_rank", "sparse"), network(batch[0]), batch[1:], strict=True)
        return {name: float((found - true).square().mean()) for name, found, true in parts}


def evaluate(network: nn.Module, clips: Clips, count: int) -> Errors:
    """The errors on the first `count` clips."""
    return Errors(**measure(PartsObjective(), network, clips, count))
