"""The leading singular triplets of a matrix that changes slowly, at one pass over it each time.

Each pass is a step of subspace iteration from the previous right singular vectors V. It gathers
B = AV and AᴴB. The columns of B are then nearly orthogonal, so after scaling their Gram matrix is
well conditioned, and small singular values survive that the Gram matrix of A itself would lose.
"""

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.algebra import Factors, adjoint, gaussian, zeros
from unmingle.solvers.blocks import Sums

SPARE = 10  # Directions followed beyond the rank, to catch singular values as they rise.
FEWEST_SPARE = 3  # Enough while none is near the threshold; with fewer, one may have been missed.


class Sketch:
    """Shown every block of a tall matrix A once, it gives A's singular triplets."""

    def __init__(self, height: int, directions: Array) -> None:
        self._directions = directions
        self._images = zeros((height, directions.shape[1]), directions)

    @staticmethod
    def first(matrix: Array) -> "Sketch":
        height, width = matrix.shape
        return Sketch(height, _widen(zeros((width, 0), matrix), SPARE))

    def see(self, rows: slice, block: Array) -> Sums:
        """Take in some rows of A. The caller adds up what this returns, for `shrink`."""
        self._images[rows] = images = block @ self._directions
        return adjoint(images) @ images, adjoint(images) @ block

    def shrink(self, seen: Sums, threshold: float) -> tuple[Factors, Array, bool]:
        """Threshold the singular values of A.

        Also returns the directions for the next sketch, and whether enough were spare to be
        sure that no singular value was missed.
        """
        gram, product = seen
        xp = array_namespace(gram)
        lengths = xp.sqrt(xp.abs(xp.linalg.diagonal(gram)))
        scale = 1 / xp.where(lengths > 0, lengths, 1)
        squares, axes = xp.linalg.eigh(gram * scale * scale[:, None])
        independent = squares > 1e-12
        basis = scale[:, None] * axes * (independent / xp.sqrt(xp.where(independent, squares, 1)))
        # The columns of B @ basis are orthonormal, and this is the SVD of A projected onto them.
        v, values, uh = xp.linalg.svd(adjoint(product) @ basis, full_matrices=False)

        rank = int((values > threshold).sum())
        left = self._images @ (basis @ adjoint(uh[:rank]))
        width, followed = v.shape
        complete = followed == width or rank + FEWEST_SPARE <= followed
        spare = SPARE if values[min(rank, followed - 1)] > threshold / 2 else FEWEST_SPARE
        wanted = rank + max(spare, rank // 5) if complete else 2 * rank + SPARE
        wanted += -wanted % 4  # Matrix products take columns four at a time.
        factors = Factors(left, values[:rank] - threshold, adjoint(v[:, :rank]))
        return factors, _widen(v[:, :wanted], wanted), complete


def _widen(directions: Array, count: int) -> Array:
    """Add random directions, orthogonal to the others, until there are `count`."""
    xp, (width, present) = array_namespace(directions), directions.shape
    if min(count, width) <= present:
        return directions
    fresh = gaussian((width, min(count, width) - present), directions)
    return xp.linalg.qr(xp.concat([directions, fresh], axis=1))[0]
