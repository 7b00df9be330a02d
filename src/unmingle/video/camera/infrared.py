"""The switch between colour and infrared, which keeps the view but changes what surfaces reflect.

Light multiplies a picture by a smooth field, so neither the colours of surfaces nor the contrasts
between them change with it. A switch to infrared takes away the first and alters the second. Both
are judged only where the same things are in view, so that an object is no evidence.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import blur, brightness, dilate, magnitude
from unmingle.video.grid import Floats, Grid, Mask

PIXELS = 60 * 45  # Surfaces are compared on a grid of at most this many, which has little noise.
SURROUND = 5  # Side of the square over which light is taken to be even.
DARK = 0.05  # Share of the mean brightness that is added before a ratio, for the noise in the dark.
CLIPPED = 0.01  # Share of the range, at its top, in which a highlight may have lost its colour.

SAME_THINGS = 0.4  # Correlation of detail above which a place shows the same in both pictures,
IN_VIEW = 0.5  # and the share of the picture that must.
COLOUR_LOSS = 3.0  # Times by which colour must fall,
FAINTEST_COLOUR = 1e-3  # from at least this share of the brightness.
CODED_COLOUR = 0.5  # 8-bit values. A codec drops less colour than this from a picture
FADED = 0.6  # whose detail has fallen to this share, as in haze or dim light.
EDGES = 0.15  # Share of the slopes, the steepest, that count as edges.
ALTERED = 0.13  # Share of its contrast by which the median edge must change,
STEADIER = 1.2  # which must also be this many times their change within a shot.


@dataclass(frozen=True)
class Surfaces:
    """What a picture shows of its surfaces, apart from their light."""

    contrast: Floats
    """(h, w): the logarithm of the brightness, less its mean in the surround."""
    colour: Floats
    """(h, w, channels): each channel's share of the brightness, less its mean in the surround."""
    light: float
    """The mean brightness."""
    clipped: Mask
    coded: bool
    """Whether it has 8 bits, and so may have been through a codec."""

    @cached_property
    def colourfulness(self) -> float:
        return _colourfulness(self, np.ones_like(self.clipped))

    @classmethod
    def of(cls, image: NDArray[Any]) -> Self:
        small = Grid(*image.shape[:2]).at_most(PIXELS).resample(image.astype(np.float32))
        grey = brightness(small)
        lit = grey - min(float(grey.min()), 0)
        light = float(lit.mean())
        lit += np.float32(DARK * light + 1e-30)
        contrast, colour = np.log(lit), (small - grey[..., None]) / lit[..., None]
        peaks = reduce(np.maximum, np.moveaxis(small, 2, 0))
        clipped = peaks >= peaks.max() - np.float32(CLIPPED) * np.ptp(peaks)
        return cls(
            contrast - blur(contrast, SURROUND),
            colour - blur(colour, SURROUND),
            light,
            dilate(clipped, SURROUND),
            image.dtype == np.uint8,
        )

    @classmethod
    def mean(cls, group: Sequence[Self]) -> Self:
        return cls(
            np.mean([one.contrast for one in group], axis=0),
            np.mean([one.colour for one in group], axis=0),
            float(np.mean([one.light for one in group])),
            np.any([one.clipped for one in group], axis=0),
            group[0].coded,
        )


def is_switch(before: Sequence[Surfaces], after: Sequence[Surfaces], *, steady: bool) -> bool:
    """Whether one of these groups of pictures is in colour, and the other in infrared.

    Contrasts count only if both are `steady`, since whatever moves alters them too.
    """
    less, more = sorted(group[0].colourfulness for group in (before[::-1], after))
    if less > FAINTEST_COLOUR and more < 2 * less:  # Most footage needs no closer look.
        return False
    one, other = Surfaces.mean(before), Surfaces.mean(after)
    if _all_turns_grey(one, other) or _all_turns_grey(other, one):
        return True
    same = _correlation(one.contrast, other.contrast) > SAME_THINGS
    if same.mean() < IN_VIEW or not (same := same & ~one.clipped & ~other.clipped).any():
        return False
    colours = _colourfulness(one, same), _colourfulness(other, same)
    if _loses_colour(one, other, *colours) or _loses_colour(other, one, *colours[::-1]):
        return True
    # A day picture may have next to no colour. Then only its contrasts tell. Deeper pictures are
    # an instrument's, in which cells that fire alter those too.
    may_tell = steady and one.coded and less <= FAINTEST_COLOUR
    if not may_tell or (altered := _alteration(one, other, same)) < ALTERED:
        return False
    within = [_alteration(x[0], x[-1], same) for x in (before, after) if len(x) > 1]
    return bool(within) and altered > STEADIER * max(within)


def already_switched(before: Sequence[Surfaces], after: Surfaces) -> int:
    """How many of the last pictures have the colour of what follows: motion delays the proof."""
    colours = np.log(
        [max(x.colourfulness, FAINTEST_COLOUR / COLOUR_LOSS) for x in (*before, after)]
    )
    if abs(change := colours[-1] - colours[0]) < math.log(COLOUR_LOSS):
        return 0
    return int(np.argmin((colours[-2::-1] - colours[0]) / change > 0.5))


def _correlation(one: Floats, other: Floats) -> Floats:
    """At each pixel, over its neighbourhood."""
    products = cv2.merge([one * other, one * one, other * other])
    both, first, second = np.moveaxis(blur(products, SURROUND + 2), 2, 0)
    return np.asarray(both / (np.sqrt(np.abs(first * second)) + np.float32(1e-30)))


def _colourfulness(picture: Surfaces, where: Mask) -> float:
    """The upper quartile, since much of a scene may be grey."""
    sizes = np.sort(magnitude(picture.colour)[where])
    return float(sizes[3 * len(sizes) // 4])


def _loses_colour(day: Surfaces, night: Surfaces, had: float, has: float) -> bool:
    """Noise has a colour too, but a change of light leaves it the same in the pixels' values."""
    strong, weak = (x.light * float(np.abs(x.contrast).mean()) for x in (day, night))
    if night.coded and weak < FADED * strong and had * day.light * weak < CODED_COLOUR * strong:
        return False
    brighter = max(day.light, night.light)
    return had > FAINTEST_COLOUR and had * day.light > COLOUR_LOSS * has * brighter


def _all_turns_grey(day: Surfaces, night: Surfaces) -> bool:
    """No object does that, so it tells even where leaves or waves leave little the same."""
    blank = np.abs(night.contrast).mean() < np.abs(day.contrast).mean() / COLOUR_LOSS
    if blank or night.colourfulness > FAINTEST_COLOUR:
        return False
    least = float(np.quantile(magnitude(day.colour), 0.25))
    return _loses_colour(day, night, least, FAINTEST_COLOUR)


def _alteration(one: Surfaces, other: Surfaces, where: Mask) -> float:
    """The share by which the edges of both differ in contrast, beyond a factor common to all.

    The edge of a shadow or of a beam is in only one of them.
    """
    if min(one.contrast.shape) < 2:
        return 0.0
    a, b = (np.abs(np.array(np.gradient(x.contrast))[:, where]) for x in (one, other))
    weaker = np.minimum(a / (a.mean() + 1e-30), b / (b.mean() + 1e-30))
    if not (edges := weaker > np.quantile(weaker, 1 - EDGES)).any():
        return 0.0
    ratios = np.log(a[edges] / b[edges])
    return float(np.median(np.abs(ratios - np.median(ratios))))
