"""Telling from a stream's latest frames that its view has changed."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.camera.signatures import CHANGED, COMPARED, ShotSignature, Signature, signature
from unmingle.video.grid import Mask

ALARMING = 0.15  # Share of a frame that has to change for the view to be in doubt.


class CutWatch:
    def __init__(self) -> None:
        self._latest = deque[Signature](maxlen=COMPARED)
        self._alarmed = 0  # Frames in a row that have put the view in doubt,
        self._earlier: ShotSignature  # and the view before the first of them.

    def see(self, frame: NDArray[Any], changed: Mask, samples: Sequence[NDArray[Any]]) -> bool:
        """Whether the last few frames are like one another, and unlike the samples before them."""
        if np.count_nonzero(changed) < ALARMING * changed.size:
            self._alarmed = 0
            return False
        if not self._alarmed:
            before = list(samples)[-COMPARED - 1 : -1] or samples
            self._earlier = ShotSignature(list(map(signature, before)))
        self._alarmed += 1
        self._latest.append(signature(frame))
        earlier, latest = self._earlier, list(self._latest)
        if self._alarmed < COMPARED or not earlier.is_cut_to(latest):
            return False
        # Over a long alarm, water or someone near the lens changes the coarse pattern as a cut
        # does. But they leave some of the fine one.
        fine = max(earlier.similarity_to(one)[0] for one in latest)
        is_gone = fine < CHANGED * earlier.similarity[0]
        return bool(self._alarmed == COMPARED or is_gone or earlier.switches_to(latest))
