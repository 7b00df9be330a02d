"""Pixels that say nothing of the scene: stuck and hot pixels, dead columns, and no-data regions.

Their values may be a million times the scene's, and would rule every mean, gain and scale. So they
are filled in as a frame is brought onto the working grid, and no later stage sees them.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image
from unmingle.video.filters import dilate, erode
from unmingle.video.grid import Grid, Mask

# How far outside the scene's range a pixel must lie in every frame, in widths of that range:
STUCK_MARGIN = 0.25  # if it never changes. Clipped highlights do not either, but adjoin the range.
HOT_MARGIN = 3.0  # if it has noise. The peak of a sharply focused spot stays below this.
NOISY = 0.1  # Share of the pixels that must change, for it to mean anything that others do not.
FILL_VALUE = 1e30  # No measurement is this large, wherever and however briefly it appears.
WIDE = 3  # Pixels. A narrower defect is interpolated; nothing is known of what a wider one hides.


class Defects:
    """The defects of one recording. `Defects()` has none."""

    def __init__(self, low: Image | None = None, high: Image | None = None, mask: Any = False):
        """`low` and `high` are each pixel's least and greatest values, as (H, W, channels)."""
        self._pixels = np.flatnonzero(mask)
        if low is None or high is None or not self:
            return
        low, high = _rows(low)[self._pixels], _rows(high)[self._pixels]
        self._values, self._has_noise = low / 2 + high / 2, (low != high).any(axis=1)
        self._shape, self._stuck, self._sources = mask.shape, low, _mirrored(mask, self._pixels)
        self._wide = _wide(mask).ravel()[self._pixels]

    def __bool__(self) -> bool:
        return bool(self._pixels.size)

    @classmethod
    def find(cls, frames: Iterable[Image]) -> Self:
        """The pixels that are far outside the range of the scene in all of these frames."""
        low = high = None
        for frame in map(np.atleast_3d, frames):
            if frame.min() < frame.max():  # A blank leader covers the defects too.
                low = frame if low is None else np.minimum(low, frame)
                high = frame if high is None else np.maximum(high, frame)
        if low is None or high is None:
            return cls()
        mask = _outlying(low, high)
        return cls() if mask.all() else cls(low, high, mask)

    def fill(self, frame: Image) -> Image:
        """The frame with the scene mirrored into its defects, to share its light and noise."""
        if self and frame.shape[:2] == self._shape:  # Otherwise it is filled and reduced already.
            present, frame = self._present(frame), frame.copy()
            rows = _rows(frame)
            rows[self._pixels[present]] = rows[self._sources[present]]
        if _has_fill_value(frame):
            lost = _is_fill_value(np.atleast_3d(frame))
            pixels, frame = np.flatnonzero(lost), frame.copy()
            _rows(frame)[pixels] = 0 if lost.all() else _rows(frame)[_mirrored(lost, pixels)]
        return frame

    def clear(self, mask: Mask, frame: Image) -> Mask:
        """A frame's mask without the mirror images of objects that `fill` puts in wide defects."""
        if self:
            np.put(mask, self._pixels[self._wide & self._present(frame)], False)
        if _has_fill_value(frame):
            mask &= ~_wide(_is_fill_value(np.atleast_3d(frame)))
        return mask

    def restore(self, background: NDArray[Any]) -> NDArray[Any]:
        """A background with the defects' own values, in float64, which blends keep exact."""
        if self:
            background = background.astype(np.float64, order="C")
            _rows(background)[self._pixels] = self._values
        return background

    def _present(self, frame: Image) -> Mask:
        """Something may pass in front of a blinding window in the frames that were not sampled."""
        present: Mask = (_rows(frame)[self._pixels] == self._stuck).all(axis=1) | self._has_noise
        return present


@dataclass(frozen=True)
class SensorGrid(Grid):
    """The working grid of one recording, which fills the defects of each frame that it takes."""

    defects: Callable[[], Defects] = field(default=Defects, compare=False, repr=False)

    @classmethod
    def of(cls, grid: Grid, find: Callable[[], Defects]) -> Self:
        """`find` reads frames, and so is not called before the first is wanted."""
        return cls(grid.height, grid.width, cache(find))

    def resample(self, image: Image) -> NDArray[Any]:
        return super().resample(self.defects().fill(image))


def defects_on(grid: Grid) -> Defects:
    return grid.defects() if isinstance(grid, SensorGrid) else Defects()


def may_have_defects(frame: Image) -> bool:
    """False if there is no gap in an 8-bit frame's histogram for a defect to lie beyond."""
    if frame.dtype != np.uint8:
        return True
    counts = cv2.calcHist([np.ascontiguousarray(frame).reshape(-1, 1)], [0], None, [256], [0, 256])
    values = np.flatnonzero(counts)
    first, third = np.quantile(values, [0.25, 0.75])
    return bool(np.diff(values).max(initial=0) >= STUCK_MARGIN * (third - first))


def _outlying(low: Image, high: Image) -> Mask:
    lost, frozen = _is_fill_value(low) & _is_fill_value(high), (low == high).all(axis=2)
    scene = ~frozen
    if scene.mean() < NOISY:  # A drawing, in which only the extreme values are suspect.
        scene |= ((low > low.min()) & (high < high.max())).any(axis=2)
    scene &= ~(_is_fill_value(low) | _is_fill_value(high))
    if not scene.any():
        return lost
    # With the others at an ordinary value, a median leaves out the hot pixels and columns.
    ordinary = np.median(low[scene][::7])
    darkest, brightest = (
        cv2.medianBlur(np.where(scene[..., None], x, ordinary).astype(np.float32, order="C"), 3)
        for x in (low, high)
    )
    least, most = np.float64(darkest.min()), np.float64(brightest.max())
    margin = np.where(frozen, STUCK_MARGIN, HOT_MARGIN)[..., None] * (most - least)
    outside = ((low > most + margin) | (high < least - margin)).any(axis=2)
    return np.asarray(lost | outside & (frozen | (most > least)))


def _wide(mask: Mask) -> Mask:
    return dilate(erode(mask, WIDE), WIDE)


def _has_fill_value(image: Image) -> bool:
    return image.dtype.kind == "f" and max(float(image.max()), -float(image.min())) >= FILL_VALUE


def _is_fill_value(image: Image) -> Mask:
    if image.dtype.kind != "f":
        return np.zeros(image.shape[:2], bool)
    return np.asarray((np.abs(image) >= np.float64(FILL_VALUE)).any(axis=2))


def _mirrored(mask: Mask, pixels: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each of a mask's pixels, its mirror image in the nearest edge; or else that edge."""
    _, labels = cv2.distanceTransformWithLabels(
        mask.astype(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest = np.flatnonzero(~mask)[labels.ravel()[pixels].astype(np.intp) - 1]
    edge = np.array(np.unravel_index(nearest, mask.shape))
    step = edge - np.unravel_index(pixels, mask.shape)
    mirrored = np.ravel_multi_index(tuple(edge + step - np.sign(step)), mask.shape, mode="clip")
    return np.where(mask.ravel()[mirrored], nearest, mirrored)


def _rows(image: Image) -> NDArray[Any]:
    """One row for each pixel; a view, if the image is contiguous."""
    return image.reshape(image.shape[0] * image.shape[1], -1)
