"""Let what has rested for long enough join the background.

A frame is compared with a few earlier ones at fixed times, so its mask still does not depend on
which frames were separated before it.
"""

from functools import lru_cache

import numpy as np

from unmingle.video.grid import Floats, Mask, blur, dilate, magnitude
from unmingle.video.model import THRESHOLD
from unmingle.video.samples import Footage
from unmingle.video.stretch import Account, Stretch

LOOKS = 4  # Frames looked at within the time: an object joins after 1 to 1¼ times it.


class Rest:
    def __init__(self, footage: Footage, seconds: float) -> None:
        self._footage, self._interval = footage, seconds / LOOKS
        self._times = footage.clip.times[footage.frames.start : footage.frames.stop]
        self._look = lru_cache(LOOKS + 3)(self._read)
        self._resting = lru_cache(2)(self._find)

    def __call__(self, stretch: Stretch, account: Account, time: float) -> Mask:
        """Where a frame shows what was also there the whole time before."""
        latest = int((time - self._times[0]) / self._interval)
        if latest < LOOKS:
            return np.zeros(account.steadied.shape[:2], bool)
        usual, rested = self._resting(stretch, latest)
        return dilate(rested & _alike(stretch, _evened(account), usual), 3)

    def _find(self, stretch: Stretch, latest: int) -> tuple[Floats, Mask]:
        """The usual picture of the last looks, and where it has held since the first of them."""
        numbers = range(max(latest - LOOKS - 1, 0), latest + 1)
        looks = [self._look(stretch, number) for number in numbers]
        usual = np.median(looks[-LOOKS - 1 :], axis=0)
        held = np.array([_alike(stretch, look, usual) for look in looks])
        # Something may pass in front at any one look, so there is a spare one at the start.
        return usual, held[:-LOOKS].any(axis=0) & (held[-LOOKS:].sum(axis=0) >= LOOKS - 1)

    def _read(self, stretch: Stretch, number: int) -> Floats:
        time = self._times[0] + number * self._interval
        index = self._footage.frames.start + int(np.searchsorted(self._times, time, "right")) - 1
        return _evened(stretch([self._footage.latest(index)])[0])


def _evened(account: Account) -> Floats:
    """The frame in levels and in the plate's light."""
    return account.scene.model.levels.of(account.steadied) / max(account.estimate.gain, 0.1)


def _alike(stretch: Stretch, one: Floats, other: Floats) -> Mask:
    return blur(magnitude(one - other), 3) < THRESHOLD * stretch.background.model.noise
