"""The input check that all solvers share: from the user's data to a matrix, and back."""

import math
import sys
import warnings
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Self, get_args

import numpy as np
from array_api_compat import array_namespace, device, is_torch_array

from unmingle.errors import InputError, UnmingleWarning
from unmingle.prox import Array
from unmingle.solvers.linalg import contiguous, double, energy, is_complex, sweep

MAX_MAGNITUDE = 1e70  # Products of four magnitudes must stay within the range of a double.


@dataclass(frozen=True)
class Problem:
    """A checked matrix. Samples are its rows, unless it is `transposed`."""

    matrix: Array
    """In single or double precision, and zero at gaps. It may be the user's: never write to it."""
    observed: Array | None
    """False at gaps; None if there are none."""
    source: Any
    epsilon: float
    """The relative rounding of the input's own dtype."""
    transposed: bool = False

    @classmethod
    def check(cls, X: Any, observed: Any = None, *, lines: bool = True) -> Self:
        """Check X. With `lines` false, as for new rows, single and unobserved lines are allowed."""
        array, masked = _as_array(X)
        xp, shape = array_namespace(array), tuple(array.shape)
        if len(shape) < 2:
            raise InputError(f"X must have two or more dimensions, but its shape is {shape}")
        if min(shape[0], math.prod(shape[1:])) < (2 if lines else 1):
            cause = "is empty" if 0 in shape else "has a single row or column"
            raise InputError(f"X {cause}: its shape is {shape}, and it needs at least two of each")

        valid = ~xp.isnan(array) if masked is None else ~(xp.isnan(array) | masked)
        if observed is not None:
            if _is_dataframe(X) and _is_dataframe(observed) and not _same_labels(X, observed):
                raise InputError("observed must have X's labels, in the same order")
            observed = xp.asarray(_plain(observed), device=device(array))
            if tuple(observed.shape) != shape or not ((observed == 0) | (observed == 1)).all():
                raise InputError(f"observed must be true or false at each entry of X, {shape}")
            valid &= observed != 0
        if not valid.any():
            raise InputError("X has no observed entry: every one is NaN or masked")

        epsilon = float(xp.finfo(array.dtype).eps)
        if epsilon > 1e-6:
            array = xp.astype(array, xp.float32)
        matrix, valid = array.reshape(shape[0], -1), valid.reshape(shape[0], -1)
        if valid.all():
            valid = None
        else:
            matrix = xp.where(valid, matrix, 0)
            if lines:
                _warn_of_empty_lines(valid)
        _check_range(matrix)
        return cls(matrix, valid, X, epsilon)

    def tall(self) -> Self:
        """The same problem with at least as many rows as columns, contiguous in memory."""
        transposed = self.matrix.shape[0] < self.matrix.shape[1]
        matrix, observed = (
            x if x is None else contiguous(x.T if transposed else x)
            for x in (self.matrix, self.observed)
        )
        return replace(self, matrix=matrix, observed=observed, transposed=transposed)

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

    def like_input(self, part: Array) -> Any:
        """Give a matrix with the input's rows the input's precision, shape and labels."""
        xp, dtype = array_namespace(part), getattr(self.source, "dtype", None)
        half = self.epsilon > 1e-6 and dtype is not None
        part = xp.astype(part, dtype if half else self.matrix.dtype, copy=False)
        shape = np.shape(self.source)
        if part.shape[1] != math.prod(shape[1:]):  # An operator maps it to the input's width.
            return part
        if _is_dataframe(self.source):
            return type(self.source)(part, self.source.index, self.source.columns, copy=False)
        return part.reshape(shape)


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


def _is_dataframe(x: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(x, pandas.DataFrame)


def _plain(x: Any) -> Any:
    """A tensor as it is, and anything else as an array whose strides PyTorch accepts."""
    return x if is_torch_array(x) else np.array(x)


def _same_labels(a: Any, b: Any) -> bool:
    """A table that was given no labels matches any."""
    unlabelled = sys.modules["pandas"].RangeIndex
    pairs = zip(a.axes, b.axes, strict=True)
    return all(other.equals(own) or other.equals(unlabelled(len(own))) for own, other in pairs)


def _as_array(X: Any) -> tuple[Array, Array | None]:
    """X as a floating array, and its mask if it has one."""
    if is_torch_array(X):
        tensor: Array = X.detach()
        return tensor if tensor.is_floating_point() or is_complex(tensor) else double(tensor), None
    if hasattr(X, "toarray"):
        raise InputError("X is a sparse matrix, and its parts would be dense: pass X.toarray()")
    if _is_dataframe(X):
        if others := [name for name, dtype in X.dtypes.items() if dtype.kind not in "biufc"]:
            raise InputError(f"X must hold numbers, but its column {others[0]!r} does not")
        dtypes = [getattr(dtype, "numpy_dtype", dtype) for dtype in X.dtypes]
        dtype = np.result_type(np.float32, *(d if d.kind in "fc" else float for d in dtypes))
        return X.to_numpy(dtype, na_value=np.nan), None
    try:
        if isinstance(X, list | tuple) and any(map(np.ma.is_masked, X)):
            X = np.ma.stack(X)
        array = np.asarray(np.ma.getdata(X))
        if array.dtype.kind not in "biufcO":
            raise TypeError(f"its dtype is {array.dtype}")
        double_ = complex if array.dtype.kind == "c" else float
        array = array.astype(array.dtype.char if array.dtype.char in "efF" else double_, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be an array of numbers: {error}") from error
    return array, np.ma.getmaskarray(X) if np.ma.is_masked(X) else None


def _check_range(matrix: Array) -> None:
    parts = (matrix.real, matrix.imag) if is_complex(matrix) else (matrix,)
    peak = max(max(float(part.max()), -float(part.min())) for part in parts)
    if peak == math.inf:
        raise InputError("X contains infinity; use NaN for a value that is missing")
    if peak and not 1 / MAX_MAGNITUDE < peak < MAX_MAGNITUDE:
        raise InputError(f"X's largest magnitude is {peak:.3g}; rescale it to within 1e±70")


def _warn_of_empty_lines(valid: Array) -> None:
    xp = array_namespace(valid)
    for name, axis in (("row", 1), ("column", 0)):
        (empty,) = xp.nonzero(~xp.any(valid, axis=axis))
        if len(empty):
            warnings.warn(
                f"nothing is observed in {len(empty)} {name}(s) of X, first {name} {int(empty[0])};"
                " low_rank is zero there",
                UnmingleWarning,
                stacklevel=4,
            )
