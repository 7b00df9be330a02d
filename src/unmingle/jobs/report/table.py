"""The report on a table: a map of its cells, and the worst of them among their neighbours."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from unmingle.jobs.cells import Findings
from unmingle.jobs.record import RunRecord
from unmingle.jobs.report.chart import POINTS
from unmingle.jobs.report.page import png_url, write_page
from unmingle.jobs.text import printable

MAP_WIDTH, MAP_HEIGHT = 400, 60  # Patches, at most. Each shows the worst of the cells in it.
LEGEND = {
    "too high": (200, 50, 20),
    "too low": (30, 90, 200),
    "a gap": (140, 140, 140),
    "as expected": (240, 238, 232),
}
FULL_COLOUR = 12  # The score at which an outlier's colour is strongest.
FAINTEST = 0.4  # Of the full colour: that of a slight outlier, or of a patch with few gaps.
WORST_CELLS, ODDEST_ROWS = 12, 8
ROWS_AROUND, COLUMNS_SHOWN = 1, 9
LONGEST_TEXT = 28  # Characters of a cell.


@dataclass(frozen=True)
class Cell:
    text: str
    kind: str = ""
    """A class of the style sheet."""


@dataclass(frozen=True)
class Excerpt:
    """Some rows and columns of the table."""

    names: list[str]
    rows: dict[int, list[Cell]]
    """By line."""


@dataclass(frozen=True)
class Outlier:
    line: int
    column: str
    value: str
    expected: float
    score: float
    context: Excerpt


@dataclass(frozen=True)
class Curve:
    """A series by its lines. Positions are percentages, from the top left."""

    low: float
    high: float
    pieces: list[list[list[float]]]
    """The points between one wide gap and the next."""
    outliers: list[list[float]]

    @classmethod
    def of(cls, findings: Findings) -> Self:
        """A long one is drawn by its least and greatest values in each of `POINTS` stretches."""
        values = findings.table.columns[findings.measured[0]].values
        low, high = float(np.nanmin(values)), float(np.nanmax(values))
        places = np.c_[np.linspace(0, 1, len(values)), (high - values) / (high - low or 1)]
        places, known = (100 * places).round(2), np.flatnonzero(~np.isnan(values))
        stretches = np.array_split(known, min(POINTS, len(known)))
        drawn = np.unique([x[[values[x].argmin(), values[x].argmax()]] for x in stretches])
        after_gaps = known[1:][np.diff(known) > max(2, len(values) / 100)]
        pieces = np.split(places[drawn], np.searchsorted(drawn, after_gaps))
        marked = findings.outliers["row"][:POINTS]
        return cls(low, high, [piece.tolist() for piece in pieces], places[marked].tolist())


def write_table_report(path: Path, record: RunRecord, findings: Findings) -> None:
    table, outliers = findings.table, findings.outliers
    flagged = np.zeros_like(findings.filled)
    flagged[outliers["row"], outliers["column"]] = outliers["score"]
    worst = []
    for found in outliers[:WORST_CELLS]:
        row, at = int(found["row"]), int(found["column"])
        rows = range(max(row - ROWS_AROUND, 0), min(row + ROWS_AROUND + 1, len(table.lines)))
        column = findings.measured[at]
        worst.append(
            Outlier(
                table.lines[row],
                _shown(table.names[column]),
                _shown(table.text(row, column)),
                findings.expected[row, at],
                found["score"],
                _excerpt(findings, flagged, list(rows), at),
            )
        )
    oddest = np.argsort(-findings.row_scores, kind="stable")[:ODDEST_ROWS].tolist()
    step = math.ceil(len(findings.measured) / MAP_HEIGHT)
    write_page(
        path,
        record,
        map=png_url(_map(flagged, findings.gaps, step)),
        strips=[_shown(table.names[at]) for at in findings.measured[::step]],
        step=step,
        lines=[table.lines[at] for at in np.linspace(0, len(table.lines) - 1, 5).astype(int)],
        legend=LEGEND,
        curve=Curve.of(findings) if len(findings.measured) == 1 else None,
        worst=worst,
        oddest=_excerpt(findings, flagged, oddest, 0),
        row_scores=findings.row_scores[oddest],
    )


def _map(flagged: Any, gaps: Any, columns_in_patch: int) -> Any:
    """The table on its side, so that its rows run from left to right."""
    steps = math.ceil(len(gaps) / MAP_WIDTH), columns_in_patch

    def pooled(cells: Any, combine: np.ufunc = np.maximum) -> Any:
        for axis, step in enumerate(steps):
            cells = combine.reduceat(cells, np.arange(0, cells.shape[axis], step), axis)
        return cells.T[..., None]

    def tint(colour: Any, strength: Any) -> Any:
        return plain + np.where(strength > 0, strength.clip(FAINTEST, 1), 0) * (colour - plain)

    high, low, (red, blue, grey, plain) = (
        pooled(flagged),
        pooled(-flagged),
        np.array([*LEGEND.values()]),
    )
    worst = np.maximum(high, low)
    outliers = tint(np.where(high >= low, red, blue), worst / FULL_COLOUR)
    missing = tint(grey, pooled(gaps, np.add) / math.prod(steps))
    return np.where(worst > 0, outliers, missing).astype(np.uint8)


def _excerpt(findings: Findings, flagged: Any, rows: list[int], centre: int) -> Excerpt:
    """The rows' labels, and the modelled columns around the one at `centre`."""
    table, measured = findings.table, findings.measured
    first = max(min(centre - COLUMNS_SHOWN // 2, len(measured) - COLUMNS_SHOWN), 0)
    shown = {column: at for at, column in list(enumerate(measured))[first:][:COLUMNS_SHOWN]}
    labels = [] if findings.label_column is None else [findings.label_column]

    def cell(row: int, column: int) -> Cell:
        text = _shown(table.text(row, column))
        if column not in shown:
            return Cell(text, "label")
        if findings.gaps[row, shown[column]]:
            return Cell(f"{findings.expected[row, shown[column]]:.10g}", "gap")
        score = flagged[row, shown[column]]
        return Cell(text, "high" if score > 0 else "low" if score < 0 else "")

    columns = [*labels, *shown]
    cells = {table.lines[row]: [cell(row, column) for column in columns] for row in rows}
    return Excerpt([_shown(table.names[column]) for column in columns], cells)


def _shown(text: str) -> str:
    return printable(text if len(text) <= LONGEST_TEXT else f"{text[: LONGEST_TEXT - 1]}…")
