"""Singular value thresholding by warm-started subspace iteration, at one pass over the data.

It takes the place of a full SVD inside a solver, whose matrix A changes slowly. From the previous
right singular vectors V, a pass gathers B = AV and AᴴB. The columns of B are nearly orthogonal, so
their scaled Gram matrix is well conditioned. It keeps small singular values that AᴴA would lose.
"""

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.linalg import Sums, ThinSVD, adjoint, gaussian, zeros

OVERSAMPLING = 10  # Directions followed beyond the rank, to catch singular values as they rise.
MIN_OVERSAMPLING = 3  # Enough while no singular value is near the threshold.


class SubspaceIteration:
    """One step of the iteration. It is given each block of a tall matrix A once."""

    def __init__(self, like: Array, directions: Array | None = None) -> None:
        """`like` has A's shape and dtype. Without `directions`, the start is random."""
        height, width = like.shape
        if directions is None:
            directions = _widen(zeros((width, 0), like), OVERSAMPLING)
        self._directions = directions
        self._projections = zeros((height, directions.shape[1]), directions)

    def accumulate(self, rows: slice, block: Array) -> Sums:
        """Take in some rows of A. The caller sums the results, for `threshold_svd`."""
        self._projections[rows] = projection = block @ self._directions
        return adjoint(projection) @ projection, adjoint(projection) @ block

    def threshold_svd(self, products: Sums, threshold: float) -> tuple[ThinSVD, Array, bool]:
        """Threshold the singular values of A.

        Also returns the directions for the next step, and whether enough of them lay below the
        threshold to be sure that no singular value was missed.
        """
        gram, product = products
        xp = array_namespace(gram)
        lengths = xp.sqrt(xp.abs(xp.linalg.diagonal(gram)))
        scale = 1 / xp.where(lengths > 0, lengths, 1)
        squares, axes = xp.linalg.eigh(gram * scale * scale[:, None])
        independent = squares > 1e-12
        basis = scale[:, None] * axes * (independent / xp.sqrt(xp.where(independent, squares, 1)))
        # The columns of B @ basis are orthonormal, and this is the SVD of A projected onto them.
        v, values, uh = xp.linalg.svd(adjoint(product) @ basis, full_matrices=False)

        rank = int((values > threshold).sum())
        left = self._projections @ (basis @ adjoint(uh[:rank]))
        factors = ThinSVD(left, values[:rank] - threshold, adjoint(v[:, :rank]))
        return factors, *next_directions(v, values, rank, threshold)


def next_directions(v: Array, values: Array, rank: int, threshold: float) -> tuple[Array, bool]:
    """The directions to follow from the singular vectors `v`, and whether those were enough."""
    width, followed = v.shape
    complete = followed == width or rank + MIN_OVERSAMPLING <= followed
    near = values[min(rank, followed - 1)] > threshold / 2
    spare = OVERSAMPLING if near else MIN_OVERSAMPLING
    wanted = rank + max(spare, rank // 5) if complete else 2 * rank + OVERSAMPLING
    wanted += -wanted % 4  # Matrix products take columns four at a time.
    return _widen(v[:, :wanted], wanted), complete


def _widen(directions: Array, count: int) -> Array:
    """Add random directions, orthogonal to the others, until there are `count`."""
    xp, (width, present) = array_namespace(directions), directions.shape
    if min(count, width) <= present:
        return directions
    fresh = gaussian((width, min(count, width) - present), directions)
    return xp.linalg.qr(xp.concat([directions, fresh], axis=1))[0]
