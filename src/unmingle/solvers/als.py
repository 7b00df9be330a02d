"""Fit ``L = AB`` to the entries that are not outliers, by reweighted alternating least squares.

Entries within three standard deviations of L have full weight, so L has none of the shrinkage of a
convex solution. Beyond that, the weight falls as the square of the residual. The standard deviation
is measured on the inliers, and so falls as the fit improves.
"""

import math

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers import irls
from unmingle.solvers.irls import INLIER_SIGMAS, RIDGE_SHARE, robust_regression, robust_weights
from unmingle.solvers.linalg import Sums, ThinSVD, adjoint, double, energy, inner, sweep, zeros
from unmingle.solvers.loop import Solution, Step
from unmingle.solvers.problem import Problem
from unmingle.solvers.subspace_iteration import OVERSAMPLING, SubspaceIteration

CLIPPED_VARIANCE = 0.973  # Of a normal distribution that is cut off at three standard deviations.
MIN_INLIER_SHARE = 0.6  # A row with fewer inliers may be in a local minimum, and is refitted.
HIGH_LEVERAGE = 0.9  # Above this, a row or a column may have a component to itself.
NEGLIGIBLE = 0.1  # The fit ends when a step is below this share of L's statistical error.
ROUNDING = 1e-12  # Share of the data's size below which differences mean nothing.


class ReweightedALS:
    def __init__(
        self, problem: Problem, start: ThinSVD, noise: float, tol: float, noiseless: int = 0
    ) -> None:
        """`problem` is tall, and `noiseless` of its entries are constant. `start` may be rough."""
        self._problem, self._tol, self._count = problem, float(tol), problem.count
        self._noiseless = noiseless
        rounding = max(ROUNDING, problem.epsilon) * problem.norm() / math.sqrt(self._count)
        self._floor = max(rounding, problem.least_noise)
        self._least_value = rounding * math.sqrt(self._count)
        self.low_rank, self.noise = start, max(noise, self._floor)
        self._steps, self.stalled = 0, False
        """Whether the noise has stopped falling, so that only fine adjustment is left."""

    def step(self) -> Step:
        problem, old = self._problem, self.low_rank
        xp, (height, width) = array_namespace(old.left), problem.matrix.shape
        ridge = RIDGE_SHARE * (self.noise / old.values) ** 2
        left, trust = zeros(old.left.shape, old.left), irls.precision(old.right)
        spread = self.noise / xp.sqrt(trust)

        def visit(rows: slice) -> Sums:
            block, observed = problem.block(rows)
            squares = xp.abs(block - old.rows(rows)) ** 2
            weights = robust_weights(squares, spread, observed)
            inlying = weights == 1
            counts = xp.sum(inlying, axis=1)
            statistics = inner(squares, double(inlying)), int(counts.sum())

            sizes = width if observed is None else xp.sum(observed, axis=1)
            restart = counts < MIN_INLIER_SHARE * sizes
            if not self.stalled and restart.any():
                values, known = block[restart], None if observed is None else observed[restart]
                scores = robust_regression(
                    values, known, old.right, height * ridge, self.noise, trust
                )
                fit = scores @ old.right
                weights[restart] = robust_weights(xp.abs(values - fit) ** 2, spread, known)

            weighted = weights * block
            gram, moments = irls.normal_equations(weights, weighted, old.right)
            left[rows] = found = irls.solve_rows(gram, moments, height * ridge) / old.values
            return *irls.normal_equations(weights.T, weighted.T, found.T), *statistics

        gram, moments, squares, inliers = sweep(problem.matrix, visit)
        new = ThinSVD.of_product(left, irls.solve_rows(gram, moments, width * ridge).T)
        self.low_rank = new.above(self._least_value)

        freedom = old.rank * (height + width - old.rank)
        inliers = max(inliers - self._noiseless, inliers * (1 - self._noiseless / self._count) / 2)
        spent = freedom * math.sqrt(1 - self._noiseless / self._count)
        noise = math.sqrt(squares / (CLIPPED_VARIANCE * max(inliers - spent, inliers / 10, 1)))
        change = abs(max(noise, self._floor) / self.noise - 1)
        self.noise, self._steps = max(noise, self._floor), self._steps + 1
        self.stalled = self._steps > 3 and change < 0.05
        moved, size = _distance(old, new), math.sqrt(energy(new.values)) or 1.0
        enough = max(self._tol * size, NEGLIGIBLE * self.noise * math.sqrt(freedom))
        return Step(moved / size, change < 0.01 and moved <= enough)

    def residual_singular_value(self) -> float:
        """The largest singular value of the clipped residual, in its standard deviations."""
        problem, limit = self._problem, INLIER_SIGMAS * self.noise
        subspace = SubspaceIteration(problem.matrix)

        def visit(rows: slice) -> Sums:
            residual = self._residual(rows)
            residual *= limit / abs(residual).clip(min=limit)
            return *subspace.accumulate(rows, residual), energy(residual)

        for _ in range(3):
            gram, product, total = sweep(problem.matrix, visit)
            found, directions, _ = subspace.threshold_svd((gram, product), 0.0)
            subspace = SubspaceIteration(problem.matrix, directions[:, :OVERSAMPLING])
        size = max(math.sqrt(total / self._count), self.noise)
        return float(found.values[0]) / size if found.rank else 0.0

    def _residual(self, rows: slice) -> Array:
        block, observed = self._problem.block(rows)
        residual = block - self.low_rank.rows(rows)
        return residual if observed is None else residual * observed

    def drop_outlier_components(self, threshold: float) -> None:
        """Drop a component that only fits the outliers of one row or one column.

        That is the case if its singular value without that line is below `threshold`, and most
        entries of the line are still inliers without the component.
        """
        matrix, observed = self._problem.matrix, self._problem.observed
        if self.low_rank.rank > 1:
            self.low_rank = self._drop_component(self.low_rank, matrix, observed, threshold)
        if self.low_rank.rank > 1:
            across = self.low_rank.transposed(), matrix.T, None if observed is None else observed.T
            self.low_rank = self._drop_component(*across, threshold).transposed()

    def _drop_component(
        self, fit: ThinSVD, matrix: Array, observed: Array | None, threshold: float
    ) -> ThinSVD:
        xp = array_namespace(matrix)
        leverage = xp.sum(xp.abs(fit.left) ** 2, axis=1)
        row = int(xp.argmax(leverage))
        if leverage[row] < HIGH_LEVERAGE:
            return fit
        scores, line = fit.left * fit.values, slice(row, row + 1)
        scores[line] = 0
        rest = ThinSVD.of_product(scores, fit.right)
        if rest.values[-1] > threshold:
            return fit
        rest = rest.truncated(fit.rank - 1)
        values, known = double(matrix[line]), None if observed is None else observed[line]
        scores, ridge = rest.left * rest.values, RIDGE_SHARE * (self.noise / rest.values) ** 2
        scores[line] = robust_regression(values, known, rest.right, ridge, self.noise)
        squares = xp.abs(values - scores[line] @ rest.right) ** 2
        inliers = robust_weights(squares, self.noise, known) == 1
        size = values.shape[1] if known is None else known.sum()
        enough = inliers.sum() > MIN_INLIER_SHARE * size
        return ThinSVD.of_product(scores, rest.right) if enough else fit

    def solution(self) -> Solution:
        problem, xp = self._problem, array_namespace(self._problem.matrix)
        sparse = xp.empty_like(problem.matrix)
        limit = outlier_limit(self._count) * self.noise

        def visit(rows: slice) -> Sums:
            residual = self._residual(rows)
            sparse[rows] = xp.where(xp.abs(residual) > limit, residual, 0)
            return ()

        sweep(problem.matrix, visit)
        return Solution(self.low_rank, sparse, self.noise, transposed=problem.transposed)


def outlier_limit(count: int) -> float:
    """The universal threshold: hardly any of `count` normal deviates will exceed it."""
    return max(INLIER_SIGMAS, math.sqrt(2 * math.log(count)))


def _distance(a: ThinSVD, b: ThinSVD) -> float:
    """‖A − B‖, as the parts within B's row space and outside it, which do not cancel."""
    scaled, overlap = a.values[:, None] * a.right, a.right @ adjoint(b.right)
    within = a.left @ (a.values[:, None] * overlap) - b.left * b.values
    return math.sqrt(energy(within) + energy(scaled - (a.values[:, None] * overlap) @ b.right))
