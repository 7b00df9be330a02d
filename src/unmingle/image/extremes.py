"""Salt and pepper: which samples at an image's highest or lowest value are noise?

Noise strikes whatever the surroundings, so among samples with alike surroundings it makes the same
share extreme everywhere. Where many more are extreme, the picture is: blown highlights, black
borders, the strokes of letters. This is the idea of the discrete universal denoiser.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from unmingle.image.filters import correlate, neighbour_range
from unmingle.image.samples import Floats, Mask, Samples, Window
from unmingle.image.shares import share_of

Contexts = NDArray[np.intp]
Counts = NDArray[np.int64]

TOUCHING, NEAR, CLEAR, STARK = GAPS = range(4)
"""How far the extreme value is from a sample's grey neighbours, or that it is amid the other."""

CLEARANCES = 0.5, 2  # The gaps at which NEAR and CLEAR begin, in spreads of those neighbours,
LEAST_GAP = 8  # plus this many counts, which rounding and banding do not reach.
STARK_NEIGHBOURS = 4  # Of 8, at the other extreme: so many as a stroke of ink has paper.
LEAST_CLEAR = 0.02  # Share of samples. With fewer so far from an extreme, it is clipped grain.
HEAVY = 0.2  # Above this share, few samples have no extreme neighbour, and others are counted too.
LINE, INKED = 21, 0.7  # A line has this many pixels, this share of them extreme besides the noise.
CHANCES = 1e-5, 0.2  # Bounds on how often noise alone may pass for part of the picture.


def _shapes(members: Mask) -> tuple[Floats, Contexts]:
    """A filter that gives each member a bit, and its sums' classes under turns and flips."""
    places = np.zeros(members.shape, int)
    places[members] = range(np.count_nonzero(members))
    bits = np.arange(2 ** np.count_nonzero(members))[:, None] >> places[members] & 1
    turns = [np.rot90(side, turn)[members] for side in (places, places.T) for turn in range(4)]
    classes = np.min([bits @ 2**turn for turn in turns], axis=0)
    return (members * 2**places).astype(np.float32), classes


_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.float32)
_NEIGHBOURS = np.isin(np.square(np.mgrid[-2:3, -2:3]).sum(axis=0), (1, 2, 4))
_BITS, _SHAPES = _shapes(_NEIGHBOURS)


@dataclass(frozen=True)
class Sighting:
    """Where one of the two extreme values lies in a window, and the context of every sample."""

    hits: Mask
    shape: Contexts
    """Which of the 12 nearest neighbours have that value too. Zero for none."""
    gap: Contexts

    @property
    def joined(self) -> Mask:
        """The hits that have two or more others around them, as in a stroke."""
        return self.hits & (np.bitwise_count(self.shape) >= 2)

    def tally(self, where: Mask) -> Counts:
        """For each shape and gap, how many of these samples do not have the value, and do."""
        bins = (self.shape * len(GAPS) + self.gap) * 2 + self.hits
        counts = np.bincount(bins[where], minlength=len(_SHAPES) * len(GAPS) * 2)
        return counts.reshape(len(_SHAPES), len(GAPS), 2)


def sight(samples: Samples, window: Window) -> list[Sighting]:
    """Look for the lowest value, and for the highest."""
    dark, bright = samples.extremes(window)
    low, high = samples.extreme_levels
    least, greatest = neighbour_range(samples.levels(window), absent=dark | bright)
    spread = (greatest - least).clip(0)
    near, clear = (times * spread + LEAST_GAP * samples.count for times in CLEARANCES)

    def sighting(hits: Mask, opposite: Mask, gap: Floats) -> Sighting:
        stark = correlate(opposite.astype(np.float32), _RING) >= STARK_NEIGHBOURS
        cases = [stark, least > greatest, gap > clear, gap > near]
        return Sighting(hits, _shape(hits), np.select(cases, [STARK, TOUCHING, CLEAR, NEAR]))

    return [sighting(dark, bright, least - low), sighting(bright, dark, high - greatest)]


def _shape(hits: Mask) -> Contexts:
    return _SHAPES[correlate(hits.astype(np.float32), _BITS, cv2.BORDER_CONSTANT).astype(np.intp)]


@dataclass(frozen=True)
class Extreme:
    """What has been learned about one of the two extreme values."""

    share: float
    """Of all samples, how many noise sets to this value."""
    is_noise: Mask
    """For each shape and gap, whether the value is more likely noise there than not."""

    @classmethod
    def from_tallies(cls, everywhere: Counts, in_open: Counts, *, channels: int) -> Self:
        hits, totals = everywhere[..., 1], everywhere.sum(axis=2)
        alone, open_ = everywhere[0, CLEAR:].sum(axis=0), in_open[0, CLEAR:].sum(axis=0)
        share = share_of(alone[1], alone.sum(), open_[1], open_.sum())
        if not share or alone.sum() < LEAST_CLEAR * totals[0].sum():
            return cls(0, np.zeros(hits.shape, bool))
        if share > HEAVY:
            sparse = np.bitwise_count(np.arange(len(hits))) <= _NEIGHBOURS.sum() // 3
            share = hits[sparse].sum() / totals[sparse].sum()
        # The more extremes of its own the picture has at a gap, the less proof a rare shape needs.
        excess = 1 - 2 * share * totals.sum(axis=0) / hits.sum(axis=0).clip(1)
        # The binomial tail. Noise may strike whole pixels, so channels are not separate witnesses.
        by_chance = betainc(hits.clip(1) / channels, (totals - hits) / channels + 1, share)
        pictured = (hits > 2 * share * totals) & (by_chance < excess.clip(*CHANCES))
        return cls(float(share), ~pictured)

    def noise_in(self, sighting: Sighting) -> Mask:
        if not self.share:
            return np.zeros_like(sighting.hits)
        noise: Mask = sighting.hits & self.is_noise[sighting.shape, sighting.gap]
        # Heavy noise gives a thin border too many shapes to learn, but cannot draw one.
        for run in (np.ones((1, LINE), np.float32), np.ones((LINE, 1), np.float32)):
            noise &= correlate(sighting.hits.astype(np.float32), run) < LINE * (INKED + self.share)
        # A pixel that has the value in every channel is noise in all of them, or in none.
        whole = reduce(np.logical_and, np.moveaxis(sighting.hits, 2, 0))
        noise[whole] = noise[whole].any(axis=1, keepdims=True)
        return noise

    def suspicion(self, sighting: Sighting) -> Floats:
        """The share, at the hits that a prediction may overrule. It would be wrong about ink."""
        return np.where(sighting.hits & (sighting.gap != STARK), np.float32(self.share), 0)
