"""A table whose cells may each hold anything, as those of delimited text and of a sheet do."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import zip_longest
from pathlib import Path

import numpy as np

from unmingle.errors import InputError
from unmingle.media.files import warn
from unmingle.media.table.layout import Rows, cell, find_layout, is_blank, sample
from unmingle.media.table.numerals import is_gap, parse, plain_value, spell
from unmingle.media.table.table import MAX_CELLS, Column, Options, Table, check_size
from unmingle.progress import Progress

MOST_TEXT = 0.1  # The share of a column's cells that may be stray text, or in another unit.
TYPOS = 2  # Cells with the other decimal mark that do not yet overrule the rest of the file.
_CODE = re.compile(r"\s*(0\d+|\d{16,}|\+\d[\d ]{8,})\s*")  # Padded, beyond a double, or a phone's.
_UNGROUPED = re.compile(r"\s*-?\d{2,3}\s*")


@dataclass(frozen=True)
class Notation:
    """How a column writes its numbers."""

    mark: str | None
    """The decimal mark, if anything tells it."""
    presumed: str | None
    """That mark, or else the one that is safe to assume."""
    unit: tuple[str, str]

    def spell(self, value: float) -> str:
        return spell(value, self.mark or ".", self.unit)


class Grid(Table):
    """A subclass sets `details` before it calls this constructor."""

    def __init__(self, path: Path, rows: Rows, options: Options, progress: Progress) -> None:
        self.path, self._rows = path, rows
        if not (layout := find_layout(path, rows, options.header)):
            how = " ".join(f"--{name} {value!r}" for name, value in self.details.items())
            alone = sum(not all(map(is_blank, row)) for row in rows) < 2
            cause = "has no rows below a header" if alone else "has no column of numbers"
            raise InputError(f"{path}: {cause}, when read as with {how}")
        check_size(path, len(layout.data) * len(layout.numeric), MAX_CELLS, "cells")
        self.lines = [at + 1 for at in layout.data]
        header = self._align([] if layout.header is None else list(rows[layout.header]))
        self.names = [  # As pandas names them, whose index is such a column.
            f"Unnamed: {at}" if is_blank(name) else str(name).strip()
            for at, name in enumerate(header)
        ]
        if layout.header is None:
            self.names = [f"column {at + 1}" for at in range(len(header))]
        sampled = [rows[at] for at in sample(layout.data, rows)]
        self._notations = self._find_notations(sampled, layout.numeric, options.decimal)
        self.columns = {}
        transposed = enumerate(zip_longest(*(rows[at] for at in layout.data)))
        wanted = ((at, cells) for at, cells in transposed if at in self._notations)
        for done, (at, cells) in enumerate(wanted, 1):
            if column := self._read_column(at, cells):
                self.columns[at] = column
            progress("Reading", done, len(self._notations))

    def text(self, row: int, column: int) -> str:
        found = cell(self._rows[self.lines[row] - 1], column)
        if isinstance(found, datetime):  # As a workbook's plain dates are too.
            return str(found).removesuffix(" 00:00:00")
        return "" if found is None else str(found)

    def _align(self, header: list[object]) -> list[object]:
        """The header, with a cell over each column of the data."""
        width = max(len(self._rows[line - 1]) for line in self.lines)
        return header + [None] * (width - len(header))

    def _presumed_mark(self, cells: list[object]) -> str | None:
        """For a column whose numbers prove none. Beside 567, the dot of 1.234 may well group."""
        return None if any(isinstance(x, str) and _UNGROUPED.fullmatch(x) for x in cells) else "."

    def _find_notations(
        self, rows: Rows, numeric: list[int], decimal: str | None
    ) -> dict[int, Notation]:
        """Leaves out columns of codes, and those whose digits go with all sorts of letters."""
        marks, units = dict[int, Counter[str]](), dict[int, tuple[str, str]]()
        for at in numeric:
            cells = [cell(row, at) for row in rows]
            numerals = list(filter(None, map(parse, cells)))
            codes = sum(bool(isinstance(x, str) and _CODE.fullmatch(x)) for x in cells)
            if numerals and codes < 2:  # One may be the very error that is sought.
                units[at] = Counter(numeral.unit for numeral in numerals).most_common(1)[0][0]
                marks[at] = Counter(numeral.mark for numeral in numerals if numeral.mark)
        overall = sum(marks.values(), Counter[str]())
        notations = {}
        for at, own in marks.items():
            proofs = own if own.total() > TYPOS else overall
            mark = decimal or max(proofs, key=proofs.__getitem__, default=None)
            presumed = mark or self._presumed_mark([cell(row, at) for row in rows])
            notations[at] = Notation(mark, presumed, units[at])
        return notations

    def _read_column(self, at: int, cells: Sequence[object]) -> Column | None:
        mark = self._notations[at].presumed
        values = np.array([plain_value(x, mark) for x in cells], float)
        gaps = np.zeros(len(cells), bool)
        for row in np.flatnonzero(~np.isfinite(values)).tolist():
            gaps[row] = is_gap(cells[row])
            values[row] = math.nan if gaps[row] else self._read_cell(cells[row], row, at)
        stray = np.flatnonzero(np.isnan(values) & ~gaps)
        if len(stray) > max(1, MOST_TEXT * (~gaps).sum()):
            cause = f"{self._place(stray[0], at)}, and {len(stray) - 1:,} more are unlike the rest"
            warn(self.path, f"{cause}; that column is left out")
            return None
        return Column(values, gaps)

    def _read_cell(self, found: object, row: int, at: int) -> float:
        notation, numeral = self._notations[at], parse(found)
        if not numeral or _bare(numeral.unit) not in ("", _bare(notation.unit)):
            return math.nan
        values = set(numeral.readings.values())
        if len(values) == 1:
            return values.pop()
        if mark := notation.mark or (None if "," in str(found) else notation.presumed):
            return numeral.readings[mark]
        raise InputError(
            f"{self.path}: {self._place(row, at)}, which may be {min(values):g} or"
            f" {max(values):g}; pass --decimal . or --decimal , to name the decimal mark"
        )

    def _place(self, row: int, at: int) -> str:
        return f"{self.names[at]!r} has {self.text(row, at)[:40]!r} on line {self.lines[row]}"


def _bare(unit: tuple[str, str]) -> str:
    return "".join(unit).strip()
