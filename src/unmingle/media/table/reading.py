"""Choose a table's reader by its suffix, and the columns that hold measurements."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from unmingle.containers.identifiers import is_identifier
from unmingle.errors import InputError, first_few, require_extra
from unmingle.media.files import warn
from unmingle.media.table.delimited import Delimited
from unmingle.media.table.table import Options, Table
from unmingle.media.table.workbook import Workbook
from unmingle.progress import Progress, silent

OTHER_WORKBOOKS = {".xls", ".xlsm", ".xlsb", ".ods", ".numbers"}
FEWEST_KNOWN = 0.1  # The share of a column from which the rest may be filled.


def read_table(path: Path, options: Options, progress: Progress = silent) -> Table:
    suffix = path.suffix.lower()
    if suffix in OTHER_WORKBOOKS:
        raise InputError(f"{path}: {suffix} is not read; save it as .xlsx or as CSV")
    if suffix in (".parquet", ".pq"):
        require_extra("parquet", "pyarrow")
        from unmingle.media.table.parquet import Parquet

        return Parquet(path)
    return (Workbook if suffix == ".xlsx" else Delimited)(path, options, progress)


def measured_columns(table: Table, ignore: Collection[str]) -> list[int]:
    """The positions of the columns of numbers, less dates, IDs and those named in `ignore`."""
    if unknown := [name for name in ignore if name not in table.names]:
        raise InputError(
            f"{table.path}: has no column {unknown[0]!r}, only {first_few(table.names)}"
        )
    wanted = [at for at in table.columns if table.names[at] not in ignore]
    numbers = [at for at in wanted if not is_identifier(table.names[at], table.columns[at].values)]
    measured = [
        at for at in numbers if np.isfinite(table.columns[at].values).mean() >= FEWEST_KNOWN
    ]
    if sparse := [repr(table.names[at]) for at in sorted(set(numbers) - set(measured))]:
        warn(table.path, f"columns that are nearly empty are left as they are: {first_few(sparse)}")
    for at in measured:
        column = table.columns[at]
        if len(stray := np.flatnonzero(np.isnan(column.values) & ~column.gaps)):
            cells = [f"{table.text(x, at)[:40]!r} on line {table.lines[x]}" for x in stray.tolist()]
            cause = f"{table.names[at]!r} has cells that are not numbers like the rest"
            warn(table.path, f"{cause}, and are left as they are: {first_few(cells)}")
    return measured
