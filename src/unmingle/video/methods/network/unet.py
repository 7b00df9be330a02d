"""The method for the weights of a `FootageNet`, which votes with `lowrank` on each pixel."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import release_memory
from unmingle.video.background import Background
from unmingle.video.background.model import Model, ceiling
from unmingle.video.grid import Floats
from unmingle.video.levels import offset_of
from unmingle.video.methods.base import MethodOptions
from unmingle.video.methods.lowrank import LowRank
from unmingle.video.records import Estimate, Scores, Window

SIDE_BY_SIDE = 5_000_000  # Pixels in a window. Larger ones take turns, to bound the memory.
FARTHEST = 1000  # Levels beyond which a network sees no difference.


class UNetMethod(LowRank):
    fineness = 0.85  # 720 × 480 stays whole, and 1080p fits in memory at a third.

    def __init__(self, path: Path, options: MethodOptions) -> None:
        from unmingle.nn import load

        super().__init__(options)
        network: Any = load(path, options.device).eval()
        self._network, self.context, self._turn = network, network.context, Lock()

    def window(self, pixels: int, count: int) -> int:
        return min(48, max(4, 3_700_000 // pixels, min(8, 17_000_000 // pixels)))

    def __call__(self, window: Window, model: Background) -> Estimate:
        estimate, frames = super().__call__(window, model), window.images
        large = frames[..., 0].size > SIDE_BY_SIDE
        with self._turn if large else nullcontext():
            inputs = network_inputs(model.model, frames, estimate.coefficients)
            logits = self._network.logits(*inputs)
            del inputs
            if large:
                release_memory()
        assert isinstance(estimate.sparse, Scores)
        return replace(estimate, sparse=replace(estimate.sparse, votes=logits))


def network_inputs(
    model: Model, frames: NDArray[Any], coefficients: Floats
) -> tuple[Floats, Floats, Floats]:
    """The residual, the background and the noise, as `FootageNet` takes them but for the batch."""
    background = np.einsum("tk,kyxc->tyxc", coefficients[:, :-1], model.images)
    background += coefficients[:, -1, None, None, None]
    residual = model.levels.of(frames)
    residual -= background
    np.maximum(residual, 0, out=residual, where=frames >= ceiling(frames))
    background -= offset_of(model.images[0, ::8, ::8])
    residual, background = (
        np.broadcast_to(x.clip(-FARTHEST, FARTHEST, out=x), (*x.shape[:3], 3))
        for x in (residual, background)
    )
    return residual, background, np.moveaxis(np.sqrt(model.variance), 0, -1)
