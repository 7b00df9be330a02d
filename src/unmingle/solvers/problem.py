"""The input check that all solvers share: from the user's data to a matrix, and back."""

import math
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np
from array_api_compat import array_namespace, device, is_torch_array

from unmingle.containers import Container, open_container
from unmingle.containers.arrays import as_numpy, floating
from unmingle.errors import InputError, first_few, warn_caller
from unmingle.prox import Array
from unmingle.solvers.linalg import contiguous, double, energy, is_complex, sweep

MAX_MAGNITUDE = 1e70  # Products of four magnitudes must stay within the range of a double.
AS_NUMPY = ("cpu",)
"""The devices whose tensors are solved as the arrays that they share. PyTorch's threads wait for
one another at each small step, which takes tens of times as long when the cores are busy."""


@dataclass(frozen=True)
class Problem:
    """A checked matrix. Samples are its rows, unless it is `transposed`."""

    matrix: Array
    """In single or double precision, and zero at gaps. It may be the user's: never write to it."""
    observed: Array | None
    """False at gaps; None if there are none."""
    container: Container
    epsilon: float
    """The relative rounding of the input's own dtype."""
    peak: float
    """The largest magnitude of a real or imaginary part."""
    transposed: bool = False
    least_noise: float = 0.0
    """A standard deviation that the noise is known to reach, even where no entry shows it."""

    @classmethod
    def check(
        cls, X: Any, observed: Any = None, *, lines: bool = True, series: bool = False
    ) -> Self:
        """Check X. With `lines` false, as for new rows, single and unobserved lines are allowed."""
        container = open_container(X)
        array, masked = container.values, container.masked
        if not series:
            check_shape(container, 2 if lines else 1)
        if not is_torch_array(array):
            array = np.asarray(array).astype(floating(array.dtype), copy=False)
        xp, shape = array_namespace(array), tuple(array.shape)

        valid = ~xp.isnan(array) if masked is None else ~(xp.isnan(array) | masked)
        if observed is not None:
            observed = xp.asarray(container.observed(observed), device=device(array))
            if not ((observed == 0) | (observed == 1)).all():
                raise InputError("observed must be true or false at each entry of X")
            valid &= observed != 0
        if not valid.any():
            raise InputError("X has no observed entry: every one is NaN or masked")

        epsilon = float(xp.finfo(array.dtype).eps)
        if epsilon > 1e-6:
            array = xp.astype(array, xp.float32)
        if is_torch_array(array) and array.device.type in AS_NUMPY:
            xp, array, valid = np, as_numpy(array), as_numpy(valid)
        matrix, valid = array.reshape(shape[0], -1), valid.reshape(shape[0], -1)
        if valid.all():
            valid = None
        else:
            matrix = xp.where(valid, matrix, 0)
            if lines:
                _warn_of_empty_lines(valid)
        return cls(matrix, valid, container, epsilon, _checked_peak(matrix))

    def tall(self) -> Self:
        """The same problem with at least as many rows as columns, contiguous in memory."""
        transposed = self.matrix.shape[0] < self.matrix.shape[1]
        matrix, observed = (
            x if x is None else contiguous(x.T if transposed else x)
            for x in (self.matrix, self.observed)
        )
        return replace(self, matrix=matrix, observed=observed, transposed=transposed)

    def part(self, index: Any) -> Self:
        """The problem of some of the rows or columns."""
        observed = None if self.observed is None else self.observed[index]
        return replace(self, matrix=self.matrix[index], observed=observed)

    @property
    def count(self) -> int:
        """The number of observed entries."""
        return math.prod(self.matrix.shape) if self.observed is None else int(self.observed.sum())

    def block(self, rows: slice = slice(None)) -> tuple[Array, Array | None]:
        """Some rows in double precision, and which of their entries are observed."""
        return double(self.matrix[rows]), None if self.observed is None else self.observed[rows]

    def norm(self) -> float:
        return math.sqrt(sweep(self.matrix, lambda rows: (energy(self.block(rows)[0]),))[0])

    def constant(self) -> Array | None:
        """The one value of all the observed entries, if they have only one."""
        for rows in (slice(2), slice(None)):  # Most matrices are ruled out by their first rows.
            block = self.matrix[rows]
            values = block.reshape(-1) if self.observed is None else block[self.observed[rows]]
            if (values != values[:1]).any():
                return None
        return values[0]

    def like_input(self, part: Array, *, deviations: bool = False) -> Any:
        """Give a matrix with the input's rows the input's precision, shape and labels."""
        if part.shape[1] != self.matrix.shape[1]:  # An operator maps it to X's width.
            return self.container.cast(part)
        return self.container.restore(part, deviations=deviations)


def check_shape(container: Container, fewest: int = 2) -> None:
    shape = tuple(container.values.shape)
    if len(shape) < 2:
        raise InputError(
            f"X must have two or more dimensions, but its shape is {shape};"
            " for a seasonal series, pass its period to decompose"
        )
    if any(map(math.isnan, shape)):
        raise InputError("X's shape is unknown: call X.compute_chunk_sizes() first")
    if min(shape[0], math.prod(shape[1:])) < fewest:
        cause = "is empty" if 0 in shape else "has a single row or column"
        carried = [f"column {name!r}" for name in container.carried]
        without = f" without {first_few(carried)}" if carried else ""
        raise InputError(
            f"X {cause}: its shape is {shape}{without}, and it needs at least two of each"
        )


def check_weights(**weights: float | None) -> None:
    """Each weight must be positive and finite. All but `tol` may also be None, for automatic."""
    for name, value in weights.items():
        if value is None and name != "tol":
            continue
        if not (isinstance(value, Real) and 0 < value < math.inf):
            raise InputError(f"{name} must be a positive number, not {value!r}")


def check_count(name: str, value: int, most: float = math.inf) -> None:
    if not (isinstance(value, Integral) and 1 <= value <= most):
        span = "of 1 or more" if most == math.inf else f"from 1 to {most}"
        raise InputError(f"{name} must be a whole number {span}, not {value!r}")


def check_choice(name: str, value: object, choices: Any) -> None:
    """`value` must be one of the values of the `Literal` type `choices`."""
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {get_args(choices)}, not {value!r}")


def _checked_peak(matrix: Array) -> float:
    parts = (matrix.real, matrix.imag) if is_complex(matrix) else (matrix,)
    peak = max(max(float(part.max()), -float(part.min())) for part in parts)
    if peak == math.inf:
        raise InputError("X contains infinity; use NaN for a value that is missing")
    if peak and not 1 / MAX_MAGNITUDE < peak < MAX_MAGNITUDE:
        raise InputError(f"X's largest magnitude is {peak:.3g}; rescale it to within 1e±70")
    return peak


def _warn_of_empty_lines(valid: Array) -> None:
    xp = array_namespace(valid)
    for name, axis in (("row", 1), ("column", 0)):
        (empty,) = xp.nonzero(~xp.any(valid, axis=axis))
        if len(empty):
            warn_caller(
                f"nothing is observed in {len(empty)} {name}(s) of X, first {name} {int(empty[0])};"
                " low_rank is zero there, or the columns' centres"
            )
