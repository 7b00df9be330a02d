"""Models that are fitted to some rows, and then split any rows, each by itself."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from unmingle.decomposition import Decomposition
from unmingle.prox import Array
from unmingle.solvers.automatic import hard_threshold
from unmingle.solvers.blocks import map_rows
from unmingle.solvers.irls import RIDGE_SHARE, precision, robust_regression
from unmingle.solvers.robust import Floats, centre_and_scale, median, quantile, sample
from unmingle.table.codes import find_codes
from unmingle.table.columns import Columns
from unmingle.table.factors import MOST_FACTORS, Factors
from unmingle.table.gaussian import OUTLIER_SIGMAS
from unmingle.table.mixture import Mixture
from unmingle.table.noise import Noise
from unmingle.table.subspace import Subspace

FEW_COLUMNS, MOST_COLUMNS = 64, 256
LEAST_NOISE = 1e-9  # Of the entries' size. New rows do not fit as exactly as the sample did.
FINEST_NOISE = 1e-6  # Of the size of a complex column.
NOISE_SHARE = 0.75  # The quantile of its cells' deviations that stands for a column's noise.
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
        size = float(np.linalg.norm(values)) / np.sqrt(len(parts.left) * parts.right.shape[1])
        noise = float(max(parts.noise, LEAST_NOISE * size)) or 1.0
        ridge = RIDGE_SHARE * len(parts.left) * (noise / values) ** 2
        return cls(parts.right.astype(np.result_type(parts.right, float)), ridge, noise)

    def split(self, values: Array) -> Split:
        known, basis = ~np.isnan(values), self.basis
        found = robust_regression(
            np.nan_to_num(values), known, basis, self.ridge, self.noise, precision(basis)
        )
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
        columns = Columns.fit(values, find_codes(values))
        values = values[sample(height, max(SAMPLED_ROWS, SAMPLED_ENTRIES // width))]
        values = columns.standardise(values[~np.isnan(values).all(axis=1)])
        narrow = is_narrow(*values.shape)
        predictor = (Mixture if narrow else Factors).fit(values, columns.rounding)
        expected, variance = map_rows(predictor.predict, values)
        calibration = Noise.fit(values, expected, variance, columns)

        deviations = calibration.deviations(expected, variance)
        noise = quantile(deviations, NOISE_SHARE)
        cleaned = _cleaned(values, expected, deviations)
        weights = 1 / np.square((cleaned - expected) / noise).mean(axis=1).clip(min=1)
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

    def predict(self, values: Floats) -> tuple[Floats, Floats]:
        """Each cell's expected value and standard deviation."""
        expected, deviations = self._predict(self.columns.standardise(values))
        return self.columns.restore(expected), self.columns.in_units(deviations)

    def _predict(self, standard: Floats) -> tuple[Floats, Floats]:
        expected, variance = self.predictor.predict(standard)
        return expected, self.calibration.deviations(expected, variance)

    def split(self, values: Floats) -> Split:
        columns, standard = self.columns, self.columns.standardise(values)
        expected, deviations = self._predict(standard)
        cleaned = self.subspace.whiten(_cleaned(standard, expected, deviations))
        coordinates = np.tile(self.offset, (len(values), 1))
        coordinates[:, : len(self.subspace.axes)] += cleaned @ self.subspace.axes.T
        expected = columns.restore(expected)
        return Split(coordinates, expected, (values - expected) / columns.in_units(deviations))


@dataclass(frozen=True)
class ColumnScaled:
    """One level of noise, once each column is divided by its own. It serves complex tables."""

    model: UniformModel
    scales: Floats

    @property
    def basis(self) -> Array:
        return self.model.basis * self.scales

    @property
    def noise(self) -> float:
        return self.model.noise * float(np.median(self.scales))

    def split(self, values: Array) -> Split:
        coordinates, expected, scores = self.model.split(values / self.scales)
        return Split(coordinates, expected * self.scales, scores)


def complex_noise(values: Array) -> Floats:
    """Each column's, from a model of the real and the imaginary parts side by side."""
    values = values[sample(len(values), SAMPLED_ROWS)]
    parts = np.where(np.tile(np.isnan(values), 2), np.nan, np.hstack([values.real, values.imag]))
    _, deviations = map_rows(TableModel.fit(parts).predict, parts)
    noise = np.hypot(*quantile(deviations, 0.5).reshape(2, -1))
    # A constant column has no noise. On the scale of its rounding, it would drown the others.
    found: Floats = np.maximum(noise, FINEST_NOISE * quantile(np.abs(values), 0.5))
    return found


@dataclass(frozen=True)
class RowScaled:
    """A model of rows that are each in a unit of their own: the columns of a wide table."""

    model: TableModel
    basis: Floats
    noise: float

    @classmethod
    def fit(cls, values: Floats) -> Self:
        scales = _row_scales(values)
        model = TableModel.fit(values / scales)
        return cls(model, model.basis, model.noise * float(np.median(scales)))

    def split(self, values: Floats) -> Split:
        scales = _row_scales(values)
        coordinates, expected, scores = self.model.split(values / scales)
        return Split(coordinates * scales, expected * scales, scores)


@dataclass(frozen=True)
class Completed:
    """A model of a stored matrix, whose whole lines may be missing.

    As in memory, such a row of X is expected to be the median row, and such a column stays empty.
    """

    model: Model
    typical: Array
    """The median of the rows that the model has seen, and NaN in the columns that it has not."""
    transposed: bool

    @property
    def basis(self) -> Array:
        return self.model.basis

    @property
    def noise(self) -> float:
        return self.model.noise

    def split(self, values: Array) -> Split:
        coordinates, expected, scores = self.model.split(values)
        unseen, empty = np.isnan(self.typical), np.isnan(values).all(axis=1)
        if unseen.any():
            others = median(expected[:, ~unseen].T)[:, None]
            expected[:, unseen], scores[:, unseen] = others if self.transposed else np.nan, np.nan
        expected[empty] = np.nan if self.transposed else self.typical
        return Split(coordinates, expected, scores)


def _row_scales(values: Floats) -> Floats:
    centre, scale = centre_and_scale(values.T)
    return np.where(scale > 0, scale, np.where(centre == 0, 1, np.abs(centre)))[:, None]


def is_narrow(height: int, width: int) -> bool:
    """Whether to fit a whole covariance, whose cost for each row grows as the width squared.

    Factors need many columns. With few, a shrunk covariance is better even if the rows are fewer.
    """
    return width <= min(FEW_COLUMNS, 2 * height) or width <= min(MOST_COLUMNS, height / 2)


def _cleaned(values: Floats, expected: Floats, deviations: Floats) -> Floats:
    return np.where(np.abs(values - expected) < OUTLIER_SIGMAS * deviations, values, expected)
