"""Backgrounds at the size and depth of the footage."""

from collections.abc import Callable, Iterator, Sequence
from threading import Lock

import cv2
import numpy as np

from unmingle.media import Clip, Image, Picture
from unmingle.video.grid import Floats, Grid, Mask, blend


class Scenery:
    """Brings backgrounds from the working grid to the size and dtype of the clip.

    Light changes smoothly, so the model needs no more than the working grid. The detail that is
    finer than that grid is the same in every frame, and is gathered only if a background is asked
    for, by reading the samples again.
    """

    def __init__(
        self,
        clip: Clip,
        plate: Floats,
        samples: Callable[[], Iterator[Picture]],
        gains: Floats,
        weights: Floats,
    ) -> None:
        self._clip, self._plate, self._samples = clip, plate, samples
        self._full, self._grid = Grid(*clip.shape[:2]), Grid.working(clip.shape)
        self._gains = gains
        # The samples that show each cell best; none is kept where there is no detail to gather.
        reduced = self._full != self._grid
        self._best: Mask | None = weights >= weights.max(axis=0) if reduced else None
        self._detail: Floats | None = None
        self._lock = Lock()

    def plate(self) -> Floats:
        """The empty scene in the stretch's ordinary light."""
        return self.enlarge(self._plate.copy, 1.0)

    def enlarge(self, background: Callable[[], Floats], gain: float) -> Floats:
        """A background on the working grid, with the detail restored at `gain` times its depth."""
        if self._best is None:
            return background()
        with self._lock:
            if self._detail is None:
                self._detail = self._gather_detail(self._best)
        enlarged = self._full.resample(background())
        cv2.scaleAdd(self._detail, gain, enlarged, dst=enlarged)
        return enlarged

    def _gather_detail(self, best: Mask) -> Floats:
        total = np.zeros((self._full.height, self._full.width, self._plate.shape[2]), np.float32)
        for picture, chosen in zip(self._samples(), best, strict=True):
            where = self._full.pick(chosen).view(np.uint8)
            cv2.accumulate(self._full.resample(picture.image), total, where)
        total /= self._full.pick(np.tensordot(self._gains, best, 1))[..., None]
        total -= self._full.resample(self._grid.resample(total))
        return total


def compose(clip: Clip, layers: Sequence[Callable[[], Floats]], weights: Sequence[float]) -> Image:
    """Blend full-size backgrounds into an image with the shape and dtype of the clip's frames."""
    values = blend([layer() for layer in layers], weights).reshape(clip.shape)
    if clip.dtype.kind == "f":
        return values.astype(clip.dtype)
    if clip.dtype == np.uint8:  # The same as below, several times as fast.
        _, positive = cv2.threshold(values, 0, 0, cv2.THRESH_TOZERO, dst=values)
        return cv2.convertScaleAbs(positive).reshape(clip.shape)
    limits = np.iinfo(clip.dtype)
    rounded: Image = np.rint(values, dtype=np.float64).clip(limits.min, limits.max)
    return rounded.astype(clip.dtype)
