"""Fill the gaps of an array of three or more dimensions from all of its axes.

Flattened, it has no data in a column where, say, one hour of one day is missing at every station.
But the fibres along each axis are the rows of a table too. Each of these tables predicts the cell,
and the predictions are weighted by their precision.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from unmingle.cpu import serial_blas
from unmingle.decomposition import Decomposition
from unmingle.errors import warn_caller
from unmingle.prox import Array
from unmingle.solvers.answers import in_range
from unmingle.solvers.blocks import map_rows, take, with_gaps
from unmingle.solvers.linalg import ThinSVD
from unmingle.solvers.problem import Problem
from unmingle.solvers.robust import Floats, median, sample, varying
from unmingle.table.fitting import SAMPLED_ENTRIES, Fit
from unmingle.table.model import TableModel
from unmingle.table.splitting import assemble

FEWEST_FIBRES = 8  # Along an axis, for them to be modelled.


def decompose_tensor(problem: Problem, fit: Callable[[Problem], Fit]) -> Decomposition:
    """`problem` is real and has gaps, and `fit` takes the noise to be uniform."""
    shape = tuple(problem.container.values.shape)
    matrix, observed = take(slice(None), problem.matrix, problem.observed)
    empty = ~(observed.any(axis=1, keepdims=True) & observed.any(axis=0))
    predicted = _predict(matrix, observed, shape) if empty.any() else None
    completed = matrix if predicted is None else np.where(empty, predicted, matrix)
    flat = Problem.check(completed.astype(matrix.dtype, copy=False), observed | empty)
    fitted = fit(flat)
    parts = fitted.parts()
    svd = ThinSVD(parts.left, parts.singular_values, parts.right)
    sparse, residual = parts.sparse * observed, parts.residual * observed
    return assemble(
        problem.container,
        (matrix, observed),
        (parts.low_rank, sparse, residual),
        svd,
        partial(
            _judge, matrix, observed, shape, parts, parts.low_rank if fitted.uniform else predicted
        ),
        noise=parts.noise,
        uniform=True,
        converged=parts.converged,
        iterations=parts.iterations,
    )


def _judge(
    matrix: Array,
    observed: Array,
    shape: tuple[int, ...],
    parts: Decomposition,
    fills: Array | None,
) -> tuple[Array, Array]:
    fills = _predict(matrix, observed, shape) if fills is None else fills
    expected = np.where(observed, parts.low_rank, fills).astype(matrix.dtype)
    scores = (with_gaps(matrix, observed) - expected) / (parts.noise or 1.0)
    return expected, in_range(scores, matrix.dtype)


def _predict(matrix: Array, observed: Array, shape: tuple[int, ...]) -> Floats:
    """A value for every gap, in the shape of `matrix`."""
    values = with_gaps(matrix, observed).reshape(shape)
    total, weight = np.zeros(shape), np.zeros(shape)
    for axis in range(len(shape)):
        expected, precision = _predict_along(np.moveaxis(values, axis, -1))
        total += np.moveaxis(expected * precision, -1, axis)
        weight += np.moveaxis(precision, -1, axis)
    with np.errstate(invalid="ignore"):
        values = np.where(np.isnan(values), total / weight, values)
    return _with_slices(values).reshape(matrix.shape)


def _predict_along(values: Floats) -> tuple[Floats, Floats]:
    """From the fibres along the last axis. The precision is 0 where they say nothing."""
    fibres = values.reshape(-1, values.shape[-1])
    gaps = np.isnan(fibres)
    present, columns = np.flatnonzero(~gaps.all(axis=1)), np.sum(~gaps, axis=0) > 0
    wanted = present[gaps[present][:, columns].any(axis=1)]
    expected, precision = np.zeros((2, *fibres.shape))
    if len(wanted) and len(present) >= FEWEST_FIBRES and varying(fibres).any():
        with serial_blas:
            most = max(FEWEST_FIBRES, SAMPLED_ENTRIES // len(columns))
            model = TableModel.fit(fibres[present[sample(len(present), most)]])
        expected[wanted], deviations = map_rows(model.predict, fibres[wanted])
        precision[wanted] = columns / deviations**2
    return expected.reshape(values.shape), precision.reshape(values.shape)


def _with_slices(values: Floats) -> Floats:
    """Where a whole slice is missing, no axis has anything to go by but the median slice."""
    for axis in range(values.ndim):
        slices = np.moveaxis(values, axis, 0)
        missing = np.flatnonzero(np.isnan(slices).reshape(len(slices), -1).all(axis=1))
        if len(missing):
            warn_caller(
                f"nothing is observed in {len(missing)} slice(s) along axis {axis} of X, first"
                f" slice {missing[0]}; each is filled with the median of the others"
            )
            slices[missing] = median(slices)
    for axis in range(values.ndim):  # What is left, in an array that is too small to model.
        slices = np.moveaxis(values, axis, 0)
        np.copyto(slices, median(slices), where=np.isnan(slices))
    return values
