"""Recognise the numbers that stand for no data, such as −999, where they fill much of a column.

A few are outliers like any other. A quarter of a column would pass for a second group of rows.
"""

import numpy as np

from unmingle.solvers.robust import Floats

_NINES = [(10**digits - 1) / 10**decimals for digits in range(2, 10) for decimals in range(3)]
CODES = np.array([*(x for x in _NINES if x > 9), 2**15 - 1, 2**15, 2**16 - 1, 2**31 - 1, 2**31])
"""Without their signs: rows of nines, and the ends of the integer types."""
HUGE = 1e20  # From here on, any number may be a fill value, as those of NetCDF and of GIS are.
COMMON = 0.1  # The share of a column from which a code could sway the fit.
FEWEST_VALUES = 10  # Different ones beside the code. With fewer, it may be one price among some.
CLEARANCE = 3  # Times the range of the other values, by which a positive code lies above them.


def find_codes(values: Floats) -> Floats:
    """(2, columns): each column's lowest and highest value if that is a code, and otherwise NaN."""
    ends = np.array([np.fmin.reduce(values), np.fmax.reduce(values)])
    sizes = np.abs(ends)
    # In single precision, a code such as 99.9 is not exact.
    usual = np.isin(sizes.clip(max=HUGE).astype(np.float32), CODES.astype(np.float32))
    codes = np.full(ends.shape, np.nan)
    for end, column in np.argwhere(usual | (sizes >= HUGE)):
        cells, code = values[:, column], ends[end, column]
        cells = cells[~np.isnan(cells)]
        others = cells[~np.isin(cells, ends[:, column])]
        if np.mean(cells == code) >= COMMON and _stands_apart(code, others):
            codes[end, column] = code
    return codes


def without_codes(values: Floats, codes: Floats) -> Floats:
    """With NaN in their place."""
    if np.isnan(codes).all():
        return values
    return np.where((values == codes[0]) | (values == codes[1]), np.nan, values)


def _stands_apart(code: float, others: Floats) -> bool:
    if len(np.unique(others)) < FEWEST_VALUES:
        return False
    low, high = np.quantile(others, (0.02, 0.98))
    if code < 0:
        return bool(low >= 0 or low - code > high - low)
    return bool(code - high > CLEARANCE * (high - low))
