"""Where a frame's mask is decided, from a method's S. Every method ends here."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from unmingle.video.camera.homography import Homography, warp, zoom
from unmingle.video.filters import blur, brightness, occupied
from unmingle.video.grid import Bytes, Floats, Grid, Mask
from unmingle.video.masks.thresholding import Thresholder, drop_regions
from unmingle.video.records import Estimate, Logits, Scores, Window

DOUBLING = 2.0  # The logits that twice the sensitivity is worth to a network.
# A network's shadows are coarse, so they only have to be plausible. The frame gives their outline:
PLAUSIBLE, SHADE = -3.0, 0.1  # a logit, and the share of the light that a shadow takes at least.
LEAST_TOTAL = 3.0  # The sum of logits that a region needs. One with less is a crumb of an outline.
SURELY_EMPTY = 3.0  # A hole needs as much, from its logits beyond this: objects are mostly solid.
STEPS = 16  # To a logit, in a byte.
UNSURE = 1.0  # Within this logit, a `FootageNet` leaves a pixel to the scores.
OVERRIDING = 4.0  # It must be this sure to override the shadow test.


@dataclass(frozen=True)
class MaskConfig:
    """What the user counts as foreground."""

    sensitivity: float = 1.0
    min_area: float = 0
    """In pixels of the full frame."""
    ignore: Mask | None = None
    keep_shadows: bool = False
    snap_edges: bool = False
    """Whether to move the edges of a mask that comes from scores onto the picture's."""


class Segmenter:
    """Turns S on the working `grid` into masks of the `full` size."""

    def __init__(self, full: Grid, grid: Grid, config: MaskConfig) -> None:
        self._full, self._grid, self._config = full, grid, config
        self._even = -DOUBLING * math.log2(config.sensitivity)
        self._min_area = config.min_area * grid.pixels / full.pixels
        self._region = None if config.ignore is None else ~config.ignore
        self._grid_region = None if self._region is None else grid.resample_mask(self._region)
        self._thresholder = Thresholder(
            grid, config.sensitivity, config.keep_shadows, config.snap_edges
        )

    def __call__(
        self, window: Window, estimate: Estimate, t: int, absorbed: Mask | None = None
    ) -> Mask:
        """The mask of a window's frame `t`, but for what has been `absorbed` by the background."""
        return self._restore(self.aligned_mask(window, estimate, t, absorbed), window.transforms[t])

    def aligned_mask(
        self, window: Window, estimate: Estimate, t: int, absorbed: Mask | None = None
    ) -> Mask:
        """The same on the working grid, where the frame is aligned with its background."""
        sparse, transform = estimate.sparse, window.transforms[t]
        allowed = self.allowed(window, t, absorbed)
        if isinstance(sparse, Logits):
            mask = mask_of(sparse.objects[t], self._even)
            if self._config.keep_shadows:
                mask |= (sparse.shadow(t) > self._even + PLAUSIBLE) & _darkened(window, estimate, t)
        else:
            mask, shadows = self._thresholder(window, estimate, sparse, t, allowed)
            if sparse.votes is not None:
                mask = self._vote(mask, shadows, sparse.votes[t])
        if allowed is not None and not (isinstance(sparse, Scores) and sparse.votes is None):
            mask &= allowed
        if self._min_area:
            scale = 1 if transform is None else float(zoom(transform, self._grid))
            drop_regions(mask, mask.view(np.uint8), 0, self._min_area / scale**2)
        return mask

    def _vote(self, found: Mask, shadows: Mask, votes: Floats) -> Mask:
        """Let a `FootageNet` overrule the scores wherever it is sure."""
        logits = votes - self._even
        kept = found if self._config.keep_shadows else found & (logits > -UNSURE)
        return np.asarray(kept | (logits > np.where(shadows, OVERRIDING, UNSURE)))

    def allowed(self, window: Window, t: int, absorbed: Mask | None = None) -> Mask | None:
        """The pixels of an aligned image that are neither ignored nor absorbed. None for all."""
        if self._grid_region is None:
            return None if absorbed is None else ~absorbed
        onto = Grid(*window.images.shape[1:3])
        region = warp(self._grid_region, window.transforms[t], onto, back=True)
        return region if absorbed is None else region & ~absorbed

    def _restore(self, mask: Mask, transform: Homography | None) -> Mask:
        mask = warp(mask, transform, self._grid)
        mask = self._full.resample_mask(mask)
        return mask if self._region is None else mask & self._region


def mask_of(logits: Floats, even: float) -> Mask:
    """Where the logits are above `even`, but for islands and holes with too little evidence."""
    mask = logits > even
    if part := occupied(mask):
        found, excess = mask[part], logits[part] - np.float32(even)
        drop_regions(found, _in_steps(excess), STEPS * LEAST_TOTAL, 0)
        empty, evidence = ~found, _in_steps(-SURELY_EMPTY - excess)
        evidence[[0, -1]] = evidence[:, [0, -1]] = 255  # What reaches the border is no hole.
        drop_regions(empty, evidence, STEPS * LEAST_TOTAL, 0, connectivity=4)
        mask[part] = ~empty
    return mask


def _in_steps(logits: Floats) -> Bytes:
    return np.asarray(cv2.convertScaleAbs(np.maximum(logits, 0), alpha=STEPS), np.uint8)


def _darkened(window: Window, estimate: Estimate, t: int) -> Mask:
    model = estimate.background.model
    seen, lit = (
        blur(brightness(model.levels.of(image)), 3)
        for image in (window.images[t], model.background(estimate.coefficients[t]))
    )
    return np.asarray(seen < (1 - SHADE) * lit)
