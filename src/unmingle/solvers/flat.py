"""Lines that hold one value throughout, in a matrix whose other lines vary freely.

Padding, dead sensors and saturated pixels have no noise, so they must not count in measuring it.
Once they are half of the matrix, all the rest would pass for outliers.
"""

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.problem import Problem

FEW = 0.05  # A smaller share of flat lines hardly moves the estimate of the noise.
LEAST_VARYING = 10  # Fewer lines that vary are themselves the outliers.
GLANCE = 4  # Entries of each line that are enough to rule out most matrices.


def informative(problem: Problem) -> Array | None:
    """Which entries are observed and on no flat line; None if that is all of them."""
    matrix, seen = problem.matrix, problem.observed
    columns = _varying_columns(matrix, seen)
    rows = _varying_columns(matrix.T, None if seen is None else seen.T)
    if columns is None and rows is None:
        return seen
    xp = array_namespace(matrix)
    entries = xp.ones_like(matrix, dtype=xp.bool) if seen is None else seen
    entries = entries if columns is None else entries & columns
    return entries if rows is None else entries & rows[:, None]


def _varying_columns(matrix: Array, seen: Array | None) -> Array | None:
    width = matrix.shape[1]
    for rows in (slice(GLANCE), slice(None)):
        block, known = matrix[rows], None if seen is None else seen[rows]
        same, changed = block[1:] == block[:-1], block[1:] != block[:-1]
        if known is not None:
            pairs = known[1:] & known[:-1]
            same, changed = same & pairs, changed & pairs
        if int((~changed.any(0)).sum()) < FEW * width:
            return None
    varying = changed.any(0) | ~same.any(0)
    # Where even the columns that vary mostly repeat themselves, the data has no noise.
    free = changed.sum() > same[:, varying].sum()
    return varying if free and LEAST_VARYING <= int(varying.sum()) < width else None
