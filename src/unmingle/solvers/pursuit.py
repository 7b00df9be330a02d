"""Principal component pursuit by the alternating direction method of multipliers.

It minimises ``‖L‖_* + h(E)`` subject to ``M = L + E``. With ``h = λ‖·‖₁`` that is exact pursuit.
With the Huber function, which is ``‖·‖²/2λ₁`` up to a knee at λλ₁ and has slope λ beyond, it is
stable pursuit with S minimised out. An iteration is one pass over the data:

    L ← threshold the singular values of M − E + Y/μ by 1/μ
    E ← the proximal map of h/μ at M − L + Y/μ
    Y ← Y + μ (M − L − E)
"""

import math

from array_api_compat import array_namespace, is_numpy_array

from unmingle.prox import Array, soft
from unmingle.solvers.algebra import is_complex, zeros
from unmingle.solvers.blocks import Sums, sweep
from unmingle.solvers.kernels import Constants, fused_update, update
from unmingle.solvers.loop import Solution, Step
from unmingle.solvers.problem import Problem
from unmingle.solvers.subspace import Sketch

GAP = 1e-4  # The objective is proved to be within this share of its minimum.
SETTLED = 1e-3  # Relative change in Y, below which L no longer moves behind a small residual.
GROWTH = 2.0  # The factor by which μ changes.
WARM_UP = 6  # Iterations in which the rank is still being found.
EARLY = 20  # Iterations for which the balance is held on the side of a large μ.
ROUNDING = 1e-12  # Share of ‖M‖ that rounding may leave in the residual.


def default_sparsity(problem: Problem) -> float:
    """λ = 1/√max(n, m), with only the observed share of the longer side counted."""
    return math.sqrt(min(problem.matrix.shape) / problem.count)


class Pursuit:
    def __init__(self, problem: Problem, sparsity: float, rank_weight: float, tol: float) -> None:
        """`problem` is tall. `sparsity` is λ, and `rank_weight` is λ₁, or 0 for exact pursuit."""
        self._sparsity, self._rank_weight, self._tol = map(float, (sparsity, rank_weight, tol))
        self._problem, self._norm = problem, problem.norm()
        epsilon = array_namespace(problem.matrix).finfo(problem.matrix.dtype).eps
        self._floor = max(ROUNDING, 2 * float(epsilon)) * self._norm
        self._state = zeros(problem.matrix.shape, problem.matrix)
        self._iterations, self._lower_bound, self._proved = 0, 0.0, False
        self.clipped = 0
        """How many observed entries are outliers so far."""

        self._sketch = Sketch.first(problem.matrix)
        self._seen = sweep(
            problem.matrix, lambda rows: self._sketch.see(rows, problem.block(rows)[0])
        )
        self.low_rank, _, _ = self._sketch.shrink(self._seen, 0.0)
        self._previous = self._mu = 1.25 / float(self.low_rank.values[0])
        self._growth, self._next_change = GROWTH, 0
        self._easy, self._unsettled = True, math.inf

    def step(self) -> Step:
        residual, unsettled, gap = self.advance(self._growth)
        self._proved |= gap < 0.7 * GAP and unsettled < SETTLED
        optimal = self._proved and gap < GAP
        self._growth = GROWTH if optimal else self._rebalance(residual, unsettled)
        return Step(max(residual, self._tol * gap / GAP), optimal and residual <= self._tol)

    def _rebalance(self, residual: float, unsettled: float) -> float:
        """The next factor for μ: a large μ closes the residual, and a small one lets Y settle."""
        # Where the outliers can be recovered exactly, Y settles even while μ races ahead.
        self._easy &= unsettled < 0.9 * self._unsettled or self._iterations < WARM_UP
        self._unsettled = unsettled
        if self._easy:
            return GROWTH if residual > 10 * self._tol else 1.0
        late = max(0, self._iterations - EARLY)
        balance = max(3, 100 * 0.8**late) * residual
        # Each change disturbs the iteration, which converges only if they become rare.
        if self._iterations < self._next_change or balance < unsettled < 10 * balance:
            return 1.0
        self._next_change = self._iterations + min(1 + late, 2 + late // 8)
        return GROWTH if balance >= unsettled else 1 / GROWTH

    def advance(self, growth: float) -> tuple[float, float, float]:
        """Iterate once, and then multiply μ by `growth`.

        Returns, each relative: the residual M − L − E, the dual residual and the duality gap.
        """
        problem, mu = self._problem, self._mu
        del self.low_rank
        self.low_rank, directions, complete = self._sketch.shrink(self._seen, 1 / mu)
        del self._sketch
        self._sketch = Sketch(len(self._state), directions)
        knee = self._sparsity * self._rank_weight
        old, new = self._clipping(self._previous), self._clipping(mu)
        constants = (*old, self._previous / mu, *new, 1 / growth, knee)

        def visit(rows: slice) -> Sums:
            work = self.low_rank.rows(rows)
            sums = _update(*problem.block(rows), self._state[rows], work, constants)
            return sums, *self._sketch.see(rows, work)

        sums, *seen = sweep(problem.matrix, visit)
        self._seen, self._previous, self._mu = tuple(seen), mu, mu * growth
        self._iterations += 1
        residual, change, error, dual = (math.sqrt(square) for square in sums[:4])
        product, self.clipped, above, below = sums[4:].tolist()

        values = self.low_rank.values
        objective = float(values.sum()) + self._sparsity * above
        objective += below / (2 * self._rank_weight) if self._rank_weight else 0
        if complete:
            # Y differs by μΔE from a subgradient of the nuclear norm. So Y/(1 + μ‖ΔE‖) is
            # feasible for the dual problem, and its value bounds the minimum from below.
            feasible = mu / (1 + mu * change)
            bound = feasible * product - self._rank_weight * (feasible * dual) ** 2 / 2
            self._lower_bound = max(self._lower_bound, bound)

        # Against the smaller part, so that neither a large offset nor huge outliers hide the other.
        size = max(min(float((values**2).sum()) ** 0.5, error), self._floor / self._tol)
        rounding = ROUNDING * self._norm
        unsettled = 0.0 if change < rounding else change / max(dual, rounding)
        return residual / size, unsettled, 1 - self._lower_bound / objective

    def solution(self) -> Solution:
        problem, xp = self._problem, array_namespace(self._state)
        del self._sketch
        damping, bound = self._clipping(self._previous)

        def visit(rows: slice) -> Sums:
            sparse = soft(self._state[rows], bound / damping)
            sparse *= xp.abs(sparse) > self._floor / math.sqrt(problem.count)
            self._state[rows] = (
                sparse if problem.observed is None else sparse * problem.observed[rows]
            )
            return ()

        sweep(problem.matrix, visit)
        sparse = xp.astype(self._state, problem.matrix.dtype, copy=False)
        return Solution(self.low_rank.above(self._floor), sparse, turned=problem.turned)

    def _clipping(self, mu: float) -> tuple[float, float]:
        return 1 / (1 + mu * self._rank_weight), self._sparsity / mu


def _update(
    matrix: Array, observed: Array | None, state: Array, work: Array, constants: Constants
) -> Array:
    if is_numpy_array(state) and not is_complex(state):
        flat = None if observed is None else observed.ravel()
        return fused_update(matrix.ravel(), flat, state.ravel(), work.ravel(), constants)
    return update(matrix, observed, state, work, constants)
