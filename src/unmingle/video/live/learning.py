"""The background of a stream: which frames are kept as samples, and when it is fitted again.

A fit runs on its own threads, and is due at a frame that depends only on the frames' count. So
the masks depend on timing only if a fit is late and nobody waits for it.
"""

import time
from collections import deque
from concurrent.futures import Executor
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image
from unmingle.video.background import Background
from unmingle.video.background.detail import DetailSource
from unmingle.video.camera.canvas import Grids
from unmingle.video.camera.homography import Homography, warp
from unmingle.video.filters import dilate
from unmingle.video.footage import SAMPLES
from unmingle.video.grid import Grid, Mask
from unmingle.video.live.task import Task
from unmingle.video.methods import Method
from unmingle.video.plan import CHUNK
from unmingle.video.shots import Shot, fit_images

GROWTH = 1.4  # The background is fitted again when this many times the frames have been seen,
LONGEST_WAIT = 250  # or this many more.
# A young background is out of date within a few frames, so up to this one a fit is due at once.
YOUNG = 64
LAG, LONGEST_LAG = 0.25, 100  # Later ones may take this share of the frames since, or this many.
STALE = 0.25  # Share of a shot's frames that its background may not have seen. Beyond that,
PACE = 0.025  # frames that come faster than one in this many seconds give way to a late fit.
HALO = 9  # Pixels around an object whose detail may be its own.


class Learner:
    """Keeps samples of a shot's latest frames, and the `shot` that was last fitted to them.

    The samples span `CHUNK` frames, or `memory` seconds if that is longer.
    """

    def __init__(self, method: Method, threads: int, *, waits: bool, memory: float = 0) -> None:
        self._method, self._threads, self._waits, self._memory = method, threads, waits, memory
        self._fit: Task[Shot] | None = None
        self._last_call = 0.0
        self.forget()

    def forget(self) -> None:
        """Start afresh with the next frame."""
        if self._fit:
            self._fit.cancel()
        self.shot: Shot | None = None
        self.samples, self._times = deque[NDArray[Any]](), deque[float]()
        self._pair = deque[NDArray[Any]](maxlen=2)  # The latest frames.
        self._seen, self._spacing = 0, 1
        self._fitted = self._begun = 0  # The frames that `shot` has seen, and the latest fit.
        self._next = 2
        self._backdrop: Image | None = None
        self._gain = 1.0

    def close(self) -> None:
        self.forget()
        if self._fit:
            self._fit.wait(None)

    def see(self, image: Image, reduced: NDArray[Any], seconds: float) -> None:
        """Take in the next frame, at its full size and on the working grid."""
        if self._backdrop is None and image.shape[:2] != reduced.shape[:2]:
            self._backdrop = np.array(Grid(*image.shape[:2]).resample(image))
        self._pair.append(reduced)
        self._sample(reduced, seconds)
        if self._seen >= self._next and self._begun == self._fitted:
            self._begin(image)
        if self._fit and self.is_behind and self._fit.wait(self._patience()):
            self.shot, self._fitted = self._fit.result(), self._begun
        self._last_call = time.monotonic()

    def see_behind(
        self, image: Image, mask: Mask, transform: Homography | None, gain: float
    ) -> None:
        """Of a frame that is larger than the grid, keep the detail that its `mask` leaves clear.

        One picture serves for that, since the samples would take too much room at their full size.
        """
        if self._backdrop is not None and self._seen % self._spacing == 0:
            full, grid = Grid(*mask.shape), Grid(*self.samples[0].shape[:2])
            align = partial(warp, transform=Grids(full, grid).at_full_size(transform), back=True)
            clear = align((~dilate(mask, HALO)).view(np.uint8))
            cv2.copyTo(align(full.resample(image)), clear, self._backdrop)
            self._gain = gain

    @property
    def is_behind(self) -> bool:
        """Whether a fit is due, and `shot` is still an earlier one."""
        return self._begun > self._fitted and self._seen >= self._due

    @property
    def _due(self) -> float:
        return self._begun + min(LAG * (self._begun - YOUNG), LONGEST_LAG)

    def _patience(self) -> float | None:
        """Seconds to wait for a fit that is due. A camera's frames are further apart than that."""
        if self._waits:
            return None
        is_stale = self._seen - self._fitted > STALE * self._seen
        return max(self._last_call + PACE - time.monotonic(), 0) * is_stale

    def _sample(self, reduced: NDArray[Any], seconds: float) -> None:
        if self._seen % self._spacing == 0:
            self.samples.append(reduced)
            self._times.append(seconds)
        self._seen += 1
        if len(self.samples) <= SAMPLES:
            return
        if self._spacing * SAMPLES < CHUNK or seconds - self._times[0] < self._memory:
            self.samples, self._times = deque([*self.samples][::2]), deque([*self._times][::2])
            self._spacing *= 2
        else:
            self.samples.popleft()
            self._times.popleft()

    def _begin(self, image: Image) -> None:
        self._begun = seen = self._seen
        self._next = min(round(GROWTH * seen), seen + max(LONGEST_WAIT, self._spacing))
        detail = None
        if self._backdrop is not None:
            gains, everywhere = np.array([self._gain], np.float32), np.ones((1, 1, 1), bool)
            detail = DetailSource([self._backdrop.copy()], [None], gains, everywhere)
        # Unless the frames wait for it, it leaves them a core.
        threads = self._threads if self._waits and seen >= self._due else max(self._threads - 1, 1)
        work = partial(_fit, self._method, list(self.samples), list(self._pair), image, detail)
        self._fit = Task(work, threads, self._fit)


def _fit(
    method: Method,
    samples: list[NDArray[Any]],
    pair: list[NDArray[Any]],
    frame: Image,
    detail: DetailSource | None,
    pool: Executor,
) -> Shot:
    """A shot whose background has the shape and dtype of this frame."""
    shot = fit_images(samples, method, pool, pair=pair)
    small: Background = shot.model
    background = Background(
        frame.shape,
        frame.dtype,
        small.model,
        detail,
        shaking=small.shaking,
        residuals=small.residuals,
    )
    method.prepare(background)
    return Shot(shot.frames, background, background, shot.stabiliser)
