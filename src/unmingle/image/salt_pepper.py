"""Salt-and-pepper noise: which samples at an image's highest or lowest value are impulses?

Noise does not depend on a sample's context (its neighbourhood), so it makes the same share of
samples extreme in every context. A context with many more extremes is part of the picture: a blown
highlight, a black border or a letter. This is the idea of the discrete universal denoiser (DUDE).
"""

from dataclasses import dataclass, field
from functools import partial
from math import ceil
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc, pdtr

from unmingle.image.density import SPARSE, are_alike, estimate_density
from unmingle.image.filters import correlate, count_in_box, neighbour_range
from unmingle.image.palette import Palette
from unmingle.image.samples import Floats, Indices, Mask, Samples, Window

Counts = NDArray[np.int64]

TOUCHING, NEAR, CLEAR, OPPOSITE = GAPS = range(4)
"""Classes of the gap from a sample's neighbours to the extreme. OPPOSITE is amid the other."""

CLEARANCES = 0.5, 2  # Where NEAR and CLEAR begin, as multiples of the neighbours' range.
MIN_GAP = 8  # Counts added to those gaps, so that rounding and banding do not reach them.
OPPOSITE_NEIGHBOURS = 4  # Of 8 at the other extreme, as a stroke of ink has on paper.
MIN_CLEAR = 0.02  # If a smaller share of samples is clear of an extreme, it is clipped grain.
HEAVY = 0.2  # Above this density, too few samples are isolated, so small clusters count too.
LINE, LINE_SHARE = 21, 0.7  # A line's length in pixels, and its share of extremes beyond the noise.
SIGNIFICANCE = 1e-5, 0.2  # Bounds on the level of the test that a context is part of the picture.
MIN_PAPER = 0.15  # The least share of a two-level picture that is plain, apart from its noise.
MAX_DIAGONALS = 0.03  # Of the paper, the most that small print covers with diagonal strokes.
DITHER_SIGNIFICANCE = 1e-3, 1e-4  # For the few telling contexts, and for each of the many others.


def _shapes(members: Mask) -> tuple[Floats, Indices]:
    """A filter that encodes the neighbours as bits, and each code's class under symmetries."""
    places = np.zeros(members.shape, int)
    places[members] = range(np.count_nonzero(members))
    bits = np.arange(2 ** np.count_nonzero(members))[:, None] >> places[members] & 1
    turns = [np.rot90(side, turn)[members] for side in (places, places.T) for turn in range(4)]
    classes = np.min([bits @ 2**turn for turn in turns], axis=0)
    return (members * 2**places).astype(np.float32), classes


_NEIGHBOURS = np.isin(np.square(np.mgrid[-2:3, -2:3]).sum(axis=0), (1, 2, 4))
_BITS, _SHAPES = _shapes(_NEIGHBOURS)
_SIDES = int(_BITS[[1, 2, 2, 3], [2, 1, 3, 2]].sum())


@dataclass(frozen=True)
class Contexts:
    """Where one of the two extreme values lies in a window, and the context of every sample."""

    hits: Mask
    neighbours: NDArray[np.uint16]
    """A bit for each of the 12 nearest neighbours that has that value too."""
    gap: NDArray[np.uint8]

    @property
    def joined(self) -> Mask:
        """The hits that have two or more others around them, as in a stroke."""
        return self.hits & (self.neighbours & (self.neighbours - 1) > 0)

    def count(self, where: Mask) -> Counts:
        """For each shape and gap, count the samples without the extreme value and with it."""
        bins = ((self.neighbours * len(GAPS) + self.gap) * 2 + self.hits)[where]
        by_neighbours = np.bincount(bins, minlength=len(_SHAPES) * len(GAPS) * 2)
        counts = np.zeros((len(_SHAPES), len(GAPS), 2), np.int64)
        np.add.at(counts, _SHAPES, by_neighbours.reshape(counts.shape))
        return counts


def find_contexts(samples: Samples, palette: Palette, window: Window) -> list[Contexts]:
    """The contexts for the image's lowest value, and for its highest."""
    dark, bright = samples.extremes(window)
    low, high = samples.extreme_levels
    least, greatest = neighbour_range(samples.planes(window), absent=dark | bright)
    spread = greatest - least
    near, clear = (times * spread + MIN_GAP * samples.count for times in CLEARANCES)
    if (
        palette.may_be_dithered
    ):  # A dither steps to the next colour, but never across half of the range.
        clear = clear.clip((high - low) / 2)

    def classify(hits: Mask, opposite: Mask, gap: Floats) -> Contexts:
        opposed = count_in_box(opposite, 3, 3) - opposite >= OPPOSITE_NEIGHBOURS
        classes = ((gap > near).view(np.uint8) + (gap > clear)) * (spread >= 0)
        bits = correlate(hits.astype(np.float32), _BITS, cv2.BORDER_CONSTANT).astype(np.uint16)
        return Contexts(hits, bits, np.maximum(classes, opposed * np.uint8(OPPOSITE)))

    return [classify(dark, bright, least - low), classify(bright, dark, high - greatest)]


@dataclass(frozen=True)
class FixedValued:
    """The model of the fixed-valued impulses at one extreme: pepper or salt."""

    density: float = 0
    """The share of all samples that noise sets to this value."""
    is_noise: Mask = field(default_factory=lambda: np.zeros((len(_SHAPES), len(GAPS)), bool))
    """For each shape and gap, whether the value is more likely noise there than not."""

    @classmethod
    def pair(cls, counts: Counts, *, channels: int, palette: Palette) -> tuple[Self, Self]:
        """Pepper and salt, from the counts at either extreme: everywhere, and in open areas."""
        fit = partial(cls._from_counts, channels=channels, palette=palette)
        pepper, salt = (fit(*end, needs_open=palette.is_page) for end in counts)
        if bool(pepper.density) != bool(salt.density):
            # A page may have no open area for one of the two, and then the other vouches for it.
            vouched = [fit(*end, needs_open=False) for end in counts]
            if are_alike(*(end.density for end in vouched)):
                pepper, salt = vouched
        if are_alike(pepper.density, salt.density):
            return pepper, salt
        # Alone, an extreme that few samples are clear of is clipped grain.
        alone = counts[:, 0, 0].sum(axis=2)
        clipped = alone[:, CLEAR:].sum(axis=1) < MIN_CLEAR * alone.sum(axis=1)
        return cls() if clipped[0] else pepper, cls() if clipped[1] else salt

    @classmethod
    def _from_counts(
        cls,
        everywhere: Counts,
        in_open: Counts,
        *,
        channels: int,
        palette: Palette,
        needs_open: bool,
    ) -> Self:
        hits, totals = everywhere[..., 1], everywhere.sum(axis=2)
        alone, open_ = everywhere[0, CLEAR:].sum(axis=0), in_open[0, CLEAR:].sum(axis=0)
        density = estimate_density(alone[1], alone.sum(), open_[1], open_.sum(), is_page=needs_open)
        if palette.may_be_dithered and _is_dither(
            everywhere / channels, in_open / channels, density
        ):
            return cls()
        paper = alone.sum() / everywhere.sum() / (1 - min(density, 0.5)) ** _NEIGHBOURS.sum()
        if palette.two_levels and paper < MIN_PAPER:  # Random dots may then be the picture.
            return cls()
        if not density:
            return cls()
        if density > HEAVY:
            sparse = np.bitwise_count(np.arange(len(hits))) <= _NEIGHBOURS.sum() // 3
            density = hits[sparse].sum() / totals[sparse].sum()
        # Where the picture has many extremes of its own, a rare shape needs less evidence.
        excess = 1 - 2 * density * totals.sum(axis=0) / hits.sum(axis=0).clip(1)
        # A binomial test. Noise may strike whole pixels, so channels do not count as independent.
        by_chance = betainc(hits.clip(1) / channels, (totals - hits) / channels + 1, density)
        level = np.tile(excess.clip(*SIGNIFICANCE), (len(hits), 1))
        if density < SPARSE:  # Such noise hardly ever makes a cluster, but a saturated star does.
            level[np.bitwise_count(np.arange(len(hits))) >= 2, :CLEAR] = SIGNIFICANCE[1]
        is_signal = (hits > 2 * density * totals) & (by_chance < level)
        return cls(float(density), ~is_signal)

    def noise_in(self, contexts: Contexts) -> Mask:
        if not self.density:
            return np.zeros_like(contexts.hits)
        by_neighbours = self.is_noise[_SHAPES].ravel()
        noise: Mask = contexts.hits & by_neighbours.take(
            contexts.neighbours * len(GAPS) + contexts.gap
        )
        # Under heavy noise a thin line has too many contexts to learn, so it is found directly.
        for box in (1, LINE), (LINE, 1):
            noise &= count_in_box(contexts.hits, *box) < ceil(LINE * (LINE_SHARE + self.density))
        # A pixel that has the value in every channel is noise in all of them, or in none.
        return noise | (contexts.hits.all(axis=0) & noise.any(axis=0))

    def retest_prior(self, contexts: Contexts) -> Floats:
        """The prior of an impulse, at extremes that may be re-tested. Ink on paper may not."""
        retested = contexts.hits & (contexts.gap != OPPOSITE)
        if self.density < SPARSE:  # The corner of a lamp is more likely than an impulse beside it.
            retested &= ~contexts.joined | (contexts.gap < CLEAR)
        return np.asarray(retested * np.float32(self.density))


def _is_dither(everywhere: NDArray[Any], in_open: NDArray[Any], density: float) -> bool:
    """Whether the isolated hits are the dots of a dither, from the counts for one channel.

    Noise strikes beside a hit as readily as anywhere else, whereas a dither keeps its dots apart.
    It also has many more dots that touch others only by a corner than print has.
    """
    shapes = np.arange(len(everywhere))
    apart = everywhere[shapes & _SIDES == 0, CLEAR:].sum(axis=(0, 1))
    if apart[1] > (2 * density + MAX_DIAGONALS) * apart.sum():
        return True
    beside = everywhere[np.bitwise_count(shapes) == 1, CLEAR:].sum(axis=1)
    counts = np.vstack([beside, beside.sum(axis=0), in_open[0, CLEAR:].sum(axis=0)])
    return any(
        np.any(pdtr(tested[:, 1], density / 2 * tested.sum(axis=1)) < level)
        for tested, level in zip(
            (counts, everywhere[:, CLEAR:].sum(axis=1)), DITHER_SIGNIFICANCE, strict=True
        )
    )
