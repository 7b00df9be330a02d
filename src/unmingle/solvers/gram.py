"""Singular value thresholding of a tall matrix A from the eigenvectors of its Gram matrix AᴴA.

At a high rank this takes a third of the work of subspace iteration. It squares the condition
number, so it serves only while the threshold is well above the singular values that it loses.
"""

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.linalg import Sums, ThinSVD, adjoint, zeros
from unmingle.solvers.subspace_iteration import next_directions

MIN_SHARE = 0.2  # Of all directions. Fewer are cheaper to follow by subspace iteration.
MIN_THRESHOLD = 1e-6  # Of the largest singular value. A value this small keeps four digits.


def suits_gram(directions: Array, relative_threshold: float) -> bool:
    width, followed = directions.shape
    return bool(followed >= MIN_SHARE * width and relative_threshold > MIN_THRESHOLD)


class GramSVD:
    """It is used like `SubspaceIteration`, but may take in one matrix after another."""

    def __init__(self, like: Array) -> None:
        self._matrix, self._xp = zeros(like.shape, like), array_namespace(like)

    def accumulate(self, rows: slice, block: Array) -> Sums:
        self._matrix[rows] = block
        return (adjoint(block) @ block,)

    def threshold_svd(self, products: Sums, threshold: float) -> tuple[ThinSVD, Array, bool]:
        negated, v = self._xp.linalg.eigh(-products[0])  # So that the largest comes first.
        values = abs(negated) ** 0.5
        rank = int((negated < -(threshold**2)).sum())
        kept, axes = values[:rank], v[:, :rank]
        factors = ThinSVD(self._matrix @ (axes / kept), kept - threshold, adjoint(axes))
        return factors, *next_directions(v, values, rank, threshold)
