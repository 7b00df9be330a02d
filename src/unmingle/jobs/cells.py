"""What was found in a table, by the positions of its rows and columns, and as lists of them."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from unmingle.media.table.numerals import as_text
from unmingle.media.table.table import Changes, Floats, Table

COMPARED_ROWS = 100
MOST_DECIMALS = 12
DIGITS = 6  # Significant ones, of a value in a column that is not rounded.


@dataclass(frozen=True)
class Findings:
    table: Table
    measured: list[int]
    """The positions of the modelled columns. The matrices below have a column for each."""
    filled: Floats
    """NaN at a gap that could not be filled."""
    row_scores: Floats
    outliers: Any
    """As `Decomposition.outliers` has them for an array."""

    def label(self, row: int) -> str:
        """Such as the row's name, its ID or its date."""
        return "" if self.label_column is None else self.table.text(row, self.label_column)

    @cached_property
    def label_column(self) -> int | None:
        """Of the columns that are not modelled, the one that tells the rows apart best."""
        table, rows = self.table, range(min(len(self.table.lines), COMPARED_ROWS))
        carried = sorted(set(range(len(table.names))) - set(self.measured))
        return max(carried, key=lambda at: len({table.text(x, at) for x in rows}), default=None)

    @cached_property
    def expected(self) -> Floats:
        """What belongs in each gap and each outlier, as its column would give it; else NaN."""
        expected = np.where(self.gaps, self.filled, np.nan)
        expected[self.outliers["row"], self.outliers["column"]] = self.outliers["expected"]
        for values, at in zip(expected.T, self.measured, strict=True):
            values[:] = _like(values, self.table.columns[at].values)
        return expected

    @cached_property
    def gaps(self) -> Any:
        """Those that are filled."""
        gaps = np.column_stack([self.table.columns[at].gaps for at in self.measured])
        return gaps & ~np.isnan(self.filled)

    def changes(self, replace_outliers: bool) -> Changes:
        values = self.expected if replace_outliers else np.where(self.gaps, self.expected, np.nan)
        columns = zip(self.measured, values.T, strict=True)
        return {at: column for at, column in columns if not np.isnan(column).all()}

    def write_outliers(self, path: Path) -> None:
        header = "row", "column", "value", "expected", "score", "line", "label"
        names = [as_text(self.table.names[at]) for at in self.measured]

        def fields(row: int, at: int, value: float, score: float) -> Sequence[object]:
            numbers = f"{value:.15g}", f"{self.expected[row, at]:.15g}", f"{score:.2f}"
            return row, names[at], *numbers, *self._whereabouts(row)

        found = (self.outliers[key].tolist() for key in ("row", "column", "value", "score"))
        _write_csv(path, header, map(fields, *found))

    def write_rows(self, path: Path) -> None:
        order = np.argsort(-self.row_scores, kind="stable").tolist()
        rows = ((row, f"{self.row_scores[row]:.3f}", *self._whereabouts(row)) for row in order)
        _write_csv(path, ("row", "score", "line", "label"), rows)

    def _whereabouts(self, row: int) -> tuple[object, ...]:
        return self.table.lines[row], as_text(self.label(row))


def _like(estimates: Floats, column: Floats) -> Floats:
    """With no more decimals than the column has, and no sign that it lacks."""
    known = column[~np.isnan(column)]
    estimates = estimates.clip(0 if known.min() >= 0 else None, np.inf)
    for decimals in range(MOST_DECIMALS):
        if np.array_equal(known.round(decimals), known):
            return estimates.round(decimals) + 0.0  # Which turns −0 into 0.
    spread = np.subtract(*np.percentile(known, [75, 25])) or np.abs(known).max()
    return estimates.round(DIGITS - int(np.ceil(np.log10(spread))))


def _write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header)
        writer.writerows(rows)
