"""Models that are fitted to some rows, and then split any rows, each by itself."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from unmingle.decomposition import Decomposition
from unmingle.prox import Array
from unmingle.solvers.automatic import hard_threshold
from unmingle.solvers.blocks import map_rows
from unmingle.solvers.irls import RIDGE_SHARE, robust_regression
from unmingle.solvers.robust import Floats, deviation, sample
from unmingle.table.columns import Columns
from unmingle.table.factors import MOST_FACTORS, Factors
from unmingle.table.gaussian import OUTLIER_SIGMAS
from unmingle.table.mixture import Mixture
from unmingle.table.noise import Noise
from unmingle.table.subspace import Subspace

MOST_COLUMNS = 256  # For a whole covariance, whose cost for each row grows with their square.
ROWS_PER_COLUMN = 2  # That a whole covariance needs.
SAMPLED_ENTRIES, SAMPLED_ROWS = 2**18, 4096  # The fit sees the larger of the two.


class Split(NamedTuple):
    coordinates: Array
    """Of L, in the model's basis."""
    expected: Array
    scores: Array
    """NaN at gaps."""


class Model(Protocol):
    @property
    def basis(self) -> Array:
        """(rank, columns)."""

    @property
    def noise(self) -> float: ...

    def split(self, values: Array) -> Split:
        """`values` are in double precision, with NaN at their gaps."""


@dataclass(frozen=True)
class UniformModel:
    """L, and one level of noise about it."""

    basis: Array
    ridge: Floats
    noise: float

    @classmethod
    def of(cls, parts: Decomposition) -> Self:
        values = parts.singular_values.astype(float)
        noise = parts.noise or 1e-12 * float(values.max(initial=0)) or 1.0  # X may be constant.
        ridge = RIDGE_SHARE * len(parts.left) * (noise / values) ** 2
        return cls(parts.right.astype(np.result_type(parts.right, float)), ridge, noise)

    def split(self, values: Array) -> Split:
        known = ~np.isnan(values)
        found = robust_regression(np.nan_to_num(values), known, self.basis, self.ridge, self.noise)
        expected = found @ self.basis
        return Split(found, expected, (values - expected) / self.noise)


@dataclass(frozen=True)
class TableModel:
    """Each cell is predicted from the others in its row. L is a projection of the cleaned row."""

    columns: Columns
    predictor: Mixture | Factors
    calibration: Noise
    subspace: Subspace
    """Of the standardised columns that vary."""
    offset: Floats
    """The coordinates of the columns' centres."""
    basis: Floats
    """The subspace's axes in X's units, and then what they lack of the centres, if it matters."""
    noise: float

    @classmethod
    def fit(cls, values: Floats) -> Self:
        height, width = values.shape
        columns = Columns.fit(values)
        values = values[sample(height, max(SAMPLED_ROWS, SAMPLED_ENTRIES // width))]
        values = columns.standardise(values[~np.isnan(values).all(axis=1)])
        narrow = values.shape[1] <= min(MOST_COLUMNS, len(values) / ROWS_PER_COLUMN)
        predictor = (Mixture if narrow else Factors).fit(values, columns.rounding)
        expected, variance = map_rows(predictor.predict, values)
        calibration = Noise.fit(values, expected, variance, columns)

        deviations = calibration.deviations(expected, variance)
        noise = np.sqrt(np.mean(deviations**2, axis=0))
        cleaned = _cleaned(values, expected, deviations)
        weights = 1 / np.maximum(deviation(((values - expected) / noise).T), 1) ** 2
        subspace = Subspace.fit(cleaned, noise, weights, width if narrow else MOST_FACTORS)

        centre = columns.restore(subspace.centre[None])[0]
        units = columns.in_units(noise)
        axes = np.zeros((len(subspace.axes), width))
        axes[:, columns.varying] = subspace.axes
        offset = axes @ (centre / units)
        rest = centre / units - offset @ axes
        if np.linalg.norm(rest) * np.sqrt(len(values)) > hard_threshold(values.shape):
            axes, offset = np.r_[axes, rest[None]], np.r_[offset, 1]
        typical = float(np.median(units[columns.varying]))
        return cls(columns, predictor, calibration, subspace, offset, axes * units, typical)

    def split(self, values: Floats) -> Split:
        columns, standard = self.columns, self.columns.standardise(values)
        expected, variance = self.predictor.predict(standard)
        deviations = self.calibration.deviations(expected, variance)
        cleaned = self.subspace.whiten(_cleaned(standard, expected, deviations))
        coordinates = np.tile(self.offset, (len(values), 1))
        coordinates[:, : len(self.subspace.axes)] += cleaned @ self.subspace.axes.T
        expected = columns.restore(expected)
        return Split(coordinates, expected, (values - expected) / columns.in_units(deviations))


def _cleaned(values: Floats, expected: Floats, deviations: Floats) -> Floats:
    return np.where(np.abs(values - expected) < OUTLIER_SIGMAS * deviations, values, expected)
