"""The training objectives: the paper's for known L and S, and a segmentation loss for footage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from unmingle.metrics import FOREGROUND, UNSCORED
from unmingle.nn.footage.network import OFFSET, MaskedRPCANet
from unmingle.training.excerpts import FRAMES
from unmingle.training.loop import Dataset, score
from unmingle.training.optimiser import OrthogonalisedAdam
from unmingle.training.scenes.actors import SHADOW

DICE_WEIGHT = 0.4  # Without the Dice loss, a small object would count for next to nothing.
DICE_SMOOTHING = 30  # Pixels added to both sides of the ratio, so that an empty mask can score 1.
GAP, GAP_WEIGHT = 5, 3.0  # Background in a gap narrower than this many pixels counts so much more.
INSIDE_WEIGHT = 0.7  # The same for the inside of an object, where a hole is worse than at its rim.
RIM_WEIGHT = 1.0  # And for both sides of its outline.
SQUARE, SQUARE_WEIGHT = 16, 0.5  # Pixels. Whether each such square holds anything has its own loss.
ORDINARY_LOSS = 0.2  # An excerpt with far more is ambiguous, and counts only by its logarithm.
SHADOW_WEIGHT, LOW_RANK_WEIGHT = 0.3, 0.5
WORST_MISFIT = (
    0.3  # Of L, as a share of its brightness. What differs more is not a change of light.
)
COARSE_WEIGHT = 0.2  # Deep supervision: the weight of the loss after each layer but the last.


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
    warm_up, optimiser, replayable = 1, torch.optim.Adam, False

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        return compound_mse(network(batch[0]), *batch[1:])

    def measure(self, network: nn.Module, batch: Sequence[Tensor]) -> dict[str, float]:
        parts = zip(("low_rank", "sparse"), network(batch[0]), batch[1:], strict=True)
        return {name: float((found - true).square().mean()) for name, found, true in parts}


def evaluate(network: nn.Module, clips: Dataset, count: int) -> Errors:
    """The errors on the first `count` clips."""
    return Errors(**score(DecompositionObjective(), network, clips, count))


class MaskObjective:
    """For the mask, cross-entropy and the Dice loss, which is a soft F-measure.

    L is to match the frames wherever they show the background, and shadows have cross-entropy too.
    """

    scale, warm_up, replayable = 1.0, 30, True
    optimiser: type[torch.optim.Adam] = OrthogonalisedAdam

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        planes, cells, neighbours, labels = batch
        with torch.autocast(
            planes.device.type, torch.bfloat16, planes.is_cuda, cache_enabled=False
        ):
            *earlier, last = cast(MaskedRPCANet, network).iterates(planes, cells, neighbours)
        kinds = labels == FOREGROUND, labels == SHADOW, labels != UNSCORED
        wanted = torch.stack(kinds, dim=1).float()
        truth, _, scored = torch.split(wanted, 1, dim=1)

        losses = _mask_loss(last.sparse - OFFSET, truth, scored)

        wanted = functional.avg_pool2d(wanted, 2)
        losses += SHADOW_WEIGHT * _cross_entropy(last.shadow, wanted[:, 1:2], wanted[:, 2:])
        for state in reversed(earlier):
            wanted = functional.avg_pool2d(wanted, 2)
            both = torch.cat([state.sparse - OFFSET, state.shadow], dim=1)
            losses += COARSE_WEIGHT * _cross_entropy(both, wanted[:, :2], wanted[:, 2:].floor())
            if state is earlier[-1]:  # It has the size of the cells.
                clear = (wanted[:, 2:] - wanted[:, :1] - wanted[:, 1:2]).floor()
                light = functional.interpolate(last.gains, cells.shape[2:], mode="bilinear")
                misfit = clear * (cells[:, :3] - light).abs().clamp(max=WORST_MISFIT)
                losses += LOW_RANK_WEIGHT * _means(misfit + 2 * (1 - clear) * light.abs())
        return ORDINARY_LOSS * (losses / ORDINARY_LOSS).log1p().mean()

    def measure(self, network: nn.Module, batch: Sequence[Tensor]) -> dict[str, float]:
        return {"validation": float(self.loss(network, batch))}


def _mask_loss(logits: Tensor, truth: Tensor, scored: Tensor) -> Tensor:
    near, inside = _dilated(truth), -_dilated(-truth)
    gaps = -_dilated(-near) - truth
    pixels = _cross_entropy(
        logits,
        truth,
        scored * (1 + GAP_WEIGHT * gaps + INSIDE_WEIGHT * inside + RIM_WEIGHT * (near - inside)),
    )

    found, smoothing = logits.sigmoid() * scored, DICE_SMOOTHING / (FRAMES * truth[0].numel())
    dice = (2 * _means(found * truth) + smoothing) / (_means(found + truth) + smoothing)

    # A false speck is a false object, however few its pixels. Beside a true one it is not.
    peaks, present, close, whole = (
        functional.max_pool2d(x, SQUARE) for x in (logits, truth, near, -scored)
    )
    squares = _cross_entropy(peaks, present, -whole * (1 - close + present))
    return pixels + DICE_WEIGHT * (1 - dice) + SQUARE_WEIGHT * squares


def _dilated(masks: Tensor) -> Tensor:
    # With the frames as the last axis in memory, a processor takes a tenth of the time.
    planes = masks.transpose(0, 1).contiguous(memory_format=torch.channels_last)
    return functional.max_pool2d(planes, GAP, 1, GAP // 2).contiguous().transpose(0, 1)


def _cross_entropy(logits: Tensor, truth: Tensor, weights: Tensor) -> Tensor:
    entropies = functional.binary_cross_entropy_with_logits(
        logits, truth, weights, reduction="none"
    )
    return _means(entropies)


def _means(x: Tensor) -> Tensor:
    """One for each excerpt."""
    return x.reshape(len(x) // FRAMES, -1).mean(dim=1)
