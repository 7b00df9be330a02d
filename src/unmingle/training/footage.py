"""The examples and the objective by which a `FootageNet` is trained."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from unmingle.metrics import FOREGROUND, UNSCORED
from unmingle.training.excerpts import Excerpt
from unmingle.training.orthogonal import EvenAdam
from unmingle.training.pasting import Paster

SIDE = 80  # Of the squares that a network is trained on.
GREY = 0.25  # Share of the examples whose colour is taken away.
COARSE_WEIGHT = 0.1  # Of the loss after each layer but the last.


class Pasted:
    """Examples without end, each decided by its number."""

    def __init__(self, excerpts: Sequence[Excerpt], seed: int) -> None:
        self._excerpts, self._seed, self._paste = excerpts, seed, Paster(SIDE)

    def __len__(self) -> int:
        return 2**16

    def batch(self, numbers: NDArray[np.integer[Any]] | range) -> tuple[Tensor, ...]:
        examples = [self._example(np.random.default_rng([self._seed, n])) for n in numbers]
        return tuple(
            torch.from_numpy(np.array([getattr(example, name) for example in examples]))
            for name in ("residual", "background", "noise", "labels")
        )

    def _example(self, rng: Generator) -> Excerpt:
        excerpt = self._excerpts[int(rng.integers(len(self._excerpts)))]
        excerpt = excerpt.crop(rng, SIDE, SIDE, np.float32)
        if rng.random() < GREY:
            noise = excerpt.noise.copy()
            noise[..., 1] = noise[..., 1].min()
            excerpt = replace(excerpt, noise=noise, grey=True)
        return self._paste(excerpt, rng)


class MaskObjective:
    """Cross-entropy on the labelled pixels, with a term for the F-measure of each example."""

    scale, warm_up = 1.0, 30
    optimiser: type[torch.optim.Adam] = EvenAdam

    def loss(self, network: nn.Module, batch: Sequence[Tensor]) -> Tensor:
        *inputs, labels = batch
        *coarse, logits = network(*inputs)
        truth, scored = (labels == FOREGROUND).float(), (labels != UNSCORED).float()
        entropy = functional.binary_cross_entropy_with_logits
        # Without this term, a small object would count for next to nothing.
        found = logits.sigmoid() * scored
        hits, sizes = ((found * truth).sum(dim=(1, 2, 3)), (found + truth).sum(dim=(1, 2, 3)))
        loss: Tensor = (
            entropy(logits, truth, scored) + 0.3 * (1 - (2 * hits + 30) / (sizes + 30)).mean()
        )
        for layer in coarse:
            share, weight = (
                functional.adaptive_avg_pool2d(x, layer.shape[2:]) for x in (truth, scored)
            )
            loss = loss + COARSE_WEIGHT * entropy(layer, share, (weight == 1).float())
        return loss

    def measure(self, network: nn.Module, batch: Sequence[Tensor]) -> dict[str, float]:
        return {"validation": float(self.loss(network, batch))}
