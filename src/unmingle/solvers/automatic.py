"""One noise level for all entries: a rough convex solution by ADMM, debiased by reweighted ALS."""

import math
from dataclasses import replace
from typing import Any

from array_api_compat import array_namespace

from unmingle.decomposition import Decomposition
from unmingle.prox import Array
from unmingle.solvers.admm import ADMM, default_sparsity
from unmingle.solvers.als import ReweightedALS
from unmingle.solvers.linalg import ThinSVD, median
from unmingle.solvers.loop import Callback, ConstantSolver, Solution, Solver, Step, iterate, solve
from unmingle.solvers.problem import Problem, check_count, check_weights

INITIAL_GROWTH = 1.6  # The factor by which ADMM lowers its thresholds at each iteration.
INITIAL_TOL = 1e-9
DENSE_SHARE = 0.5  # With this share of outliers, the thresholds have reached the noise.
SPECTRAL_GAP = 3.0  # A rank is tried where one singular value is this many times the next.

MIN_CONSTANT_SHARE = 0.05  # Fewer constant lines hardly move the estimate of the noise.
MIN_VARYING = 10  # If fewer lines vary, they are themselves the outliers.
GROSS = 1e4  # Times the size of its row and column. Such an entry would drown the rest in rounding.
PRECHECK_ROWS = 4  # Enough to show that most matrices have no constant columns.


def decompose_uniform(
    X: Any,
    *,
    observed: Any = None,
    tol: float = 1e-7,
    max_iter: int = 500,
    progress: Callback | None = None,
) -> Decomposition:
    """`unmingle.decompose` of a matrix in memory, with one noise level for all entries."""
    check_weights(tol=tol)
    problem = Problem.check(X, observed)
    return solve(problem, lambda: start(problem, None, tol), max_iter, progress)


def fixed_rank(
    X: Any,
    rank: int,
    *,
    observed: Any = None,
    tol: float = 1e-7,
    max_iter: int = 500,
    progress: Callback | None = None,
) -> Decomposition:
    """Fit ``L = AB`` of a known rank to all of X but its outliers.

    Parameters
    ----------
    rank : int
        The rank of L. The result has a lower one only if X has no more components.
    X, observed, tol, max_iter, progress
        As for `decompose`.

    Returns
    -------
    Decomposition
    """
    check_weights(tol=tol)
    problem = Problem.check(X, observed)
    check_count("rank", rank, min(problem.matrix.shape))
    return solve(problem, lambda: start(problem, int(rank), tol), max_iter, progress)


def estimate_noise(problem: Problem) -> float:
    """The standard deviation of the dense noise in a tall problem."""
    solver = TwoStageSolver(problem, None, 1e-7)
    iterate(solver, 100)
    return solver.noise


def noise_edge(problem: Problem) -> float:
    """The largest singular value of unit noise on the observed entries (Marchenko-Pastur)."""
    height, width = problem.matrix.shape
    return (math.sqrt(height) + math.sqrt(width)) * math.sqrt(problem.count / (height * width))


def start(problem: Problem, rank: int | None, tol: float) -> Solver:
    if (value := problem.constant()) is not None:
        return ConstantSolver(problem, value)
    return TwoStageSolver(problem.tall(), rank, tol)


class TwoStageSolver:
    """Runs ADMM until its thresholds reach the noise, then refines its factors by reweighted ALS.

    A short run of ADMM leaves small spurious components, which ALS would use to fit outliers. So
    ranks are tried from below, at each gap in the spectrum, until the residual looks like noise.
    """

    def __init__(self, problem: Problem, rank: int | None, tol: float) -> None:
        self._whole, self._gross = problem, gross_entries(problem)
        if self._gross is not None:
            kept = ~self._gross if problem.observed is None else problem.observed & ~self._gross
            problem = replace(problem, matrix=problem.matrix * kept, observed=kept)
        self._problem, self._rank, self._tol, self._count = problem, rank, tol, problem.count
        self.stage: ADMM | ReweightedALS = ADMM(problem, default_sparsity(problem), 0, INITIAL_TOL)
        self._candidates: list[ThinSVD] = []
        self._informative = entries = informative(problem)
        self._noiseless = 0 if entries is None else self._count - int(entries.sum())

    @property
    def noise(self) -> float:
        return self._refinement().noise

    def step(self) -> Step:
        stage = self.stage
        if isinstance(stage, ADMM):
            residual, _, _ = stage.advance(INITIAL_GROWTH)
            dense = stage.outlier_count > DENSE_SHARE * (self._count - self._noiseless)
            dense |= stage.threshold < self._problem.least_noise
            if (dense and stage.low_rank.rank >= (self._rank or 1)) or residual < INITIAL_TOL:
                self._refinement()
            return Step(residual, False)

        step = stage.step()
        rank, threshold = stage.low_rank.rank, self._hard_threshold * stage.noise
        stage.drop_outlier_components(threshold)
        if self._rank is None:
            stage.low_rank = stage.low_rank.above(threshold)
        stalled = step.converged or stage.stalled
        if self._candidates and stalled and stage.residual_singular_value() > self._hard_threshold:
            self._try_next()
            return Step(step.error, False)
        return Step(step.error, step.converged and stage.low_rank.rank == rank)

    def solution(self) -> Solution:
        found, gross = self._refinement().solution(), self._gross
        if gross is not None:
            fit = array_namespace(gross).astype(found.low_rank.rows()[gross], found.sparse.dtype)
            found.sparse[gross] = self._whole.matrix[gross] - fit
        return found

    def _refinement(self) -> ReweightedALS:
        if isinstance(self.stage, ReweightedALS):
            return self.stage
        initial = self.stage.low_rank
        if self._rank:
            self._candidates = [initial.truncated(self._rank)]
        else:
            # ADMM has shrunk the weaker components, so the threshold is halved for them.
            initial = initial.above(self._hard_threshold * self._robust_sigma(initial) / 2)
            values = initial.values.tolist()
            ranks = [k for k in range(1, initial.rank) if values[k - 1] > SPECTRAL_GAP * values[k]]
            self._candidates = [*map(initial.truncated, ranks), initial]
        return self._try_next()

    def _try_next(self) -> ReweightedALS:
        start = self._candidates.pop(0)
        noise = self._robust_sigma(start)
        self.stage = ReweightedALS(self._problem, start, noise, self._tol, self._noiseless)
        return self.stage

    def _robust_sigma(self, low_rank: ThinSVD) -> float:
        """The standard deviation of the residual, from the median of a sample of it."""
        rows = slice(None, None, 1 + self._count // 300_000)
        sizes, counted = abs(self._problem.block(rows)[0] - low_rank.rows(rows)), self._informative
        sigma = median(sizes if counted is None else sizes[counted[rows]]) / 0.6745
        return max(sigma, self._problem.least_noise)

    @property
    def _hard_threshold(self) -> float:
        shape = self._problem.matrix.shape
        return hard_threshold(shape) * math.sqrt(math.prod(shape) / self._count)


def hard_threshold(shape: tuple[int, ...]) -> float:
    """The singular value, for unit noise, above which a component does more good than harm.

    This is the optimal hard threshold of Gavish and Donoho (2014).
    """
    beta = min(shape) / max(shape)
    square = 2 * (beta + 1) + 8 * beta / (beta + 1 + math.sqrt(beta**2 + 14 * beta + 1))
    return math.sqrt(square * max(shape))


def gross_entries(problem: Problem) -> Array | None:
    """Which entries dwarf both their row and their column, as fill values do; None if none does."""
    matrix, xp = problem.matrix, array_namespace(problem.matrix)
    some = abs(matrix[:: 1 + len(matrix) // 64, :: 1 + matrix.shape[1] // 64])
    typical = median(some[some > 0])
    if not 0 < GROSS * typical < problem.peak:
        return None
    sizes = abs(matrix)
    columns, rows = (xp.sort(x, axis=0, stable=False)[3 * len(x) // 4] for x in (sizes, sizes.T))
    sizes /= GROSS
    gross = (sizes > typical) & (sizes > columns) & (sizes > rows[:, None])
    return gross if gross.any() else None


def informative(problem: Problem) -> Array | None:
    """Which entries are observed and on no constant row or column, or None if all are.

    Padding, dead sensors and saturated pixels have no noise, so they must not count in measuring
    it. If they filled half of the matrix, all other entries would pass for outliers.
    """
    matrix, observed = problem.matrix, problem.observed
    columns = _varying_columns(matrix, observed)
    rows = _varying_columns(matrix.T, None if observed is None else observed.T)
    if columns is None and rows is None:
        return observed
    xp = array_namespace(matrix)
    entries = xp.ones_like(matrix, dtype=xp.bool) if observed is None else observed
    entries = entries if columns is None else entries & columns
    return entries if rows is None else entries & rows[:, None]


def _varying_columns(matrix: Array, observed: Array | None) -> Array | None:
    width = matrix.shape[1]
    for rows in (slice(PRECHECK_ROWS), slice(None)):
        block, known = matrix[rows], None if observed is None else observed[rows]
        same, changed = block[1:] == block[:-1], block[1:] != block[:-1]
        if known is not None:
            pairs = known[1:] & known[:-1]
            same, changed = same & pairs, changed & pairs
        if int((~changed.any(0)).sum()) < MIN_CONSTANT_SHARE * width:
            return None
    varying = changed.any(0) | ~same.any(0)
    # Where even the columns that vary mostly repeat themselves, the data has no noise.
    free = changed.sum() > same[:, varying].sum()
    return varying if free and MIN_VARYING <= int(varying.sum()) < width else None
