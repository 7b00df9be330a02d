"""The method that fits a robust autoencoder to a shot's samples, and applies it to every frame."""

from concurrent.futures import Executor
from typing import Any

from unmingle.decomposition import Decomposition
from unmingle.solvers import decompose
from unmingle.solvers.loop import iteration_budget
from unmingle.video.footage import Samples
from unmingle.video.grid import Floats
from unmingle.video.methods.rpca import MatrixMethod, as_rows

MOST_RANK = 16  # With a larger code, it would memorise what moves in the samples.
STEPS = 100  # Left to stop by itself, it would take ten times as many.


class AutoencoderMethod(MatrixMethod):
    context = 0  # Frames are independent.

    def window(self, pixels: int, count: int) -> int:
        return min(32, max(4, 16_000_000 // pixels))

    def fit(self, samples: Samples, pool: Executor) -> Any:
        from unmingle.nn import RobustAutoencoder

        X = as_rows(samples.own)
        if min(X.shape) < 2:
            return None
        with iteration_budget():  # The size of the code is the rank that robust PCA finds.
            rank = min(max(decompose(X, max_iter=STEPS).rank, 1), MOST_RANK, min(X.shape) - 1)
        return RobustAutoencoder(rank, steps=STEPS, device=self.options.device).fit(X)

    def decompose(self, X: Floats, model: Any) -> Decomposition | None:
        from unmingle.nn.devices import serial

        with serial():
            return model.decompose(X) if model else None
