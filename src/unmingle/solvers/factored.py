"""Fit ``L = AB`` to the entries that are not outliers, by alternating least squares.

Entries within three standard deviations of L count in full, so L has none of the shrinkage of a
convex solution. Beyond that their weight falls as the square of the residual. The standard
deviation is itself measured on the entries that count, and so falls as the fit improves.
"""

import math

from array_api_compat import array_namespace

from unmingle.prox import Array
from unmingle.solvers.algebra import Factors, adjoint, double, energy, inner, zeros
from unmingle.solvers.blocks import Sums, sweep
from unmingle.solvers.loop import Solution, Step
from unmingle.solvers.problem import Problem
from unmingle.solvers.rows import (
    INLYING,
    PRIOR,
    fit_rows,
    normal_equations,
    robust_weights,
    solve_rows,
)
from unmingle.solvers.subspace import SPARE, Sketch

CLIPPED_VARIANCE = 0.973  # Of a normal distribution that is cut off at three standard deviations.
LOST = 0.6  # A row with a smaller share of inliers may be in a local minimum, and starts afresh.
ALONE = 0.9  # Leverage above which a row or a column may have a component to itself.
NEGLIGIBLE = 0.1  # A step this small against L's own statistical error ends the fit.
ROUNDING = 1e-12  # Share of the data's size below which differences mean nothing.


class Factored:
    def __init__(
        self, problem: Problem, start: Factors, noise: float, tol: float, flat: int = 0
    ) -> None:
        """`problem` is tall; `start` and `noise` need only be rough. `flat` entries have none."""
        self._problem, self._tol, self._count = problem, float(tol), problem.count
        self._flat = flat
        self._floor = max(ROUNDING, problem.epsilon) * problem.norm() / math.sqrt(self._count)
        self.low_rank, self.noise = start, max(noise, self._floor)
        self._steps, self.stalled = 0, False
        """Whether the noise has stopped falling, so that only fine adjustment is left."""

    def step(self) -> Step:
        problem, old = self._problem, self.low_rank
        xp, (height, width) = array_namespace(old.left), problem.matrix.shape
        ridge = PRIOR * (self.noise / old.values) ** 2
        left = zeros(old.left.shape, old.left)

        def visit(rows: slice) -> Sums:
            block, seen = problem.block(rows)
            squares = xp.abs(block - old.rows(rows)) ** 2
            weights = robust_weights(squares, self.noise, seen)
            inlying = weights == 1
            counts = xp.sum(inlying, axis=1)
            statistics = inner(squares, double(inlying)), int(counts.sum())

            lost = counts < LOST * (width if seen is None else xp.sum(seen, axis=1))
            if not self.stalled and lost.any():
                values, known = block[lost], None if seen is None else seen[lost]
                fit = fit_rows(values, known, old.right, height * ridge, self.noise) @ old.right
                weights[lost] = robust_weights(xp.abs(values - fit) ** 2, self.noise, known)

            weighted = weights * block
            gram, moments = normal_equations(weights, weighted, old.right)
            left[rows] = found = solve_rows(gram, moments, height * ridge) / old.values
            return *normal_equations(weights.T, weighted.T, found.T), *statistics

        gram, moments, squares, inliers = sweep(problem.matrix, visit)
        new = Factors.of_product(left, solve_rows(gram, moments, width * ridge).T)
        self.low_rank = new.above(self._floor * math.sqrt(self._count))

        freedom = old.rank * (height + width - old.rank)
        inliers = max(inliers - self._flat, inliers * (1 - self._flat / self._count) / 2)
        spent = freedom * math.sqrt(1 - self._flat / self._count)
        noise = math.sqrt(squares / (CLIPPED_VARIANCE * max(inliers - spent, inliers / 10, 1)))
        change = abs(max(noise, self._floor) / self.noise - 1)
        self.noise, self._steps = max(noise, self._floor), self._steps + 1
        self.stalled = self._steps > 3 and change < 0.05
        moved, size = _distance(old, new), math.sqrt(energy(new.values)) or 1.0
        enough = max(self._tol * size, NEGLIGIBLE * self.noise * math.sqrt(freedom))
        return Step(moved / size, change < 0.01 and moved <= enough)

    def unexplained(self) -> float:
        """The largest singular value of the residual, with its outliers clipped, over its size."""
        problem, limit = self._problem, INLYING * self.noise
        sketch = Sketch.first(problem.matrix)

        def visit(rows: slice) -> Sums:
            block, seen = problem.block(rows)
            residual = block - self.low_rank.rows(rows)
            residual *= limit / abs(residual).clip(min=limit)
            residual = residual if seen is None else residual * seen
            return *sketch.see(rows, residual), energy(residual)

        for _ in range(3):
            gram, product, total = sweep(problem.matrix, visit)
            found, directions, _ = sketch.shrink((gram, product), 0.0)
            sketch = Sketch(len(problem.matrix), directions[:, :SPARE])
        size = max(math.sqrt(total / self._count), self.noise)
        return float(found.values[0]) / size if found.rank else 0.0

    def release_outliers(self, significant: float) -> None:
        """Drop a component that only serves to fit the outliers of one row or one column.

        That is so if the others need no more than `significant` of it, and most of that line
        can do without it too.
        """
        matrix, seen = self._problem.matrix, self._problem.observed
        if self.low_rank.rank > 1:
            self.low_rank = self._release(self.low_rank, matrix, seen, significant)
        if self.low_rank.rank > 1:
            across = self.low_rank.transposed(), matrix.T, None if seen is None else seen.T
            self.low_rank = self._release(*across, significant).transposed()

    def _release(self, fit: Factors, matrix: Array, seen: Array | None, least: float) -> Factors:
        xp = array_namespace(matrix)
        leverage = xp.sum(xp.abs(fit.left) ** 2, axis=1)
        row = int(xp.argmax(leverage))
        if leverage[row] < ALONE:
            return fit
        scores, line = fit.left * fit.values, slice(row, row + 1)
        scores[line] = 0
        rest = Factors.of_product(scores, fit.right)
        if rest.values[-1] > least:
            return fit
        rest = rest.first(fit.rank - 1)
        values, known = double(matrix[line]), None if seen is None else seen[line]
        scores, ridge = rest.left * rest.values, PRIOR * (self.noise / rest.values) ** 2
        scores[line] = fit_rows(values, known, rest.right, ridge, self.noise)
        squares = xp.abs(values - scores[line] @ rest.right) ** 2
        inliers = robust_weights(squares, self.noise, known) == 1
        enough = inliers.sum() > LOST * (values.shape[1] if known is None else known.sum())
        return Factors.of_product(scores, rest.right) if enough else fit

    def solution(self) -> Solution:
        problem, xp = self._problem, array_namespace(self._problem.matrix)
        sparse = xp.empty_like(problem.matrix)
        limit = outlier_limit(self._count) * self.noise

        def visit(rows: slice) -> Sums:
            block, seen = problem.block(rows)
            residual = block - self.low_rank.rows(rows)
            outlying = xp.abs(residual) > limit
            sparse[rows] = xp.where(outlying if seen is None else outlying & seen, residual, 0)
            return ()

        sweep(problem.matrix, visit)
        return Solution(self.low_rank, sparse, self.noise, turned=problem.turned)


def outlier_limit(count: int) -> float:
    """Standard deviations that hardly any of `count` normal deviates will exceed."""
    return max(INLYING, math.sqrt(2 * math.log(count)))


def _distance(a: Factors, b: Factors) -> float:
    """‖A − B‖, as the parts within B's row space and outside it, which do not cancel."""
    scaled, overlap = a.values[:, None] * a.right, a.right @ adjoint(b.right)
    within = a.left @ (a.values[:, None] * overlap) - b.left * b.values
    return math.sqrt(energy(within) + energy(scaled - (a.values[:, None] * overlap) @ b.right))
