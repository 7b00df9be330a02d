"""Find the wrong cells of one table, and fill its gaps."""

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from unmingle.containers import Container
from unmingle.errors import InputError, first_few
from unmingle.jobs.cells import Findings
from unmingle.jobs.job import Run
from unmingle.jobs.record import Input, RunRecord
from unmingle.jobs.report.table import write_table_report
from unmingle.jobs.text import printable
from unmingle.media.files import warn
from unmingle.media.listing import TABLES, files_in
from unmingle.media.table.reading import measured_columns, read_table
from unmingle.media.table.table import Floats, Options, Table
from unmingle.media.table.times import timeline
from unmingle.table import decompose

_OTHER_FILES = {"outliers": "outliers.csv", "rows": "rows.csv", "report": "report.html"}


@dataclass(frozen=True)
class TableInput(Input):
    format: str
    rows: int
    columns: int
    read_as: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class TableRecord(RunRecord):
    input: TableInput
    modelled: list[str]
    carried: list[str]
    rank: int
    gaps: int
    outliers: int

    def describe(self) -> list[str]:
        size = f"{self.input.rows:,} rows and {_count(len(self.modelled), 'column')}"
        found = f"{_count(self.outliers, 'outlier')} and {_count(self.gaps, 'gap')}"
        lines = [f"Found {found} among {size} in {self.timings['total']:.1f} s."]
        return lines + [f"Left out of the model: {first_few(self.carried)}."] * bool(self.carried)


class _Series(Container):
    def __init__(self, values: Floats, times: Floats) -> None:
        super().__init__(values)
        self._times = times

    def times(self) -> Floats:
        return self._times


@dataclass(frozen=True)
class TableJob(Options):
    """How to read a table, which columns to give to `unmingle.decompose`, and what to write."""

    command: ClassVar[str] = "table"
    distributes: ClassVar[bool] = False

    outputs: Collection[str]
    replace_outliers: bool
    ignore: tuple[str, ...]
    period: int | None
    threads: int | None = None

    def inputs_in(self, folder: Path) -> list[Path]:
        return files_in(folder, TABLES)

    def perform(self, run: Run) -> TableRecord:
        if run.source.is_dir():
            raise InputError(f"{run.source}: the folder holds no tables")
        with run.log.catching_warnings(), run.log.timing("reading"):
            table = read_table(run.source, self, run.progress)
            measured = measured_columns(table, self.ignore)
        suffix = run.source.suffix.lower() if run.source.suffix[1:].isalnum() else ".csv"
        paths = run.stage({"cleaned": f"cleaned{suffix}", **_OTHER_FILES})
        with run.log.catching_warnings(), run.log.timing("fitting"):
            run.progress("Fitting", 0, 1)
            findings, rank = self._examine(table, measured)
            run.progress("Fitting", 1, 1)
        writers = {
            "cleaned": lambda path: table.write(path, findings.changes(self.replace_outliers)),
            "outliers": findings.write_outliers,
            "rows": findings.write_rows,
        }
        wanted = [output for output in writers if output in paths]
        with run.log.catching_warnings(), run.log.timing("writing"):
            for done, output in enumerate(wanted):
                run.progress("Writing", done, len(wanted))
                writers[output](paths[output])
        names = dict(enumerate(map(printable, table.names)))
        shape = len(table.lines), len(names)
        record = TableRecord(
            input=TableInput(run.input_name, table.format, *shape, table.details),
            fingerprint=run.fingerprint,
            modelled=[names.pop(at) for at in measured],
            carried=list(names.values()),
            rank=rank,
            gaps=int(findings.gaps.sum()),
            outliers=len(findings.outliers),
        )
        if path := paths.get("report"):
            with run.log.timing("report"):
                write_table_report(path, run.stamp(record), findings)
        return record

    def _examine(self, table: Table, measured: list[int]) -> tuple[Findings, int]:
        """Also gives the rank."""
        self._check_columns(table, measured)
        values = np.column_stack([table.columns[at].values for at in measured])
        rows, container = np.arange(len(values)), Container(values)
        if self.period:
            rows, times = timeline(table, measured[0])
            container = _Series(values[rows], times)
        elif empty := np.array(table.lines)[np.isnan(values).all(axis=1)].tolist():
            warnings.filterwarnings("ignore", "nothing is observed")  # It would not name the lines.
            warn(table.path, f"lines without a number get typical values: {first_few(empty)}")
        try:
            parts = decompose(container, period=self.period)
        except InputError as error:
            raise InputError(f"{table.path}: {error}") from error
        outliers, row_scores = parts.outliers.copy(), np.zeros(len(values))
        outliers["row"], row_scores[rows] = rows[outliers["row"]], parts.row_scores
        values[rows] = parts.filled
        return Findings(table, measured, values, row_scores, outliers), parts.rank

    def _check_columns(self, table: Table, measured: list[int]) -> None:
        names = first_few([repr(table.names[at]) for at in measured])
        if not measured:
            cause = "has no column of numbers but IDs, dates and ignored ones"
        elif self.period and len(measured) > 1:
            cause = f"--period takes one column; --ignore all but one of {names}"
        elif not self.period and len(measured) == 1:
            cause = (
                f"has only one column of numbers, {names}; if it is a seasonal series,"
                " pass --period with the number of rows in a cycle"
            )
        else:
            return
        raise InputError(f"{table.path}: {cause}")


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
