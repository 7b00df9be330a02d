"""What stays in place while much else moves as one, which tells a crowd or a train from a pan."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.signatures import pattern_grids, signature
from unmingle.video.filters import blur, brightness, dilate, regions
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.levels import measure_change

# A scene that is in place behind a crowd shows at so few pixels, unlike a sensor's fixed pattern.
SCENE_PIXELS = 80 * 60
BORDER = 0.15  # Share of a side.
ASIDE = (0, 3), (3, 0), (3, 3), (3, -3)  # Shifts after which only stripes are still alike.
OUTER = np.arange(9).reshape(3, 3) != 4  # Ninths. A logo or a bonnet reaches under half of them.
# Similarities. 24 moving cameras have under 0.003 in the whole view, dust on a lens gives up to
# 0.02, and generated crowds over a patterned floor have over 0.04.
TRACE, BEHIND, UNCOVERED = 0.015, 0.03, 0.1
AT_BORDER = 0.005  # The same at the border, which a followed object does not reach,
ALONG_SIDE = 0.012  # and all along one side of it.
STRIPS = 16  # Across a picture, and down. A skyline changes all of one.
# The share of each that must be unchanged. Pans have up to 0.07, and dense crowds from 0.15.
PLAIN = 0.12
NOISE = 1.6  # Deviations of the noise within which a pixel is unchanged,
FAINT = 0.02, 0.1  # but between these shares of the largest change, since texture looks like noise.
# A constellation has at least so many things, which are so many pixels apart,
STARS, APART = 3, 7
SALIENT = 10.0  # stand out by this many times the median pixel,
SPARSE, HELD = 0.15, 0.6  # cover at most this share, and stray over at most this share of that,
CALMER = 0.85  # and of what they did before.


@dataclass(frozen=True)
class InPlace:
    """By how much each ninth of some pictures is more like others in its place than beside it."""

    whole: Floats
    border: Floats
    """The same, for only those of its pixels that are near the picture's edge."""

    @classmethod
    def of(cls, images: Sequence[NDArray[Any]], others: Sequence[NDArray[Any]]) -> Self:
        """It is the least of the `images`, each of which is compared with all but itself."""
        found, patterns = [], list(map(_pattern, others))
        for image in images:
            own = _pattern(image)
            rest = [x for x, other in zip(patterns, others, strict=True) if other is not image]
            border, (rows, columns) = own.copy(), (math.ceil(BORDER * side) for side in own.shape)
            border[rows:-rows, columns:-columns] = 0
            found.append((_staying(own, rest), _staying(border, rest)))
        return cls(*np.min(found, axis=0))

    def is_behind_a_crowd(self) -> bool:
        whole, border = np.median([self.whole[OUTER], self.border[OUTER]], axis=1)
        return bool(whole > BEHIND and border > AT_BORDER)

    def is_in_part(self) -> bool:
        sides = np.vstack([self.border[::2], self.border.T[::2]])
        return bool(sides.min(axis=1).max() > ALONG_SIDE or np.median(self.whole) > TRACE)

    def is_uncovered(self) -> bool:
        return bool(np.median(self.whole) > UNCOVERED)


def share_a_ground(one: NDArray[Any], other: NDArray[Any]) -> bool:
    """Whether all over two pictures there are pixels that differ only by noise."""
    grid = pattern_grids(one)[0]
    before, after = greys = [brightness(grid.resample(np.float32(1) * x)) for x in (one, other)]
    (noise, contrast), change = measure_change(greys), after - before
    limit = np.clip(NOISE * noise, FAINT[0] * contrast, FAINT[1] * contrast)
    unchanged = blur(np.abs(change - np.median(change)), 3) <= limit
    return all(x.resample(unchanged).min() > PLAIN for x in (Grid(STRIPS, 1), Grid(1, STRIPS)))


def is_constellation(before: Sequence[NDArray[Any]], after: Sequence[NDArray[Any]]) -> bool:
    """Whether pictures show only a few separate things, all of which an alignment holds in place.

    Their signatures would be of the noise between those things.
    """
    unaligned, aligned = (np.array(list(map(_salient, x))) for x in (before, after))
    usual = aligned.mean(axis=0) > 0.5
    if regions(dilate(usual, APART))[0] <= STARS or usual.mean() > SPARSE:
        return False
    was, left = (np.mean(x != (x.mean(axis=0) > 0.5)) for x in (unaligned, aligned))
    return bool(left < min(HELD * usual.mean(), CALMER * was))


def _salient(image: NDArray[Any]) -> Mask:
    """What stands out from a plain ground, up to half of its height."""
    grey = blur(brightness(pattern_grids(image)[0].resample(np.float32(1) * image)), 3)
    size = np.abs(grey - blur(grey, 4 * APART + 1))
    return np.asarray(size > np.maximum(SALIENT * np.median(size), dilate(size, APART) / 2))


def _pattern(image: NDArray[Any]) -> Floats:
    grid = Grid(*image.shape[:2]).at_most(SCENE_PIXELS)
    return signature(grid.resample(image)).patterns[0].reshape(grid.height, grid.width)


def _staying(pattern: Floats, others: Sequence[Floats]) -> Floats:
    in_place, *aside = (
        np.median([Grid(3, 3).resample(moved * other) for other in others], axis=0)
        for moved in (np.roll(pattern, shift, (0, 1)) for shift in ((0, 0), *ASIDE))
    )
    return np.asarray(pattern.size * (in_place - np.max(aside, axis=0))[..., 0])
