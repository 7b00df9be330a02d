"""Haze: light that is smooth across the picture but may do anything in time, as neuropil does.

Each frame shows its own at the quiet pixels between the sources. A thin-plate smoothing spline
carries it under them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from unmingle.video.grid import Floats, Grid, Mask

MOST_NODES = 64 * 64  # The cost of a spline grows with their square.
STIFFNESS = 6.0  # It halves a wave that is about ten nodes long.


@dataclass(frozen=True, eq=False)
class Haze:
    """Finds the haze of (H, W, channels) images."""

    quiet: Mask
    spacing: float
    """Pixels between the spline's nodes. A source should span about two."""

    def __call__(self, image: Floats) -> Floats:
        return Grid(*self.quiet.shape).resample(self.nodes(image))

    def nodes(self, image: Floats) -> Floats:
        sums = self._grid.resample(image * self.quiet[..., None])
        found = scipy.linalg.cho_solve_banded(
            (self._factor, True), sums.reshape(self._grid.pixels, -1), check_finite=False
        )
        return np.asarray(found, np.float32).reshape(sums.shape)

    @cached_property
    def _grid(self) -> Grid:
        return Grid(*self.quiet.shape).scaled(1 / self.spacing).at_most(MOST_NODES)

    @cached_property
    def _factor(self) -> NDArray[np.float64]:
        """Of the normal equations, as the bands below the diagonal."""
        grid = self._grid
        bending = sum(
            weight
            * scipy.sparse.kron(_roughness(grid.height, n), _roughness(grid.width, 2 - n), "csr")
            for n, weight in enumerate((1, 2, 1))
        )
        lower = scipy.sparse.tril(STIFFNESS * bending, format="coo")
        bands = np.zeros((2 * grid.width + 1, grid.pixels))
        np.add.at(bands, (lower.row - lower.col, lower.col), lower.data)
        bands[0] += grid.resample(self.quiet.astype(np.float32)).ravel() + 1e-6
        return np.asarray(scipy.linalg.cholesky_banded(bands, lower=True))


def _roughness(length: int, order: int) -> Any:
    """The quadratic form of a line's differences."""
    differences = scipy.sparse.csr_array(np.diff(np.eye(length), order, axis=0))
    return differences.T @ differences
