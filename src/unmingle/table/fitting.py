"""Choose a model for a matrix and fit it, on a sample if the matrix may be larger than memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

from unmingle.containers import Container
from unmingle.cpu import serial_blas
from unmingle.decomposition import Decomposition
from unmingle.errors import InputError
from unmingle.solvers.automatic import start
from unmingle.solvers.blocks import take, with_gaps
from unmingle.solvers.linalg import is_complex
from unmingle.solvers.loop import Callback, Solver, solve
from unmingle.solvers.problem import Problem, check_choice, check_weights
from unmingle.solvers.robust import sample
from unmingle.table.model import Model, TableModel, UniformModel
from unmingle.table.splitting import split_all
from unmingle.table.uniform import NotUniformError, UniformTrial

NoiseModel = Literal["auto", "uniform", "columns"]

SAMPLED_ENTRIES, FEWEST_ROWS = 2**22, 64  # All that the fit sees of a stored matrix.


@dataclass(frozen=True)
class Fit:
    problem: Problem
    found: Decomposition | TableModel
    """The solver for uniform noise splits all the rows as it goes."""
    iterations: int
    converged: bool = True

    @classmethod
    def of(
        cls,
        problem: Problem,
        noise_model: NoiseModel,
        tol: float,
        max_iter: int,
        progress: Callback | None = None,
    ) -> Self:
        check_weights(tol=tol)
        check_choice("noise_model", noise_model, NoiseModel)
        if is_complex(problem.matrix) and noise_model == "columns":
            raise InputError('noise_model "columns" takes only real values, but X is complex')
        if is_complex(problem.matrix) or problem.constant() is not None:
            noise_model = "uniform"

        def solver() -> Solver:
            if noise_model == "uniform":
                return start(problem, None, tol)
            return UniformTrial(problem.tall(), tol)

        iterations = 1
        if noise_model != "columns":
            try:
                parts = solve(problem, solver, max_iter, progress)
                return cls(problem, parts, parts.iterations, parts.converged)
            except NotUniformError as denial:
                iterations += denial.iterations
        with serial_blas:
            model = TableModel.fit(with_gaps(*take(slice(None), problem.matrix, problem.observed)))
        if progress:
            progress(iterations, 0.0)
        return cls(problem, model, iterations)

    @property
    def model(self) -> Model:
        return UniformModel.of(self.found) if isinstance(self.found, Decomposition) else self.found

    def parts(self) -> Decomposition:
        if isinstance(self.found, Decomposition):
            return self.found
        matrix, observed = take(slice(None), self.problem.matrix, self.problem.observed)
        container = self.problem.container
        return split_all(self.found, container, matrix, observed, iterations=self.iterations)


def decompose_stored(
    container: Container, observed: Any, fit: Callable[[Problem], Fit]
) -> Decomposition:
    """Fit a sample of the rows, or of the columns if there are more, and split them all."""
    matrix = container.values.reshape(len(container.values), -1)
    mask = None if observed is None else container.observed(observed).reshape(matrix.shape)
    transposed = len(matrix) < matrix.shape[1] and matrix.size > SAMPLED_ENTRIES
    tall = [x.T if transposed and x is not None else x for x in (matrix, mask)]
    height, width = sorted(matrix.shape, reverse=True) if transposed else matrix.shape
    lines = sample(height, max(FEWEST_ROWS, SAMPLED_ENTRIES // width))
    fitted = fit(Problem.check(*take(lines, *tall), lines=False))
    return split_all(
        fitted.model,
        container,
        matrix,
        mask,
        transposed=transposed,
        converged=fitted.converged,
        iterations=fitted.iterations,
    )
