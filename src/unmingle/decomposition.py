"""What every solver returns."""

from dataclasses import dataclass, field

from unmingle.prox import Array


@dataclass(frozen=True, eq=False)
class Decomposition:
    """``X = low_rank + sparse + residual``. Each part has the input's type, shape and precision."""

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
