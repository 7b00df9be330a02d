"""When each row of a series was taken, from dates in any spelling."""

import math
import re
from collections.abc import Iterator
from datetime import datetime
from functools import cache
from itertools import pairwise

import numpy as np
from dateutil.parser import parse
from numpy.typing import NDArray

from unmingle.containers.identifiers import compact_dates, is_time
from unmingle.errors import first_few
from unmingle.media.files import warn
from unmingle.media.table.table import Floats, Table

TRIED_ROWS = 20  # To tell whether a column of text holds dates.
FEWEST_DISTINCT = 0.9  # The share of the rows that a column of times must tell apart.
UNEVEN = 0.2  # Of the usual step. The months differ by less.
FAR = 2  # Interquartile ranges beyond a quartile, where a time must be a mistake.
EPOCH = datetime(1970, 1, 1)
_CLOCK = re.compile(r"(?:(?<=\d)T)?(\d{1,2}:\d\d.*)")


def timeline(table: Table, measured: int) -> tuple[NDArray[np.intp], Floats]:
    """The rows in order of time, and their times in any unit: without dates, their lines."""
    lines, others = np.array(table.lines), [at for at in range(len(table.names)) if at != measured]
    readings = [
        times
        for times in _readings(table, others)
        if len(_distinct(times)) >= FEWEST_DISTINCT * len(lines)
    ]
    if not readings:
        if others:
            warn(table.path, "no column gives each row a time, so each line is taken for one step")
        return np.arange(len(lines)), lines.astype(float)
    times = max(readings, key=_even_steps)
    first, third = np.nanpercentile(times, [25, 75])
    times[np.abs(times - times.clip(first, third)) > FAR * (third - first)] = np.nan
    rows = _distinct(times)
    if unplaced := np.delete(lines, rows).tolist():
        cause = "lines whose time is repeated, unreadable or far from the rest are not judged"
        warn(table.path, f"{cause}: {first_few(unplaced)}")
    return rows, times[rows]


def _readings(table: Table, columns: list[int]) -> Iterator[Floats]:
    """Each column of times, and each date beside a time of day, with the day first or second."""
    for at in set(columns) & set(table.columns):
        if is_time(table.names[at], values := table.columns[at].values):
            yield values.copy() if (seconds := compact_dates(values)) is None else seconds
    seconds_in, rows = cache(_seconds), range(len(table.lines))
    dated = [
        at
        for at in columns
        if at not in table.columns
        and np.isfinite([_seconds(table.text(x, at), False) for x in rows[:TRIED_ROWS]]).any()
    ]
    for group in [*zip(dated), *pairwise(dated)]:
        # Days and times of day recur, and so each is parsed only once.
        stamps = [[x for at in group for x in _CLOCK.split(table.text(row, at))] for row in rows]
        for dayfirst in False, True:
            parts = ([seconds_in(x, dayfirst) for x in stamp if x.strip(" ,")] for stamp in stamps)
            yield np.array([sum(each) if each else math.nan for each in parts])


def _seconds(text: str, dayfirst: bool) -> float:
    """Since 1970, or since midnight. A time without an offset is in UTC."""
    try:
        moment: datetime = parse(
            text, dayfirst=dayfirst, default=EPOCH, tzinfos=lambda _, x: x or 0
        )
        return moment.timestamp()
    except (ValueError, OverflowError):
        return math.nan


def _distinct(times: Floats) -> NDArray[np.intp]:
    """The first row at each time, in order."""
    values, rows = np.unique(times, return_index=True)
    return rows[~np.isnan(values)]


def _even_steps(times: Floats) -> int:
    steps = np.diff(times[_distinct(times)])
    return int(np.isclose(steps, np.median(steps), rtol=UNEVEN).sum())
