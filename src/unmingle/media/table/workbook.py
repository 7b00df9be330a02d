"""One sheet of an Excel workbook. The whole workbook is written back, with its formats."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from shutil import copyfile
from typing import Any
from zipfile import ZipFile

import numpy as np
import openpyxl
from openpyxl.cell import MergedCell

from unmingle.errors import InputError, UnmingleError, first_few
from unmingle.media.files import open_input, warn
from unmingle.media.table.grid import Grid
from unmingle.media.table.layout import Rows
from unmingle.media.table.numerals import spell
from unmingle.media.table.table import Changes, Options, changed_cells, check_size
from unmingle.progress import Progress

# Writing holds every cell as an object of about 500 bytes.
MAX_CELLS, MAX_UNPACKED_BYTES = 5_000_000, 150_000_000
PROGRESS_ROWS = 1000


class Workbook(Grid):
    format = "xlsx"

    def __init__(self, path: Path, options: Options, progress: Progress) -> None:
        self.path = path
        with self._open(read_only=True, data_only=True) as book:
            names = [sheet.title for sheet in book.worksheets]
            if options.sheet not in (None, *names):
                raise InputError(f"{path}: has no sheet {options.sheet!r}, only {first_few(names)}")
            visible = [name for name in names if book[name].sheet_state == "visible"]
            wanted = [options.sheet] if options.sheet else visible or names
            sheets = {name: self._read_sheet(book[name], progress) for name in wanted}
        sizes = {name: sum(map(len, rows)) for name, rows in sheets.items()}
        self._sheet = max(sizes, key=sizes.__getitem__)
        if others := [repr(name) for name, size in sizes.items() if size and name != self._sheet]:
            chosen = f"only the largest sheet, {self._sheet!r}, is read"
            warn(path, f"{chosen}; --sheet chooses another: {first_few(others)}")
        self.details = {"sheet": self._sheet}
        super().__init__(path, sheets[self._sheet], options, progress)

    def write(self, path: Path, changes: Changes) -> None:
        if not (cells := list(changed_cells(changes))):
            copyfile(self.path, path)
            return
        with self._open(rich_text=True) as book:
            sheet = book[self._sheet]
        known = {at: self.lines[np.isnan(self.columns[at].values).argmin()] for at in changes}
        for row, column, value in cells:
            cell = sheet.cell(self.lines[row], column + 1)
            if cell.data_type != "f" and not isinstance(cell, MergedCell):
                notation = self._notations[column]
                with_unit = spell(value, notation.mark or ".", notation.unit)
                cell.value = with_unit if any(notation.unit) else value
                if not cell.has_style:  # Else a percentage, say, would show as a fraction.
                    cell.number_format = sheet.cell(known[column], column + 1).number_format
        # Through the public `iter_rows`, each empty cell of every sheet would be created.
        if any(x.data_type == "f" for one in book.worksheets for x in one._cells.values()):
            warn(
                self.path,
                "its formulas are kept, and have no values until a spreadsheet opens them",
            )
        book.save(path)

    @contextmanager
    def _open(self, **options: bool) -> Iterator[Any]:
        """A damaged workbook raises whatever the parser of its zip or of its XML does."""
        with open_input(self.path) as file, warnings.catch_warnings():
            if options.get("read_only"):  # They tell what writing would lose.
                warnings.filterwarnings("ignore", module="openpyxl")
            try:
                unpacked = sum(member.file_size for member in ZipFile(file).infolist())
                check_size(self.path, unpacked, MAX_UNPACKED_BYTES, "unpacked bytes")
                with closing(openpyxl.load_workbook(file, **options)) as book:
                    yield book
            except (UnmingleError, MemoryError):
                raise
            except Exception as error:
                cause = f"is not an .xlsx workbook, is damaged, or has a password ({error})"
                raise InputError(f"{self.path}: {cause}") from error

    def _read_sheet(self, sheet: Any, progress: Progress) -> Rows:
        stated = sheet.max_row or 0
        sheet.reset_dimensions()  # Many programs state a wrong size.
        rows, count = [], 0
        for row in map(list, sheet.values):
            check_size(self.path, count := count + len(row), MAX_CELLS, "cells")
            while row and row[-1] is None:
                row.pop()
            rows.append(row)
            if len(rows) % PROGRESS_ROWS == 0:
                progress("Unpacking", len(rows), max(stated, len(rows)))
        return rows
