"""Columns whose numbers name or date the rows, and so are not measurements."""

import re

import numpy as np

from unmingle.prox import Array

ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|sku|fips|zip(code)?|post(al)?[\W_]?code|nr\.?|no\.)$|^id[\W_]"
    r"|^(index|key|code|phone|#|unnamed: 0|)$)|[a-z](Id|ID)$"
)
DATE_NAME = re.compile(r"(?i:(^|(?<!\bto)(?<!_to)[\W_])(date|datum|fecha|timestamp)$)|[a-z]Date$")
# These also name measurements, as in "rides per day", so the values must look like times too.
TIME_NAME = re.compile(r"(?i)date|datum|time|day|week|month|when")
EVENT_NAME = re.compile(r"(?i)^(created|updated|modified)$|ed[\W_](at|on)$")
TIME_RANGES = (2e4, 6e4), (6e8, 3e9), (6e11, 3e12)  # A spreadsheet's days; Unix seconds and ms.
YEARS = 1800, 2200
MIN_COUNTER = 12  # Fewer whole numbers may be consecutive by chance.
NEARLY_ALL = 0.9  # A counter may have blanks, and times a few rows out of order.


def is_identifier(name: object, column: Array) -> bool:
    """Whether these are times, or whole numbers that are named as an ID or that count the rows."""
    known = column[~np.isnan(column)]
    if column.dtype.kind == "c" or not len(known):
        return False
    if is_time(name, known):
        return True
    named = isinstance(name, str) and ID_NAME.search(name)
    counter = len(column) >= MIN_COUNTER and np.ptp(known) == len(column) - 1
    if not (named or counter) or (np.floor(known) < known).any():
        return False
    return bool(named) or len(np.unique(known)) == len(known) >= NEARLY_ALL * len(column)


def is_time(name: object, column: Array) -> bool:
    known, name = column[~np.isnan(column)], name if isinstance(name, str) else ""
    if DATE_NAME.search(name) or compact_dates(known) is not None:
        return True
    if not any(first < known.min() and known.max() < last for first, last in TIME_RANGES):
        return False
    steps = np.diff(known)
    ordered = max((steps >= 0).sum(), (steps <= 0).sum()) >= NEARLY_ALL * len(steps)
    return bool(EVENT_NAME.search(name) or (ordered and TIME_NAME.search(name)))


def compact_dates(column: Array) -> Array | None:
    """Seconds since 1970, if all are such as 202401, 20240131 or 202401311230. NaN stays."""
    known = ~np.isnan(column)
    first = float(column[known.argmax()])
    if not (1e5 < first < 1e14 and first.is_integer()) or (digits := len(f"{first:.0f}")) % 2:
        return None
    padded = column[known].astype(float) * 10.0 ** (14 - digits) + 1e6 * (digits == 6)
    if not ((YEARS[0] * 1e10 < padded) & (padded < YEARS[1] * 1e10)).all():
        return None
    month, day, hour, minute, second = (padded // 100.0**place % 100 for place in range(4, -1, -1))
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31) & (hour <= 24)
    if not (valid & (minute < 60) & (second < 60) & (column[known] % 1 == 0)).all():
        return None
    months = (12 * (padded // 1e10 - 1970) + month - 1).astype(int).astype("M8[M]")
    seconds = np.full(len(column), np.nan)
    seconds[known] = months.astype("M8[s]").astype(float) + 86_400 * (day - 1)
    seconds[known] += 3600 * hour + 60 * minute + second
    return seconds
