"""The numbers behind a chart of a quantity over time. ``templates/chart.html`` draws it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.jobs.text import clock

POINTS = 800
"""A longer series is drawn by its peaks, so that the page stays small and no event is lost."""

TICKS = 6
"""The most intervals on an axis."""

_CLOCK_STEPS = (10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200)


@dataclass(frozen=True)
class TimeChart:
    """A share of something against seconds. Positions are percentages, from the top left."""

    times: NDArray[np.floating[Any]]
    shares: NDArray[np.floating[Any]]

    def x(self, time: float) -> float:
        return round(100 * float(time - self.times[0]) / self._duration, 2)

    def y(self, share: float) -> float:
        return round(100 * (1 - float(share) / self._share_marks[-1]), 2)

    @cached_property
    def peaks(self) -> list[int]:
        """The places in the series of the points that are drawn."""
        groups = np.array_split(np.arange(len(self.shares)), min(POINTS, len(self.shares)))
        return [int(group[self.shares[group].argmax()]) for group in groups]

    @property
    def points(self) -> str:
        return " ".join(f"{self.x(self.times[i])},{self.y(self.shares[i])}" for i in self.peaks)

    def bars(self, periods: Iterable[tuple[float, float]]) -> str:
        """A path with a bar for each period, of which even the shortest can be seen."""
        ends = ((round(self.x(start), 1), round(self.x(end) + 0.1, 1)) for start, end in periods)
        return "".join(f"M{left} 100H{right}v2H{left}z" for left, right in dict.fromkeys(ends))

    @property
    def time_ticks(self) -> list[tuple[float, str]]:
        least = self._duration / TICKS
        if 5 < least <= _CLOCK_STEPS[-1]:
            step = float(next(step for step in _CLOCK_STEPS if step >= least))
        else:
            step = _round_up(least)
        decimals = max(0, -math.floor(math.log10(step)))
        counts = range(math.ceil(self.times[0] / step), math.floor(self.times[-1] / step) + 1)
        return [(self.x(count * step), clock(count * step, decimals)) for count in counts]

    @property
    def share_ticks(self) -> list[tuple[float, str]]:
        return [(self.y(share), f"{100 * share:g}%") for share in self._share_marks]

    @cached_property
    def _duration(self) -> float:
        return float(self.times[-1] - self.times[0]) or 1.0

    @cached_property
    def _share_marks(self) -> list[float]:
        peak = float(self.shares.max()) or 0.01
        step = _round_up(peak / TICKS)
        return [count * step for count in range(math.ceil(peak / step) + 1)]


def _round_up(least: float) -> float:
    """The first of ..., 0.5, 1, 2, 5, 10, 20, ... that is not below `least`."""
    decade = 10.0 ** math.floor(math.log10(least))
    return next(digit * decade for digit in (1, 2, 5, 10) if digit * decade >= least)
