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
            return Estimate(model, coefficients, self._added(window, model.model, coefficients))
        return Estimate(
            model, coefficients, Scores(*model.model.score(window.images, coefficients))
        )

    def _added(self, window: Window, model: Model, coefficients: Floats) -> Logits:
        """The masks of activity or of particles, and of what passes. They need no clean-up."""
        assert model.finder
        count, height, width, _ = window.images.shape
        objects = np.full((count, height, width), -CERTAIN, np.float32)
        sensitivity, reach = self.options.sensitivity, model.finder.reach
        sign = -1 if model.particles and model.particles.height < 0 else 1
        for t in window.own:
            frame, ground = (
                brightness(model.levels.of(image))
                for image in (window.images[t], model.background(coefficients[t]))
            )
            found = model.finder.find(frame - ground, sensitivity)
            found |= find_hiding(sign * frame, sign * ground, model.noise / sensitivity, reach)
            objects[t][found] = CERTAIN
        halves = count, (height + 1) // 2, (width + 1) // 2
        return Logits(objects, np.full(halves, -CERTAIN, np.float32))
