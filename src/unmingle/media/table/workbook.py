"""One sheet of an Excel workbook. The rest of the workbook is written back as it was."""

import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np
import openpyxl

from unmingle.errors import InputError, UnmingleError, first_few
from unmingle.media.files import open_input, warn
from unmingle.media.table.grid import Grid
from unmingle.media.table.layout import Rows
from unmingle.media.table.sheet_xml import Edits, recalculating, spliced
from unmingle.media.table.table import Changes, Options, changed_cells, check_size
from unmingle.progress import Progress

MAX_CELLS, MAX_UNPACKED_BYTES = 5_000_000, 150_000_000
PROGRESS_ROWS = 1000


class Workbook(Grid):
    format = "xlsx"

    def __init__(self, path: Path, options: Options, progress: Progress) -> None:
        self.path = path
        with self._open() as book:
            names = [sheet.title for sheet in book.worksheets]
            if options.sheet not in (None, *names):
                raise InputError(f"{path}: has no sheet {options.sheet!r}, only {first_few(names)}")
            visible = [name for name in names if book[name].sheet_state == "visible"]
            wanted = [options.sheet] if options.sheet else visible or names
            sheets = {name: self._read_sheet(book[name], progress) for name in wanted}
            parts = {name: book[name]._worksheet_path for name in wanted}  # It has no public name.
        sizes = {name: sum(map(len, rows)) for name, rows in sheets.items()}
        self._sheet = max(sizes, key=sizes.__getitem__)
        if others := [repr(name) for name, size in sizes.items() if size and name != self._sheet]:
            chosen = f"only the largest sheet, {self._sheet!r}, is read"
            warn(path, f"{chosen}; --sheet chooses another: {first_few(others)}")
        self._part, self.details = parts[self._sheet], {"sheet": self._sheet}
        super().__init__(path, sheets[self._sheet], options, progress)

    def write(self, path: Path, changes: Changes) -> None:
        edits: Edits = {}
        for row, column, value in changed_cells(changes):
            notation = self._notations[column]
            new = notation.spell(value) if any(notation.unit) else value
            edits.setdefault(self.lines[row], {})[column + 1] = new
        models = {at + 1: self.lines[np.isnan(self.columns[at].values).argmin()] for at in changes}
        with open_input(self.path) as file, ZipFile(file) as old, ZipFile(path, "w") as book:
            for member in old.infolist():
                content = old.read(member)
                if edits and member.filename == self._part:
                    content, kept = spliced(content, edits, models)
                    if kept:
                        cause = "formulas and merged cells are left as they are"
                        warn(self.path, f"{cause}: {first_few(kept)}")
                elif edits and member.filename == "xl/workbook.xml":
                    content = recalculating(content)
                book.writestr(member, content)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        """A damaged workbook raises whatever the parser of its zip or of its XML does."""
        with open_input(self.path) as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # Of what saving would lose.
            try:
                unpacked = sum(member.file_size for member in ZipFile(file).infolist())
                check_size(self.path, unpacked, MAX_UNPACKED_BYTES, "unpacked bytes")
                with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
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
