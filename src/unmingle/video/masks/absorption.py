"""Absorption: what has rested for long enough joins the background.

A frame is compared with a few earlier ones at fixed times, so its mask still does not depend on
which frames were separated before it.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.video.background.model import SIGMAS, Model
from unmingle.video.camera.stabilisation import AnyStabiliser
from unmingle.video.filters import blur, dilate, magnitude
from unmingle.video.footage import Footage
from unmingle.video.grid import Floats, Mask
from unmingle.video.records import Estimate, Window

SNAPSHOTS = 4  # Earlier frames within the time. An object is absorbed after 1 to 1¼ times it.
LEAST_GAIN = 0.1  # A darker frame is not brightened further.


class Absorption:
    def __init__(self, footage: Footage, seconds: float) -> None:
        self._footage, self._interval = footage, seconds / SNAPSHOTS
        self._times = footage.clip.times[footage.frames.start : footage.frames.stop]
        self._snapshot = lru_cache(SNAPSHOTS + 3)(self._read)
        self._history = lru_cache(2)(self._compare)

    def __call__(
        self, window: Window, estimate: Estimate, t: int, time: float, stabiliser: AnyStabiliser
    ) -> Mask:
        """Where a window's frame `t` shows what was also there for the whole time before."""
        model, image = estimate.background.model, window.images[t]
        latest = int((time - self._times[0]) / self._interval)
        if latest < SNAPSHOTS:
            return np.zeros(image.shape[:2], bool)
        usual, rested = self._history(model, stabiliser, latest)
        now = _normalised(model, image, estimate.coefficients[t])
        return dilate(rested & _alike(model, now, usual), 3)

    def _compare(self, model: Model, stabiliser: AnyStabiliser, latest: int) -> tuple[Floats, Mask]:
        """The median of the last snapshots, and where it has held since the first of them."""
        numbers = range(max(latest - SNAPSHOTS - 1, 0), latest + 1)
        snapshots = [self._snapshot(model, stabiliser, number) for number in numbers]
        usual = np.median(snapshots[-SNAPSHOTS - 1 :], axis=0)
        held = np.array([_alike(model, snapshot, usual) for snapshot in snapshots])
        # Something may pass in front in any one, so there is a spare one at the start.
        early, late = held[:-SNAPSHOTS], held[-SNAPSHOTS:]
        return usual, early.any(axis=0) & (late.sum(axis=0) >= SNAPSHOTS - 1)

    def _read(self, model: Model, stabiliser: AnyStabiliser, number: int) -> Floats:
        footage, time = self._footage, self._times[0] + number * self._interval
        index = footage.frames.start + int(np.searchsorted(self._times, time, "right")) - 1
        images = Window.register([footage.latest(index)], footage.grid, stabiliser).images
        return _normalised(model, images[0], model.coefficients(images)[0])


def _normalised(model: Model, image: NDArray[Any], coefficients: Floats) -> Floats:
    """A frame in levels and in the plate's light."""
    return model.levels.of(image) / max(float(coefficients[0]), LEAST_GAIN)


def _alike(model: Model, one: Floats, other: Floats) -> Mask:
    return blur(magnitude(one - other), 3) < SIGMAS * model.noise
