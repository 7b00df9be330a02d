"""A learned threshold, in one of three parametrisations."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from scipy.special import logit
from torch import Tensor, nn

Scaling = Literal["relative", "paper", "absolute"]


@dataclass(frozen=True)
class Published:
    """CORONA's rule for a threshold: ``(limit * sigmoid(p)) ** power * unit(x)``."""

    limit: float
    power: float
    unit: Callable[[Tensor], Tensor]
    """The size of each clip's values that are about to be shrunk."""


class Threshold(nn.Module):
    """A learned threshold λ, with one parameter p.

    With ``"absolute"`` scaling it is ``exp(p)``. With ``"relative"`` it is ``exp(p) √entries``,
    which suits normalised clips of any size. With ``"paper"`` it follows the `rule`. Each starts
    at `initial` times its unit.
    """

    def __init__(self, scaling: Scaling, initial: float, rule: Published) -> None:
        super().__init__()
        self.scaling, self.rule = scaling, rule
        share = initial ** (1 / rule.power) / rule.limit
        raw = logit(share) if scaling == "paper" else math.log(initial)
        self.raw = nn.Parameter(torch.tensor(float(raw)))

    def forward(self, x: Tensor, entries: int = 1) -> Tensor:
        """The thresholds for (batch, T, H, W) values, shaped to broadcast against them."""
        if self.scaling == "paper":
            factor: Tensor = (self.rule.limit * self.raw.sigmoid()) ** self.rule.power
            return (factor * self.rule.unit(x)).view(-1, 1, 1, 1)
        length = math.sqrt(entries) if self.scaling == "relative" else 1
        return (self.raw.exp() * length).view(1, 1, 1, 1)


def root_mean_square(x: Tensor) -> Tensor:
    """Of each clip, with a finite gradient at zero."""
    precise = torch.promote_types(x.dtype, torch.float64)  # Squares may leave float32's range.
    length: Tensor = torch.linalg.vector_norm(x.to(precise), dim=(1, 2, 3))
    return (length / math.sqrt(x[0].numel())).to(x.dtype.to_real())
