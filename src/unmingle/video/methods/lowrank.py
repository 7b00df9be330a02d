"""The fastest method: project each frame robustly onto the low-rank background of its shot."""

from concurrent.futures import Executor

from unmingle.video.background import Background, fit_to_samples
from unmingle.video.footage import Samples
from unmingle.video.methods.base import Method
from unmingle.video.records import Estimate, Scores, Window


class LowRank(Method):
    fits_background = True

    def window(self, pixels: int, count: int) -> int:
        # Frames are independent. A window only spreads the cost of reading the model.
        return min(24, max(4, 2_000_000 // pixels))

    def fit(self, samples: Samples, pool: Executor) -> Background:
        return fit_to_samples(samples, self.options.sensitivity, pool)

    def __call__(self, window: Window, model: Background) -> Estimate:
        coefficients = model.model.coefficients(window.images)
        return Estimate(
            model, coefficients, Scores(*model.model.score(window.images, coefficients))
        )
