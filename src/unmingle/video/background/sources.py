"""What a baseline under activity needs besides its images: its course in time, and its noise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unmingle.video.background.haze import Haze
from unmingle.video.background.spots import gaussian, seeded
from unmingle.video.filters import brightness, dilate
from unmingle.video.grid import Box, Floats, Mask

SIGMAS = 6.0  # Deviations that a source needs. Shot noise has a long tail, and varies over time.
OUTLINE = 0.4  # Share of a source's peak at which it ends,
REACH = 3  # within this many widths of the smoothing.
RESTING = 0.2  # The least share of the sources that are at rest in any frame.


@dataclass(frozen=True, eq=False)
class Sources:
    times: Floats
    """(N,): the numbers of the sampled frames."""
    curves: Floats
    """(N, terms): their coefficients for the slow images, which follow the plate."""
    quiet: Mask
    """(H, W): the pixels with least activity, from which all other coefficients are found."""
    width: float
    """Of the Gaussian that a residual is smoothed with, in pixels."""
    noise: Floats
    """(H, W): the deviation that is left then, in levels."""
    haze: Haze | None = None
    """If that has to be found in each frame, since the images do not hold it."""

    @property
    def reach(self) -> int:
        """Pixels from the middle of a source to the ground beside it."""
        return round(REACH * self.width)

    def part(self, box: Box) -> Self:
        haze = self.haze and replace(self.haze, quiet=self.quiet[box])
        return replace(self, quiet=self.quiet[box], noise=self.noise[box], haze=haze)

    def bleaching(self, numbers: Sequence[int]) -> Floats:
        """The coefficients of the plate and of the slow images, in these frames.

        Cells that fire together look just like cells that have bleached less. Only the time tells.
        """
        slow = [np.interp(numbers, self.times, curve) for curve in self.curves.T]
        return np.array([np.ones(len(numbers)), *slow], np.float32).T

    def gains(self, frames: Floats, plate: Floats) -> Floats:
        """Under haze the ground does not show how far frames have bleached. Resting sources do."""
        assert self.haze
        usual, *seen = (
            gaussian(brightness(x - self.haze(x)), self.width) for x in (plate, *frames)
        )
        bright = usual > np.maximum(OUTLINE * usual.max(), SIGMAS * self.noise)
        ratios = [x[bright] / usual[bright] if bright.any() else [1] for x in seen]
        return np.asarray(np.quantile(ratios, RESTING, axis=1), np.float32)

    def find_haze(self, residual: Floats) -> Floats:
        """The nodes of the haze in an (H, W, channels) residual, in levels."""
        # A source that rested in every sample may be among the quiet pixels.
        assert self.haze
        nodes = self.haze.nodes(residual)
        light = gaussian(brightness(residual - self.haze.draw(nodes)), self.width)
        if not (missed := self.quiet & (light > SIGMAS * self.noise)).any():
            return nodes
        clear = self.quiet & ~dilate(missed, 2 * round(self.haze.spacing) + 1)
        return replace(self.haze, quiet=clear).nodes(residual)

    def find(self, residual: Floats, sensitivity: float) -> Mask:
        """What is lit in the brightness of a residual, in levels."""
        light, least = gaussian(residual, self.width), SIGMAS / sensitivity * self.noise
        peaks = dilate(light, 2 * self.reach + 1)
        return seeded((light > least / 2) & (light > OUTLINE * peaks), light > least)
