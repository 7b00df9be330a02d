"""Things that hide the ground, in a shot whose foreground is otherwise added to it.

Added light never makes a place darker than the ground around it. Values are in levels.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.background.spots import gaussian, seeded
from unmingle.video.filters import blur, dilate, erode, median
from unmingle.video.grid import Floats, Mask

QUANTILES = 0.16, 0.5, 0.84  # In noise, they are one deviation apart.
NEARBY = 7  # Pixels along the side of the ground around a place. A specimen may jerk so far.
SIGMAS, LEVELS = 6.0, 4.0  # Deviations, and levels besides, by which a hidden sample is too dark.
CORE, RIM = 2.0, 1.5  # Noise scales of a model, by which the parts of a thing in a frame are.


def without_blanks(samples: Sequence[NDArray[Any]]) -> Sequence[NDArray[Any]]:
    """The samples, with the margins that a registration left blank filled in from others."""
    edges = [[(x == x[0]).all() for x in (y[0], y[-1], y[:, 0], y[:, -1])] for y in samples]
    if not np.ptp(np.array(edges, int), axis=0).any():
        return samples
    frames = np.array(samples)
    rows, columns = (np.ptp(frames, axis=n, keepdims=True).max(axis=3) == 0 for n in (2, 1))
    return filled_in(frames, rows | columns)


def filled_in(
    samples: Sequence[NDArray[Any]] | NDArray[Any], gaps: Iterable[Mask]
) -> list[NDArray[Any]]:
    """Where a sample has a gap, it holds what the latest one without it has shown."""
    # The line beside a gap is interpolated from it.
    frames, blank = np.array(samples), np.array([dilate(x, 3) for x in gaps])[..., None]
    for order in range(len(frames)), reversed(range(len(frames))):
        for source, n in pairwise(order):
            np.copyto(frames[n], frames[source], where=blank[n] & ~blank[source])
            blank[n] &= blank[source]
    return list(frames)


def is_ever_hidden(images: Floats) -> bool:
    """Whether some place in (N, h, w) grey samples is once far darker than it is usually."""
    smooth = np.array([gaussian(image, 1) for image in images])
    dimming = np.median((smooth - median(smooth))[:, ::3, ::3], axis=(1, 2)).clip(max=0)
    smooth -= dimming[:, None, None]
    low, usual, high = np.sort(smooth, axis=0)[[int(share * len(smooth)) for share in QUANTILES]]
    # A slow walker widens the spread below the median, and firelight the spread above it.
    spread = np.minimum(*(np.maximum(x, blur(x, NEARBY)) for x in (usual - low, high - usual)))
    return bool(np.any(smooth < erode(usual, NEARBY) - SIGMAS * spread - LEVELS))


def find_hiding(frame: Floats, background: Floats, noise: Floats | float, reach: int) -> Mask:
    """The dark things in a grey frame, among bright spots that end within `reach` pixels.

    Smoothing cancels the dark ring that such a spot may have.
    """
    cores = gaussian(frame - erode(background, 2 * reach + 1), reach / 3) < -CORE * noise
    return seeded(gaussian(frame - background, 1) < -RIM * noise, cores) if cores.any() else cores
