"""Saying which times of a recording were lost."""

from collections.abc import Sequence
from pathlib import Path

from unmingle.errors import TruncatedInputError, first_few

LONGEST_ZEROS = 2**12
"""Bytes. A compressed frame of silence has fewer zeros in a row, so more were never written."""

_ADJOINING = 0.25  # Seconds. Losses that are closer are named as one.


def damage_error(
    path: Path, losses: Sequence[tuple[float, float]], end: float | None
) -> TruncatedInputError:
    """The error for sound lost between these times, and for all after `end`."""
    parts = []
    if losses:
        parts.append(f"is damaged; silence replaces the sound lost from {name_times(losses)}")
    if end is not None:
        parts.append(f"breaks off at {end:.2f} s; the sound before that is kept")
    return TruncatedInputError(f"{path}: " + "; it also ".join(parts))


def name_times(spans: Sequence[tuple[float, float]]) -> str:
    """The first few of these spans, which are in seconds and in order."""
    merged: list[tuple[float, float]] = []
    for start, stop in spans:
        if merged and start - merged[-1][1] < _ADJOINING:
            start = merged.pop()[0]
        merged.append((start, stop))
    return first_few([f"{start:.2f} to {stop:.2f} s" for start, stop in merged])
