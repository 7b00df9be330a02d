"""Absorption: what has rested for long enough joins the background.

A frame is compared with a few earlier ones at fixed times, so its mask still does not depend on
which frames were separated before it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from unmingle.video.background import Background
from unmingle.video.background.model import SIGMAS, Model
from unmingle.video.camera.homography import footprint, warp
from unmingle.video.camera.stabilisation import Stabiliser
from unmingle.video.filters import blur, dilate, magnitude
from unmingle.video.footage import Footage
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.records import Estimate, Window

SNAPSHOTS = 4  # Earlier frames within the time. An object is absorbed after 1 to 1¼ times it.
LEAST_GAIN = 0.1  # A darker frame is not brightened further.
MARGIN = 9  # Pixels around an absorbed object that join the background with it.
UNSEEN = -1000  # Levels that a snapshot has beyond its frame, so that nothing is like it there.


class Snapshots(Protocol):
    """The frames on show at `start`, and after each further `interval` of seconds."""

    start: float
    interval: float

    def __getitem__(self, number: int) -> NDArray[Any]:
        """On the working grid."""


class RecordedSnapshots:
    """Reads them when they are needed."""

    def __init__(self, footage: Footage, seconds: float) -> None:
        self._footage = footage
        self._times = footage.clip.times[footage.frames.start : footage.frames.stop]
        self.start, self.interval = float(self._times[0]), seconds / SNAPSHOTS

    def __getitem__(self, number: int) -> NDArray[Any]:
        place = int(np.searchsorted(self._times, self.start + number * self.interval, "right")) - 1
        return self._footage.latest(self._footage.frames.start + place)


class LiveSnapshots:
    """Keeps the last few as a stream goes by."""

    def __init__(self, seconds: float) -> None:
        self.start, self.interval = 0.0, seconds / SNAPSHOTS
        self._kept: dict[int, NDArray[Any]] = {}

    def see(self, image: NDArray[Any], time: float) -> None:
        if not self._kept:
            self.start, self._kept, self._shown = time, {0: image}, image
        latest = int((time - self.start) / self.interval)
        numbers = range(max(latest - SNAPSHOTS - 1, 0), latest + 1)
        self._kept, self._shown = {n: self._kept.get(n, self._shown) for n in numbers}, image

    def __getitem__(self, number: int) -> NDArray[Any]:
        return self._kept[number]


class Absorption:
    def __init__(self, snapshots: Snapshots) -> None:
        self._snapshots = snapshots
        self._snapshot = lru_cache(SNAPSHOTS + 3)(self._read)
        self._history = lru_cache(2)(self._compare)

    def __call__(
        self,
        window: Window,
        estimate: Estimate,
        t: int,
        time: float,
        stabiliser: Stabiliser,
        whole: Background,
    ) -> Mask:
        """Where a window's frame `t` shows what was also there for the whole time before.

        The estimate's background may be only the window's box of the `whole` one.
        """
        model, image = estimate.background.model, window.images[t]
        latest = int((time - self._snapshots.start) / self._snapshots.interval)
        if latest < SNAPSHOTS:
            return np.zeros(image.shape[:2], bool)
        (usual, rested), box = self._history(whole, stabiliser, latest), window.box or ...
        now = _normalised(model, image, estimate.coefficients[t])
        return dilate(rested[box] & _alike(model, now, usual[box]), 3)

    def _compare(
        self, whole: Background, stabiliser: Stabiliser, latest: int
    ) -> tuple[Floats, Mask]:
        """The median of the last snapshots, and where it has held since the first of them."""
        numbers = range(max(latest - SNAPSHOTS - 1, 0), latest + 1)
        snapshots = [self._snapshot(whole, stabiliser, number) for number in numbers]
        usual = _median(snapshots[-SNAPSHOTS - 1 :])
        held = np.array([_alike(whole.model, snapshot, usual) for snapshot in snapshots])
        # Something may pass in front in any one, so there is a spare one at the start.
        early, late = held[:-SNAPSHOTS], held[-SNAPSHOTS:]
        return usual, early.any(axis=0) & (late.sum(axis=0) >= SNAPSHOTS - 1)

    def _read(self, whole: Background, stabiliser: Stabiliser, number: int) -> Floats:
        image, model, onto = self._snapshots[number], whole.model, whole.grid
        if whole.picture:
            image = Grid(*whole.shape[:2]).resample(image)[whole.picture]
        image = stabiliser.grid.resample(image)
        transform = stabiliser.register(image)
        aligned = warp(image, transform, onto, back=True)
        seen = footprint(transform, stabiliser.grid, onto)
        snapshot = _normalised(model, aligned, model.coefficients(aligned[None], seen[None])[0])
        snapshot[~seen] = UNSEEN
        return snapshot


def absorbed_objects(absorbed: Mask, window: Window, estimate: Estimate, t: int) -> Mask:
    """Where what is `absorbed` would have been foreground, in the position of the frame itself."""
    shown = absorbed & dilate(estimate.sparse.stands_out(t), MARGIN)
    return warp(shown, window.transforms[t], window.grid)


def _median(images: Sequence[Floats]) -> Floats:
    """Of an odd few, by a partial bubble sort, which takes a tenth of the time of `np.median`."""
    rest = list(images)
    for _ in range(len(images) // 2 + 1):
        highest = rest.pop()
        for place, image in enumerate(rest):
            rest[place], highest = np.minimum(image, highest), np.maximum(image, highest)
    return highest


def _normalised(model: Model, image: NDArray[Any], coefficients: Floats) -> Floats:
    """A frame in levels and in the plate's light."""
    return model.levels.of(image) / max(float(coefficients[0]), LEAST_GAIN)


def _alike(model: Model, one: Floats, other: Floats) -> Mask:
    return blur(magnitude(one - other), 3) < SIGMAS * model.noise
