"""The one loop that runs every solver, and turns its last iterate into a result."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Protocol

from array_api_compat import array_namespace

from unmingle.cpu import serial_blas
from unmingle.decomposition import Decomposition
from unmingle.errors import ConvergenceWarning, warn_caller
from unmingle.prox import Array
from unmingle.solvers.answers import LazyAnswers
from unmingle.solvers.linalg import ThinSVD, double, energy, sweep, zeros
from unmingle.solvers.problem import Problem, check_count

Callback = Callable[[int, float], None]
"""Called after each iteration with its number and its error, which must fall to the tolerance."""

_budgeted = ContextVar("budgeted", default=False)


@dataclass(frozen=True)
class Step:
    error: float
    converged: bool


@dataclass(frozen=True)
class Solution:
    low_rank: ThinSVD
    sparse: Array
    noise: float | None = None
    measured: tuple[Array, Array] | None = None
    """H₁L and H₂S, from a solver that takes measurement operators."""
    transposed: bool = False

    def untransposed(self) -> "Solution":
        """The same solution, with the samples as rows again."""
        if not self.transposed:
            return self
        return Solution(self.low_rank.transposed(), self.sparse.T, self.noise)


class Solver(Protocol):
    def step(self) -> Step:
        """Take one iteration."""

    def solution(self) -> Solution:
        """The last iterate. This may use up the solver's state."""


@contextmanager
def iteration_budget() -> Iterator[None]:
    """Let this thread's solvers reach `max_iter` without a warning, since the caller expects it."""
    token = _budgeted.set(True)
    try:
        yield
    finally:
        _budgeted.reset(token)


def solve(
    problem: Problem, start: Callable[[], Solver], max_iter: int, progress: Callback | None
) -> Decomposition:
    """Iterate a solver until it converges, or warn that it has not."""
    check_count("max_iter", max_iter)
    with serial_blas:
        solver = start()
        iterations, last = iterate(solver, int(max_iter), progress)
        solution = solver.solution().untransposed()
    del solver  # Free its memory before the results are allocated.
    if not (last.converged or _budgeted.get()):
        warn_caller(
            f"not converged after {iterations} iterations, with an error of {last.error:.1e};"
            " raise max_iter or tol",
            ConvergenceWarning,
        )
    return as_decomposition(problem, solution, bool(last.converged), iterations)


def iterate(solver: Solver, max_iter: int, progress: Callback | None = None) -> tuple[int, Step]:
    for iteration in range(1, max_iter + 1):
        step = solver.step()
        if progress:
            progress(iteration, step.error)
        if step.converged:
            break
    return iteration, step


@dataclass(frozen=True)
class ConstantSolver:
    """Solves a constant matrix, which has no scale from which to set thresholds."""

    problem: Problem
    value: Array

    def step(self) -> Step:
        return Step(0.0, True)

    def solution(self) -> Solution:
        matrix = self.problem.matrix
        height, width = matrix.shape
        column, row = zeros((height, 1), matrix) + self.value, zeros((1, width), matrix) + 1
        if (observed := self.problem.observed) is not None:  # L is zero on unobserved lines.
            column, row = column * observed.any(1)[:, None], row * observed.any(0)
        sparse = array_namespace(matrix).zeros_like(matrix)
        return Solution(ThinSVD.of_product(column, row).above(0), sparse)


def as_decomposition(
    problem: Problem, found: Solution, converged: bool, iterations: int
) -> Decomposition:
    """Build the public result, in the input's own type, shape and precision."""
    xp, dtype = array_namespace(problem.matrix), problem.matrix.dtype
    factors, sparse = found.low_rank, found.sparse
    left, right = (xp.astype(x, dtype, copy=False) for x in (factors.left, factors.right))
    values = xp.astype(factors.values, xp.abs(left[:0]).dtype)
    low_rank = ThinSVD(left, values, right).rows()
    measured = found.measured or (low_rank, sparse)
    fit, outlying = (xp.astype(part, dtype, copy=False) for part in measured)
    residual = problem.matrix - fit
    residual -= outlying
    if problem.observed is not None:
        residual *= problem.observed
        outlying = outlying * problem.observed if found.measured else outlying
    noise = found.noise
    if noise is None:
        (squares,) = sweep(residual, lambda rows: (energy(double(residual[rows])),))
        noise = math.sqrt(squares / problem.count)
    return Decomposition(
        low_rank=problem.like_input(low_rank),
        sparse=problem.like_input(sparse, deviations=True),
        residual=problem.like_input(residual, deviations=True),
        left=problem.container.like_values(left),
        singular_values=problem.container.like_values(values),
        right=problem.container.like_values(right),
        rank=factors.rank,
        noise=noise,
        converged=converged,
        iterations=iterations,
        carried=problem.container.carried,
        _answers=LazyAnswers(
            problem.container, problem.matrix, problem.observed, fit, outlying, found.noise
        ),
    )
