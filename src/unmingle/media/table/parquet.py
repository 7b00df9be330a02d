"""Parquet. The file is written back with its schema and its metadata."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from unmingle.errors import InputError
from unmingle.media.files import open_input
from unmingle.media.table.table import MAX_CELLS, Changes, Column, Table, check_size

MAX_UNPACKED_BYTES = 2_000_000_000


class Parquet(Table):
    format = "Parquet"

    def __init__(self, path: Path) -> None:
        self.path, self.details = path, {}
        with open_input(path) as file, _refusing(path):
            source = pq.ParquetFile(file)
            about = source.metadata
            check_size(path, about.num_rows * about.num_columns, MAX_CELLS, "cells")
            groups = map(about.row_group, range(about.num_row_groups))
            unpacked = sum(group.total_byte_size for group in groups)
            check_size(path, unpacked, MAX_UNPACKED_BYTES, "unpacked bytes")
            self._table = source.read()
            index = (self._table.schema.pandas_metadata or {}).get("index_columns", [])
        self.names, self.lines = self._table.column_names, list(range(1, about.num_rows + 1))
        self.columns = {}
        for at, column in enumerate(self._table.columns):
            if _is_numeric(column.type) and self.names[at] not in index:
                values = column.cast(pa.float64(), safe=False).to_numpy()
                if np.isfinite(values).any():
                    finite = np.where(np.isfinite(values), values, np.nan)
                    self.columns[at] = Column(finite, np.isnan(values))

    def text(self, row: int, column: int) -> str:
        cell = self._table.column(column)[row]
        # Python's types would add digits to the first, and cannot hold all of the second.
        if pa.types.is_float32(cell.type) or pa.types.is_temporal(cell.type):
            cell = cell.cast(pa.string())
        return str(cell) if cell.is_valid else ""

    def write(self, path: Path, changes: Changes) -> None:
        table = self._table
        for at, values in changes.items():
            field, stays = table.field(at), np.isnan(values)
            if pa.types.is_integer(field.type):
                limits = np.iinfo(field.type.to_pandas_dtype())
                values = values.clip(limits.min, limits.max)
            new = pa.array(values, mask=stays).cast(field.type, safe=False)
            table = table.set_column(at, field, pc.if_else(stays, table.column(at), new))
        with path.open("wb") as file:
            pq.write_table(table, file)


def _is_numeric(kind: pa.DataType) -> bool:
    return any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    )


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError, OSError, ValueError) as error:
        raise InputError(f"{path}: is not a Parquet file, or is damaged ({error})") from error
