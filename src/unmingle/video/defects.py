"""Pixels that say nothing of the scene: stuck and hot pixels, dead columns, and no-data regions.

Their values may be a million times the scene's, and would rule every mean, gain and scale. So they
are filled in before a frame reaches the working grid, and no model or method sees them. At the end
they are cleared from the mask, and restored to the background.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import filterfalse
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.media import Image
from unmingle.video.filters import dilate, erode
from unmingle.video.grid import Mask

# How far outside the scene's range a pixel must lie in every frame, in widths of that range:
STUCK_MARGIN = 0.25  # if it never changes. Clipped highlights do not either, but adjoin the range.
HOT_MARGIN = 3.0  # if it has noise. The peak of a sharply focused spot stays below this.
NOISY = 0.1  # Share of the pixels that must change, for it to mean anything that others do not.
FILL_VALUE = 1e30  # No measurement is this large, wherever and however briefly it appears.
LONGEST_WATCH = 250  # Frames of a stream between two looks at its defects.
WIDE = 3  # Pixels. A narrower defect is interpolated; nothing is known of what a wider one hides.


@dataclass(frozen=True, eq=False)
class Defects:
    """The defects of one recording. Each array has a row for each of them."""

    pixels: NDArray[np.intp]
    """Their places in a flattened frame."""
    sources: NDArray[np.intp]
    """The places of the sound pixels that fill them."""
    values: NDArray[Any]
    """What they show in each channel, in the frames' dtype."""
    noisy: Mask
    wide: Mask

    def __len__(self) -> int:
        return len(self.pixels)

    def not_objects(self) -> "Defects":
        """Without the wide ones of 8-bit frames, which a saved background shows to be objects."""
        if self.values.dtype != np.uint8:
            return self
        return Defects(*(rows[~self.wide] for rows in vars(self).values()))

    def fill(self, frame: Image) -> Image:
        """The frame with the scene mirrored into its defects, to share its light and noise."""
        if self:
            present, frame = self._present(frame), frame.copy()
            rows = _rows(frame)
            rows[self.pixels[present]] = rows[self.sources[present]]
        if _has_fill_value(frame):
            lost = _is_fill_value(np.atleast_3d(frame))
            pixels, frame = np.flatnonzero(lost), frame.copy()
            _rows(frame)[pixels] = 0 if lost.all() else _rows(frame)[_mirrored(lost, pixels)]
        return frame

    def clear(self, mask: Mask, frame: Image) -> Mask:
        """A frame's mask without the mirror images of objects that `fill` puts in wide defects."""
        if self:
            np.put(mask, self.pixels[self.wide & self._present(frame)], False)
        if _has_fill_value(frame):
            mask &= ~_wide(_is_fill_value(np.atleast_3d(frame)))
        return mask

    def restore(self, background: Image) -> Image:
        """A background with the defects' own values, so that their residual is nothing."""
        if self:
            background = background.copy()
            _rows(background)[self.pixels] = self.values
        return background

    def _present(self, frame: Image) -> Mask:
        """Something may pass in front of a blinding window in the frames that were not sampled."""
        present: Mask = (_rows(frame)[self.pixels] == self.values).all(axis=1) | self.noisy
        return present


NO_DEFECTS = Defects(
    np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0), np.empty(0, bool), np.empty(0, bool)
)


def find_defects(frames: Iterable[Image]) -> Defects:
    """The pixels that are far outside the range of the scene in all of these frames."""
    extremes: list[Image] = []
    for frame in filterfalse(_is_blank, frames):
        extremes = _widened(extremes, frame)
    return _from_extremes(*extremes) if extremes else NO_DEFECTS


class DefectWatch:
    """Finds the defects of a stream from its frames so far, which it looks at ever more seldom.

    At first, a blinding object that rests is taken for one. It is released when it has moved.
    """

    def __init__(self) -> None:
        self.defects = NO_DEFECTS
        self._extremes: list[Image] = []
        self._seen, self._due, self._sound = 0, 1, False

    def see(self, frame: Image) -> bool:
        """Take in the next frame, and tell whether there are more defects than before."""
        if self._sound or _is_blank(frame):
            return False
        self._seen += 1
        if self._seen == 1 and not may_have_defects(frame):
            self._sound = True
        if self._sound or self._seen < self._due:
            return False
        self._due = min(2 * self._seen, self._seen + LONGEST_WATCH)
        known, self._extremes = len(self.defects), _widened(self._extremes, frame)
        self.defects = _from_extremes(*self._extremes)
        self._sound = self._seen > 1 and not self.defects  # One frame cannot show hot pixels.
        return len(self.defects) > known


def may_have_defects(frame: Image) -> bool:
    """False if there is no gap in an 8-bit frame's histogram for a defect to lie beyond."""
    if frame.dtype != np.uint8:
        return True
    counts = cv2.calcHist([np.ascontiguousarray(frame).reshape(-1, 1)], [0], None, [256], [0, 256])
    values = np.flatnonzero(counts)
    first, third = np.quantile(values, [0.25, 0.75])
    return bool(np.diff(values).max(initial=0) >= STUCK_MARGIN * (third - first))


def _is_blank(frame: Image) -> bool:
    """A blank leader covers the defects too."""
    return bool(frame.min() == frame.max())


def _widened(extremes: list[Image], frame: Image) -> list[Image]:
    """Each pixel's least and greatest values, as (H, W, channels), with one more frame."""
    frame = np.atleast_3d(frame)
    low, high = extremes or (frame, frame)
    return [np.minimum(low, frame), np.maximum(high, frame)]


def _from_extremes(low: Image, high: Image) -> Defects:
    mask = _outlying(low, high)
    if mask.all() or not mask.any():
        return NO_DEFECTS
    pixels, values, highest = np.flatnonzero(mask), low[mask], high[mask]
    noisy = (values != highest).any(axis=1)
    values[noisy] = values[noisy] / 2 + highest[noisy] / 2
    return Defects(pixels, _mirrored(mask, pixels), values, noisy, _wide(mask)[mask])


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
