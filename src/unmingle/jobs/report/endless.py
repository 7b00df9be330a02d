"""The highlights of a stream that may last for weeks, in bounded memory."""

from array import array
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from unmingle.jobs.report.highlights import BINS, Highlights
from unmingle.video import Frame

MOST_POINTS = 2**18  # Of the activity: every frame of two hours, or one in 4 seconds of a week.


class EndlessHighlights(Highlights):
    """Whenever it is full, it keeps only the busier of each two neighbours."""

    def __init__(self, first: int, pixel_aspect: Fraction, pictured: bool) -> None:
        super().__init__(range(first, first + BINS), pixel_aspect, pictured)
        self._indices, self._count, self._active, self._stride = array("q"), 0, 0, 1

    def __len__(self) -> int:
        return self._count

    @property
    def active(self) -> float:
        return self._active / self._count

    @property
    def played(self) -> NDArray[np.float64]:
        return np.asarray(self.times - self._times[0])

    def places(self, frames: Iterable[int]) -> list[int]:
        return list((np.searchsorted(self._indices, list(frames), "right") - 1).tolist())

    def watch(self, frame: Frame) -> None:
        if frame.index == self.whole.stop:
            self.whole = range(self.whole.start, frame.index + len(self.whole))
            moments, self._candidates = self._candidates.values(), {}
            for moment in moments:
                self._consider(moment)
        # The first and the latest frame always stay, so that the series spans the whole stream.
        if self._count > 2 and (self._count - 2) % self._stride:
            quieter = -1 if self._activity[-1] <= self._activity[-2] else -2
            for series in (self._indices, self._times, self._activity):
                del series[quieter]
        if len(self._indices) > MOST_POINTS:
            self._halve()
        super().watch(frame)
        self._indices.append(frame.index)
        self._count, self._active = self._count + 1, self._active + (self._activity[-1] > 0)

    def _halve(self) -> None:
        busier = self.activity[1:].reshape(-1, 2).argmax(axis=1)
        kept = np.r_[0, 1 + 2 * np.arange(len(busier)) + busier]
        for series in (self._indices, self._times, self._activity):
            series[:] = array(series.typecode, np.array(series)[kept].tobytes())
        self._stride *= 2
