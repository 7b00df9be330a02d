"""The answers that follow from a decomposition's parts, each worked out when it is first read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from unmingle.containers import Container
from unmingle.prox import Array
from unmingle.solvers.blocks import collect, is_stored, map_rows, take, take_sample, with_gaps
from unmingle.solvers.distances import RowScorer
from unmingle.solvers.robust import deviation


@dataclass(eq=False)
class LazyAnswers:
    """All the matrices have X's flattened shape."""

    container: Container
    matrix: Array
    """X. Its gaps are NaN, or are marked in `observed`."""
    observed: Array | None
    low_rank: Array
    sparse: Array
    noise: float | None = None
    """The standard deviation of every cell about L, if the solver has estimated it."""
    judge: Callable[[], Sequence[Array]] | None = None
    """Gives each cell's expected value and score, if a model has better ones than L and `noise`."""

    @cached_property
    def scores(self) -> Any:
        return self.container.wrap(self._shaped(self._judged[1]), deviations=True)

    @cached_property
    def filled(self) -> Any:
        return self.container.fill(self._shaped(self.container.cast(self._filled)))

    @cached_property
    def outliers(self) -> Any:
        counts, *fields = collect(_list_outliers, self.sparse, self.matrix, *self._judged)
        fields.insert(0, np.repeat(np.arange(len(counts)), counts))
        order = np.argsort(-np.abs(fields[-1]), kind="stable")
        names = "row", "column", "value", "expected", "score"
        return self.container.wrap_cells({k: x[order] for k, x in zip(names, fields, strict=True)})

    @cached_property
    def row_scores(self) -> Any:
        if self.matrix.shape[1] == 1:
            return self.container.wrap_rows(abs(self._judged[1][:, 0]), "row_score")
        scorer = RowScorer.fit(self._filled, self.low_rank, self.sparse if self.noise else None)
        (scores,) = self._map(scorer, self._filled, self.low_rank)
        return self.container.wrap_rows(scores, "row_score")

    @cached_property
    def _judged(self) -> Sequence[Array]:
        if self.judge:
            return self.judge()
        standardise = partial(_standardise, self.noise or self._deviation())
        return self.low_rank, *self._map(standardise, self.matrix, self.observed, self.low_rank)

    @cached_property
    def _filled(self) -> Array:
        expected = self._judged[0] if self.judge else self.low_rank
        (filled,) = self._map(fill_gaps, self.matrix, self.observed, expected)
        if self.observed is not None and not is_stored(self.matrix):
            (observed,) = take(slice(None), self.observed)
            if not self.judge and (empty := ~observed.any(axis=1)).any():  # L is zero there.
                filled[empty] = np.median(filled[~empty], axis=0)
            if self.container.values.ndim == 2:  # A tensor has other axes to go by.
                filled[:, ~observed.any(axis=0)] = np.nan
        return filled

    def _deviation(self) -> float:
        """Of X about L, or X's rounding if most cells are exact."""
        values, observed, low_rank = take_sample(self.matrix, self.observed, self.low_rank)
        sizes = np.abs(with_gaps(values, observed) - low_rank).reshape(-1, 1)
        rounding = np.finfo(values.dtype).eps * np.abs(values).mean()
        return float(max(deviation(sizes)[0], rounding)) or 1.0

    def _map(self, function: Callable[..., Any], *matrices: Array | None) -> list[Array]:
        return map_rows(function, *matrices, stored=is_stored(self.matrix))

    def _shaped(self, matrix: Array) -> Array:
        return matrix.reshape(tuple(self.container.values.shape))


def _standardise(noise: float, block: Array, observed: Array, low_rank: Array) -> tuple[Array]:
    return (in_range((with_gaps(block, observed) - low_rank) / noise, low_rank.dtype),)


def in_range(scores: Array, dtype: Any) -> Array:
    """Zero at gaps, and finite in `dtype`."""
    with np.errstate(over="ignore"):
        return np.nan_to_num(scores.astype(dtype), copy=False)


def fill_gaps(block: Array, observed: Array | None, expected: Array) -> tuple[Array]:
    values = with_gaps(block, observed)
    filled: Array = np.where(np.isnan(values), expected, values)
    return (filled.astype(expected.dtype),)


def _list_outliers(sparse: Array, *matrices: Array) -> tuple[Array, ...]:
    flagged = sparse != 0
    return flagged.sum(axis=1), flagged.nonzero()[1], *(matrix[flagged] for matrix in matrices)
