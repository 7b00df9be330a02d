"""Measure footage of any depth, so that one set of thresholds serves it all."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import blur, brightness, erode
from unmingle.video.grid import Floats

# How far an ordinary object stands out from its background, in levels. Where nothing stands out
# as far, a level is made smaller to match: microscopy lives in a sliver of its range.
ORDINARY_CONTRAST = 60
# ... but no smaller than this share of the noise,
NOISE_SHARE = 0.25
# or than float32 can resolve in sums over the whole range.
FINEST_SHARE = 1e-5

BRIGHTEST = 200  # Levels. A picture whose middle value is higher sits on an offset.

DIM = 0.4  # Below this share of the plate's light, thresholds fall with it,
MOST_BOOST = 2.0  # by up to this factor: the sensor's noise stays.


@dataclass(frozen=True)
class Levels:
    """A linear scale for pixel values, on which ordinary footage spans 0 to 255."""

    black: float
    step: float

    @classmethod
    def measure(cls, samples: Sequence[NDArray[Any]]) -> Self:
        """Find the scale from frames spread over a recording."""
        samples = samples[:: max(1, len(samples) // 16)]
        black = min(0.0, *(float(sample.min()) for sample in samples))
        span = max(float(sample.max()) for sample in samples) - black or 1.0
        noise, contrast = measure_change([brightness(sample) / span for sample in samples])
        step = min(1 / 255, max(contrast / ORDINARY_CONTRAST, noise * NOISE_SHARE, FINEST_SHARE))
        rounding = 0.5 if samples[0].dtype.kind == "u" else 0.0
        return cls(black, max(step * span, rounding))

    def of(self, values: NDArray[Any]) -> Floats:
        """Express pixel values in levels."""
        levels: Floats = np.subtract(values, self.black, dtype=np.float32)
        levels *= np.float32(1 / self.step)
        return levels

    def values(self, levels: Floats) -> Floats:
        """Express levels as pixel values."""
        return levels * np.float32(self.step) + np.float32(self.black)


def offset_of(picture: Floats) -> float:
    """The levels by which a picture, such as a scientific camera's, lies above ordinary ones."""
    return max(float(np.median(picture)) - BRIGHTEST, 0)


def boost(gains: Floats) -> Floats:
    """By how much a difference counts for more in frames of this brightness."""
    return np.asarray(DIM / gains.clip(DIM / MOST_BOOST, DIM), np.float32)


def measure_change(images: Sequence[Floats]) -> tuple[float, float]:
    """From grey images of one scene: the noise, and the contrast of what moves in it."""
    noises, contrasts = [], []
    for before, after in pairwise(images):
        change = after - before * _gain(before[::4, ::4], after[::4, ::4])
        # Objects are smooth from one pixel to the next, and noise is not. For noise σ, the median
        # size of this difference of differences is 0.674 √8 σ.
        grain = np.diff(np.diff(change, axis=0)[::2], axis=1)[:, ::2]
        noises.append(np.median(np.abs(grain)) / 1.9 if grain.size else 0.0)
        # A lone pixel, however bright, is a cosmic ray or a fault of the sensor.
        widest = erode(np.abs(change), 2)[1:, 1:].max(initial=0)
        contrasts.append(min(np.abs(blur(change, 2)).max(), 2 * widest))
    return float(np.quantile(noises, 0.25)), float(np.quantile(contrasts, 0.9))


def _gain(before: Floats, after: Floats) -> float:
    lit = before > 0
    return float(np.median(after[lit] / before[lit])) if lit.any() else 1.0
