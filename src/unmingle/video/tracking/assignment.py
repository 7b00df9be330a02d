"""The best one-to-one pairing, where each row has only a few candidates."""

import numpy as np
import scipy
from numpy.typing import NDArray

from unmingle.cpu import compiled

Indices = NDArray[np.intp]
Gains = NDArray[np.float64]

CANDIDATES = 6  # For each row. In practice no worse one is part of the best pairing.
DENSE = 200 * 200  # Entries of a table up to which the dense solver is the faster.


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
    partners = _partners(row, column, gains[useful][places])
    kept = ~contested
    kept[places] = partners[row] == column
    return rows[kept], columns[kept]


def _partners(row: Indices, column: Indices, gains: Gains) -> Indices:
    """Each row's column. One that is best left alone gets a column that is no candidate of its."""
    height, width = row[-1] + 1, column.max() + 1
    if height * width < DENSE:
        table = np.zeros((height, max(width, height)))
        table[row, column] = gains
        return np.asarray(scipy.optimize.linear_sum_assignment(table, maximize=True)[1])
    alone = np.arange(height)  # Each row has a spare column, and no weight may be 0.
    edges = np.r_[row, alone], np.r_[column, width + alone]
    graph = scipy.sparse.csr_matrix((np.r_[gains, 0 * alone] + 1, edges))
    return np.asarray(
        scipy.sparse.csgraph.min_weight_full_bipartite_matching(graph, maximize=True)[1]
    )


def _renumbered(indices: Indices) -> Indices:
    return np.asarray((np.bincount(indices) > 0).cumsum()[indices] - 1)
