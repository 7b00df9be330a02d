"""Fit each pixel's history to a shared temporal basis, leaving out the occluded samples."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.filters import blur, brightness
from unmingle.video.grid import Floats, Grid
from unmingle.video.levels import Levels

RIDGE = 1.0  # In samples: keeps the variation of a seldom seen pixel near zero.
BAND_VALUES = 2**18  # Values regressed at a time, so that they stay in the cache.


@dataclass(frozen=True)
class Design:
    """What the samples of a shot have in common: the design of the regression.

    Sample n is ``gains[n] * Σₖ temporal_basis[n, k] * images[k]``. Column 0 of the basis is 1.
    """

    gains: Floats
    """(N,)"""
    temporal_basis: Floats
    """(N, 1 + rank)"""
    weights: Floats
    """(N, h, w) on the thumbnail grid: how far each sample is trusted to show the background."""


@dataclass(frozen=True)
class Fit:
    images: Floats
    """(1 + rank, H, W, channels): the plate, then the ways in which it varies."""
    variance: Floats
    """(2, H, W): of the residual's brightness, and of its colour."""


def regress(samples: Sequence[NDArray[Any]], levels: Levels, design: Design, pool: Executor) -> Fit:
    """Weighted least squares at every pixel of `samples`, which may be finer than the weights."""
    height, width, channels = samples[0].shape
    count, terms = design.temporal_basis.shape
    basis = design.temporal_basis * design.gains[:, None]
    rows, columns = Grid(height, width).cells(Grid(*design.weights.shape[1:]))

    products = (basis[:, :, None] * basis[:, None, :]).reshape(count, -1).astype(np.float64)
    ridge = np.diag([0] + [RIDGE] * (terms - 1))

    def invert(weights: Floats) -> Floats:
        normal = (weights.T @ products).reshape(-1, terms, terms) + ridge
        return np.linalg.inv(normal).astype(np.float32)

    # Pixels in one cell share their weights, and so the inverse of their normal equations.
    inverse = np.array(list(pool.map(invert, design.weights.swapaxes(0, 1))))

    images = np.empty((terms, height, width, channels), np.float32)
    squares = np.empty((2, height, width), np.float32)

    def fit_band(band: slice) -> None:
        values = levels.of(np.array([sample[band] for sample in samples]))
        # Subtracting a rough plate keeps float32 exact where the noise is a sliver of the level.
        rough = np.tensordot(design.gains / (design.gains @ design.gains), values, 1)
        values -= design.gains[:, None, None, None] * rough
        weights = design.weights[:, rows[band]].take(columns, axis=2)
        weighted = values * weights.repeat(channels, axis=2).reshape(values.shape)
        moments = np.moveaxis(np.tensordot(basis, weighted, (0, 0)), 0, 2)
        solution = np.moveaxis(inverse[rows[band]].take(columns, axis=1) @ moments, 2, 0)
        values -= np.tensordot(basis, solution, 1)
        luma = brightness(values) ** 2
        squares[0, band] = np.einsum("nyx,nyx->yx", weights, luma)
        squares[1, band] = np.einsum("nyx,nyx->yx", weights, brightness(values * values) - luma)
        images[:, band] = solution
        images[0, band] += rough

    step = max(1, BAND_VALUES // (count * width * channels))
    list(pool.map(fit_band, [slice(top, top + step) for top in range(0, height, step)]))

    seen = Grid(height, width).pick(design.weights.sum(axis=0))
    freedom = blur(np.maximum(seen - terms, seen / 2), 3)
    return Fit(images, np.array([np.maximum(blur(plane, 3), 0) / freedom for plane in squares]))
