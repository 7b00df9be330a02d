"""Placing decoded sound at its time.

Timestamps jitter, jump and lie, so samples are counted instead, and the count is corrected only
where the timestamps that follow agree that it is off.
"""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# All in seconds.
ROUNDING = 0.003
"""Matroska and FLV round timestamps to a millisecond."""
_JITTER = 0.04
"""The offset that is let pass: one frame of video, and about what a viewer starts to notice."""
_SHORTEST_LOSS = 0.008
"""A lost frame is longer."""
_LOOKAHEAD, _LEAST_LOOKAHEAD = 2.0, 0.25
"""How much sound votes on whether a jump lasts, and the least that can at the end of a file."""
_LONGEST_OVERLAP = 0.5
"""A clock that goes back further was restarted."""
LONGEST_STEP = 10.0
"""A clock that goes further ahead may have been set. FFmpeg draws the same line."""
_LONGEST_GAP = 3600.0


@dataclass(frozen=True)
class Run:
    """Samples that were decoded one after the other. Times are in seconds."""

    samples: NDArray[np.float32]
    time: float | None
    """The timestamp of the first, if it has one that can be trusted."""
    suspect: bool
    """Whether there were signs of damage shortly before, so that a gap here is a loss."""
    watched: float
    """How much video has gone by in the file."""


class Timeline:
    """Fills gaps with silence, and keeps sound in step with its picture.

    `origin` is the timestamp at which the output starts. Without a picture, it starts with the
    first sound instead, unless damage precedes that. `duration` is the length in seconds that the
    container vouches for, or 0.
    """

    def __init__(self, rate: int, origin: float, duration: float, has_picture: bool) -> None:
        self._rate, self._origin = rate, origin
        self._duration, self._has_picture = duration, has_picture
        self._drift = 0.0
        """The offset that was let pass at the last run."""
        self.count = 0
        """Samples given so far."""
        self.losses: list[tuple[float, float]] = []
        """The seconds between which silence stands for damage."""
        self.gaps: list[tuple[float, float]] = []
        """Those between which the file has no sound, and no sign of damage."""

    def place(self, runs: Iterable[Run]) -> Iterator[NDArray[np.float32]]:
        """The samples, with silence added and overlaps dropped."""
        excess = 0
        for number, window in enumerate(_windows(runs, _LOOKAHEAD * self._rate)):
            run, now = window[0], (self.count - excess) / self._rate
            shift = self._shift(window, now, is_first=not number)
            if run.suspect and shift > 0:
                self.losses.append((max(now, 0), now + shift))
            elif now > _LEAST_LOOKAHEAD and shift > 2 * _JITTER:
                self.gaps.append((now, now + shift))
            excess -= round(shift * self._rate)
            while excess < 0:
                silence = np.zeros((min(-excess, self._rate), run.samples.shape[1]), np.float32)
                self.count, excess = self.count + len(silence), excess + len(silence)
                yield silence
            kept = run.samples[excess:]
            self.count, excess = self.count + len(kept), excess - len(run.samples) + len(kept)
            if len(kept):
                yield kept

    def _shift(self, window: Sequence[Run], now: float, is_first: bool) -> float:
        """How many seconds after `now` the first of these runs belongs."""
        run, at, starts, weights = window[0], now, [], []
        for later in window:
            if later.time is not None:
                starts.append(later.time - at)
                weights.append(len(later.samples))
            at += len(later.samples) / self._rate
        if not starts:
            return 0
        if is_first and not self._has_picture and not run.suspect:
            self._origin = starts[0]
        own = starts[0] - self._origin
        tolerance = ROUNDING if is_first else _JITTER
        if run.suspect and not is_first:
            tolerance = min(max(self._drift, 0) + _SHORTEST_LOSS, _JITTER)
        self._drift = own if abs(own) <= tolerance else 0
        if abs(own) <= tolerance or (run.time is None and not run.suspect):
            return 0
        if at - now < _LEAST_LOOKAHEAD and not (is_first or run.suspect):
            return 0
        typical = float(np.quantile(starts, 0.5, weights=weights, method="inverted_cdf"))
        # No more than both this run and most of those after it ask for.
        shift = sorted((0, own, typical - self._origin))[1]
        if self._is_clock_step(shift, now, run.watched, is_first):
            self._origin += shift
            return 0
        return shift if shift > tolerance or (shift < -tolerance and self._has_picture) else 0

    def _is_clock_step(self, shift: float, now: float, watched: float, is_first: bool) -> bool:
        if shift < 0:
            return shift < -(LONGEST_STEP if is_first else _LONGEST_OVERLAP)
        if shift <= LONGEST_STEP:
            return False
        is_vouched_for = watched > now + shift / 2 or now + shift < self._duration
        return shift > _LONGEST_GAP or not is_vouched_for


def _windows(runs: Iterable[Run], reach: float) -> Iterator[Sequence[Run]]:
    """Each run, followed by those of the next `reach` samples."""
    window: deque[Run] = deque()
    held = 0
    for run in runs:
        window.append(run)
        held += len(run.samples)
        while held - len(window[0].samples) >= reach:
            yield window
            held -= len(window.popleft().samples)
    while window:
        yield window
        window.popleft()
