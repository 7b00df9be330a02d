"""Where the table lies among a sheet's rows: below any title, and above any totals or notes."""

import math
import re
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from unmingle.errors import InputError, first_few
from unmingle.media.files import warn
from unmingle.media.table.numerals import is_gap, parse, plain_value
from unmingle.media.table.table import Floats

Row = Sequence[object]
Rows = Sequence[Row]

SAMPLED_ROWS, SAMPLED_CELLS = 500, 20_000  # At most, to tell which columns hold numbers.
FEWEST_ROWS = 20  # Of a sample, however wide.
PREAMBLE = 100  # Rows among which the header is looked for.
SUMS_COMPARED = 4  # Columns.
NOTE = re.compile(r"[^\W\dTZ]|^\D*$")  # Words or a rule, and so not a timestamp.
YEARS = range(1900, 2101)
_TOTAL = "(sub)?totals?|totale|totaal|sum|summe|gesamt|ergebnis"
TOTAL = re.compile(rf"(?i)\b({_TOTAL})\b")
SUMMARY = re.compile(rf"(?i)(grand |sub-)?({_TOTAL}|mean|average|median)\W*")
STATISTIC = re.compile(r"(?i)(min|max|minimum|maximum|count|rows|sd|std?\.? ?(dev)?)\W*")


@dataclass(frozen=True)
class Layout:
    """All are positions among the sheet's rows and columns."""

    header: int | None
    data: list[int]
    numeric: list[int]
    """The columns in which most of what is written is numbers."""


def find_layout(path: Path, rows: Rows, header_line: int | None) -> Layout | None:
    """None if no column holds numbers."""
    used = [at for at, row in enumerate(rows) if not all(map(is_blank, row))]
    below = [at for at in used if at >= (header_line or 0)]
    numeric, labels = _kinds_of_column([rows[at] for at in sample(below, rows)])
    if not numeric:
        return None
    if header_line is None:
        header = _find_header(path, rows, used[:PREAMBLE], numeric)
    else:
        header = header_line - 1 if header_line else None
    below = [at for at in used if header is None or at > header]
    data = [at for at in below if _is_data(rows[at], numeric, labels)]
    totals = _labelled_totals(rows, data, numeric)
    data = [at for at in data if at not in totals]
    while len(data) > 2 and _is_summary(rows, data, numeric):
        data.pop()
    if len(data) < 2:
        raise InputError(f"{path}: has fewer than two rows of numbers")
    if others := sorted(set(below) - set(data)):
        _refuse_second_table(path, rows, others, data, numeric)
        lines = first_few([at + 1 for at in others])
        warn(path, f"lines that hold notes, units or totals are left as they are: {lines}")
    return Layout(header, data, numeric)


def sample(positions: list[int], rows: Rows) -> list[int]:
    """Some of these rows, from all through the sheet, and the same ones every time."""
    width = max((len(rows[at]) for at in positions), default=1)
    count = max(FEWEST_ROWS, min(SAMPLED_ROWS, SAMPLED_CELLS // width))
    return [positions[at] for at in np.random.default_rng(0).permutation(len(positions))[:count]]


def cell(row: Row, column: int) -> object:
    return row[column] if column < len(row) else None


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _is_text(cell: object) -> bool:
    return not (is_gap(cell) or parse(cell))


def _kinds_of_column(rows: Rows) -> tuple[list[int], list[int]]:
    """The columns of numbers, and those of labels, which most rows fill with something else."""
    numeric, labels = [], []
    for column in range(max(map(len, rows), default=0)):
        numerals = [parse(x) for row in rows if not is_gap(x := cell(row, column))]
        texts = numerals.count(None)
        if len(numerals) >= max(2 * texts, 1):
            numeric.append(column)
        elif 2 * texts > len(rows):
            labels.append(column)
    return numeric, labels


def _find_header(path: Path, rows: Rows, used: list[int], numeric: list[int]) -> int | None:
    """Of the rows with text where numbers belong, the one that names the most columns."""

    def numbers(at: int) -> int:
        return sum(_is_number(cell(rows[at], column)) for column in numeric)

    def merit(at: int) -> tuple[int, bool]:
        return len({x for x in rows[at] if not is_blank(x)}), at + 1 in used

    # A line or two above the header may give a number, such as a count of the rows.
    full = list(islice((at for at in used if 2 * numbers(at) > len(numeric)), 3)) or used
    above = [at for at in used if at <= full[-1]]
    named = {at: sum(_is_text(cell(rows[at], column)) for column in numeric) for at in above}
    if candidates := [at for at in above if 2 * named[at] > len(numeric)]:
        return max(candidates, key=merit)

    first = full[0]
    candidates = [at for at in above if at < first and named[at] and merit(at)[0] > 1]
    complete = any(merit(at)[0] >= len(numeric) for at in candidates)
    below = [rows[at] for at in used if at > first]
    if named[first] or (not complete and _are_names(rows[first], below, numeric)):
        warn(path, f"line {first + 1} is taken for the header; if it is data, pass --header 0")
        return first
    if candidates:
        return max(candidates, key=merit)
    warn(path, f"no header was found; if line {first + 1} is one, pass --header {first + 1}")
    return None


def _are_names(row: Row, below: Rows, numeric: list[int]) -> bool:
    """Whether a row's numbers are in order and unlike those below, as years or depths would be."""
    found = {column: numeral for column in numeric if (numeral := parse(cell(row, column)))}
    values = [_value(row, column) for column in found]
    steps = np.diff(values)
    if not (len(steps) and below and ((steps > 0).all() or (steps < 0).all())):
        return False

    def is_unlike(column: int, value: float) -> bool:
        others = [_value(other, column) for other in below]
        units = {numeral.unit for other in below if (numeral := parse(cell(other, column)))}
        return found[column].unit not in units or not min(others) <= value <= max(others)

    even = len(steps) > 1 and np.allclose(steps, steps[0])
    return even or all(value in YEARS for value in values) or all(map(is_unlike, found, values))


def _is_data(row: Row, numeric: list[int], labels: list[int]) -> bool:
    """A row without a number is data if it is labelled as the others are, and is not a note."""
    if any(_is_number(cell(row, column)) for column in numeric):
        return True
    if any(_is_text(cell(row, column)) for column in numeric):
        return False
    labelled = sum(not is_blank(cell(row, column)) for column in labels)
    written = [x for x in row if not is_blank(x)]
    note = len(written) == 1 and _is_text(written[0]) and NOTE.search(str(written[0]))
    return not note and (2 * labelled > len(labels) or not labels)


def _refuse_second_table(
    path: Path, rows: Rows, others: list[int], data: list[int], numeric: list[int]
) -> None:
    """It begins with an empty row, and then with names that the top of the sheet does not have."""
    top = {x for row in rows[: data[0]] for x in row}
    for above, below in pairwise(data):
        if below > above + 2 and any(all(map(is_blank, row)) for row in rows[above + 1 : below]):
            for at in others[bisect(others, above) : bisect(others, below)]:
                names = {x for column in numeric if _is_text(x := cell(rows[at], column))} - top
                if len(names) > max(1, len(numeric) / 2):
                    cause = f"line {at + 1} is the header of a second table"
                    raise InputError(f"{path}: {cause}; give each table a file or a sheet")


def _is_number(cell: object) -> bool:
    return math.isfinite(plain_value(cell, ".")) or parse(cell) is not None


def _labelled_totals(rows: Rows, data: list[int], numeric: list[int]) -> set[int]:
    """Rows such as "East total" that hold the sums of the group above or below, or of all rows."""
    width = max((len(rows[at]) for at in data), default=0)
    others = sorted(set(range(width)) - set(numeric))
    marked = [
        place
        for place, at in enumerate(data)
        if any(
            isinstance(x := cell(rows[at], column), str) and TOTAL.search(x) for column in others
        )
    ]
    if not marked:
        return set()
    values = _values(rows, data, numeric)
    totals, values[marked] = values[marked], 0
    sums = [values[start:stop].sum(axis=0) for start, stop in pairwise([0, *marked, len(data)])]
    whole = values.sum(axis=0)
    return {
        data[place]
        for place, total, groups in zip(marked, totals, pairwise(sums), strict=True)
        if any(_is_sum(total, group) for group in (*groups, whole))
    }


def _is_summary(rows: Rows, data: list[int], numeric: list[int]) -> bool:
    """Whether the last row alone bears a label such as Mean, or holds the sums of the others."""
    last, others = rows[data[-1]], data[:-1]
    for column, label in enumerate(last):
        above = str(cell(rows[others[-1]], column)).strip()
        # Max may be a name, unless it is set apart or follows other statistics.
        apart = others[-1] + 1 < data[-1] or SUMMARY.fullmatch(above) or STATISTIC.fullmatch(above)
        text = str(label).strip()
        if SUMMARY.fullmatch(text) or (apart and STATISTIC.fullmatch(text)):
            return all(cell(rows[at], column) != label for at in others)
    (total,) = _values(rows, data[-1:], numeric)
    typical = np.median(np.abs(_values(rows, others[-FEWEST_ROWS:], numeric)), axis=0)
    if (np.abs(total) > 2 * typical).sum() < 2:  # This spares nearly every table a pass.
        return False
    return _is_sum(total, _values(rows, others, numeric).sum(axis=0))


def _is_sum(total: Floats, sums: Floats) -> bool:
    agreeing = np.isclose(total, sums, rtol=1e-4)[total != 0]
    return bool(2 * agreeing.sum() > len(agreeing))


def _values(rows: Rows, chosen: list[int], numeric: list[int]) -> Floats:
    return np.array(
        [[_value(rows[at], x) for x in numeric[:SUMS_COMPARED]] for at in chosen], float
    )


def _value(row: Row, column: int) -> float:
    if math.isfinite(value := plain_value(found := cell(row, column), ".")):
        return value
    numeral = parse(found)
    return next(iter(numeral.readings.values())) if numeral else 0.0
