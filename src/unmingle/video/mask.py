"""From evidence at single pixels to a clean mask. Every method ends here."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from unmingle.video.grid import Grid, Mask, blend, blur, close, dilate, regions
from unmingle.video.kernels import Bytes, drop_weak_regions

EVEN = 32  # The surprise of a pixel that is as likely object as background.

# Sizes are in pixels of a 320 × 240 frame, and grow with the frame's side.
VOTERS = 4  # Width of the neighbourhood in which pixels vote.
GAP = 9  # Widest gap that is closed.
HALO = 21  # Side of the square in which a strong object outshines what is near it.

# A pixel more surprising than this needs no votes, so that tiny objects survive; and its own vote
# counts for no more, so that strong objects do not swell.
CERTAIN = 56
HALO_SHARE = 0.2  # Below this share of the contrast nearby, a change is glow, blur or shade.
LEAST_EVIDENCE = 10 * EVEN  # Summed over a region: more than one pixel can have alone.


@dataclass(frozen=True)
class Evidence:
    """What a method has to say of one frame, as (H, W) arrays on the working grid."""

    surprise: Bytes
    """The residual against the pixel's own noise, scaled so that the threshold is `EVEN`."""
    contrast: Bytes
    """The residual in levels."""

    @classmethod
    def blend(cls, parts: Sequence[Self], weights: Sequence[float]) -> Self:
        return cls(
            blend([part.surprise for part in parts], weights),
            blend([part.contrast for part in parts], weights),
        )


class Masker:
    """Turns evidence into full-size masks, under the user's settings."""

    def __init__(
        self, shape: tuple[int, ...], sensitivity: float, min_area: float, ignore: Mask | None
    ) -> None:
        self._full, self._grid = Grid(*shape[:2]), Grid.working(shape)
        self._size = math.sqrt(self._grid.pixels / (320 * 240))
        side = 2 * math.ceil(VOTERS * self._size / 2) + 1
        self._bell = cv2.getGaussianKernel(side, side / 3)
        self._certain = np.full((self._grid.height, self._grid.width), CERTAIN, np.uint8)
        self._sensitivity = sensitivity
        self._min_area = min_area * self._grid.pixels / self._full.pixels
        self._heeded = None if ignore is None else ~ignore
        self._heeded_cells = None if ignore is None else self._resample(~ignore, self._grid)

    def __call__(self, evidence: Evidence) -> Mask:
        surprise, contrast = evidence.surprise, evidence.contrast
        if self._heeded_cells is not None:
            surprise, contrast = surprise * self._heeded_cells, contrast * self._heeded_cells
        if self._sensitivity != 1:
            surprise = np.asarray(cv2.convertScaleAbs(surprise, alpha=self._sensitivity), np.uint8)

        stride = math.ceil(self._size)  # The halo is wide and smooth, so a few pixels find it.
        peaks = dilate(blur(contrast, 5)[::stride, ::stride], int(HALO * self._size / stride) | 1)
        nearby = self._grid.resample(peaks)[..., 0]
        scale = EVEN * self._sensitivity / HALO_SHARE
        surprise = np.minimum(surprise, cv2.divide(contrast, nearby | 1, scale=scale))

        # Not GaussianBlur, whose threads would compete with ours.
        votes = cv2.sepFilter2D(np.minimum(surprise, self._certain), -1, self._bell, self._bell)
        mask = (votes > EVEN) | (surprise > CERTAIN)
        # Most of a frame is usually empty, so only the box around what was found is cleaned.
        gap = int(GAP * self._size) | 1
        x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
        box = np.s_[max(y - gap, 0) : y + height + gap, max(x - gap, 0) : x + width + gap]
        found = mask[box].copy()
        self._drop(found, surprise[box], LEAST_EVIDENCE, 0)
        found = close(found, gap)
        if self._min_area:
            self._drop(found, surprise[box], 0, self._min_area)
        mask[box] = found

        mask = self._resample(mask, self._full)
        return mask if self._heeded is None else mask & self._heeded

    @staticmethod
    def _drop(mask: Mask, surprise: Bytes, least: float, area: float) -> None:
        count, labels = regions(mask)
        flat = mask.view(np.uint8).ravel()
        drop_weak_regions(flat, labels.ravel(), count, surprise.ravel(), float(least), float(area))

    @staticmethod
    def _resample(mask: Mask, grid: Grid) -> Mask:
        if mask.shape == (grid.height, grid.width):
            return mask
        return grid.resample(mask.view(np.uint8) * np.uint8(255))[..., 0] > 127
