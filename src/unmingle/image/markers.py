"""The markers of a scatter plot: single pixels that keep to one part of a drawing.

A marker has no skirt and never recurs amid the same shapes, so only its place tells it from a
speck. Noise strikes every open area alike, whereas markers leave the margins and corners empty.
"""

import cv2
import numpy as np
from scipy.special import betainc

from unmingle.image.density import OPEN_SIDE, OPEN_SPREAD, SIGNIFICANCE
from unmingle.image.filters import neighbour_range
from unmingle.image.samples import Samples
from unmingle.image.tiles import tiles_of

MAX_COVER = 0.8  # Of the open area. Specks may miss the rest, as on a scan that was straightened.
MIN_BLANK = 0.1  # Of the open area among the dots. A noisy photograph on a page has less.


def has_markers(samples: Samples) -> bool:
    """Whether the convex hull of the dots in the open leaves out too much of that open area."""
    grey = np.empty(samples.values.shape[:2], np.uint8)
    for tile in tiles_of(samples.values.shape):
        grey[tile.core] = samples.planes(tile.core).mean(axis=0)
    # A blank border may have been added after the noise.
    left, top, width, height = cv2.boundingRect((grey != grey[0, 0]).view(np.uint8))
    grey = grey[top : top + height, left : left + width]
    if min(height, width) < OPEN_SIDE:
        return False

    (least,), (greatest,) = neighbour_range(grey[None], side=OPEN_SIDE)
    is_open = greatest - least <= OPEN_SPREAD
    dots = is_open & (cv2.absdiff(grey, least) > OPEN_SPREAD)
    if not (count := np.count_nonzero(dots)):
        return False
    # A dot cannot show on ground of its own tone.
    tone = np.full_like(least, np.quantile(grey[dots], 0.5, method="lower"))
    chances = dots | is_open & (cv2.absdiff(tone, least) > OPEN_SPREAD)

    corners = cv2.convexHull(cv2.findNonZero(dots.view(np.uint8)))
    hull = cv2.fillConvexPoly(np.zeros_like(least), corners, 1).view(bool)
    if np.mean((least == greatest)[chances & hull]) < MIN_BLANK:
        return False
    cover = np.count_nonzero(chances & hull) / np.count_nonzero(chances)
    # Each corner of the hull of an even scatter leaves out about one dot's share of the area.
    by_chance = betainc(count - len(corners), len(corners) + 1, cover)
    return bool(count > len(corners) and cover < MAX_COVER and by_chance < SIGNIFICANCE)
