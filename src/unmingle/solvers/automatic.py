"""`decompose` and `fixed_rank`: a rough convex solution, refined without its bias."""

import math
from typing import Any

from unmingle.decomposition import Decomposition
from unmingle.solvers.algebra import Factors, median
from unmingle.solvers.factored import Factored
from unmingle.solvers.flat import informative
from unmingle.solvers.loop import Constant, Progress, Solution, Solver, Step, iterate, solve
from unmingle.solvers.problem import Problem, check_count, check_weights
from unmingle.solvers.pursuit import Pursuit, default_sparsity

ROUGH_GROWTH = 1.6  # The factor by which the rough stage lowers its thresholds at each iteration.
ROUGH_TOL = 1e-9
DENSE = 0.5  # Once this share of the entries are outliers, the thresholds have reached the noise.
STEP_DOWN = 3.0  # A rank is tried where one singular value is this many times the next.


def decompose(
    X: Any,
    *,
    observed: Any = None,
    tol: float = 1e-7,
    max_iter: int = 500,
    progress: Progress | None = None,
) -> Decomposition:
    """Split X into a low-rank part, sparse outliers and dense noise, with nothing to tune.

    The rank is the number of components that stand clear of the noise, whose level is measured.

    Parameters
    ----------
    X : array, DataFrame or tensor of shape (n, m), or a stack of frames (n, ...)
        Real or complex. NaN and masked entries are gaps. It is never changed.
    observed : bool array of X's shape
        False at further gaps.
    tol : float
        Stop when L changes by less than this share, or by far less than the noise can tell.
    max_iter : int
        After this many iterations, warn and return with `converged` false.
    progress : callable
        Called after each iteration with its number and its error.

    Returns
    -------
    Decomposition
    """
    check_weights(tol=tol)
    problem = Problem.check(X, observed)
    return solve(problem, lambda: _start(problem, None, tol), max_iter, progress)


def fixed_rank(
    X: Any,
    rank: int,
    *,
    observed: Any = None,
    tol: float = 1e-7,
    max_iter: int = 500,
    progress: Progress | None = None,
) -> Decomposition:
    """Fit ``L = AB`` of a known rank to all of X but its outliers.

    The result has a lower rank only where X has no more components to give. The other
    parameters are those of `decompose`.
    """
    check_weights(tol=tol)
    problem = Problem.check(X, observed)
    check_count("rank", rank, min(problem.matrix.shape))
    return solve(problem, lambda: _start(problem, int(rank), tol), max_iter, progress)


def estimate_noise(problem: Problem) -> float:
    """The standard deviation of the dense noise in a tall problem."""
    solver = Automatic(problem, None, 1e-7)
    iterate(solver, 100)
    return solver.noise


def noise_edge(problem: Problem) -> float:
    """The largest singular value of unit noise on the observed entries."""
    height, width = problem.matrix.shape
    return (math.sqrt(height) + math.sqrt(width)) * math.sqrt(problem.count / (height * width))


def _start(problem: Problem, rank: int | None, tol: float) -> Solver:
    value = problem.constant()
    return Automatic(problem.tall(), rank, tol) if value is None else Constant(problem, value)


class Automatic:
    """Lowers the thresholds of a pursuit until they meet the noise, then refines its factors.

    A hurried pursuit ends with some small components that only make up for its own errors, and a
    refinement would spend them on outliers. So ranks are tried from below, at each step down in
    the singular values, until nothing stands out of the residual.
    """

    def __init__(self, problem: Problem, rank: int | None, tol: float) -> None:
        self._problem, self._rank, self._tol, self._count = problem, rank, tol, problem.count
        self._stage: Pursuit | Factored = Pursuit(problem, default_sparsity(problem), 0, ROUGH_TOL)
        self._untried: list[Factors] = []
        self._informative = entries = informative(problem)
        self._flat = 0 if entries is None else self._count - int(entries.sum())

    @property
    def noise(self) -> float:
        return self._refinement().noise

    def step(self) -> Step:
        stage = self._stage
        if isinstance(stage, Pursuit):
            residual, _, _ = stage.advance(ROUGH_GROWTH)
            dense = stage.clipped > DENSE * (self._count - self._flat)
            if (dense and stage.low_rank.rank >= (self._rank or 1)) or residual < ROUGH_TOL:
                self._refinement()
            return Step(residual, False)

        step = stage.step()
        rank, significant = stage.low_rank.rank, self._significant() * stage.noise
        stage.release_outliers(significant)
        if self._rank is None:
            stage.low_rank = stage.low_rank.above(significant)
        stalled = step.converged or stage.stalled
        if self._untried and stalled and stage.unexplained() > self._significant():
            self._try_next()
            return Step(step.error, False)
        return Step(step.error, step.converged and stage.low_rank.rank == rank)

    def solution(self) -> Solution:
        return self._refinement().solution()

    def _refinement(self) -> Factored:
        if isinstance(self._stage, Factored):
            return self._stage
        rough = self._stage.low_rank
        if self._rank:
            self._untried = [rough.first(self._rank)]
        else:
            # The pursuit has shrunk its weaker components, so they get the benefit of the doubt.
            rough = rough.above(self._significant() * self._spread(rough) / 2)
            values = rough.values.tolist()
            ranks = [k for k in range(1, rough.rank) if values[k - 1] > STEP_DOWN * values[k]]
            self._untried = [*map(rough.first, ranks), rough]
        return self._try_next()

    def _try_next(self) -> Factored:
        start = self._untried.pop(0)
        self._stage = Factored(self._problem, start, self._spread(start), self._tol, self._flat)
        return self._stage

    def _spread(self, low_rank: Factors) -> float:
        """The standard deviation of the residual, from the median of a sample of it."""
        rows = slice(None, None, 1 + self._count // 300_000)
        sizes, counted = abs(self._problem.block(rows)[0] - low_rank.rows(rows)), self._informative
        return median(sizes if counted is None else sizes[counted[rows]]) / 0.6745

    def _significant(self) -> float:
        """The singular value, for unit noise, above which a component does more good than harm.

        This is the optimal hard threshold of Gavish and Donoho (2014), raised for the gaps.
        """
        height, width = self._problem.matrix.shape
        beta = width / height
        square = 2 * (beta + 1) + 8 * beta / (beta + 1 + math.sqrt(beta**2 + 14 * beta + 1))
        return math.sqrt(square * height * height * width / self._count)
