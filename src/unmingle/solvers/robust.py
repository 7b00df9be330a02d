"""Robust statistics of the columns of a NumPy matrix, in which NaN marks a gap."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]

TAIL = 0.9  # The quantile that gives a column's scale. The MAD understates that of a skewed one.
GROSS = 20.0  # Deviations, by the bulk of a column, beyond which a cell has no say in its scale.
BULK = 0.75  # The share of a column that is taken to be free of gross errors.


def quantile(values: Floats, share: float) -> Floats:
    """Of each column, or 0 for an empty one. `np.nanquantile` would loop over them in Python."""
    ordered = np.sort(values, axis=0)
    position = share * (np.count_nonzero(~np.isnan(values), axis=0) - 1).clip(min=0)
    below, above = (
        np.take_along_axis(ordered, index.astype(int)[None], axis=0)[0]
        for index in (np.floor(position), np.ceil(position))
    )
    found: Floats = np.nan_to_num(below + position % 1 * (above - below))
    return found


def median(values: Floats) -> Floats:
    """Along the first axis, or NaN where that has nothing else."""
    found = quantile(values.reshape(len(values), -1), 0.5).reshape(values.shape[1:])
    return np.where(np.isnan(values).all(axis=0), np.nan, found)


def varying(values: Floats) -> Mask:
    """Which columns have two different values."""
    highest = np.fmax.reduce(values)
    found: Mask = (highest != np.fmin.reduce(values)) & ~np.isnan(highest)
    return found


def deviation(residuals: Floats, share: float = 0.5) -> Floats:
    """Each column's standard deviation about zero, from this quantile of its magnitudes."""
    found: Floats = quantile(np.abs(residuals), share) / scipy.special.ndtri((1 + share) / 2)
    return found


def centre_and_scale(values: Floats) -> tuple[Floats, Floats]:
    """Each column's median, and a standard deviation that is zero only if it is constant."""
    centre = quantile(values, 0.5)
    sizes = np.abs(values - centre)
    bulk = deviation(sizes, BULK)
    # In a column that is nearly all one value, only the other cells can give a scale.
    others = np.where(sizes > 0, sizes, np.nan)
    typical = np.where(bulk > 0, 0, quantile(others, 0.5))
    least = np.maximum(deviation(sizes), typical * np.sqrt((sizes > 0).mean(axis=0)))
    scale = np.maximum(bulk, typical)
    for _ in range(2):  # The scale grows along a tail, but not across the gap before a fill value.
        scale = np.maximum(deviation(np.where(sizes > GROSS * scale, np.nan, sizes), TAIL), least)
    return centre, scale


def sample(count: int, most: int) -> NDArray[np.intp]:
    """At most `most` of `count` indices, in order. A stride could fall in step with a season."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def principal_axes(matrix: Floats, most: int) -> tuple[Floats, Floats]:
    """At most this many singular values and right singular vectors, by the smaller Gram matrix."""
    wide = matrix.shape[0] < matrix.shape[1]
    squares, vectors = np.linalg.eigh(matrix @ matrix.T if wide else matrix.T @ matrix)
    count = min(most, np.count_nonzero(squares > 1e-15 * squares.max(initial=0)))
    values, vectors = np.sqrt(squares[::-1][:count]), vectors.T[::-1][:count]
    return values, vectors @ matrix / values[:, None] if wide else vectors
