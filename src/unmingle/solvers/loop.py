"""The one loop that runs every solver, and turns its last iterate into a result."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from array_api_compat import array_namespace

from unmingle.cpu import serial_blas
from unmingle.decomposition import Decomposition
from unmingle.errors import ConvergenceWarning
from unmingle.prox import Array
from unmingle.solvers.algebra import Factors, double, energy, zeros
from unmingle.solvers.blocks import sweep
from unmingle.solvers.problem import Problem, check_count

Progress = Callable[[int, float], None]
"""Called after each iteration with its number and its error, which must fall to the tolerance."""


@dataclass(frozen=True)
class Step:
    error: float
    converged: bool


@dataclass(frozen=True)
class Solution:
    low_rank: Factors
    sparse: Array
    noise: float | None = None
    residual: Array | None = None
    """Given where operators make it other than X − L − S."""
    turned: bool = False

    def upright(self) -> "Solution":
        """With the samples as rows again."""
        if not self.turned:
            return self
        return Solution(self.low_rank.transposed(), self.sparse.T, self.noise)


class Solver(Protocol):
    def step(self) -> Step:
        """Take one iteration."""

    def solution(self) -> Solution:
        """The last iterate. This may use up the solver's state."""


def solve(
    problem: Problem, start: Callable[[], Solver], max_iter: int, progress: Progress | None
) -> Decomposition:
    """Iterate a solver until it converges, or warn that it has not."""
    check_count("max_iter", max_iter)
    with serial_blas:
        solver = start()
        iterations, last = iterate(solver, int(max_iter), progress)
        solution = solver.solution().upright()
    del solver  # Its memory goes to the results.
    if not last.converged:
        warnings.warn(
            f"not converged after {iterations} iterations, with an error of {last.error:.1e};"
            " raise max_iter or tol",
            ConvergenceWarning,
            stacklevel=3,
        )
    return result(problem, solution, bool(last.converged), iterations)


def iterate(solver: Solver, max_iter: int, progress: Progress | None = None) -> tuple[int, Step]:
    for iteration in range(1, max_iter + 1):
        step = solver.step()
        if progress:
            progress(iteration, step.error)
        if step.converged:
            break
    return iteration, step


@dataclass(frozen=True)
class Constant:
    """Solves a matrix that has one value throughout, and so no scale to set thresholds by."""

    problem: Problem
    value: Array

    def step(self) -> Step:
        return Step(0.0, True)

    def solution(self) -> Solution:
        matrix = self.problem.matrix
        height, width = matrix.shape
        column, row = zeros((height, 1), matrix) + self.value, zeros((1, width), matrix) + 1
        if (seen := self.problem.observed) is not None:  # As every solver leaves unobserved lines.
            column, row = column * seen.any(1)[:, None], row * seen.any(0)
        sparse = array_namespace(matrix).zeros_like(matrix)
        return Solution(Factors.of_product(column, row).above(0), sparse)


def result(problem: Problem, found: Solution, converged: bool, iterations: int) -> Decomposition:
    xp, dtype = array_namespace(problem.matrix), problem.matrix.dtype
    factors, sparse = found.low_rank, found.sparse
    left, right = (xp.astype(x, dtype, copy=False) for x in (factors.left, factors.right))
    values = xp.astype(factors.values, xp.abs(left[:0]).dtype)
    low_rank = Factors(left, values, right).rows()
    residual = found.residual
    if residual is None:
        residual = problem.matrix - low_rank
        residual -= sparse
        if problem.observed is not None:
            residual *= problem.observed
    noise = found.noise
    if noise is None:
        (squares,) = sweep(residual, lambda rows: (energy(double(residual[rows])),))
        noise = math.sqrt(squares / problem.count)
    return Decomposition(
        low_rank=problem.dress(low_rank),
        sparse=problem.dress(sparse),
        residual=problem.dress(residual),
        left=left,
        singular_values=values,
        right=right,
        rank=factors.rank,
        noise=noise,
        converged=converged,
        iterations=iterations,
    )
