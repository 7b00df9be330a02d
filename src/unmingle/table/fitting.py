"""Choose a model for a matrix and fit it, on a sample if the matrix may be larger than memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np

from unmingle.containers import Container
from unmingle.cpu import serial_blas
from unmingle.decomposition import Decomposition
from unmingle.errors import first_few, warn_caller
from unmingle.solvers.automatic import start
from unmingle.solvers.blocks import take, with_gaps
from unmingle.solvers.linalg import is_complex
from unmingle.solvers.loop import Callback, Solver, solve
from unmingle.solvers.problem import Problem, check_choice, check_count, check_weights
from unmingle.solvers.robust import median, sample, varying
from unmingle.table.codes import find_codes
from unmingle.table.model import (
    ColumnScaled,
    Completed,
    Model,
    RowScaled,
    TableModel,
    UniformModel,
    complex_noise,
)
from unmingle.table.splitting import split_all
from unmingle.table.uniform import UniformTrial, Verdict, passes_pilot

NoiseModel = Literal["auto", "uniform", "columns"]

SAMPLED_ENTRIES, FEWEST_ROWS = 2**22, 64  # All that the fit sees of a stored matrix.
CODED_SHAPE = 128, 1024  # Of a sample that is enough to show a code that fills much of a column.


@dataclass(frozen=True)
class Fit:
    problem: Problem
    found: Decomposition | Model
    """The solver for uniform noise splits all the rows as it goes."""
    iterations: int
    converged: bool = True
    uniform: bool = False
    """Whether one level of normal noise was asked for, or fits."""

    @classmethod
    def of(
        cls,
        problem: Problem,
        noise_model: NoiseModel,
        tol: float,
        max_iter: int,
        progress: Callback | None = None,
        *,
        stack: bool = False,
    ) -> Self:
        """A `stack` keeps one noise level, since one for each pixel would hide what often moves."""
        check_weights(tol=tol)
        check_count("max_iter", max_iter)
        check_choice("noise_model", noise_model, NoiseModel)
        if (stack and is_complex(problem.matrix)) or not _varies(problem):
            noise_model = "uniform"
        verdict, iterations = Verdict(), 0

        def solver() -> Solver:
            if noise_model == "uniform":
                return start(problem, None, tol)
            return UniformTrial(problem.tall(), tol, verdict, hasty=not stack)

        with serial_blas:
            if noise_model == "auto" and not (stack or _may_be_uniform(problem, tol)):
                noise_model = "columns"
            if noise_model != "columns":
                parts = solve(problem, solver, max_iter, progress)
                if verdict.uniform or stack:
                    return cls(problem, parts, parts.iterations, parts.converged, verdict.uniform)
                iterations = parts.iterations
                del parts
            values = with_gaps(*take(slice(None), problem.matrix, problem.observed))
            if is_complex(values):
                scales = complex_noise(values)
                scaled = Problem.check(values / scales, lines=False)
                parts = solve(scaled, lambda: start(scaled, None, tol), max_iter, progress)
                found = ColumnScaled(UniformModel.of(parts), scales)
                return cls(problem, found, iterations + parts.iterations, parts.converged)
            model = TableModel.fit(values)
        if progress:
            progress(iterations + 1, 0.0)
        return cls(problem, model, iterations + 1)

    @property
    def model(self) -> Model:
        return UniformModel.of(self.found) if isinstance(self.found, Decomposition) else self.found

    def parts(self) -> Decomposition:
        if isinstance(self.found, Decomposition):
            return self.found
        matrix, observed = take(slice(None), self.problem.matrix, self.problem.observed)
        container = self.problem.container
        return split_all(self.found, container, matrix, observed, iterations=self.iterations)


def _may_be_uniform(problem: Problem, tol: float) -> bool:
    """A column that is mostly a code for no data would seem to fit, with its values as outliers."""
    rows, columns = map(sample, problem.matrix.shape, CODED_SHAPE)
    values = with_gaps(*take(rows, problem.matrix, problem.observed, columns=columns))
    coded = not is_complex(values) and find_codes(values)
    return not coded and passes_pilot(problem, tol)


def _varies(problem: Problem) -> bool:
    """Whether any column has two different values."""
    for rows in slice(2), slice(None):  # Most matrices show it in their first rows.
        values = with_gaps(*take(rows, problem.matrix, problem.observed))
        if varying(values).any():
            return True
    return False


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
    block, known = take(lines, *tall)
    fitted = fit(Problem.check(block, known, lines=False))
    model, values = fitted.model, with_gaps(block, known)
    if transposed and isinstance(model, TableModel):
        model = RowScaled.fit(values)
    if unseen := np.flatnonzero(np.isnan(values).all(axis=0)).tolist():
        warn_caller(
            f"nothing is observed in the sample of X's {'rows' if transposed else 'columns'}"
            f" {first_few(unseen)}; low_rank is zero there"
        )
    return split_all(
        Completed(model, median(values), transposed),
        container,
        matrix,
        mask,
        transposed=transposed,
        uniform=isinstance(model, UniformModel),
        converged=fitted.converged,
        iterations=fitted.iterations,
    )
