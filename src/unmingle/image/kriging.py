"""The prediction of a pixel in texture: local kriging, with weights fitted by least squares.

In a stationary field the best weights are the same for opposite neighbours. So there are only 14,
and the samples within a few pixels suffice to fit them. They correct the biharmonic prediction, and
a ridge shrinks them towards it.
"""

from functools import cache
from itertools import product

import numpy as np

from unmingle.cpu import compiled
from unmingle.image import biharmonic
from unmingle.image.samples import Floats, Indices

RADIUS = 3  # Pixels to the farthest neighbour.
CELL = 6  # Pixels along a cell, for which one set of weights is fitted.
NEAR, WIDE = 2.8, 16  # Pixels, the standard deviations of two windows over which cells are pooled.
WIDE_WEIGHT = 0.05  # The wide window only steadies the fit.
RIDGE = 0.08  # A share of the biharmonic prediction's squared error, for each squared pixel away.

OFFSETS: Indices = np.array(
    [
        (dy, dx)
        for dy, dx in product(range(-RADIUS, RADIUS + 1), repeat=2)
        if (dy, dx) > (0, 0) and dy**2 + dx**2 <= RADIUS**2
    ]
)
"""One of each two opposite neighbours."""


def predict(image: Floats, confidence: Floats) -> Floats:
    """Predict each sample of a (channels, H, W) image.

    The weights are fitted to the mean of the channels, each error scaled by its `confidence`.
    """
    _, height, width = image.shape
    padded = np.pad(image, ((0, 0), (RADIUS, RADIUS), (RADIUS, RADIUS)), "reflect")
    mean, terms = biharmonic.predict(image), len(OFFSETS) + 1
    moments = np.zeros(
        (terms * (terms + 1) // 2, -(-height // CELL), -(-width // CELL)), np.float32
    )
    _add_moments(padded.mean(axis=0), mean.mean(axis=0), confidence, OFFSETS, moments)

    pooled = np.zeros_like(moments)
    for sigma, weight in (NEAR, 1), (WIDE, WIDE_WEIGHT):
        rows, columns = (_pooling(cells, sigma / CELL) for cells in moments.shape[1:])
        window = rows @ moments @ columns
        pooled += window * (weight / (window[-1] + 1))
    ridges = (RIDGE * np.square(OFFSETS).sum(axis=1)).astype(np.float32)
    weights = _solve(pooled.reshape(len(pooled), -1), ridges).reshape(
        len(OFFSETS), *moments.shape[1:]
    )
    _add_prediction(padded, weights @ _interpolation(width), _interpolation(height), OFFSETS, mean)
    return mean


@cache
def _pooling(cells: int, sigma: float) -> Floats:
    distances = np.subtract.outer(np.arange(cells), np.arange(cells)) / sigma
    return np.asarray(np.exp(-(distances**2) / 2) * (np.abs(distances) < 4), np.float32)


@cache
def _interpolation(length: int) -> Floats:
    """(cells, pixels): the share of each cell in a linear interpolation between their centres."""
    cells = -(-length // CELL)
    places = ((np.arange(length) + 0.5) / CELL - 0.5).clip(0, cells - 1)
    return np.asarray((1 - np.abs(places - np.arange(cells)[:, None])).clip(0), np.float32)


@compiled
def _fill_terms(plane: Floats, base: Floats, y: int, offsets: Indices, terms: Floats) -> None:
    """For a row of pixels, the sum of each two opposite neighbours, relative to `base`."""
    for k in range(len(offsets)):
        dy, dx = offsets[k, 0], offsets[k, 1]
        ahead, behind = plane[y + RADIUS + dy, RADIUS + dx :], plane[y + RADIUS - dy, RADIUS - dx :]
        for x in range(len(base)):
            terms[k, x] = ahead[x] + behind[x] - (base[x] + base[x])


@compiled
def _add_moments(
    padded: Floats, base: Floats, confidence: Floats, offsets: Indices, moments: Floats
) -> None:
    """Sum the products of the terms in each cell: a lower triangle, with the target last."""
    height, width = base.shape
    terms = np.empty((len(offsets) + 1, width), np.float32)
    columns = np.empty((len(moments), CELL * moments.shape[2]), np.float32)
    for cell_row in range(moments.shape[1]):
        columns[:] = 0
        for y in range(CELL * cell_row, min(CELL * (cell_row + 1), height)):
            _fill_terms(padded, base[y], y, offsets, terms)
            own = padded[y + RADIUS, RADIUS:]
            for x in range(width):
                terms[-1, x] = own[x] - base[y, x]
            for j in range(len(terms)):
                for x in range(width):
                    terms[j, x] *= confidence[y, x]
                for k in range(j + 1):
                    sums, first, second = columns[j * (j + 1) // 2 + k], terms[j], terms[k]
                    for x in range(width):
                        sums[x] += first[x] * second[x]
        for pair in range(len(moments)):
            for cell in range(moments.shape[2]):
                total = np.float32(0)
                for x in range(CELL):
                    total += columns[pair, CELL * cell + x]
                moments[pair, cell_row, cell] = total


@compiled
def _solve(moments: Floats, ridges: Floats) -> Floats:
    """Solve the normal equations of all cells at once by an LDLᵀ factorisation, in place."""
    size, cells = len(ridges), moments.shape[1]
    gain = np.empty(cells, np.float32)
    for j in range(size):
        pivot = moments[j * (j + 3) // 2]
        for n in range(cells):  # Rounding can make it negative.
            pivot[n] = max(pivot[n], np.float32(0)) + ridges[j]
        for i in range(size, j, -1):
            row = i * (i + 1) // 2
            for n in range(cells):
                gain[n] = moments[row + j, n] / pivot[n]
            for k in range(j + 1, i + 1):
                entry, above = moments[row + k], moments[k * (k + 1) // 2 + j]
                for n in range(cells):
                    entry[n] -= gain[n] * above[n]
            for n in range(cells):
                moments[row + j, n] = gain[n]
    weights = moments[-size - 1 : -1]
    for j in range(size - 1, 0, -1):
        for k in range(j):
            entry, known, factor = weights[k], weights[j], moments[j * (j + 1) // 2 + k]
            for n in range(cells):
                entry[n] -= factor[n] * known[n]
    return weights


@compiled
def _add_prediction(
    padded: Floats, weights: Floats, shares: Floats, offsets: Indices, mean: Floats
) -> None:
    """`weights` is (terms, rows of cells, W), and `shares` blends those rows for each y."""
    channels, height, width = mean.shape
    terms = np.empty((len(offsets), width), np.float32)
    blended = np.empty_like(terms)
    for y in range(height):
        upper = max((2 * y + 1 - CELL) // (2 * CELL), 0)
        lower, share = min(upper + 1, len(shares) - 1), shares[upper, y]
        for k in range(len(offsets)):
            above, below = weights[k, upper], weights[k, lower]
            for x in range(width):
                blended[k, x] = below[x] + share * (above[x] - below[x])
        for c in range(channels):
            row = mean[c, y]
            _fill_terms(padded[c], row, y, offsets, terms)
            for k in range(len(offsets)):
                for x in range(width):
                    row[x] += blended[k, x] * terms[k, x]
