"""How odd a row is: the worst of three distances, each judged against the other rows'.

1. The Mahalanobis distance, by the covariance of the most central rows, so that a cluster of odd
   rows cannot hide itself (Rousseeuw and Van Driessen's concentration steps). Its ridge lets the
   large components count for more than the many small ones.
2. The distance from L, which is ROBPCA's orthogonal distance. It finds a row that is off by much
   more than the noise, however little that is beside the spread of the columns.
3. The distance from the medians, with a scale for each side of each column. It finds a row at the
   short end of skewed columns, as in an outage.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unmingle.prox import Array
from unmingle.solvers.blocks import SAMPLED_COLUMNS, take_sample
from unmingle.solvers.robust import (
    TAIL,
    Floats,
    centre_and_scale,
    deviation,
    principal_axes,
    quantile,
    sample,
)

CENTRAL = 0.75  # The share of the rows from which the covariance is taken.
STEPS = 3
RIDGE = 0.1  # Of a column's variance.
ROWS_PER_AXIS = 5  # With fewer, the central rows would seem closer than new ones like them.
ROUNDING = 1e-6  # Of a column's scale: a smaller distance from L means nothing.
LEAST_SPREAD = 0.01  # Of a distance's median.
SPREADS = 5.0  # A score rises by 1 for this many standard deviations of the ordinary rows'.
WEIGHTS = (1, 1 / 3, 1 / 2)  # Of the three distances. The others have heavier tails than the first.
SIDE = 0.025  # The share of a column that lies beyond the scale of one of its sides.
GROSS = 100.0  # Robust deviations at which a cell is clipped in its column's standard deviation.


@dataclass(frozen=True)
class Ellipsoid:
    mean: Floats
    axes: Floats
    variances: Floats
    remainder: float
    """The variance in every other direction."""

    @classmethod
    def fit(cls, rows: Floats) -> Self:
        mean = rows.mean(axis=0)
        centred = (rows - mean) / np.sqrt(len(rows))
        values, axes = principal_axes(centred, len(rows) // ROWS_PER_AXIS)
        rest = np.square(centred).sum() - values @ values
        remainder = max(rest, 0) / max(rows.shape[1] - len(axes), 1)
        return cls(mean, axes, values**2 + RIDGE, remainder + RIDGE)

    def distances(self, rows: Floats) -> Floats:
        centred = rows - self.mean
        coordinates = centred @ self.axes.T
        rest = np.square(centred - coordinates @ self.axes).sum(axis=1)
        found: Floats = np.sqrt(coordinates**2 @ (1 / self.variances) + rest / self.remainder)
        return found


@dataclass(frozen=True)
class Distances:
    centre: Floats
    scale: Floats
    ellipsoid: Ellipsoid
    noise: Floats
    below: Floats
    above: Floats

    @classmethod
    def fit(cls, filled: Floats, residual: Floats) -> Self:
        centre, scale = centre_and_scale(filled)
        scale = np.sqrt(np.square(np.minimum(np.abs(filled - centre), GROSS * scale)).mean(axis=0))
        scale = np.where(scale > 0, scale, scale.max() or 1.0)
        rows = (filled - centre) / scale
        distances = np.linalg.norm(rows, axis=1)
        for _ in range(STEPS):
            ellipsoid = Ellipsoid.fit(rows[distances <= np.quantile(distances, CENTRAL)])
            distances = ellipsoid.distances(rows)
        noise = np.maximum(deviation(residual, TAIL), ROUNDING * scale)
        sides = (np.abs(quantile(rows, share)) for share in (SIDE, 1 - SIDE))
        return cls(centre, scale, ellipsoid, noise, *(np.where(x > 0, x, 1) for x in sides))

    def __call__(self, filled: Floats, residual: Floats) -> Floats:
        rows = (filled - self.centre) / self.scale
        orthogonal = np.sqrt(np.square(residual / self.noise).mean(axis=1))
        sided = np.linalg.norm(rows / np.where(rows < 0, self.below, self.above), axis=1)
        return np.stack([self.ellipsoid.distances(rows), orthogonal.clip(min=0.1), sided], axis=1)


@dataclass(frozen=True)
class RowScorer:
    distances: Distances
    typical: Floats
    spread: Floats

    @classmethod
    def fit(cls, filled: Array, low_rank: Array, sparse: Array | None) -> Self:
        """On a sample of the rows. If the noise is normal, pass S, to leave it out of the usual."""
        filled, low_rank, sparse = take_sample(filled, low_rank, sparse)
        residual = _real((filled - low_rank) * (1 if sparse is None else sparse == 0))
        rows = _real(filled)
        distances = Distances.fit(rows, residual)
        typical, spread = centre_and_scale(distances(rows, residual))
        return cls(distances, typical, np.maximum(spread, LEAST_SPREAD * typical + ROUNDING))

    def __call__(self, filled: Array, low_rank: Array) -> tuple[Floats]:
        """The scores of a block of rows. About 1 is ordinary."""
        columns = sample(filled.shape[1], SAMPLED_COLUMNS)
        filled, low_rank = filled[:, columns], low_rank[:, columns]
        distances = self.distances(_real(filled), _real(filled - low_rank))
        excess = (distances - self.typical) / self.spread * WEIGHTS
        return (1 + excess.max(axis=1) / SPREADS,)


def _real(rows: Array) -> Floats:
    """In double precision, with a complex number as two, and 0 in a column that has no values."""
    rows = np.c_[rows.real, rows.imag] if np.iscomplexobj(rows) else rows
    real: Floats = np.nan_to_num(np.asarray(rows, float))
    return real
