"""What the planned background leaves of some frames, for a slower method to split again.

A method that sees few frames cannot see behind a slow object, so its L starts from the planned
background. What it adds to L corrects that, and its S says where to expect objects. It works on
thumbnails, whose size bounds the time and the memory.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.grid import Floats, Grid, magnitude
from unmingle.video.method import Estimate
from unmingle.video.model import Model

PIXELS = 6_000  # Of a thumbnail.
OUTLYING = 1.5  # Noise scales at which an entry counts as part of S.
TRUST = 1.25  # Lowers the threshold by this factor where S has something, and raises it elsewhere.


class Leftover:
    def __init__(self, model: Model, frames: NDArray[Any]) -> None:
        self._model, self._frames = model, frames
        self._grid = Grid(*frames.shape[1:3])
        small = self._grid.scaled(math.sqrt(PIXELS / self._grid.pixels))
        self._coefficients = model.coefficients(frames)
        # Scaling each pixel by its noise leaves the rank as it is, and makes one threshold serve.
        self._noise = small.resample(model.noise * np.float32(model.levels.step))
        self.residuals: Floats = np.array(
            [
                small.resample(frame - model.background(row)) / self._noise
                for frame, row in zip(frames, self._coefficients, strict=True)
            ]
        )
        """(T, h, w, channels), in noise scales."""

    def estimates(self, low_rank: Floats, sparse: Floats) -> list[Estimate]:
        """Account for the frames, given a split of `residuals`."""
        model, grid, coefficients = self._model, self._grid, self._coefficients
        corrections = low_rank * self._noise
        trust = np.where(magnitude(sparse) > OUTLYING / 2, np.float32(TRUST), 1 / np.float32(TRUST))

        def background(t: int) -> Floats:
            correction: Floats = grid.resample(corrections[t])
            return model.background(coefficients[t]) + correction

        estimates = []
        for t, frame in enumerate(self._frames):
            corrected = frame - grid.resample(corrections[t])
            (found,) = model.evidence(corrected[None], coefficients[t, None])
            surprise = np.minimum(found.surprise * grid.resample(trust[t])[..., 0], 255)
            evidence = replace(found, surprise=surprise.astype(np.uint8))
            estimates.append(Estimate(evidence, partial(background, t), float(coefficients[t, 0])))
        return estimates
