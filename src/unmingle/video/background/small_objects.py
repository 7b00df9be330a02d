"""Find the objects in sampled frames that are too small to show in their thumbnails.

Left in, insects and particles would be learned as noise, and so hide themselves.
"""

import math
from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import blur, brightness, dilate, edges, median, quantile_where
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.levels import Levels

SURROUND = 5  # Side, in thumbnail pixels, of the area that an object must stand out from.
UNUSUAL = 3.0  # Times the usual largest residual in the same thumbnail pixel.
SHAKE = 2.0  # Pixels by which an edge may move without counting.
FAINTEST = 6.0  # Levels.


def find_small_objects(
    samples: Sequence[NDArray[Any]],
    seen: Mask,
    levels: Levels,
    gains: Floats,
    weights: Floats,
    pool: Executor,
) -> Mask:
    """Which (N, h, w) thumbnail pixels hold a small object, given their weights so far."""
    fine, coarse = Grid(*samples[0].shape[:2]), Grid(*weights.shape[1:])
    cell = math.ceil(fine.width / coarse.width) | 1

    plate = np.zeros((fine.height, fine.width), np.float32)
    for sample, weight in zip(samples, weights / np.tensordot(gains, weights, 1), strict=True):
        plate += levels.of(brightness(sample)) * fine.pick(weight)

    def peaks(sample: NDArray[Any], gain: float) -> Floats:
        residual = levels.of(brightness(sample)) - gain * plate
        residual -= blur(residual, SURROUND * cell)
        return coarse.pick(dilate(np.abs(residual), cell))

    found = np.array(list(pool.map(peaks, samples, gains)))
    shaking = SHAKE * coarse.pick(dilate(edges(plate[..., None]), cell))
    usual = median(found) if seen.all() else quantile_where(found, seen, 0.5)
    limit = np.maximum(UNUSUAL * usual, np.maximum(shaking, FAINTEST))
    return np.asarray(found > limit)
