"""Random-valued impulse noise: an estimate of its density.

Texture looks like such noise, so impulses are counted only where the neighbourhood is flat. That
choice ignores the sample itself, and so does not bias the count.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import pdtr

from unmingle.image.density import SPARSE, are_alike, estimate_density
from unmingle.image.filters import neighbour_range
from unmingle.image.samples import TOP, Floats, Mask

Counts = NDArray[np.float64]

FLAT_SPREAD = 16  # The largest range of a flat neighbourhood, in levels.
FLAT_SHARE = 0.03  # Under heavy noise few samples are flat, so this flattest share counts.
MIN_JUMP = 32  # Levels by which an impulse exceeds its neighbours. A lens blurs real detail.
MIN_JUMP_SIGMAS = 4  # The same, in standard deviations of the sensor's noise.
MAX_DENSITY = 0.9  # Some of the picture has to be left.
GREY_TOLERANCE = 0.3  # The share by which a grey impulse's channels may differ.
GREY_SHARE = 0.6  # Of joint impulses that are grey. Independent values give about 0.25.
FAR = 3  # Jumps, a distance that uniform values reach but the tail of a grain does not.
FAR_SIGNIFICANCE = 1e-3  # The level of the test that under half as many values land so far.

_EVERY = 7  # Quantiles need only some of the samples, from every channel.
_QUARTILE_OF_STEPS = 0.45  # The first quartile of |a − b| for two standard normal values.


def count(levels: Floats, usable: Mask, extreme: Mask, in_open: Mask) -> Counts:
    """Count impulses, and the chances to see one: darker, brighter, joint, open, far, grey.

    A chance is the probability that a uniformly random value would stand out from its neighbours.
    An impulse is joint if the pixel's previous channel holds one too, and grey if that one
    is of the same size. The chances of a grey impulse are the joint ones.
    """
    if not usable.any():
        return np.zeros((6, 2))
    least, greatest = neighbour_range(levels)
    spread = greatest - least
    flat = usable & (spread <= np.quantile(spread[usable][::_EVERY], FLAT_SHARE).clip(FLAT_SPREAD))
    steps = np.abs(levels - np.roll(levels, 1, axis=2))[flat][::_EVERY]
    jump = max(MIN_JUMP, MIN_JUMP_SIGMAS * np.quantile(steps, 0.25) / _QUARTILE_OF_STEPS)

    def beyond(jump: float) -> list[tuple[Mask, Floats]]:
        floor, ceiling = least - jump, greatest + jump
        sides = (levels < floor, floor), (levels > ceiling, TOP - ceiling)
        return [(flat & ~extreme & out, flat * room.clip(0) / TOP) for out, room in sides]

    (darker, below), (brighter, above) = rows = beyond(jump)
    impulse, room = darker | brighter, below + above
    rows += [(impulse & where, room * where) for where in (np.roll(impulse, 1, axis=0), in_open)]
    (darker, below), (brighter, above) = beyond(FAR * jump)
    rows.append((darker | brighter, below + above))
    joint, jumps = rows[2][0], levels - (least + greatest) / 2
    alike = np.abs(jumps - np.roll(jumps, 1, axis=0)) < GREY_TOLERANCE * np.abs(jumps)
    rows.append((joint & alike, joint.astype(np.float32)))
    return np.array([(np.count_nonzero(seen), chances.sum()) for seen, chances in rows], float)


@dataclass(frozen=True)
class RandomValued:
    """The densities of dark and of bright impulses, each as if it covered the whole range."""

    darker: float = 0
    brighter: float = 0
    whole: float = 0
    """The share of the impulses that strike all of a pixel's channels at once."""
    are_grey: bool = False
    """Whether they change a pixel's brightness and leave its colour, as they do in a JPEG."""

    @classmethod
    def from_counts(cls, counts: Counts, *, is_page: bool) -> Self:
        directions, (joint, joint_chances), in_open, (far, far_chances) = counts[:2], *counts[2:5]
        grey, joint_seen = counts[5]
        density = estimate_density(*directions.sum(axis=0), *in_open, is_page=is_page)
        if density < SPARSE and pdtr(far, density / 2 * far_chances) < FAR_SIGNIFICANCE:
            return cls()
        if not (density := min(density, MAX_DENSITY)):
            return cls()
        # A pseudo-count at the pooled rate covers a direction in which no impulse could show.
        seen, chances = directions.T
        seen = seen * density * chances.sum() / seen.sum()
        darker, brighter = np.minimum((seen + 1) / (chances + 1 / density), MAX_DENSITY)
        if density < SPARSE:
            # Sparse noise is often one-sided, but white paper cannot show a brighter speck.
            is_hidden = is_page and density * chances[1] < 1
            darker, brighter = darker * bool(seen[0]), brighter * bool(seen[1] or is_hidden)
        together = (joint + 0.5) / (joint_chances + 1)
        whole = np.clip((together - density) / (1 - density), 0, 1)
        return cls(darker, brighter, whole, bool(whole > 0.5 and grey > GREY_SHARE * joint_seen))

    @property
    def density(self) -> float:
        return (self.darker + self.brighter) / 2

    @property
    def is_two_sided(self) -> bool:
        return are_alike(self.darker, self.brighter)
