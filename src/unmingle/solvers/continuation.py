"""How `pcp` and `stable_pcp` choose ADMM's penalty μ, and when they stop.

First comes continuation, as in the inexact augmented Lagrange multiplier method: μ grows at every
iteration until the residual is small. That leaves the objective very near its minimum, though the
duality gap proves less. If `tol` asks for more proof, residual balancing lowers μ again until the
dual variable has converged too, which can take hundreds of iterations. Without `tol`, that is done
only for a matrix that is exactly low-rank plus sparse, if continuation has missed its parts.
"""

from dataclasses import dataclass, replace
from typing import Self

from unmingle.solvers.admm import ADMM
from unmingle.solvers.exactness import EXACT_FREEDOM, is_exact
from unmingle.solvers.loop import Solution, Step
from unmingle.solvers.problem import Problem

# μ's growth and α while entries and singular values are still crossing their thresholds. Faster
# growth freezes the iterates further from the minimum, and over-relaxation makes up for that.
SEARCH = 1.55, 1.65
GROWTH = 2.0  # The factor by which μ changes at other times.
SETTLED = 0.03  # The share by which the number of outliers changes, at most, once they are found.
NOISE_ITERATIONS = 10  # They take the thresholds from the noise to about a hundredth of it.
GAP_INTERVAL = 5  # Iterations between two measurements of the gap.


@dataclass(frozen=True)
class Tolerance:
    """Bounds on the results of `ADMM.advance`."""

    residual: float
    dual_residual: float
    """While it is large, L may still move, even though the residual is small."""
    gap: float

    @classmethod
    def of(cls, tol: float) -> Self:
        return cls(tol, max(1e4 * tol, 1e-3), max(1e3 * tol, 1e-4))


DEFAULT = Tolerance.of(1e-4)
EXACT = replace(DEFAULT, residual=1e-7, dual_residual=5e-3)
CLOSE = Tolerance.of(EXACT.residual)


class Continuation:
    def __init__(
        self, problem: Problem, sparsity: float, rank_weight: float, tol: float | None
    ) -> None:
        """The arguments are those of `ADMM`. Without `tol`, the parts found decide on it."""
        self._tol = None if tol is None else Tolerance.of(float(tol))
        self._admm = ADMM(problem, sparsity, rank_weight, (self._tol or EXACT).residual, gram=True)
        self._problem = problem
        self._entries, self._lines = problem.count, sum(problem.matrix.shape)
        self._schedule, self._support = SEARCH, (-1, 0)
        self._exact = self._certified = False
        self._in_noise = self._balanced = self._next_change = 0  # These count iterations.

    def step(self) -> Step:
        residual, dual_residual, gap = self._admm.advance(*self._schedule)
        settled = self._settled()
        tol, early = (self._tol, False) if self._tol else self._default_stop(residual, settled)
        feasible = residual <= tol.residual
        if (early or not feasible) and not self._balanced:
            self._schedule = (GROWTH, 1.0) if settled else SEARCH
            return Step(residual, False)

        if dual_residual < tol.dual_residual:
            wanted = tol.gap if feasible else 0.7 * tol.gap  # Raising μ may yet widen the gap.
            if gap > wanted and self._balanced % GAP_INTERVAL == 0:
                gap = self._admm.measure_gap()
            self._certified |= gap < wanted
        optimal = self._certified and gap < tol.gap
        self._balanced += 1
        self._schedule = GROWTH if optimal else self._rebalance(residual, dual_residual), 1.0
        converged = optimal and feasible
        if converged and not self._tol and is_exact(self._problem, self._admm.low_rank):
            self._tol, self._balanced, self._next_change = CLOSE, 0, 0
            self._certified = converged = False
        return Step(max(residual, tol.residual * gap / tol.gap), converged)

    def solution(self) -> Solution:
        return self._admm.solution()

    def _settled(self) -> bool:
        """Whether the last iteration kept the rank, and nearly the number of outliers."""
        old_rank, old_count = self._support
        rank, count = self._support = self._admm.low_rank.rank, self._admm.outlier_count
        return rank == old_rank and abs(count - old_count) <= SETTLED * count

    def _default_stop(self, residual: float, settled: bool) -> tuple[Tolerance, bool]:
        """The tolerance that suits the parts found so far, and whether it is too early to stop.

        Parts that can be recovered exactly have far fewer degrees of freedom than M has entries.
        They have more once the thresholds are down in the noise. Its share of the objective is
        then still to be minimised, however small the residual is beside the outliers.
        """
        rank, count = self._support
        freedom = (count + rank * (self._lines - rank)) / self._entries
        self._exact |= settled and residual <= DEFAULT.residual
        self._exact &= freedom < EXACT_FREEDOM and self._admm.above_noise
        self._in_noise += freedom > 1
        return EXACT if self._exact else DEFAULT, 0 < self._in_noise < NOISE_ITERATIONS

    def _rebalance(self, residual: float, dual_residual: float) -> float:
        """Residual balancing: raising μ lowers the primal residual, and lowering μ the dual one."""
        count = self._balanced
        balance = max(3, 100 * 0.8**count) * residual
        # Each change disturbs the iteration, which converges only if they become rare.
        if count < self._next_change or balance < dual_residual < 10 * balance:
            return 1.0
        self._next_change = count + 1 + count // 8
        return GROWTH if balance >= dual_residual else 1 / GROWTH
