"""Burnt-in text and logos, which stay at the edge of the picture while the scene moves behind them.

Their corners are the sharpest of all, and would hold a moving camera still.
"""

import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.signatures import Signature, pattern_grids, stack_patterns
from unmingle.video.filters import blur, dilate
from unmingle.video.grid import Floats, Grid, Mask

LASTING = 0.7  # The mean of a pixel's pattern, which is at most 1, if every sample has it.
FEWEST = 8  # Samples, for that to mean anything.
MARGIN = 0.2  # Share of a side within which captions lie.
# The most that may be lasting: of the middle, or else the scene itself stays; and of the margin.
IN_MIDDLE, IN_MARGIN = 0.02, 0.5
# The least ratio of the structure tensor's eigenvalues. An edge along a pan stays in its place too.
CORNERED = 0.2
RIM = 2  # Pixels of the pattern that a dimmed line at the picture's edge shows in,
ALONG = 0.8  # and the share of the edge along which it lasts. A caption there is shorter.
REACH = 7  # Pixels of the pattern over which letters, and the digits that change, are joined,
DENSE = 0.35  # and the share of that square that is lasting in a caption.


def find_captions(image: NDArray[Any], signatures: Sequence[Signature]) -> Mask | None:
    """On a coarse grid, from the signatures of pictures like this one. None if there are none."""
    grid = pattern_grids(image)[0]
    mean = math.sqrt(grid.pixels) * _mean_over_views(stack_patterns(signatures)[0])
    mean = mean.reshape(grid.height, grid.width)
    tensor = np.asarray(cv2.cornerEigenValsAndVecs(mean.astype(np.float32), REACH, 3))
    lasting = (np.abs(mean) > LASTING) & (tensor[..., 1] > CORNERED * tensor[..., 0])
    for turns in range(4):
        if (np.abs(np.rot90(mean, turns)[:RIM]) > LASTING).mean(axis=1).max() > ALONG:
            np.rot90(lasting, turns)[:RIM] = False
    lasting &= blur(lasting.astype(np.float32), REACH) > DENSE
    rows, columns = (int(MARGIN * side) for side in mean.shape)
    middle = np.s_[rows : grid.height - rows, columns : grid.width - columns]
    if len(signatures) < FEWEST or lasting[middle].mean() > IN_MIDDLE:
        return None
    lasting[middle] = False
    captions = dilate(lasting, REACH)
    if captions.all(axis=0).any() or captions.all(axis=1).any():
        return None  # A whole side may be the scene, beside a train.
    return captions if 0 < captions.mean() < IN_MARGIN * (1 - (1 - 2 * MARGIN) ** 2) else None


def _mean_over_views(patterns: Floats) -> Floats:
    """Like pictures share their weight, or the scene would last wherever the camera rests long."""
    products = patterns @ patterns.T
    energies = products.diagonal() + np.float32(1e-12)
    alike = products.clip(0) ** 2 / np.outer(energies, energies)
    return np.asarray(np.average(patterns, axis=0, weights=1 / alike.sum(axis=1).clip(1)))


def paint_out(image: NDArray[Any], captions: Mask | None) -> NDArray[Any]:
    """A copy in which they are a blur of what lies around them."""
    if captions is None:
        return image
    coarse, grid = Grid(*captions.shape), Grid(*image.shape[:2])
    around = np.where(captions, np.float32(1e-3), np.float32(1))[..., None]
    values, weights = (blur(x, 4 * REACH) for x in (around * coarse.resample(image), around))
    filled = grid.resample(values / weights).astype(image.dtype)
    return cv2.copyTo(filled, grid.resample_mask(captions).view(np.uint8), image.copy())
