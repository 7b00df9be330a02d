"""What every format of table offers, the options of reading one, and the limit on its size."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from unmingle.errors import InputError

Floats = NDArray[np.float64]
Changes = Mapping[int, Floats]
"""For some columns, by position, a new value in each data row, or NaN where the cell stays."""

MAX_CELLS = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Options:
    """What is left out is worked out from the file. A format ignores what does not apply to it."""

    sheet: str | None = None
    header: int | None = None
    """The line with the columns' names, counted from 1, or 0 if there is none."""
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    escape: bool = True
    """Whether text that a spreadsheet would run as a formula is written with an apostrophe."""


@dataclass(frozen=True)
class Column:
    values: Floats
    """NaN where a cell holds no finite number."""
    gaps: NDArray[np.bool_]
    """Which of those cells are empty, or say so. What the others hold must not be lost."""


class Table(ABC):
    format: ClassVar[str]

    path: Path
    names: list[str]
    lines: list[int]
    """The number of each data row as a spreadsheet shows it: from 1, and counting every row."""
    columns: dict[int, Column]
    """Those that hold numbers, by position."""
    details: dict[str, str]
    """How the file was read, such as its delimiter."""

    @abstractmethod
    def text(self, row: int, column: int) -> str:
        """A cell of a data row, as the user wrote it."""

    @abstractmethod
    def write(self, path: Path, changes: Changes) -> None:
        """Write the file again, with nothing else changed."""


def changed_cells(changes: Changes) -> Iterator[tuple[int, int, float]]:
    """The row, the column and the new value of each."""
    for column, values in changes.items():
        for row in np.flatnonzero(~np.isnan(values)).tolist():
            yield row, column, float(values[row])


def check_size(path: Path, size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"{path}: has more than the {limit:,} {unit} that are read; split it,"
            " or pass a memory map or a Dask array to unmingle.decompose"
        )
