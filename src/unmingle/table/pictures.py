"""Recognise pictures that have been flattened into the rows or the columns of a matrix.

They are a stack, and want its one noise level: with one for each pixel, what often moves would pass
for noise. In a flattened picture, the value one width further on is the pixel below. So it is much
closer than that half a width on, and, unlike in a seasonal series, than those many widths on.
"""

from functools import partial

import numpy as np

from unmingle.containers import Container
from unmingle.prox import Array
from unmingle.solvers.blocks import take
from unmingle.solvers.problem import MAX_MAGNITUDE
from unmingle.solvers.robust import Floats, median, sample

FEWEST_PIXELS = 400
TESTED_FRAMES, TESTED_PIXELS, TESTED_PAIRS = 15, 2**17, 2**11
ASPECTS = 1 / 8, 12  # Width over height, where three colours may count in either.
DIP, DECAY = 0.75, 0.8  # The difference at one width, over that at half of one and at many.
HOURS = 24  # A width that is a multiple of it may be that of whole days of weather.
EDGE = 1.3  # Times the usual difference between neighbours.
WEEK = 7  # So many widths are tried, since days are most like those whole weeks away.
STEADY = 0.15  # The median change, as a share, in the brightness of frames that are on one scale.


def is_stack(container: Container) -> bool:
    """Whether these are frames, flattened or not. Only a little of them is read."""
    values = container.values
    if values.ndim > 2:
        return True
    # As columns, the pictures may be the bands of one image, each in a unit of its own.
    return _are_pictures(values, steady=False) or _are_pictures(values.T, steady=True)


def _are_pictures(matrix: Array, *, steady: bool) -> bool:
    """Whether the rows are pictures, and if `steady`, of about the same brightness."""
    count, pixels = matrix.shape
    if pixels < FEWEST_PIXELS:
        return False
    start, length = max(0, pixels - TESTED_PIXELS) // 2, min(pixels, TESTED_PIXELS)
    frames = matrix[:: -(-count // TESTED_FRAMES), start : start + length]
    if steady:
        some = _read(frames[:, sample(length, TESTED_PAIRS).tolist()])
        levels = np.nansum(some, axis=1) / (~np.isnan(some)).sum(axis=1).clip(min=1)
        if not median(np.abs(levels - median(levels))) < STEADY * median(levels):
            return False
    narrowest, widest = (int(np.sqrt(pixels * aspect)) for aspect in ASPECTS)
    widths = [n for n in range(narrowest, min(widest, length // 4) + 1) if pixels % n == 0]
    picture = median(_read(frames))
    difference = partial(_difference, picture)
    width = min(widths, key=difference, default=0)
    if not difference(width) < DIP * difference(width // 2):
        return False
    if width % HOURS == 0 and not _has_edges(picture[-start % width :], width):
        return False
    height = len(picture) // width  # Three times the picture's, if its colours follow in turn.
    many = range(max(2, height // 6), height)[:WEEK]
    return difference(width) < DECAY * min(difference(rows * width) for rows in many)


def _has_edges(picture: Floats, width: int) -> bool:
    """Whether the values jump where one line ends and the next begins, as days do not."""
    lag = min(1, 3, key=partial(_difference, picture))  # The next pixel, in grey or in colour.
    starts = np.arange(width, len(picture), width)
    return _mean_size(picture[starts] - picture[starts - lag]) > EDGE * _difference(picture, lag)


def _read(frames: Array) -> Floats:
    """X is not checked yet, and may hold anything where it is masked."""
    (stored,) = take(slice(None), frames)
    values: Floats = (np.abs(stored) if np.iscomplexobj(stored) else stored).astype(float)
    values[np.abs(values) > MAX_MAGNITUDE] = np.nan
    return values


def _difference(values: Floats, lag: int) -> float:
    """The mean one between values that are `lag` apart."""
    first = np.random.default_rng(0).integers(len(values) - lag, size=TESTED_PAIRS)
    return _mean_size(values[first + lag] - values[first])


def _mean_size(values: Floats) -> float:
    return float(np.nansum(np.abs(values)) / max(np.count_nonzero(~np.isnan(values)), 1))
