"""When something happens in a recording."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

LULL = 1.0  # Seconds without foreground that end a stretch of activity.


@dataclass(frozen=True)
class Episode:
    """A stretch of activity, from its first frame with foreground to its last."""

    first_frame: int
    last_frame: int
    start: float
    end: float
    peak: float
    """The largest share of a frame that is foreground."""


def episodes(first: int, times: NDArray[np.float64], shares: NDArray[np.float32]) -> list[Episode]:
    """From the times of the frames numbered from `first`, and their shares of foreground."""
    active = np.flatnonzero(shares)
    # In a time lapse the frames themselves may be further apart than a lull.
    lulls = (np.diff(active) > 1) & (np.diff(times[active]) > LULL)
    return [
        Episode(
            first + int(run[0]),
            first + int(run[-1]),
            round(float(times[run[0]]), 6),
            round(float(times[run[-1]]), 6),
            round(float(shares[run].max()), 8),
        )
        for run in np.split(active, np.flatnonzero(lulls) + 1)
        if len(run)
    ]
