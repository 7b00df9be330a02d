"""The default method: project each frame robustly onto the planned low-rank background."""

from functools import partial
from typing import Any

from numpy.typing import NDArray

from unmingle.video.method import Estimate, Explain, Sample
from unmingle.video.model import Model


class LowRank:
    context = 0

    def window(self, pixels: int) -> int:
        # Frames are independent. A window only spreads the cost of reading the model.
        return min(24, max(4, 2_000_000 // pixels))

    def prepare(self, model: Model, sample: Sample) -> Explain:
        return partial(self._explain, model)

    def _explain(self, model: Model, frames: NDArray[Any]) -> list[Estimate]:
        coefficients = model.coefficients(frames)
        return [
            Estimate(evidence, partial(model.background, row), float(row[0]))
            for evidence, row in zip(
                model.evidence(frames, coefficients), coefficients, strict=True
            )
        ]
