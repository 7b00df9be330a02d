"""The method that fits a robust autoencoder to each stretch, and applies it to every frame."""

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle import prox
from unmingle.video.grid import Floats, dilate, magnitude
from unmingle.video.leftover import OUTLYING, Leftover
from unmingle.video.method import Estimate, Explain, Sample
from unmingle.video.model import THRESHOLD, Model

SAMPLES = 256  # Frames that it is fitted to.
RANK, HIDDEN = 4, (16,)
PASSES = 1  # Objects are hidden from the encoder beforehand.


@dataclass(frozen=True)
class Autoencoded:
    device: str
    context: int = 0

    def window(self, pixels: int) -> int:
        return min(32, max(4, 16_000_000 // pixels))

    def prepare(self, model: Model, sample: Sample) -> Explain:
        from unmingle.nn import RobustAutoencoder

        images = sample(SAMPLES)
        chunks = map(np.array, iter(lambda: list(islice(images, 8)), []))
        X = np.concatenate([_without_objects(Leftover(model, chunk)) for chunk in chunks])
        rank = min(RANK, len(X) - 1, X[0].size - 1)
        autoencoder = RobustAutoencoder(
            max(rank, 1), hidden=HIDDEN, sparsity=OUTLYING, passes=PASSES, device=self.device
        )
        if rank:
            autoencoder.fit(X)

        def explain(frames: NDArray[Any]) -> list[Estimate]:
            leftover = Leftover(model, frames)
            left = leftover.residuals
            low_rank = np.zeros_like(left)
            if rank:
                low_rank = autoencoder.decompose(_without_objects(leftover)).low_rank
            return leftover.estimates(low_rank, prox.soft(left - low_rank, OUTLYING))

        return explain


def _without_objects(leftover: Leftover) -> Floats:
    """The residuals, with zero near objects: one that stays would otherwise be learned."""
    covered = [dilate(magnitude(one) > THRESHOLD / 2, 3) for one in leftover.residuals]
    return np.where(np.array(covered)[..., None], 0, leftover.residuals)
