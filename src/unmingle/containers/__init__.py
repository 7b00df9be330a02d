"""Take the numbers out of whatever holds them, and put results back with its labels."""

import sys
from typing import Any

import narwhals as nw
from array_api_compat import is_torch_array

from unmingle.containers.arrays import Container, Labelled, Tensor
from unmingle.containers.frames import NarwhalsFrame, PandasFrame

__all__ = ["Container", "open_container"]


def open_container(X: Any) -> Container:
    if isinstance(X, Container):
        return X
    if is_torch_array(X):
        return Tensor(X)
    if _is_instance(X, "pandas", "DataFrame") or _is_instance(X, "pandas", "Series"):
        return PandasFrame(X)
    if _is_instance(X, "xarray", "DataArray"):
        return Labelled(X)
    if nw.dependencies.is_into_dataframe(X) or nw.dependencies.is_into_series(X):
        return NarwhalsFrame(X)
    return Container(X)


def _is_instance(x: Any, module: str, name: str) -> bool:
    """Without importing the module."""
    return module in sys.modules and isinstance(x, getattr(sys.modules[module], name))
