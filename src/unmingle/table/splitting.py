"""Apply a model to every row of a matrix, in memory or not, and build the `Decomposition`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import is_dask_array

from unmingle.containers import Container
from unmingle.containers.arrays import floating
from unmingle.decomposition import Decomposition
from unmingle.prox import Array
from unmingle.solvers.als import outlier_limit
from unmingle.solvers.answers import LazyAnswers, in_range
from unmingle.solvers.blocks import collect, is_stored, map_rows, with_gaps
from unmingle.solvers.linalg import ThinSVD, adjoint
from unmingle.table.model import Model, UniformModel

PARTS, JUDGEMENT = slice(4), slice(4, None)  # Of what `_split` returns.


def split_all(
    model: Model,
    container: Container,
    matrix: Array,
    observed: Array | None,
    *,
    transposed: bool = False,
    converged: bool = True,
    iterations: int,
) -> Decomposition:
    """`matrix` holds the container's values. If `transposed`, the model takes its columns."""
    mapped = is_stored(matrix) and not is_dask_array(matrix)
    run = partial(_split_all, model, matrix, observed, transposed)
    # On disk, the expected values and the scores take room only if they are asked for.
    coordinates, low_rank, sparse, residual, *judgement = run(PARTS if mapped else slice(None))
    judge = partial(run, JUDGEMENT) if mapped else partial(list, judgement)
    dtype = low_rank.dtype
    if transposed:
        coordinates = coordinates.T
    svd = (
        _stored_svd(coordinates, model.basis, dtype)
        if mapped
        else _svd(coordinates, model.basis, dtype)
    )
    svd = svd.transposed() if transposed else svd

    noise = model.noise if isinstance(model, UniformModel) else None

    def wrap(part: Array, deviations: bool = True) -> Any:
        return container.wrap(part.reshape(tuple(container.values.shape)), deviations=deviations)

    return Decomposition(
        low_rank=wrap(low_rank, deviations=False),
        sparse=wrap(sparse),
        residual=wrap(residual),
        left=container.like_values(svd.left),
        singular_values=container.like_values(svd.values),
        right=container.like_values(svd.right),
        rank=len(model.basis),
        noise=model.noise,
        converged=converged,
        iterations=iterations,
        carried=container.carried,
        _answers=LazyAnswers(container, matrix, observed, low_rank, sparse, noise, judge),
    )


def _split_all(
    model: Model, matrix: Array, observed: Array | None, transposed: bool, wanted: slice
) -> Sequence[Array]:
    matrices = [x.T if transposed and x is not None else x for x in (matrix, observed)]
    split = partial(_split, model, outlier_limit(math.prod(matrix.shape)), wanted)
    results = map_rows(split, *matrices, stored=is_stored(matrix))
    return [result.T if transposed else result for result in results]


def _split(
    model: Model, limit: float, wanted: slice, block: Array, observed: Array | None
) -> tuple[Array, ...]:
    """The coordinates, L, S, the residual, the expected values and the scores of some rows."""
    values, dtype = with_gaps(block, observed), floating(block.dtype)
    coordinates, expected, scores = model.split(values)
    low_rank, flagged = coordinates @ model.basis, np.abs(scores) > limit
    sparse = np.where(flagged, values - expected, 0)
    residual = np.nan_to_num(np.where(flagged, expected, values) - low_rank)
    matrices = (x.astype(dtype, copy=False) for x in (low_rank, sparse, residual, expected))
    return (coordinates, *matrices, in_range(scores, dtype))[wanted]


def _svd(coordinates: Array, basis: Array, dtype: Any) -> ThinSVD:
    svd = ThinSVD.of_product(coordinates, basis)
    values = svd.values.astype(np.finfo(dtype).dtype)
    return ThinSVD(svd.left.astype(dtype), values, svd.right.astype(dtype))


def _stored_svd(coordinates: Array, basis: Array, dtype: Any) -> ThinSVD:
    """In two passes, by the QR factorisation for tall and skinny matrices."""
    (triangles,) = collect(lambda block: (np.linalg.qr(block, "r"),), coordinates)
    small = ThinSVD.of_product(triangles, basis)
    turn = basis @ adjoint(small.right) / np.where(small.values > 0, small.values, 1)
    (left,) = map_rows(lambda block: ((block @ turn).astype(dtype),), coordinates, stored=True)
    return ThinSVD(left, small.values.astype(np.finfo(dtype).dtype), small.right.astype(dtype))
