"""Random values and hot pixels: how many impulses can take any value?

Texture looks like such noise, so they are counted only where the neighbours agree. That choice
never looks at the sample itself, and so does not bias the count.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unmingle.image.filters import neighbour_range
from unmingle.image.samples import TOP, Floats, Mask
from unmingle.image.shares import share_of

Counts = NDArray[np.float64]

CALM_SPREAD = 16  # Levels within which the neighbours of a calm sample lie.
CALM_SHARE = 0.03  # Of a tile. Under heavy noise few samples are calm, and the calmest count.
LEAST_JUMP = 32  # Levels beyond all its neighbours, which a lens does not give one pixel,
GRAIN_JUMP = 4  # and standard deviations of the sensor's noise.
MOST = 0.9  # Share of samples. Some of the picture has to be left.
MOST_HOT = 0.02  # Share of samples. Bright impulses beyond this are not a sensor's defects.

_EVERY = 7  # Quantiles need only some of the samples, from every channel.
_QUARTILE_OF_STEPS = 0.45  # Of |a − b| for two standard normal values.


def tally(levels: Floats, usable: Mask, extreme: Mask, in_open: Mask) -> Counts:
    """Strays seen, and the chances of seeing one: darker, brighter, in company, and in the open.

    A chance is the probability that a uniformly random value would stand out. A stray is in
    company if the pixel's previous channel holds one too.
    """
    if not usable.any():
        return np.zeros((4, 2))
    least, greatest = neighbour_range(levels)
    spread = greatest - least
    calm = usable & (spread <= np.quantile(spread[usable][::_EVERY], CALM_SHARE).clip(CALM_SPREAD))
    steps = np.abs(levels - np.roll(levels, 1, axis=1))[calm][::_EVERY]
    jump = max(LEAST_JUMP, GRAIN_JUMP * np.quantile(steps, 0.25) / _QUARTILE_OF_STEPS)
    floor, ceiling = least - jump, greatest + jump
    below, above = (calm * room.clip(0) / TOP for room in (floor, TOP - ceiling))
    darker, brighter = (calm & ~extreme & out for out in (levels < floor, levels > ceiling))
    stray, room = darker | brighter, below + above
    rows = [(darker, below), (brighter, above)]
    rows += [(stray & where, room * where) for where in (np.roll(stray, 1, axis=2), in_open)]
    return np.array([(np.count_nonzero(seen), chances.sum()) for seen, chances in rows], float)


@dataclass(frozen=True)
class Strays:
    """Shares of all samples, each as if such impulses were spread over the whole range."""

    darker: float = 0
    brighter: float = 0
    whole: float = 0
    """Of the impulses, the share that strike all of a pixel's channels at once."""

    @classmethod
    def from_tally(cls, counts: Counts) -> Self:
        directions, (in_company, chances_in_company), in_open = counts[:2], counts[2], counts[3]
        if not (share := min(share_of(*directions.sum(axis=0), *in_open), MOST)):
            return cls()
        # One more observation at the pooled rate serves a direction in which there is no room.
        seen, chances = directions.T
        seen = seen * share * chances.sum() / seen.sum()
        darker, brighter = np.minimum((seen + 1) / (chances + 1 / share), MOST)
        if not seen[0] and share < MOST_HOT:
            darker = 0
        together = (in_company + 0.5) / (chances_in_company + 1)
        return cls(darker, brighter, np.clip((together - share) / (1 - share), 0, 1))

    @property
    def share(self) -> float:
        return (self.darker + self.brighter) / 2
