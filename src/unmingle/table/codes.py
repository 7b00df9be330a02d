"""Recognise the numbers that stand for no data, such as −999, where they fill much of a column.

A few are outliers like any other. A quarter of a column would pass for a second group of rows.
"""

import numpy as np
from scipy.spatial.distance import cdist

from unmingle.solvers.robust import Floats, Mask, centre_and_scale, sample

Codes = dict[int, list[float]]
"""Those of each column that has any."""

_NINES = [(10**digits - 1) / 10**decimals for digits in range(2, 10) for decimals in range(3)]
CODES = np.array([*(x for x in _NINES if x > 9), 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31])
"""Without their signs: rows of nines, and the ends of the integer types."""
HUGE = 1e20  # From here on, any number may be a fill value, as those of NetCDF and of GIS are.
COMMON = 0.1  # The share of a column from which a code could sway the fit.
FEWEST_VALUES = 10  # Different ones beside the code. With fewer, it may be one price among some.
APART = 3  # Times the usual step between values, by which any other negative code lies below.
CHANCE = 12  # Among n readings a step may be this many interquartile ranges over n, by chance.
DIGIT = 9  # Surveys have codes down to minus this. Any other lies further off than the range.
CLEARANCE = 3  # Times the range of the other values, by which a positive code lies above them.
ABSURD = 100  # The same, from which it is a code whichever rows hold it.
SAMPLED_ROWS, SAMPLED_COLUMNS = 1024, 64  # Enough to show a common code, and the groups of rows.
NEIGHBOURS = 5  # Fewer than the rows that hold a common code in a table of 50.
FAR = 3.0  # Standard deviations. One wrong cell must not part a row from its neighbours.
FORETOLD = 0.5  # Youden's index, halfway from chance to a certain prediction.


def find_codes(values: Floats, context: Floats | None = None) -> Codes:
    """A price of 999 or a load of 99% is no code if the rest of the row foretells it.

    That is `context`, or else the other columns.
    """
    rows = sample(len(values), SAMPLED_ROWS)
    values = values[rows]
    sizes = np.abs(values)
    # In single precision, a code such as 99.9 is not exact.
    suspect = np.isin(sizes.clip(max=HUGE).astype(np.float32), CODES.astype(np.float32))
    suspect |= sizes >= HUGE
    known = ~np.isnan(values)
    least = (COMMON * known.sum(axis=0)).clip(min=1)
    stray = _stray_minima(values, least) & ~suspect
    suspect |= stray
    doubted = suspect.sum(axis=0) >= least
    if not doubted.any():
        return {}
    neighbours = _neighbours(values[:, ~doubted] if context is None else context[rows])
    codes: Codes = {}
    for column in np.flatnonzero(doubted).tolist():
        cells = values[:, column]
        others = cells[known[:, column] & ~suspect[:, column]]
        numbers, counts = np.unique(cells[suspect[:, column]], return_counts=True)
        for number in numbers[counts >= least[column]].tolist():
            foretold = _is_foretold(holding := cells == number, neighbours)
            if _is_code(number, others, foretold) and not (foretold and stray[holding, column][0]):
                codes.setdefault(column, []).append(number)
    return codes


def without_codes(values: Floats, codes: Codes) -> Floats:
    """With NaN in their place."""
    values = values.copy() if codes else values
    for column, numbers in codes.items():
        values[np.isin(values[:, column], numbers), column] = np.nan
    return values


def _stray_minima(values: Floats, least: Floats) -> Mask:
    """The cells of a whole negative number, such as −1 or −200, that many hold and none is near."""
    lowest = np.fmin.reduce(values, axis=0, initial=0)
    stray: Mask = (values == lowest) & (lowest < 0) & (lowest == np.round(lowest))
    stray &= stray.sum(axis=0) >= least
    for column in np.flatnonzero(stray.any(axis=0)).tolist():
        others = values[values[:, column] > lowest[column], column]
        stray[:, column] &= _is_apart(float(lowest[column]), others)
    return stray


def _is_apart(number: float, others: Floats) -> bool:
    """A sensor's floor has readings close above it. A debt or a loss is of the others' size."""
    if len(levels := np.unique(others)) < FEWEST_VALUES:
        return False
    low, first, third, high = np.quantile(others, (0.02, 0.25, 0.75, 0.98))
    gap, step = (
        levels[0] - number,
        max(np.median(np.diff(levels)), CHANCE * (third - first) / len(others)),
    )
    return bool(gap > APART * step and (number >= -DIGIT or gap > high - low))


def _is_code(number: float, others: Floats, is_foretold: bool) -> bool:
    levels = np.unique(others)
    if len(levels) < 2:
        return False
    low, high = np.quantile(others, (0.02, 0.98))
    if number < 0 <= low:
        return True
    is_rating = (np.diff(levels) == 1).all()
    if len(levels) < FEWEST_VALUES and not is_rating:
        return False
    span = max(high - low, is_rating)
    if number < 0:
        return bool(low - number > span)
    return bool(number - high > (ABSURD if is_foretold else CLEARANCE) * span)


def _neighbours(rows: Floats) -> Floats:
    """For each row, weights that average the nearest of the others."""
    rows = rows[:, sample(rows.shape[1], SAMPLED_COLUMNS)]
    centre, scale = centre_and_scale(rows)
    standard = np.nan_to_num((rows - centre) / np.where(scale > 0, scale, 1)).clip(-FAR, FAR)
    distances = cdist(standard, standard) if standard.size else np.zeros((len(rows), len(rows)))
    np.fill_diagonal(distances, np.inf)
    near = distances <= np.sort(distances)[:, :NEIGHBOURS].max(axis=1, keepdims=True)
    weights: Floats = near / near.sum(axis=1, keepdims=True)
    return weights


def _is_foretold(holding: Mask, neighbours: Floats) -> bool:
    """Whether the rows that hold a number are neighbours of one another, and not of the rest."""
    if holding.all():
        return False
    shares = neighbours @ holding
    return bool(shares[holding].mean() - shares[~holding].mean() > FORETOLD)
