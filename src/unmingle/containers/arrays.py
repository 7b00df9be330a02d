"""Arrays of NumPy, Dask, PyTorch and xarray."""

from typing import Any

import numpy as np
from array_api_compat import array_namespace, is_dask_array, is_torch_array

from unmingle.errors import InputError
from unmingle.prox import Array

Cells = dict[str, Array]
"""The columns of a list of cells. Its `row` and `column` are positions in the flattened input."""


class Container:
    """An array, or anything that NumPy can make one of."""

    carried: tuple[Any, ...] = ()
    """The names of the columns that are not in `values`."""

    def __init__(self, X: Any) -> None:
        self.values: Array
        """A memory map or a Dask array is not read."""
        self.masked: Array | None
        self.values, self.masked = _numbers(X)

    def observed(self, mask: Any) -> Array:
        """The user's mask, with the shape of `values`. Its entries are not checked."""
        if not (is_torch_array(mask) or is_dask_array(mask) or isinstance(mask, np.memmap)):
            mask = np.array(mask)  # PyTorch does not accept all strides.
        if tuple(mask.shape) != (shape := tuple(self.values.shape)):
            raise InputError(f"observed must be true or false at each entry of X, {shape}")
        return mask

    def times(self) -> Array | None:
        """The date of each row, as a number, if the rows have dates."""
        return None

    def like_values(self, array: Array) -> Array:
        """In the library, and on the device, of `values`."""
        return array

    def cast(self, part: Array) -> Array:
        """In the precision of `values`."""
        return part.astype(floating(self.values.dtype), copy=False)

    def restore(self, matrix: Array, *, deviations: bool = False) -> Any:
        """Give a flattened part the input's precision, shape and labels."""
        return self.wrap(self.cast(matrix).reshape(tuple(self.values.shape)), deviations=deviations)

    def wrap(self, part: Array, *, deviations: bool = False) -> Any:
        """Label an array of the shape of `values`. `deviations` are 0 in a column of IDs."""
        return self.like_values(part)

    def fill(self, filled: Array) -> Any:
        """As `wrap`, for `values` with their gaps filled."""
        return self.wrap(filled)

    def wrap_rows(self, values: Array, name: str) -> Any:
        """Label one value for each row."""
        return self.like_values(values)

    def wrap_cells(self, cells: Cells) -> Any:
        return np.rec.fromarrays(
            list(cells.values()), [(name, x.dtype) for name, x in cells.items()]
        )


class Tensor(Container):
    def __init__(self, X: Any) -> None:
        floating = X.is_floating_point() or X.is_complex()
        self.values, self.masked = X.detach() if floating else X.double(), None

    def like_values(self, array: Array) -> Array:
        return array_namespace(self.values).asarray(array, device=self.values.device)

    def cast(self, part: Array) -> Array:
        return self.like_values(part).to(self.values.dtype)


class Labelled(Container):
    """An xarray `DataArray`."""

    def __init__(self, X: Any) -> None:
        super().__init__(X.data)
        self._source = X

    def observed(self, mask: Any) -> Array:
        if isinstance(mask, type(self._source)) and set(mask.dims) == set(self._source.dims):
            mask = mask.transpose(*self._source.dims).reindex_like(self._source).data
        return super().observed(mask)

    def times(self) -> Array | None:
        return as_times(self._source[self._source.dims[0]].values)

    def wrap(self, part: Array, *, deviations: bool = False) -> Any:
        labelled = self._source.copy(data=part)
        labelled.encoding = {}  # It could round the part to the input's integers when it is saved.
        return labelled

    def wrap_rows(self, values: Array, name: str) -> Any:
        source = self._source
        rows = source.isel(dict.fromkeys(source.dims[1:], 0), drop=True)
        return type(source)(values, rows.coords, rows.dims, name)

    def wrap_cells(self, cells: Cells) -> Any:
        source = self._source
        labels = {"row": source[source.dims[0]].values[cells["row"]]}
        if source.ndim == 2:
            labels["column"] = source[source.dims[1]].values[cells["column"]]
        return super().wrap_cells(cells | labels)


def as_times(*columns: Array) -> Array | None:
    """The first of these columns that holds dates, as numbers."""
    return next((x.view(np.int64).astype(float) for x in columns if x.dtype.kind == "M"), None)


def floating(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The dtype of the parts of such numbers."""
    return np.dtype(dtype.char if dtype.char in "efF" else complex if dtype.kind == "c" else float)


def as_numpy(tensor: Array) -> Array:
    """Any tensor's values. Where it can, the array shares their memory."""
    half = tensor.is_floating_point() and tensor.itemsize < 4  # NumPy has no bfloat16.
    return (tensor.float() if half else tensor).numpy(force=True)


def _numbers(X: Any) -> tuple[Array, Array | None]:
    """X as an array of numbers, and its mask if it has one."""
    if hasattr(X, "toarray"):
        raise InputError("X is a sparse matrix, and its parts would be dense: pass X.toarray()")
    if hasattr(X, "collect"):
        raise InputError("X is a lazy frame, which has no values yet: pass X.collect()")
    if is_dask_array(X) and np.ma.isMaskedArray(X._meta):
        X = X.astype(floating(X.dtype))
        X = X.map_blocks(np.ma.filled, np.nan, meta=np.ma.getdata(X._meta))
    try:
        if isinstance(X, list | tuple) and any(map(np.ma.is_masked, X)):
            X = np.ma.stack(X)
        array = X if is_dask_array(X) else np.asarray(np.ma.getdata(X))
        if array.dtype.kind not in "biufcO":
            raise TypeError(f"its dtype is {array.dtype}")
        array = array.astype(float) if array.dtype.kind == "O" else array
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be an array of numbers: {error}") from error
    return array, np.ma.getmaskarray(X) if np.ma.is_masked(X) else None
