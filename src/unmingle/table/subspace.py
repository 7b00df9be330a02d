"""The principal components of a clean table that rise above its noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unmingle.solvers.automatic import hard_threshold
from unmingle.solvers.robust import Floats, principal_axes


@dataclass(frozen=True)
class Subspace:
    centre: Floats
    noise: Floats
    """Each column's standard deviation, which is the unit of the rest."""
    axes: Floats
    """(rank, columns), orthonormal."""
    variances: Floats
    """Along each axis."""

    @classmethod
    def fit(cls, cleaned: Floats, noise: Floats, weights: Floats, most: int) -> Self:
        """Each row has a weight of at most 1. The rank is at most `most`."""
        centre = weights @ cleaned / weights.sum()
        values, axes = principal_axes((cleaned - centre) / noise * np.sqrt(weights)[:, None], most)
        above = values > hard_threshold(cleaned.shape)
        return cls(centre, noise, axes[above], values[above] ** 2 / weights.sum())

    def whiten(self, values: Floats) -> Floats:
        return (values - self.centre) / self.noise

    def rows(self, coordinates: Floats) -> Floats:
        return self.centre + coordinates @ (self.axes * self.noise)
