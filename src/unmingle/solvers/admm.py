"""Principal component pursuit by the alternating direction method of multipliers (ADMM).

It minimises ``‖L‖_* + h(E)`` subject to ``M = L + E``. With ``h = λ‖·‖₁`` this is equation (1) of
Van Luong et al. With the Huber function, which is ``‖·‖²/2λ₁`` up to δ = λλ₁ and has slope λ
beyond, it is their equation (2) with S minimised out. An iteration is one pass over the data:

    L ← threshold the singular values of M − E + Y/μ by 1/μ
    E ← the proximal map of h/μ at M − L + Y/μ
    Y ← Y + μ (M − L − E)
"""

import math

import numpy as np
from array_api_compat import array_namespace, is_numpy_array

from unmingle.cpu import compiled
from unmingle.prox import Array, soft
from unmingle.solvers.linalg import Sums, energy, inner, is_complex, sweep, zeros
from unmingle.solvers.loop import Solution, Step
from unmingle.solvers.problem import Problem
from unmingle.solvers.subspace_iteration import SubspaceIteration

GAP_TOL = 1e-4  # The objective is proved to be within this share of its minimum.
DUAL_TOL = 1e-3  # Relative change in Y. Above it, L may still move while the residual is small.
GROWTH = 2.0  # The factor by which μ changes.
WARM_UP = 6  # Iterations in which the rank is still being found.
EARLY = 20  # Iterations during which the balance favours a large μ.
ROUNDING = 1e-12  # Share of ‖M‖ that rounding may leave in the residual.

Constants = tuple[float, float, float, float, float, float, float]


def default_sparsity(problem: Problem) -> float:
    """λ = 1/√max(n, m), with only the observed share of the longer side counted."""
    return math.sqrt(min(problem.matrix.shape) / problem.count)


class ADMM:
    def __init__(self, problem: Problem, sparsity: float, rank_weight: float, tol: float) -> None:
        """`problem` is tall. `sparsity` is λ, and `rank_weight` is λ₁, or 0 for exact pursuit."""
        self._sparsity, self._rank_weight, self._tol = map(float, (sparsity, rank_weight, tol))
        self._problem, self._norm = problem, problem.norm()
        epsilon = array_namespace(problem.matrix).finfo(problem.matrix.dtype).eps
        self._floor = max(ROUNDING, 2 * float(epsilon)) * self._norm
        self._state = zeros(problem.matrix.shape, problem.matrix)
        self._iterations, self._lower_bound, self._certified = 0, 0.0, False
        self.outlier_count = 0
        """How many observed entries are outliers so far."""

        self._subspace = SubspaceIteration(problem.matrix)
        self._products = sweep(
            problem.matrix, lambda rows: self._subspace.accumulate(rows, problem.block(rows)[0])
        )
        self.low_rank, _, _ = self._subspace.threshold_svd(self._products, 0.0)
        self._previous = self._mu = 1.25 / float(self.low_rank.values[0])
        self._growth, self._next_change = GROWTH, 0
        self._fast_phase, self._dual_residual = True, math.inf

    def step(self) -> Step:
        residual, dual_residual, gap = self.advance(self._growth)
        self._certified |= gap < 0.7 * GAP_TOL and dual_residual < DUAL_TOL
        optimal = self._certified and gap < GAP_TOL
        self._growth = GROWTH if optimal else self._rebalance(residual, dual_residual)
        return Step(max(residual, self._tol * gap / GAP_TOL), optimal and residual <= self._tol)

    def _rebalance(self, residual: float, dual_residual: float) -> float:
        """Residual balancing: raising μ lowers the primal residual, and lowering μ the dual one."""
        # If the outliers can be recovered exactly, Y converges even while μ grows at every step.
        self._fast_phase &= dual_residual < 0.9 * self._dual_residual or self._iterations < WARM_UP
        self._dual_residual = dual_residual
        if self._fast_phase:
            return GROWTH if residual > 10 * self._tol else 1.0
        late = max(0, self._iterations - EARLY)
        balance = max(3, 100 * 0.8**late) * residual
        # Each change disturbs the iteration, which converges only if they become rare.
        if self._iterations < self._next_change or balance < dual_residual < 10 * balance:
            return 1.0
        self._next_change = self._iterations + min(1 + late, 2 + late // 8)
        return GROWTH if balance >= dual_residual else 1 / GROWTH

    def advance(self, growth: float) -> tuple[float, float, float]:
        """Iterate once, and then multiply μ by `growth`.

        Returns the primal residual M − L − E, the dual residual and the duality gap, all relative.
        """
        problem, mu = self._problem, self._mu
        del self.low_rank
        self.low_rank, directions, complete = self._subspace.threshold_svd(self._products, 1 / mu)
        del self._subspace
        self._subspace = SubspaceIteration(self._state, directions)
        delta = self._sparsity * self._rank_weight
        old, new = self._clipping(self._previous), self._clipping(mu)
        constants = (*old, self._previous / mu, *new, 1 / growth, delta)

        def visit(rows: slice) -> Sums:
            work = self.low_rank.rows(rows)
            sums = _update(*problem.block(rows), self._state[rows], work, constants)
            return sums, *self._subspace.accumulate(rows, work)

        sums, *products = sweep(problem.matrix, visit)
        self._products, self._previous, self._mu = tuple(products), mu, mu * growth
        self._iterations += 1
        residual, change, error, dual = (math.sqrt(square) for square in sums[:4])
        product, self.outlier_count, above, below = sums[4:].tolist()

        values = self.low_rank.values
        objective = float(values.sum()) + self._sparsity * above
        objective += below / (2 * self._rank_weight) if self._rank_weight else 0
        if complete:
            # Y differs by μΔE from a subgradient of the nuclear norm. So Y/(1 + μ‖ΔE‖) is
            # feasible for the dual problem, and its value bounds the minimum from below.
            feasible = mu / (1 + mu * change)
            bound = feasible * product - self._rank_weight * (feasible * dual) ** 2 / 2
            self._lower_bound = max(self._lower_bound, bound)

        # The residual is relative to the smaller part, which a large offset or outlier would hide.
        size = max(min(float((values**2).sum()) ** 0.5, error), self._floor / self._tol)
        rounding = ROUNDING * self._norm
        dual_residual = 0.0 if change < rounding else change / max(dual, rounding)
        return residual / size, dual_residual, 1 - self._lower_bound / objective

    def solution(self) -> Solution:
        problem, xp = self._problem, array_namespace(self._state)
        del self._subspace
        damping, bound = self._clipping(self._previous)

        def visit(rows: slice) -> Sums:
            sparse = soft(self._state[rows], bound / damping)
            sparse *= xp.abs(sparse) > self._floor / math.sqrt(problem.count)
            if problem.observed is not None:
                sparse *= problem.observed[rows]
            self._state[rows] = sparse
            return ()

        sweep(problem.matrix, visit)
        sparse = xp.astype(self._state, problem.matrix.dtype, copy=False)
        return Solution(self.low_rank.above(self._floor), sparse, transposed=problem.transposed)

    def _clipping(self, mu: float) -> tuple[float, float]:
        return 1 / (1 + mu * self._rank_weight), self._sparsity / mu


def _update(
    matrix: Array, observed: Array | None, state: Array, work: Array, constants: Constants
) -> Array:
    if is_numpy_array(state) and not is_complex(state):
        flat = None if observed is None else observed.ravel()
        return fused_update(matrix.ravel(), flat, state.ravel(), work.ravel(), constants)
    return update(matrix, observed, state, work, constants)


def update(
    matrix: Array, observed: Array | None, state: Array, work: Array, constants: Constants
) -> Array:
    """Update a block of the state Z = M − L + Y/μ, given the new L in `work`.

    Z holds both of the other iterates: Y/μ is ``damping * Z`` clipped to `bound`, and the error
    E is the rest. `work` receives ``M − E + Y/μ`` for the next μ, whose singular values are to
    be thresholded next. Returns these sums over the block:

    ‖M − L − E‖², ‖ΔE‖², ‖E‖², ‖Y/μ‖², ⟨Y/μ, M⟩, the entries clipped, and of the misfit |M − L|
    its part above `delta` and the square of its part below.
    """
    old_damping, old_bound, carried, damping, bound, passed_on, delta = constants
    xp, mask = array_namespace(state), 1 if observed is None else observed
    old_dual = old_damping * state
    old_dual = (old_dual - soft(old_dual, old_bound)) * mask
    old_error = state - old_dual
    misfit = matrix - work
    state[...] = misfit + carried * old_dual
    clipped = soft(damping * state, bound) * mask
    dual = damping * state * mask - clipped
    error = state - dual
    work[...] = matrix - error + passed_on * dual
    size = xp.abs(misfit) * mask
    above = soft(size, delta)
    squares = map(energy, (misfit - error, error - old_error, error * mask, dual))
    others = inner(dual, matrix), int((clipped != 0).sum()), float(above.sum())
    return np.array([*squares, *others, energy(size - above)])


@compiled
def fused_update(
    matrix: Array, observed: Array | None, state: Array, work: Array, constants: Constants
) -> Array:
    """`update` compiled into one pass, for flat arrays of real numbers."""
    old_damping, old_bound, carried, damping, bound, passed_on, delta = constants
    residual = change = errors = duals = product = clipped = above = below = 0.0
    for i in range(len(state)):
        mask = 1.0 if observed is None else 1.0 * observed[i]
        old_dual = min(max(old_damping * state[i], -old_bound), old_bound) * mask
        old_error = state[i] - old_dual
        misfit = matrix[i] - work[i]
        z = misfit + carried * old_dual
        dual = min(max(damping * z, -bound), bound) * mask
        error = z - dual
        value = matrix[i]
        state[i] = z
        work[i] = value - error + passed_on * dual
        size = abs(misfit) * mask
        small = min(size, delta)
        residual += (misfit - error) ** 2
        change += (error - old_error) ** 2
        errors += error * error * mask
        duals += dual * dual
        product += dual * value
        clipped += mask if abs(damping * z) > bound else 0.0
        above += size - small
        below += small * small
    return np.array([residual, change, errors, duals, product, clipped, above, below])
