"""Put columns of any units on one scale."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unmingle.solvers.robust import Floats, Mask, centre_and_scale, quantile
from unmingle.table.codes import Codes, without_codes

GROSS = 1e4  # A cell this many deviations from its column's centre would drown the rest of its row.
FEWEST_AMOUNTS = 5  # Fewer values in a column of zeros may well be errors.
ROUNDING = 1e-12  # Of its value: a column that varies less is constant.


@dataclass(frozen=True)
class Columns:
    centre: Floats
    scale: Floats
    """That of a constant column is tiny, so any other value in it is an outlier."""
    varying: Mask
    least: Floats
    """0 in a column that has no negative value, and otherwise minus infinity."""
    rounding: Floats
    """For each standardised column, the variance of rounding to its steps (Sheppard's)."""
    codes: Codes
    """The values that stand for no data. They have no say in the fit, and so are outliers."""

    @classmethod
    def fit(cls, values: Floats, codes: Codes) -> Self:
        values = without_codes(values, codes)
        centre, scale = centre_and_scale(values)
        tiny = ROUNDING * np.abs(centre)
        varying = scale > tiny
        scale = np.where(varying, scale, np.where(tiny > 0, tiny, ROUNDING * (scale.max() or 1.0)))
        least = np.where((values < 0).any(axis=0), -np.inf, 0)
        step = np.maximum(_step(values), _amount(values))
        return cls(centre, scale, varying, least, (step / scale)[varying] ** 2 / 12, codes)

    def standardise(self, values: Floats) -> Floats:
        """The columns that vary, with NaN at gaps, codes and gross errors."""
        values = without_codes(values, self.codes)
        standard = ((values - self.centre) / self.scale)[:, self.varying]
        return np.where(np.abs(standard) < GROSS, standard, np.nan)

    def restore(self, standard: Floats) -> Floats:
        """Expected values in the units of all the columns."""
        return np.maximum(self.centre + self.in_units(standard) * self.varying, self.least)

    def in_units(self, deviations: Floats) -> Floats:
        """Standardised deviations in the units of all the columns."""
        found = np.ones((*deviations.shape[:-1], len(self.scale)))
        found[..., self.varying] = deviations
        return found * self.scale


def _amount(values: Floats) -> Floats:
    """Twice a large value of each column of amounts that is mostly zero; otherwise 0.

    The zeros would make every amount an outlier.
    """
    amounts = np.where(values > 0, values, np.nan)
    positive, zero = (values > 0).sum(axis=0), (values == 0).sum(axis=0)
    inflated = (zero > positive) & (positive >= FEWEST_AMOUNTS) & ~(values < 0).any(axis=0)
    found: Floats = 2 * inflated * quantile(amounts, 0.9)
    return found


def _step(values: Floats) -> Floats:
    """The spacing of each column's values, if most of them are repeats; otherwise 0."""
    ordered = np.sort(values, axis=0)
    repeats = np.where(ordered[1:] == ordered[:-1], ordered[1:], np.nan)
    discrete = 2 * (~np.isnan(repeats)).sum(axis=0) > (~np.isnan(values)).sum(axis=0)
    steps = np.diff(np.sort(repeats, axis=0), axis=0, append=np.nan)
    found: Floats = discrete * quantile(np.where(steps > 0, steps, np.nan), 0.25)
    return found
