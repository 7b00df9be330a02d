"""The times that a stack states, in seconds from its first frame."""

import math
import re

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unmingle.media.files import warn

Times = NDArray[np.float64]

TIME_LABEL = "seconds="
"""Starts the description or the ImageJ label of a page that states its own time."""

PREFIXES = {"da": 1, "h": 2, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18, "Z": 21, "Y": 24}
PREFIXES |= {"d": -1, "c": -2, "m": -3, "µ": -6, "n": -9, "p": -12, "f": -15, "a": -18}
PREFIXES |= {"z": -21, "y": -24}
"""Those of SI, as powers of ten."""

_SYMBOLS = {f"{prefix}s": 10.0**power for prefix, power in PREFIXES.items()}
"""Those of OME, in which letter case matters."""

_WORDS = {
    word: seconds
    for words, seconds in {
        "ns nsec nanosec nanosecond": 1e-9,
        "us usec μs μsec microsec microsecond": 1e-6,
        "ms msec millisec millisecond": 1e-3,
        "s sec second": 1.0,
        "m mn min minute": 60.0,
        "h hr hour": 3600.0,
        "d day": 86400.0,
        "wk week": 604800.0,
    }.items()
    for word in words.split()
}
"""What people type into ImageJ, where the unit is free text."""

_JAVA_ESCAPE = re.compile(r"\\u([0-9A-Fa-f]{4})")


def seconds_in(source: str, unit: str, *, symbols: bool = False) -> float:
    """The length of a unit of time: NaN, with a warning, if it is none.

    With `symbols`, Ms is a megasecond rather than someone's way to write ms.
    """
    unit = _JAVA_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), unit).strip()
    if symbols and unit in _SYMBOLS:
        return _SYMBOLS[unit]
    word = unit.casefold().removesuffix(".")  # This folds the micro sign into the Greek mu.
    if seconds := _WORDS.get(word) or _WORDS.get(word.removesuffix("s")) or _SYMBOLS.get(unit):
        return seconds
    warn(source, f"{unit!r} is not a known unit of time; give the frames a second as the rate")
    return math.nan


def spaced(count: int, interval: float | None) -> Times | None:
    """The times of frames that lie `interval` apart, if that is a time."""
    if interval is None or not 0 < interval < math.inf:
        return None
    return np.arange(count, dtype=np.float64) * interval


def rising(stated: ArrayLike) -> Times | None:
    """The stated times, if they rise. Those that are NaN are put in line with the others."""
    times = np.asarray(stated, np.float64)
    known = np.flatnonzero(np.isfinite(times))
    if len(known) < 2 or not (np.diff(times[known]) > 0).all():
        return None
    indices = np.arange(len(times))
    step = (times[known[-1]] - times[known[0]]) / (known[-1] - known[0])
    beyond = indices - indices.clip(known[0], known[-1])
    times = np.interp(indices, known, times[known]) + beyond * step
    return np.asarray(times - times[0])
