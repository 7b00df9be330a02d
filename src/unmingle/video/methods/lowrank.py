"""The fastest method: project each frame robustly onto the low-rank background of its shot."""

from concurrent.futures import Executor

import numpy as np

from unmingle.video.background import Background, fit_to_samples
from unmingle.video.background.hiding import find_hiding
from unmingle.video.background.model import Model
from unmingle.video.filters import brightness
from unmingle.video.footage import Samples
from unmingle.video.grid import Floats
from unmingle.video.methods.base import Method
from unmingle.video.records import Estimate, Logits, Scores, Window

CERTAIN = 20.0  # A logit that no sensitivity overturns.


class LowRank(Method):
    fits_background = True

    def window(self, pixels: int, count: int) -> int:
        # Frames are independent. A window only spreads the cost of reading the model.
        return min(24, max(4, 2_000_000 // pixels))

    def fit(self, samples: Samples, pool: Executor) -> Background:
        return fit_to_samples(samples, self.options.sensitivity, pool)

    def __call__(self, window: Window, model: Background) -> Estimate:
        coefficients = model.model.coefficients(window.images, numbers=window.numbers)
        if model.model.finder:
            return Estimate(model, coefficients, *self._added(window, model.model, coefficients))
        return Estimate(
            model, coefficients, Scores(*model.model.score(window.images, coefficients))
        )

    def _added(
        self, window: Window, model: Model, coefficients: Floats
    ) -> tuple[Logits, Floats | None]:
        """The masks of activity or of particles, and of what passes; and each frame's haze."""
        assert model.finder
        count, height, width, _ = window.images.shape
        objects = np.full((count, height, width), -CERTAIN, np.float32)
        sensitivity, reach = self.options.sensitivity, model.finder.reach
        sign = -1 if model.particles and model.particles.height < 0 else 1
        hazes = _hazes(window, model, coefficients)
        for t in window.own:
            background = model.background(coefficients[t], None if hazes is None else hazes[t])
            frame, ground = (brightness(model.levels.of(x)) for x in (window.images[t], background))
            found = model.finder.find(frame - ground, sensitivity)
            found |= find_hiding(sign * frame, sign * ground, model.noise / sensitivity, reach)
            objects[t][found] = CERTAIN
        halves = count, (height + 1) // 2, (width + 1) // 2
        return Logits(objects, np.full(halves, -CERTAIN, np.float32)), hazes


def _hazes(window: Window, model: Model, coefficients: Floats) -> Floats | None:
    if not (model.sources and model.sources.haze):
        return None
    residuals = (
        model.levels.of(image) - model.levels.of(model.background(own))
        for image, own in zip(window.images, coefficients, strict=True)
    )
    return np.array(list(map(model.sources.find_haze, residuals)))
