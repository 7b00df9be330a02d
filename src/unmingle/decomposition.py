"""What every solver returns."""

from dataclasses import dataclass, field
from typing import Any, Protocol

from unmingle.prox import Array


class Answers(Protocol):
    @property
    def scores(self) -> Array: ...
    @property
    def filled(self) -> Array: ...
    @property
    def outliers(self) -> Any: ...
    @property
    def row_scores(self) -> Array: ...


@dataclass(frozen=True, eq=False)
class Decomposition:
    """``X = low_rank + sparse + residual``. Each part has the input's type, shape and precision.

    `scores`, `filled`, `outliers` and `row_scores` are worked out from X when they are first read,
    so read them before you change an array X in place.
    """

    low_rank: Array = field(repr=False)
    """L, with any gaps in the input filled."""
    sparse: Array = field(repr=False)
    """S, exactly zero except at the outliers."""
    residual: Array = field(repr=False)
    """``X − H₁L − H₂S``, the noise. It is zero at gaps."""
    left: Array = field(repr=False)
    """The left singular vectors of L, as the columns of a (rows, rank) matrix."""
    singular_values: Array = field(repr=False)
    """In descending order. L is ``left * singular_values @ right``, with its frames flattened."""
    right: Array = field(repr=False)
    """The right singular vectors of L, as the rows of a (rank, columns) matrix."""
    rank: int
    """The rank of L."""
    noise: float
    """The standard deviation of the dense noise: the solver's estimate, or else the residual's."""
    converged: bool
    """Whether the solver's test of optimality passed before its iteration limit."""
    iterations: int
    """The number of iterations that the solver took."""
    carried: tuple[Any, ...]
    """The names of a data frame's columns that were left out: text, dates, booleans and IDs."""
    _answers: Answers = field(repr=False)

    @property
    def scores(self) -> Array:
        """Each cell's signed deviation, in its own standard deviations. It is zero at gaps."""
        return self._answers.scores

    @property
    def filled(self) -> Array:
        """X with its gaps filled, and every observed cell as it was."""
        return self._answers.filled

    @property
    def outliers(self) -> Any:
        """The cells of S, worst first, with `row`, `column`, `value`, `expected` and `score`.

        It is a data frame if X is one, and otherwise a NumPy record array.
        """
        return self._answers.outliers

    @property
    def row_scores(self) -> Array:
        """How odd each row is, off the subspace and within it. About 1 is ordinary."""
        return self._answers.row_scores
