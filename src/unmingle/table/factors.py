"""Predict the cells of a wide table by robust factor analysis.

There are too few rows for a whole covariance, but each has enough cells to fix its coordinates. The
subspace and the noise of the columns and rows are fitted in turn, so the rank grows as the noise
falls. Residuals are divided by one less their leverage, or a line would be drawn into a component
of its own by the little noise that it then seems to have.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unmingle.solvers.irls import robust_regression
from unmingle.solvers.robust import Floats, deviation, sample
from unmingle.table.gaussian import FREEDOM, OUTLIER_SIGMAS
from unmingle.table.mixture import MIN_NOISE, winsorised
from unmingle.table.subspace import Subspace

MOST_ROUNDS = 30
SETTLED = 0.03  # The mean change in the logarithm of the columns' noise at which the fit stops.
MOST_FACTORS = 48
LINES_PER_FACTOR = 4  # Of rows and of columns. With fewer, factors would fit the noise.
ENOUGH_COLUMNS = 4096  # To fix a row's coordinates.
MAX_LEVERAGE = 0.95
HUBER = 2.0  # Standard deviations at which residuals are clipped.


@dataclass(frozen=True)
class Factors:
    subspace: Subspace

    @classmethod
    def fit(cls, values: Floats, rounding: Floats) -> Self:
        """`values` are standardised, and `rounding` is the least noise variance of each column."""
        height, width = values.shape
        most = min(MOST_FACTORS, max(1, min(height, width) // LINES_PER_FACTOR))
        cleaned = winsorised(values)
        noise, weights = np.ones(width), np.ones(height)
        for _ in range(MOST_ROUNDS):
            subspace = Subspace.fit(cleaned, noise, weights, most)
            coordinates = subspace.whiten(cleaned) @ subspace.axes.T
            fitted = subspace.rows(coordinates)
            leverage = (1 + coordinates**2 @ (1 / subspace.variances)) * weights / weights.sum()
            residuals = (values - fitted) / _unexplained(subspace)
            residuals /= 1 - leverage.clip(max=MAX_LEVERAGE)[:, None]
            scales = np.sqrt(_row_variance(residuals / noise))
            scales /= np.median(scales)
            residuals /= scales[:, None]
            noise = np.sqrt(deviation(residuals) ** 2 + rounding + MIN_NOISE)
            # Huber's weights free a column whose outliers have inflated its noise.
            sizes = np.abs(residuals) / noise
            pulls = (values - fitted) * HUBER / np.maximum(sizes, HUBER)
            cleaned = fitted + np.where(sizes < OUTLIER_SIGMAS, pulls, 0)
            weights = 1 / scales.clip(min=1) ** 2
            if np.abs(np.log(noise / subspace.noise)).mean() < SETTLED:
                break
        return cls(Subspace.fit(cleaned, noise, weights, most))

    def predict(self, values: Floats) -> tuple[Floats, Floats]:
        """Each cell's mean and variance, given the other cells of its row."""
        subspace = self.subspace
        columns = sample(values.shape[1], ENOUGH_COLUMNS)
        whitened, axes = subspace.whiten(values)[:, columns], subspace.axes[:, columns]
        ridge = 1 / subspace.variances
        found = robust_regression(np.nan_to_num(whitened), ~np.isnan(whitened), axes, ridge, 1.0)
        fitted = subspace.rows(found)
        residuals = (values - fitted) / _unexplained(subspace)
        variance = _row_variance(residuals / subspace.noise)[:, None] * subspace.noise**2
        kept = residuals**2 < OUTLIER_SIGMAS**2 * variance
        return np.where(kept, values - residuals, fitted), variance


def _unexplained(subspace: Subspace) -> Floats:
    """One less each column's leverage."""
    share: Floats = 1 - np.square(subspace.axes).sum(axis=0).clip(max=MAX_LEVERAGE)
    return share


def _row_variance(whitened: Floats) -> Floats:
    cells = np.count_nonzero(~np.isnan(whitened), axis=1)
    variance: Floats = (FREEDOM + cells * deviation(whitened.T) ** 2) / (FREEDOM + cells)
    return variance
