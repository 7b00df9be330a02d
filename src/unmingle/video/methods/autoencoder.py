"""The method that fits a robust autoencoder to a shot's samples, and applies it to every frame."""

from concurrent.futures import Executor
from typing import Any

from unmingle.decomposition import Decomposition
from unmingle.video.footage import Samples
from unmingle.video.grid import Floats
from unmingle.video.methods.rpca import MatrixMethod, as_rows, decompose_some_pixels

# A shot has far fewer samples than pixels, so a larger network or a longer fit would memorise
# what moves in them.
SAMPLES_PER_RANK = 6
HIDDEN, STEPS = (16,), 30
PAPERS_RANK = 2


class AutoencoderMethod(MatrixMethod):
    context = 0  # Frames are independent. A window serves only to measure each pixel's noise.

    def fit(self, samples: Samples, pool: Executor) -> Any:
        from unmingle.nn import RobustAutoencoder
        from unmingle.nn.devices import one_thread

        X = as_rows(samples.own)
        if min(X.shape) < 2:
            return None
        # A high rank comes from objects that move, and says nothing of the background's.
        rank = decompose_some_pixels(X).rank
        rank = rank if 0 < rank <= len(X) // SAMPLES_PER_RANK else PAPERS_RANK
        rank = min(rank, min(X.shape) - 1)
        network = RobustAutoencoder(rank, hidden=HIDDEN, steps=STEPS, device=self.options.device)
        with one_thread():  # So that the fit is the same with any number of cores.
            return network.fit(X)

    def decompose(self, X: Floats, model: Any) -> Decomposition | None:
        from unmingle.nn.devices import one_thread

        with one_thread():
            return model.decompose(X) if model else None
