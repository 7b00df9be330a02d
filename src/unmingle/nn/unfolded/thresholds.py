"""A learned threshold, in one of three parametrisations."""

import math
from collections.abc import Callable
from typing import Literal

import torch
from torch import Tensor, nn

Scaling = Literal["relative", "paper", "absolute"]


class Threshold(nn.Module):
    """A learned threshold λ, with one parameter p.

    With ``"absolute"`` scaling it is ``exp(p)``. With ``"relative"`` it is ``exp(p) √entries``,
    which suits normalised clips of any size. With ``"paper"`` it is `rule` applied to
    ``sigmoid(p)`` and to the values that are about to be shrunk.
    """

    def __init__(
        self, scaling: Scaling, initial: float, rule: Callable[[Tensor, Tensor], Tensor]
    ) -> None:
        super().__init__()
        self.scaling, self.rule = scaling, rule
        self.raw = nn.Parameter(torch.tensor(0.0 if scaling == "paper" else math.log(initial)))

    def forward(self, x: Tensor, entries: int = 1) -> Tensor:
        """The thresholds for (batch, T, H, W) values, shaped to broadcast against them."""
        if self.scaling == "paper":
            return self.rule(self.raw.sigmoid(), x).view(-1, 1, 1, 1)
        length = math.sqrt(entries) if self.scaling == "relative" else 1
        return (self.raw.exp() * length).view(1, 1, 1, 1)


def root_mean_square(x: Tensor) -> Tensor:
    """Of each clip, with a finite gradient at zero."""
    precise = torch.promote_types(x.dtype, torch.float64)  # Squares may leave float32's range.
    length: Tensor = torch.linalg.vector_norm(x.to(precise), dim=(1, 2, 3))
    return (length / math.sqrt(x[0].numel())).to(x.dtype.to_real())
