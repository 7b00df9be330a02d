"""Haze: light that is smooth across the picture but may do anything in time, as neuropil does.

Each frame shows its own at the quiet pixels between the sources. A penalised spline (Eilers and
Marx's P-spline) carries it under them.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from unmingle.video.grid import Floats, Grid, Mask

MOST_NODES = 64 * 64  # The cost of a spline grows with their square.
ORDER = 3  # Of the differences that are penalised. With 2, the tops of the haze would be cut off.
SUPPLE, STIFF = 0.1, 10.0  # Stiffnesses. They halve a wave of four nodes, and one of nine.


@dataclass(frozen=True, eq=False)
class Haze:
    """Finds the haze of (H, W, channels) images."""

    quiet: Mask
    spacing: float
    """Pixels between the spline's nodes. A source should span about two."""
    stiffness: float = SUPPLE

    def __call__(self, image: Floats) -> Floats:
        return self.draw(self.nodes(image))

    def nodes(self, image: Floats) -> Floats:
        down, across = self._bases
        sums = down.T @ (np.moveaxis(image, 2, 0) * self.quiet) @ across
        targets = sums.reshape(len(sums), -1).T
        found = scipy.linalg.cho_solve_banded((self._factor, True), targets, check_finite=False)
        return np.asarray(found, np.float32).reshape(*sums.shape[1:], -1)

    def draw(self, nodes: Floats) -> Floats:
        down, across = self._bases
        return np.moveaxis(down @ np.moveaxis(nodes, 2, 0) @ across.T, 0, 2)

    @cached_property
    def _bases(self) -> tuple[Floats, Floats]:
        full = Grid(*self.quiet.shape)
        grid = full.scaled(1 / self.spacing).at_most(MOST_NODES)
        return _b_splines(full.height, grid.height), _b_splines(full.width, grid.width)

    @cached_property
    def _factor(self) -> NDArray[np.float64]:
        """Of the normal equations, as the bands below the diagonal."""
        down, across = (x.astype(np.float64) for x in self._bases)
        height, width = down.shape[1], across.shape[1]
        (i, j), (k, m) = (
            np.nonzero(abs(np.arange(n)[:, None] - np.arange(n)) < 4) for n in (height, width)
        )
        normal = (down[:, i] * down[:, j]).T @ self.quiet @ (across[:, k] * across[:, m])
        weight = self.stiffness * self.quiet.size / ((height - 3) * (width - 3))
        for n in range(ORDER + 1):
            bending = np.outer(_roughness(height, n)[i, j], _roughness(width, ORDER - n)[k, m])
            normal += weight * math.comb(ORDER, n) * bending
        rows, columns = np.add.outer(i * width, k), np.add.outer(j * width, m)
        lower, bands = rows >= columns, np.zeros((3 * width + 4, height * width))
        bands[(rows - columns)[lower], columns[lower]] = normal[lower]
        bands[0] += 1e-6
        return np.asarray(scipy.linalg.cholesky_banded(bands, lower=True))


def _b_splines(length: int, intervals: int) -> Floats:
    """(length, intervals + 3): the cubic ones."""
    places = (np.arange(length) + 0.5) * intervals / length
    distances = np.abs(places[:, None] - np.arange(-1, intervals + 2))
    outer, inner = ((n - distances).clip(0) ** 3 for n in (2, 1))
    return np.asarray((outer - 4 * inner) / 6, np.float32)


def _roughness(length: int, order: int) -> NDArray[np.float64]:
    """The quadratic form of a line's differences."""
    differences = np.diff(np.eye(length), order, axis=0)
    return np.asarray(differences.T @ differences)
