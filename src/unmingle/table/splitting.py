"""Apply a model to every row of a matrix, in memory or not, and build the `Decomposition`."""

import math
from collections.abc import Callable, Sequence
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
from unmingle.table.model import Model

PARTS, JUDGEMENT = slice(4), slice(4, None)  # Of what `_split` returns.


def split_all(
    model: Model,
    container: Container,
    matrix: Array,
    observed: Array | None,
    *,
    transposed: bool = False,
    uniform: bool = False,
    converged: bool = True,
    iterations: int,
) -> Decomposition:
    """`matrix` holds the container's values. If `transposed`, the model takes its columns.

    If `uniform`, it has one level of noise.
    """
    mapped = is_stored(matrix) and not is_dask_array(matrix)
    run = partial(_split_all, model, matrix, observed, transposed)
    # On disk, the expected values and the scores take room only if they are asked for.
    coordinates, low_rank, sparse, residual, *judgement = run(PARTS if mapped else slice(None))
    judge = partial(run, JUDGEMENT) if mapped else partial(list, judgement)
    coordinates = coordinates.T if transposed else coordinates
    svd = (
        _stored_svd(coordinates, model.basis, low_rank.dtype)
        if mapped
        else ThinSVD.of_product(coordinates, model.basis)
    )
    return assemble(
        container,
        (matrix, observed),
        (low_rank, sparse, residual),
        svd.transposed() if transposed else svd,
        judge,
        noise=model.noise,
        uniform=uniform,
        converged=converged,
        iterations=iterations,
    )


def assemble(
    container: Container,
    data: tuple[Array, Array | None],
    parts: Sequence[Array],
    svd: ThinSVD,
    judge: Callable[[], Sequence[Array]],
    *,
    noise: float,
    uniform: bool = False,
    converged: bool = True,
    iterations: int = 1,
) -> Decomposition:
    """`data` is X and where it is observed, and `parts` are L, S and the residual."""
    low_rank, sparse, residual = parts
    dtype = low_rank.dtype
    return Decomposition(
        low_rank=container.restore(low_rank),
        sparse=container.restore(sparse, deviations=True),
        residual=container.restore(residual, deviations=True),
        left=container.like_values(svd.left.astype(dtype, copy=False)),
        singular_values=container.like_values(svd.values.astype(np.finfo(dtype).dtype)),
        right=container.like_values(svd.right.astype(dtype, copy=False)),
        rank=svd.rank,
        noise=noise,
        converged=converged,
        iterations=iterations,
        carried=container.carried,
        _answers=LazyAnswers(container, *data, low_rank, sparse, noise if uniform else None, judge),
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
    values = with_gaps(block, observed)
    coordinates, expected, scores = model.split(values)
    cells = split_cells(values, coordinates @ model.basis, expected, scores, limit, block.dtype)
    return (coordinates, *cells)[wanted]


def split_cells(
    values: Array, low_rank: Array, expected: Array, scores: Array, limit: float, dtype: Any
) -> tuple[Array, ...]:
    """L, S, the residual, the expected values and the scores, for an input of `dtype`."""
    flagged, dtype = np.abs(scores) > limit, floating(dtype)
    sparse = np.where(flagged, values - expected, 0)
    residual = np.nan_to_num(np.where(flagged, expected, values) - low_rank)
    matrices = (x.astype(dtype, copy=False) for x in (low_rank, sparse, residual, expected))
    return *matrices, in_range(scores, dtype)


def _stored_svd(coordinates: Array, basis: Array, dtype: Any) -> ThinSVD:
    """In two passes, by the QR factorisation for tall and skinny matrices."""
    (triangles,) = collect(lambda block: (np.linalg.qr(block, "r"),), coordinates)
    small = ThinSVD.of_product(triangles, basis)
    turn = basis @ adjoint(small.right) / np.where(small.values > 0, small.values, 1)
    (left,) = map_rows(lambda block: ((block @ turn).astype(dtype),), coordinates, stored=True)
    return ThinSVD(left, small.values, small.right)
