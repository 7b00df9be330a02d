"""What every solver returns."""

from dataclasses import dataclass, field

from unmingle.prox import Array


@dataclass(frozen=True, eq=False)
class Decomposition:
    """``X = low_rank + sparse + residual``, each of the input's kind, shape and precision."""

    low_rank: Array = field(repr=False)
    """L, with any gaps in the input filled."""
    sparse: Array = field(repr=False)
    """S, exactly zero except at the outliers."""
    residual: Array = field(repr=False)
    """``X − H₁L − H₂S``, the noise. It is zero at gaps."""
    left: Array = field(repr=False)
    """(rows, rank), with orthonormal columns."""
    singular_values: Array = field(repr=False)
    """(rank,), descending: L is ``left * singular_values @ right``, with frames flattened."""
    right: Array = field(repr=False)
    """(rank, columns), with orthonormal rows."""
    rank: int
    noise: float
    """The standard deviation of the dense noise, as estimated or, failing that, as left over."""
    converged: bool
    """Whether the solver's test of optimality passed before its iteration limit."""
    iterations: int
