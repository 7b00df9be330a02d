"""What the values beside it say of a value in a series, whose level wanders about the usual cycle.

The residuals are taken to be an autoregression of order one. NaN marks a gap in them.
"""

import numpy as np
from numpy.typing import NDArray

from unmingle.solvers.robust import Floats, Mask, median

CYCLES = 4  # On each side.
MOST_CORRELATION = 0.999
FAR = 100_000  # Steps at which even that correlation has faded.
PEAK = 0.5  # The least share of a spike's height by which it exceeds each of its neighbours.


def autocorrelation(residuals: Floats) -> float:
    """At a lag of one, from 0 to just under 1."""
    products = residuals[1:] * residuals[:-1]
    squares = np.square(residuals[1:][~np.isnan(products)]).sum()
    return float(np.clip(np.nansum(products) / (squares or 1.0), 0, MOST_CORRELATION))


def from_neighbours(residuals: Floats, correlation: float, period: int) -> Floats:
    """Each residual's expected value, given the nearest other one on each side."""
    steps, sides = np.arange(len(residuals)), _sides(residuals)
    fading = correlation ** np.abs(sides - steps)
    weights = fading * (1 - fading[::-1] ** 2) / (1 - fading.prod(axis=0) ** 2)
    present = ~np.isnan(_at(residuals, sides))

    def bridge(shift: int) -> Floats:
        found: Floats = (weights * np.where(present, _at(residuals, sides + shift), 0)).sum(axis=0)
        return found

    # L is a median of each phase by itself, so it is rough. The nearby cycles show by how much.
    shifts = [cycle * period for cycle in range(-CYCLES, CYCLES + 1) if cycle]
    misses = median(np.array([_at(residuals, steps + shift) - bridge(shift) for shift in shifts]))
    expected: Floats = bridge(0) + correlation * np.nan_to_num(misses)
    return expected


def is_spike(residuals: Floats, heights: Floats) -> Mask:
    """Which residuals stand out by about `heights` on both sides, unlike the edge of a step."""
    rises = (residuals - _at(residuals, _sides(residuals))) * np.sign(heights)
    found: Mask = np.asarray(~(rises < PEAK * np.abs(heights)).any(axis=0))
    return found


def _sides(residuals: Floats) -> NDArray[np.intp]:
    """(2, steps): where the nearest other residual is, before each step and after it."""
    steps = np.arange(len(residuals))
    known = np.r_[-FAR, steps[~np.isnan(residuals)], len(steps) + FAR]
    return np.array(known[[known.searchsorted(steps) - 1, known.searchsorted(steps, "right")]])


def _at(residuals: Floats, steps: NDArray[np.intp]) -> Floats:
    found: Floats = np.r_[residuals, np.nan][steps.clip(-1, len(residuals))]
    return found
