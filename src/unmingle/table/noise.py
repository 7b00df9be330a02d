"""Calibrate predicted variances: for each column's tails, and for growth with its level."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unmingle.solvers.robust import Floats, deviation, quantile
from unmingle.table.columns import Columns

TAIL = 0.93  # The quantile of a column's residuals that is matched to a normal distribution's.
GROSS = 20.0  # Standard deviations beyond which a residual has no say in that.
PRIOR_CELLS = 20  # The weight of the whole table's tails in those of a column.
LEVEL_OFFSET = 0.1  # Of a column's mean: noise does not vanish where the level does.
EXPONENT_SPREAD = 0.2  # How far a column's exponent is expected to lie from the table's.
LOG_VARIANCE = np.pi**2 / 8  # Of the logarithm of a normal deviate's magnitude.


@dataclass(frozen=True)
class Noise:
    """A cell's standard deviation is the predicted one, times ``gain * level ** exponent``.

    The exponent is ½ for counts and 1 for errors in proportion, less what the prediction has
    followed by itself. It is 0 in a column that has negative values.
    """

    zero: Floats
    """Where zero lies in each standardised column."""
    unit: Floats
    """Of the level."""
    exponent: Floats
    gain: Floats
    least: Floats

    @classmethod
    def fit(cls, values: Floats, expected: Floats, variance: Floats, columns: Columns) -> Self:
        """The three matrices are standardised."""
        scores = (values - expected) / np.sqrt(variance)
        zero = (-columns.centre / columns.scale)[columns.varying]
        unit = (expected - zero).clip(min=0).mean(axis=0)
        positive = (quantile(values, 1 - TAIL) >= zero) & (unit > 0)
        unit[~positive] = 1
        level = _level(expected - zero, unit)
        counted = positive & (np.abs(scores) < GROSS) & (scores != 0)
        sizes = np.where(counted, np.abs(scores), 1)
        exponent = positive * _slopes(np.log(level), np.log(sizes), counted)
        scores /= level**exponent
        scores[np.abs(scores) > GROSS] = np.nan
        gain, cells = deviation(scores, TAIL), np.count_nonzero(~np.isnan(scores), axis=0)
        gain = (cells * gain + PRIOR_CELLS * np.median(gain)) / (cells + PRIOR_CELLS)
        return cls(zero, unit, exponent, gain.clip(min=1), np.sqrt(columns.rounding))

    def deviations(self, expected: Floats, variance: Floats) -> Floats:
        growth = _level(expected - self.zero, self.unit) ** self.exponent
        found: Floats = np.maximum(np.sqrt(variance) * self.gain * growth, self.least)
        return found


def _level(expected: Floats, unit: Floats) -> Floats:
    level: Floats = (expected.clip(min=0) / unit + LEVEL_OFFSET) / (1 + LEVEL_OFFSET)
    return level


def _slopes(x: Floats, y: Floats, counted: Floats) -> Floats:
    """Of y on x in each column, shrunk towards the slope of all the columns together."""
    x = (x - (x * counted).sum(axis=0) / counted.sum(axis=0).clip(min=1)) * counted
    products, squares = (x * y).sum(axis=0), (x * x).sum(axis=0)
    prior = LOG_VARIANCE / EXPONENT_SPREAD**2
    common = products.sum() / (squares.sum() + prior)
    slopes: Floats = ((products + prior * common) / (squares + prior)).clip(0, 1)
    return slopes
