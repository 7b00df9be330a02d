"""The training objectives: the paper's for known L and S, and a segmentation loss for footage."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from unmingle.metrics import FOREGROUND, UNSCORED
from unmingle.training.loop import Dataset, score
from unmingle.training.optimiser import OrthogonalisedAdam

DICE_WEIGHT = 0.3  # Without the Dice loss, a small object would count for next to nothing.
DICE_SMOOTHING = 30  # Pixels added to both sides of the ratio, so that an empty mask can score 1.
COARSE_WEIGHT = 0.1  # Deep supervision: the weight of the loss after each layer but the last.


@dataclass(frozen=True)
class Errors:
    """Mean squared errors for each entry."""

    low_rank: float
    sparse: float

    @property
    def mean(self) -> float:
        return (self.low_rank + self.sparse) / 2


def compound_mse(found: tuple[Tensor, Tensor], low_rank: Tensor, sparse: Tensor) -> Tensor:
    """Equation (12) of Van Luong et al., divided by the number of entries in a clip."""
    return ((found[0] - low_rank).square().mean() + (found[1] - sparse).square().mean()) / 2


class DecompositionObjective:
    """The paper's loss, for batches of M, L and S that are each (batch, T, H, W)."""

    scale = 1000.0  # Errors near 1e-5 have gradients near Adam's epsilon, and far below the clip.
    warm_up, optimiser = 1, torch.optim.Adam

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        return compound_mse(network(batch[0]), *batch[1:])

    def measure(self, network: nn.Module, batch: Sequence[Tensor]) -> dict[str, float]:
        parts = zip(("low_rank", "sparse"), network(batch[0]), batch[1:], strict=True)
        return {name: float((found - true).square().mean()) for name, found, true in parts}


def evaluate(network: nn.Module, clips: Dataset, count: int) -> Errors:
    """The errors on the first `count` clips."""
    return Errors(**score(DecompositionObjective(), network, clips, count))


class MaskObjective:
    """Cross-entropy on the labelled pixels, plus the Dice loss (soft F-measure) of each example."""

    scale, warm_up = 1.0, 30
    optimiser: type[torch.optim.Adam] = OrthogonalisedAdam

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        *inputs, labels = batch
        *coarse, logits = network(*inputs)
        truth, scored = (labels == FOREGROUND).float(), (labels != UNSCORED).float()
        cross_entropy = functional.binary_cross_entropy_with_logits
        found = logits.sigmoid() * scored
        hits, sizes = ((found * truth).sum(dim=(1, 2, 3)), (found + truth).sum(dim=(1, 2, 3)))
        dice = (2 * hits + DICE_SMOOTHING) / (sizes + DICE_SMOOTHING)
        loss: Tensor = cross_entropy(logits, truth, scored) + DICE_WEIGHT * (1 - dice).mean()
        for layer in coarse:
            share, weight = (
                functional.adaptive_avg_pool2d(x, layer.shape[2:]) for x in (truth, scored)
            )
            loss = loss + COARSE_WEIGHT * cross_entropy(layer, share, (weight == 1).float())
        return loss

    def measure(self, network: nn.Module, batch: Sequence[Tensor]) -> dict[str, float]:
        return {"validation": float(self.loss(network, batch))}
