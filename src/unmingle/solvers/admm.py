"""Principal component pursuit by the alternating direction method of multipliers (ADMM).

It minimises ``‖L‖_* + h(E)`` subject to ``M = L + E``. With ``h = λ‖·‖₁`` this is equation (1) of
Van Luong et al. With the Huber function, which is ``‖·‖²/2λ₁`` up to δ = λλ₁ and has slope λ
beyond, it is their equation (2) with S minimised out. An iteration is one pass over the data:

    L ← threshold the singular values of M − E + Y/μ by 1/μ
    H ← αL + (1 − α)(M − E)
    E ← the proximal map of h/μ at M − H + Y/μ
    Y ← Y + μ (M − H − E)

An α above 1 is over-relaxation (Eckstein and Bertsekas, 1992). The caller chooses α and μ.
"""

import math

import numpy as np
from array_api_compat import array_namespace, is_numpy_array

from unmingle.cpu import compiled
from unmingle.prox import Array, soft
from unmingle.solvers.gram import GramSVD, suits_gram
from unmingle.solvers.linalg import Sums, adjoint, energy, inner, is_complex, sweep, zeros
from unmingle.solvers.loop import Solution
from unmingle.solvers.problem import Problem
from unmingle.solvers.subspace_iteration import SubspaceIteration

ROUNDING = 1e-12  # Share of ‖M‖ that rounding may leave in the residual.

Constants = tuple[float, float, float, float, float, float, float, float]


def default_sparsity(problem: Problem) -> float:
    """λ = 1/√max(n, m), with only the observed share of the longer side counted."""
    return math.sqrt(min(problem.matrix.shape) / problem.count)


class ADMM:
    def __init__(
        self, problem: Problem, sparsity: float, rank_weight: float, tol: float, gram: bool = False
    ) -> None:
        """`problem` is tall. `sparsity` is λ, and `rank_weight` is λ₁, or 0 for exact pursuit.

        `tol` is the least residual that will be asked for. With `gram`, the singular values come
        from the Gram matrix whenever that is cheaper than subspace iteration.
        """
        self._sparsity, self._rank_weight, self._tol = map(float, (sparsity, rank_weight, tol))
        self._problem, self._norm = problem, problem.norm()
        epsilon = array_namespace(problem.matrix).finfo(problem.matrix.dtype).eps
        self._floor = max(ROUNDING, 2 * float(epsilon)) * self._norm
        self._state = zeros(problem.matrix.shape, problem.matrix)
        self._gram, self._lower_bound = gram, 0.0
        self.outlier_count = 0
        """How many observed entries are outliers so far."""

        self._svd: GramSVD | SubspaceIteration = SubspaceIteration(problem.matrix)
        self._products = sweep(
            problem.matrix, lambda rows: self._svd.accumulate(rows, problem.block(rows)[0])
        )
        self.low_rank, _, _ = self._svd.threshold_svd(self._products, 0.0)
        self._previous = self._mu = self._first_mu = 1.25 / float(self.low_rank.values[0])

    @property
    def above_noise(self) -> bool:
        """Whether the threshold 1/μ is still above λ₁, as it always is in exact pursuit."""
        return self._mu * self._rank_weight < 1

    @property
    def threshold(self) -> float:
        """The size from which a misfit is an outlier, λ/μ."""
        return self._sparsity / self._mu

    def advance(self, growth: float, relaxation: float = 1.0) -> tuple[float, float, float]:
        """Iterate once with α as `relaxation`, and then multiply μ by `growth`.

        Returns the primal residual M − L − E, the dual residual and the duality gap, all relative.
        """
        problem, mu = self._problem, self._mu
        del self.low_rank
        self.low_rank, directions, complete = self._svd.threshold_svd(self._products, 1 / mu)
        if not (self._gram and suits_gram(directions, self._first_mu / (mu * growth))):
            del self._svd
            self._svd = SubspaceIteration(self._state, directions)
        elif not isinstance(self._svd, GramSVD):
            del self._svd
            self._svd = GramSVD(self._state)
        delta = self._sparsity * self._rank_weight
        old, new = self._clipping(self._previous), self._clipping(mu)
        constants = (*old, self._previous / mu, *new, 1 / growth, delta, relaxation - 1)

        def visit(rows: slice) -> Sums:
            work = self.low_rank.rows(rows)
            sums = _update(*problem.block(rows), self._state[rows], work, constants)
            return sums, *self._svd.accumulate(rows, work)

        sums, *products = sweep(problem.matrix, visit)
        self._products, self._previous, self._mu = tuple(products), mu, mu * growth
        residual, change, error, dual = (math.sqrt(square) for square in sums[:4])
        product, self.outlier_count, above, below = sums[4:].tolist()

        values = self.low_rank.values
        objective: float = float(values.sum()) + self._sparsity * above
        objective += below / (2 * self._rank_weight) if self._rank_weight else 0
        self._objective = objective
        self._dual_sums = mu * product, (mu * dual) ** 2
        # Y differs by `mu * change` from a subgradient of the nuclear norm, whose norm is 1.
        gap = self._gap(1 + mu * change if complete else math.inf)

        # The residual is relative to the smaller part, which a large offset or outlier would hide.
        size = max(min(float((values**2).sum()) ** 0.5, error), self._floor / self._tol)
        rounding = ROUNDING * self._norm
        dual_residual = 0.0 if change < rounding else change / max(dual, rounding)
        return residual / size, dual_residual, gap

    def measure_gap(self) -> float:
        """The duality gap from Y's true spectral norm: far tighter, at an iteration's cost."""
        mu = self._previous

        def visit(rows: slice) -> Sums:
            dual = _dual(self._state[rows], self._problem.block(rows)[1], *self._clipping(mu))
            return (adjoint(dual) @ dual,)

        (gram,) = sweep(self._state, visit)
        return self._gap(mu * math.sqrt(array_namespace(gram).linalg.eigvalsh(gram).max()))

    def _gap(self, norm: float) -> float:
        """Given that ‖Y‖₂ ≤ `norm`, a multiple of Y is dual feasible, and so bounds the minimum."""
        (product, square), scale = self._dual_sums, 1 / max(1, norm)
        bound = scale * product - self._rank_weight * scale**2 * square / 2
        self._lower_bound = max(self._lower_bound, bound)
        return 1 - self._lower_bound / self._objective

    def solution(self) -> Solution:
        problem, xp = self._problem, array_namespace(self._state)
        del self._svd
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


def _dual(state: Array, observed: Array | None, damping: float, bound: float) -> Array:
    """Y/μ, from the state Z."""
    dual = damping * state
    dual = dual - soft(dual, bound) if is_complex(dual) else dual.clip(-bound, bound)
    return dual if observed is None else dual * observed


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
    """Update a block of the state Z = M − H + Y/μ, given the new L in `work`.

    Z holds both of the other iterates: Y/μ is ``damping * Z`` clipped to `bound`, and the error
    E is the rest. `work` receives ``M − E + Y/μ`` for the next μ, whose singular values are to
    be thresholded next. Returns these sums over the block:

    ‖M − L − E‖², the dual residual's square (‖ΔE‖² if α is 1), ‖E‖², ‖Y/μ‖², ⟨Y/μ, M⟩, the entries
    clipped, and of the misfit |M − L| its part above `delta` and the square of its part below.
    """
    old_damping, old_bound, carried, damping, bound, passed_on, delta, excess = constants
    xp, mask = array_namespace(state), 1 if observed is None else observed
    old_dual = _dual(state, observed, old_damping, old_bound)
    old_error = state - old_dual
    misfit = matrix - work
    overshoot = excess * (misfit - old_error)
    state[...] = misfit + carried * old_dual + overshoot
    dual = _dual(state, observed, damping, bound)
    error = state - dual
    work[...] = matrix - error + passed_on * dual
    clipped = (xp.abs(damping * state) > bound) * mask
    size = xp.abs(misfit) * mask
    above = soft(size, delta)
    squares = map(energy, (misfit - error, error - old_error - overshoot, error * mask, dual))
    others = inner(dual, matrix), int(clipped.sum()), float(above.sum())
    return np.array([*squares, *others, energy(size - above)])


@compiled
def fused_update(
    matrix: Array, observed: Array | None, state: Array, work: Array, constants: Constants
) -> Array:
    """`update` compiled into one pass, for flat arrays of real numbers."""
    old_damping, old_bound, carried, damping, bound, passed_on, delta, excess = constants
    residual = change = errors = duals = product = clipped = above = below = 0.0
    for i in range(len(state)):
        mask = 1.0 if observed is None else 1.0 * observed[i]
        old_dual = min(max(old_damping * state[i], -old_bound), old_bound) * mask
        old_error = state[i] - old_dual
        misfit = matrix[i] - work[i]
        overshoot = excess * (misfit - old_error)
        z = misfit + carried * old_dual + overshoot
        dual = min(max(damping * z, -bound), bound) * mask
        error = z - dual
        value = matrix[i]
        state[i] = z
        work[i] = value - error + passed_on * dual
        size = abs(misfit) * mask
        small = min(size, delta)
        residual += (misfit - error) ** 2
        change += (error - old_error - overshoot) ** 2
        errors += error * error * mask
        duals += dual * dual
        product += dual * value
        clipped += mask if abs(damping * z) > bound else 0.0
        above += size - small
        below += small * small
    return np.array([residual, change, errors, duals, product, clipped, above, below])
