"""Data frames and series. Columns of text, dates, booleans and IDs are carried past the model."""

import sys
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np

from unmingle.containers.arrays import Cells, Container, as_times, floating
from unmingle.containers.identifiers import is_identifier
from unmingle.errors import InputError
from unmingle.prox import Array

NUMERIC_OBJECTS = "integer", "floating", "mixed-integer-float", "decimal"


class Frame(Container):
    """What the kinds of frame share. A series is a frame of one column."""

    def __init__(self, names: Sequence[Any], numbers: dict[int, Array], series: bool) -> None:
        """`numbers` holds the numeric columns by position, with NaN at their gaps."""
        self._series, self.masked, self._width = series, None, len(names)
        self._identifiers = [
            at for at, column in numbers.items() if not series and is_identifier(names[at], column)
        ]
        self._modelled = [at for at in numbers if at not in self._identifiers]
        others = sorted(set(range(len(names))) - set(self._modelled))
        self.carried = tuple(names[at] for at in others)
        if not self._modelled:
            raise InputError(f"X has no column of numbers to model, only {list(self.carried)}")
        columns = [numbers[at] for at in self._modelled]
        self.values = columns[0] if series else np.stack(columns, axis=1)

    def observed(self, mask: Any) -> Array:
        mask = np.asarray(mask)
        whole = mask.ndim == 2 and mask.shape[1] == self._width
        return super().observed(mask[:, self._modelled] if whole else mask)

    def wrap(self, part: Array, *, deviations: bool = False) -> Any:
        part = part.reshape(len(part), -1)
        zeros = np.zeros((len(part), len(self._identifiers)), part.dtype)
        if deviations and self._identifiers:
            return self._replace(self._modelled + self._identifiers, np.c_[part, zeros])
        return self._replace(self._modelled, part)

    def fill(self, filled: Array) -> Any:
        """A column without gaps keeps its dtype."""
        values, filled = (x.reshape(len(x), -1) for x in (self.values, filled))
        changed = np.flatnonzero((values != filled).any(axis=0))
        return self._replace([self._modelled[at] for at in changed], filled[:, changed])

    def _replace(self, positions: list[int], columns: Array) -> Any:
        """A copy of the input with these columns in place of its own."""
        raise NotImplementedError


class PandasFrame(Frame):
    """Its labels may be of any type, and may repeat, which Narwhals does not allow."""

    def __init__(self, X: Any) -> None:
        self._source = frame = X.to_frame() if X.ndim == 1 else X.copy(deep=False)
        self._name = X.name if X.ndim == 1 else None
        numbers = {
            at: column.to_numpy(dtype, na_value=np.nan)
            for at, (_, column) in enumerate(frame.infer_objects().items())
            if (dtype := _numeric_dtype(column)) is not None
        }
        super().__init__(frame.columns, numbers, X.ndim == 1)

    def observed(self, mask: Any) -> Array:
        unlabelled = sys.modules["pandas"].RangeIndex  # A mask that was given no labels fits any.
        for own, other in zip(self._source.axes, getattr(mask, "axes", ()), strict=False):
            if not (other.equals(own) or other.equals(unlabelled(len(own)))):
                raise InputError("observed must have X's labels, in the same order")
        return super().observed(mask)

    def times(self) -> Array | None:
        columns = self._source.index, *(column for _, column in self._source.items())
        index = sys.modules["pandas"].DatetimeIndex
        return as_times(*(index(x).values for x in columns if x.dtype.kind == "M"))

    def wrap_rows(self, values: Array, name: str) -> Any:
        return sys.modules["pandas"].Series(values, self._source.index, name=name)

    def wrap_cells(self, cells: Cells) -> Any:
        rows, columns = self._source.index, self._source.columns[self._modelled]
        labels = {"row": rows[cells["row"]], "column": columns[cells["column"]]}
        return sys.modules["pandas"].DataFrame(cells | labels)

    def _replace(self, positions: list[int], columns: Array) -> Any:
        pandas, source = sys.modules["pandas"], self._source
        new = pandas.DataFrame(columns, columns=positions, copy=False)
        old = source.reset_index(drop=True).set_axis(range(self._width), axis=1)
        frame = pandas.concat([old.drop(columns=positions), new], axis=1).sort_index(axis=1)
        frame.index, frame.columns = source.index, source.columns
        return frame.iloc[:, 0].rename(self._name) if self._series else frame


def _numeric_dtype(column: Any) -> Any:
    """That of the parts of a pandas column, or None if it does not hold numbers."""
    dtype = column.dtype
    if dtype.kind in "iufc":
        return floating(getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype)))
    # Databases give decimals, and None beside numbers, as objects.
    held = sys.modules["pandas"].api.types.infer_dtype(column) if dtype.kind == "O" else None
    return np.dtype(float) if held in NUMERIC_OBJECTS else None


class NarwhalsFrame(Frame):
    """Polars, Arrow, and whatever else Narwhals knows."""

    def __init__(self, X: Any) -> None:
        source = nw.from_native(X, eager_only=True, allow_series=True)
        self._source = frame = source.to_frame() if isinstance(source, nw.Series) else source
        numbers = {
            at: frame[name].cast(dtype if dtype == nw.Float32 else nw.Float64).to_numpy()
            for at, (name, dtype) in enumerate(frame.schema.items())
            if dtype.is_numeric()
        }
        super().__init__(frame.columns, numbers, isinstance(source, nw.Series))

    def times(self) -> Array | None:
        dates = (x for x in self._source.iter_columns() if x.dtype in (nw.Date, nw.Datetime))
        return as_times(*(column.to_numpy() for column in dates))

    def wrap_rows(self, values: Array, name: str) -> Any:
        return self._column(name, values).to_native()

    def wrap_cells(self, cells: Cells) -> Any:
        names = np.array(self._source.columns)[self._modelled][cells["column"]]
        columns = cells | {"column": names}
        return nw.from_dict(columns, backend=self._source.implementation).to_native()

    def _replace(self, positions: list[int], columns: Array) -> Any:
        names = self._source.columns
        new = [self._column(names[at], x) for at, x in zip(positions, columns.T, strict=True)]
        frame = self._source.with_columns(new) if new else self._source.clone()
        return (frame[names[0]] if self._series else frame).to_native()

    def _column(self, name: str, values: Array) -> Any:
        return nw.new_series(name, values, backend=self._source.implementation)
