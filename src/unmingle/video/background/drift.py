"""Drift: parts of a scene that fade or brighten over a whole shot, as bleaching cells do.

Such a part has an outline and differs from the plate, just as an object does. But an object comes
and goes, while drift follows a slow curve from the first sample to the last. Values are in levels.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import blur, brightness, dilate, median
from unmingle.video.grid import Floats, Mask

FEWEST_SAMPLES = 16  # With fewer, the curve could follow an object too.
LEAST_CHANGE = 15.0  # Between a pixel's medians in the quarters of a shot, for it to be changing.
# Least shares of that change from the first quarter to the second, and on to the third. A straight
# line has a third in each, and the fastest decay 0.87 and 0.12. What fades in or out has less.
FIRST_STEP, SECOND_STEP = 0.2, 0.02
LIFETIMES = (1 / 8, 1 / 3, 1.0)  # Of the decays that make up the curve, in lengths of the shot.
REFITS = 6
# A sample is on the curve within this share of the pixel's change, and this many levels besides.
CLOSE_SHARE, CLOSE_LEVELS = 0.06, 3.0
ON_CURVE = 0.7  # Share of a drifting pixel's samples that are, in each quarter.
# A slow object fades from where it began, but passes over the pixels nearby. So of the changing
# pixels in a square of this side, this share must drift.
SURROUNDINGS, AGREEING = 11, 0.7
# Sides of the squares by which drifting parts, and what passes over them, take in their edges.
MARGIN, PASSING_MARGIN = 7, 5


def follows_drift(thumbnails: Floats, gains: Floats) -> Mask:
    """Where (N, h, w, channels) samples, in order of time, show a drifting part uncovered."""
    follows = np.zeros(thumbnails.shape[:3], bool)
    if len(thumbnails) < FEWEST_SAMPLES:
        return follows
    values = np.array([blur(x, 3) for x in brightness(thumbnails)]) / gains[:, None, None]
    medians = np.array([median(quarter) for quarter in np.array_split(values, 4)])
    change = np.ptp(medians, axis=0)
    changing = change > LEAST_CHANGE
    steps = np.abs(np.diff(medians[:3], axis=0))
    lasting = (steps[0] >= FIRST_STEP * change) & (steps[1] >= SECOND_STEP * change)
    near = dilate(changing, MARGIN)
    follows[:, near] = _on_curve(values[:, near], CLOSE_SHARE * change[near] + CLOSE_LEVELS)
    shares = [quarter.mean(axis=0) for quarter in np.array_split(follows, 4)]
    drifting = changing & lasting & (np.min(shares, axis=0) >= ON_CURVE)
    drifts, changes = (blur(x.astype(np.float32), SURROUNDINGS) for x in (drifting, changing))
    passing = np.array([dilate(near & ~each, PASSING_MARGIN) for each in follows])
    return np.asarray(dilate(drifting & (drifts >= AGREEING * changes), MARGIN) & ~passing)


def slow_curves(times: NDArray[Any]) -> Floats:
    """(N, 4): an orthonormal basis of drift at these times. The first curve is constant."""
    elapsed = (times - times[0]) / (times[-1] - times[0])
    decays = np.exp(-elapsed[:, None] / [np.inf, *reversed(LIFETIMES)])
    return np.linalg.qr(decays)[0].astype(np.float32)


def _on_curve(values: Floats, limit: Floats) -> Mask:
    """Fit a curve to each column by Huber's estimate, so that something may pass in front."""
    basis = slow_curves(np.arange(len(values)))
    residuals = values - basis @ (basis.T @ values)
    for _ in range(REFITS):
        residuals -= basis @ (basis.T @ residuals.clip(-limit, limit))
    return np.asarray(np.abs(residuals) < limit)
