"""Where the table lies among a sheet's rows: below any title, and above any totals or notes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from unmingle.errors import InputError, first_few
from unmingle.media.files import warn
from unmingle.media.table.numerals import is_gap, parse

Row = Sequence[object]
Rows = Sequence[Row]

SAMPLED_ROWS, SAMPLED_CELLS = 500, 20_000  # At most, to tell which columns hold numbers.
FEWEST_ROWS = 20  # Of a sample, however wide.
PREAMBLE = 100  # Rows among which the header is looked for.
SUMMARY = re.compile(
    r"(grand |sub-?)?(totals?|totale|totaal|sum|summe|gesamt|mean|average|median)\W*", re.IGNORECASE
)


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
    while len(data) > 2 and _is_summary(rows, data, numeric):
        data.pop()
    if len(data) < 2:
        raise InputError(f"{path}: has fewer than two rows of numbers")
    if others := sorted(set(below) - set(data)):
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

    def numbers(at: int) -> list[float]:
        numerals = (parse(cell(rows[at], column)) for column in numeric)
        return [min(numeral.readings.values()) for numeral in numerals if numeral]

    def merit(at: int) -> tuple[int, bool]:
        return len({x for x in rows[at] if not is_blank(x)}), at + 1 in used

    # A line or two above the header may give a number, such as a count of the rows.
    full = list(islice((at for at in used if 2 * len(numbers(at)) > len(numeric)), 3)) or used
    above = [at for at in used if at <= full[-1]]
    named = {at: sum(_is_text(cell(rows[at], column)) for column in numeric) for at in above}
    if candidates := [at for at in above if 2 * named[at] > len(numeric)]:
        return max(candidates, key=merit)

    first = full[0]  # Its names may be years or wavelengths.
    steps = [b - a for a, b in pairwise(numbers(first))]
    if named[first] or (len(steps) > 1 and steps[0] and np.allclose(steps, steps[0])):
        warn(path, f"line {first + 1} is taken for the header; if it is data, pass --header 0")
        return first
    if candidates := [at for at in above if at < first and named[at] and merit(at)[0] > 1]:
        return max(candidates, key=merit)
    warn(path, f"no header was found; if line {first + 1} is one, pass --header {first + 1}")
    return None


def _is_data(row: Row, numeric: list[int], labels: list[int]) -> bool:
    """A row without a number is data if it is labelled as the others are, and is not a note."""
    if any(_is_number(cell(row, column)) for column in numeric):
        return True
    if any(_is_text(cell(row, column)) for column in numeric):
        return False
    labelled = sum(not is_blank(cell(row, column)) for column in labels)
    written = [x for x in row if not is_blank(x)]
    # The letters of a timestamp are not words.
    note = len(written) == 1 and _is_text(written[0]) and re.search(r"[^\W\dTZ]", str(written[0]))
    return not note and (2 * labelled > len(labels) or not labels)


def _is_number(cell: object) -> bool:
    return (isinstance(cell, str) and cell.isdecimal()) or parse(cell) is not None


def _is_summary(rows: Rows, data: list[int], numeric: list[int]) -> bool:
    """Whether the last row alone bears a label such as Total, or holds the sums of the others."""
    last, others = rows[data[-1]], data[:-1]
    for column, label in enumerate(last):
        if isinstance(label, str) and SUMMARY.fullmatch(label.strip()):
            return all(cell(rows[at], column) != label for at in others)
    sums = [_is_sum(rows, others, x, total) for x in numeric[:4] if (total := _value(last, x))]
    return sum(sums) > max(1, len(sums) / 2)


def _is_sum(rows: Rows, others: list[int], column: int, total: float) -> bool:
    typical = np.median([abs(_value(rows[at], column)) for at in others[-FEWEST_ROWS:]])
    if abs(total) < 2 * typical:  # This spares nearly every table a pass over its rows.
        return False
    return bool(np.isclose(total, sum(_value(rows[at], column) for at in others), rtol=1e-4))


def _value(row: Row, column: int) -> float:
    numeral = parse(cell(row, column))
    return next(iter(numeral.readings.values())) if numeral else 0.0
