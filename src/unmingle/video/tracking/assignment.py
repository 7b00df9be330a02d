"""The best one-to-one pairing, where each row has only a few candidates."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linear_sum_assignment

from unmingle.cpu import compiled

Indices = NDArray[np.intp]
Gains = NDArray[np.float64]

CANDIDATES = (
    6  # For each row. A worse one than these is never part of the best pairing in practice.
)


def no_candidates(rows: int) -> tuple[Indices, Gains]:
    """Tables of columns, and of what each row gains by them."""
    return np.zeros((rows, CANDIDATES), np.intp), np.zeros((rows, CANDIDATES))


@compiled
def offer(columns: Indices, gains: Gains, row: int, column: int, gain: float) -> None:
    """Put a candidate in place of the row's worst, if it is better."""
    worst = 0
    for place in range(CANDIDATES):
        if gains[row, place] < gains[row, worst]:
            worst = place
    if gain > gains[row, worst]:
        columns[row, worst], gains[row, worst] = column, gain


def assign(candidates: Indices, gains: Gains) -> tuple[Indices, Indices]:
    """The rows and columns of the pairs with the greatest total gain."""
    useful = gains > 0
    rows, columns = useful.nonzero()[0], candidates[useful]
    contested = np.bincount(rows)[rows] + np.bincount(columns)[columns] > 2
    if not len(places := contested.nonzero()[0]):
        return rows, columns
    row, column = _renumbered(rows[places]), _renumbered(columns[places])
    table = np.zeros((row[-1] + 1, column.max() + 1))
    table[row, column] = gains[useful][places]
    partners = np.full(len(table), -1)
    paired_rows, paired_columns = linear_sum_assignment(table, maximize=True)
    partners[paired_rows] = paired_columns
    kept = ~contested
    kept[places] = partners[row] == column
    return rows[kept], columns[kept]


def _renumbered(indices: Indices) -> Indices:
    return np.asarray((np.bincount(indices) > 0).cumsum()[indices] - 1)
