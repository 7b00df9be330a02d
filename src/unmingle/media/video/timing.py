"""Rising times for frames, from timestamps that may be wrong."""

import numpy as np
from numpy.typing import NDArray

MAX_REORDER = 16
"""How many packets a frame can be stored away from its place, in H.264 and HEVC."""

SKIP = 1.5
"""In usual steps, the time between two frames above which another could have stood there."""

_LONGEST_BURST = 50  # Frames with wild timestamps in a row. After more, the clock has been set.
_MOST_MISSING = 100_000  # Frames in one gap, about an hour. After more, the clock has been set.

Ticks = NDArray[np.float64]


def usual_step(stamps: Ticks) -> float:
    """The median time between frames, in whatever order they are given."""
    steps = np.diff(np.sort(stamps))
    steps = steps[steps > 0]
    return float(np.median(steps)) if len(steps) else 1.0


def steady_clock(stamps: Ticks) -> Ticks | None:
    """Times from zero for timestamps in the order shown, or None if they tell nothing.

    A timestamp that is missing, repeated or wild takes its place between its neighbours. Where
    the clock is set back, time runs on.
    """
    known = np.flatnonzero(np.isfinite(stamps))
    known = known[np.diff(stamps[known], prepend=np.nan) != 0]
    if len(known) < 2:
        return None
    steps, lengths = np.diff(stamps[known]), np.diff(known)
    steps = np.repeat(steps / lengths, lengths)
    if not (steps > 0).any():
        return None
    usual = float(np.median(steps[steps > 0]))
    steps = np.pad(steps, (known[0], len(stamps) - 1 - known[-1]), constant_values=usual)
    for back in np.flatnonzero(steps <= 0):
        if steps[back] <= 0:
            _mend_step(steps, int(back), usual)
    return np.concatenate([[0], np.cumsum(steps)])


def number_frames(ticks: Ticks, suspect: NDArray[np.bool_]) -> tuple[NDArray[np.int64], Ticks]:
    """Count in the frames that are missing from the `suspect` steps, as their length tells.

    Gives the numbers of the frames that are there, and the times of all.
    """
    if not suspect.any():
        return np.arange(len(ticks)), ticks
    steps, usual = np.diff(ticks), usual_step(ticks)
    # A clock in milliseconds makes steps uneven, so the mean is the better unit for a long gap.
    usual = float(steps[np.abs(steps - usual) <= usual / 2].mean() if len(steps) > 2 else usual)
    frames = np.where(suspect, np.maximum(np.rint(steps / usual), 1), 1).astype(np.int64)
    numbers = np.concatenate([[0], np.cumsum(np.where(frames > _MOST_MISSING, 2, frames))])
    return numbers, np.interp(np.arange(numbers[-1] + 1), numbers, ticks)


def _mend_step(steps: Ticks, back: int, usual: float) -> None:
    """Even a step back out with the leap that goes with it, before or after, if there is one."""
    for length in range(2, _LONGEST_BURST + 2):
        for start, leap in ((back + 1 - length, 0), (back, -1)):
            burst = steps[max(start, 0) : start + length]
            undone = len(burst) == length and burst[leap] + steps[back] >= usual / 2
            if undone and burst.sum() > 0 and (start == back or (burst[:-1] > 0).all()):
                burst[:] = burst.mean()
                return
    steps[back] = usual
