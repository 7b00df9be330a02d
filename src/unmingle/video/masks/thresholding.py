"""Where a frame's mask is decided, from the scores of its pixels. Every method ends here."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.background.model import THRESHOLD, Model
from unmingle.video.camera.registration import Affine, warp
from unmingle.video.defects import defects_on
from unmingle.video.filters import blur, box_around, close_octagon, dilate, magnitude, regions
from unmingle.video.grid import Box, Bytes, Floats, Grid, Mask
from unmingle.video.masks.parting import part
from unmingle.video.masks.shadows import Shadows
from unmingle.video.records import Estimate, Window

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class MaskConfig:
    """What counts as foreground: first the user's choices, and then the tuned constants.

    Lengths are in pixels of a 320 × 240 frame, and grow with the frame's side.
    """

    sensitivity: float = 1.0
    min_area: float = 0
    """In pixels of the full frame."""
    ignore: Mask | None = None
    keep_shadows: bool = False
    snap_edges: bool = False
    """Whether to move a mask's edges onto the picture's."""

    smoothing: int = 4
    """The width over which scores are averaged before the threshold."""
    gap: int = 9
    """The widest gap that is closed, unless it lies between two whole objects."""
    certain: int = 56
    """A pixel with a higher score is foreground by itself, so that tiny objects survive. Scores are
    capped here before they are averaged, so that strong objects do not swell."""
    least_total: int = 10 * THRESHOLD
    """The sum of scores that a region needs, which is more than one pixel can have."""
    halo: int = 21
    halo_share: float = 0.2
    """A change below this share of the greatest contrast within `halo` is glow, blur or shade."""
    snap_reach: int = 4
    snap_colour: float = 10.0
    """The levels of difference in colour at which a neighbour counts a quarter."""
    unsure_logit: float = 1.0
    """Within this, a network leaves a pixel to the scores."""
    shadow_logit: float = 4.0
    """A network must be this sure to override the shadow test."""
    doubling_logit: float = 2.0
    """What twice the sensitivity is worth to a network."""


class Segmenter:
    """Turns scores on the working `grid` into masks of the `full` size."""

    def __init__(self, full: Grid, grid: Grid, config: MaskConfig) -> None:
        self._sensor, grid = grid, Grid(grid.height, grid.width)  # Only frames have defects.
        self._full, self._grid, self._config = full, grid, config
        side = 2 * math.ceil(config.smoothing * grid.size / 2) + 1
        self._gaussian = cv2.getGaussianKernel(side, side / 3)
        self._gap = int(config.gap * grid.size) | 1
        self._cap = np.full((grid.height, grid.width), config.certain, np.uint8)
        self._min_area = config.min_area * grid.pixels / full.pixels
        self._region = None if config.ignore is None else ~config.ignore
        self._grid_region = None if self._region is None else grid.resample_mask(self._region)
        self._shadows = WeakKeyDictionary[Model, Shadows]()

    def __call__(
        self, window: Window, estimate: Estimate, t: int, absorbed: Mask | None = None
    ) -> Mask:
        """The mask of a window's frame `t`, but for what has been `absorbed` by the background."""
        mask = self._restore(self.aligned_mask(window, estimate, t, absorbed), window.transforms[t])
        return defects_on(self._sensor).clear(mask, window.originals[t])

    def aligned_mask(
        self, window: Window, estimate: Estimate, t: int, absorbed: Mask | None = None
    ) -> Mask:
        """The same on the working grid, where the frame is aligned with its background."""
        raw = estimate.scores[t] if absorbed is None else estimate.scores[t] * ~absorbed
        scores, model = self._adjust(raw, estimate.contrast[t]), estimate.background.model
        mask = self._threshold(scores, np.s_[:, :])
        shadows = np.zeros(mask.shape, bool)
        # Most of a frame is usually empty, so only the box around what was found is cleaned.
        if box := box_around(mask, self._gap):
            found = mask[box].copy()
            if not self._config.keep_shadows:
                weights = model.from_zero(estimate.coefficients[t])
                shadows[box] = self._shadows_on(model).find(window.images[t], weights, found, box)
            if shadows[box].any():
                np.minimum(scores[box], THRESHOLD // 2, out=scores[box], where=shadows[box])
                found = self._threshold(scores, box)
            found = self._clean(found, scores[box])
            if self._config.snap_edges:
                colours = model.levels.of(window.images[t][box])
                found = self._clean(self._snap(found, scores[box], colours), scores[box])
            finer = None
            if window.originals[t].shape[:2] != mask.shape:
                finer = partial(_faintest_share, window, estimate, t, box)
            mask[box] = part(found, scores[box], estimate.contrast[t][box], self._gap + 2, finer)
        if estimate.logits is not None:
            logits = estimate.logits[t]
            logits = logits if absorbed is None else np.where(absorbed, -np.inf, logits)
            mask = self._vote(mask, shadows, logits)
        if self._min_area:
            _drop(mask, raw, 0, self._min_area)
        return mask

    def _adjust(self, scores: Bytes, contrast: Bytes) -> Bytes:
        """Scores within the region, scaled by the sensitivity, and lowered in a halo."""
        config, size = self._config, self._grid.size
        if self._grid_region is not None:
            scores, contrast = scores * self._grid_region, contrast * self._grid_region
        if config.sensitivity != 1:
            scores = np.asarray(cv2.convertScaleAbs(scores, alpha=config.sensitivity), np.uint8)
        stride = math.ceil(size)  # The halo is wide and smooth, so a few pixels find it.
        peaks = dilate(blur(contrast, 5)[::stride, ::stride], int(config.halo * size / stride) | 1)
        nearby = self._grid.resample(peaks)[..., 0]
        scale = THRESHOLD * config.sensitivity / config.halo_share
        return np.asarray(
            np.minimum(scores, cv2.divide(contrast, nearby | 1, scale=scale)), np.uint8
        )

    def _threshold(self, scores: Bytes, box: Box) -> Mask:
        capped, config = np.minimum(scores[box], self._cap[box]), self._config
        # Not GaussianBlur, whose threads would compete with ours.
        smooth = cv2.sepFilter2D(capped, -1, self._gaussian, self._gaussian)
        return np.asarray((smooth > THRESHOLD) | (scores[box] > config.certain))

    def _clean(self, found: Mask, scores: Bytes) -> Mask:
        _drop(found, scores, self._config.least_total, 0)
        return close_octagon(found, self._gap)

    def _shadows_on(self, model: Model) -> Shadows:
        return self._shadows.get(model) or self._shadows.setdefault(model, Shadows(model))

    def _snap(self, found: Mask, scores: Bytes, colours: Floats) -> Mask:
        """Threshold again, after averaging over the neighbours that have a pixel's own colour."""
        support = (0.8 * np.minimum(scores, 2 * THRESHOLD) + THRESHOLD / 2 * found).astype(
            np.float32
        )
        guide, near = colours / self._config.snap_colour, dilate(found, self._gap)
        stride = max(1, round(self._grid.size))
        smooth = joint_bilateral_mean(support, guide, near, self._config.snap_reach, stride)
        return np.asarray(smooth > THRESHOLD)

    def _vote(self, found: Mask, shadows: Mask, logits: Floats) -> Mask:
        """Let a network overrule the mask wherever it is sure."""
        config = self._config
        even = -config.doubling_logit * math.log2(config.sensitivity)
        mask = found if config.keep_shadows else found & (logits > even - config.unsure_logit)
        mask |= (logits > even + config.unsure_logit) & (
            ~shadows | (logits > even + config.shadow_logit)
        )
        return mask if self._grid_region is None else mask & self._grid_region

    def _restore(self, mask: Mask, transform: Affine | None) -> Mask:
        if transform is not None:
            mask = warp(mask.view(np.uint8), transform).view(bool)
        mask = self._full.resample_mask(mask)
        return mask if self._region is None else mask & self._region


def _faintest_share(
    window: Window, estimate: Estimate, t: int, box: Box, rows: Indices, columns: Indices
) -> Floats:
    """The share of these pixels' contrast that the faintest of their full-size pixels has."""
    model, weights = estimate.background.model, estimate.coefficients[t]
    rows, columns = rows + box[0].start, columns + box[1].start
    behind = np.tensordot(weights[:-1], model.images[:, rows, columns], 1) + weights[-1]
    reduced = magnitude(model.levels.of(window.images[t][rows, columns]) - behind)

    original, points = np.atleast_3d(window.originals[t]), np.array([columns, rows], np.float64)
    if (transform := window.transforms[t]) is not None:
        points = transform[:, :2] @ points + transform[:, 2:]
    x, y = (
        (np.add.outer([0.25, 0.75], along) * full / coarse).astype(np.intp).clip(0, full - 1)
        for along, full, coarse in zip(
            points, original.shape[1::-1], model.noise.shape[::-1], strict=True
        )
    )
    # Only the smallest difference matters, so that of a no-data value may overflow.
    with np.errstate(over="ignore"):
        fine = magnitude(model.levels.of(original[y[:, None], x]) - behind)
    return np.asarray(fine.min(axis=(0, 1)) / np.maximum(reduced, 1), np.float32)


def _drop(mask: Mask, scores: Bytes, least: float, area: float) -> None:
    count, labels = regions(mask)
    flat = mask.view(np.uint8).ravel()
    drop_weak_regions(flat, labels.ravel(), count, scores.ravel(), float(least), float(area))


@compiled
def drop_weak_regions(
    mask: Bytes, labels: NDArray[Any], count: int, scores: Bytes, least: float, area: float
) -> None:
    """Clear the regions of a flat mask whose summed `scores`, or whose area, is too small."""
    totals, areas = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for i in range(len(mask)):
        if mask[i]:
            totals[labels[i]] += scores[i]
            areas[labels[i]] += 1
    for i in range(len(mask)):
        if mask[i] and (totals[labels[i]] < least or areas[labels[i]] < area):
            mask[i] = 0


@compiled
def joint_bilateral_mean(
    support: Floats, colours: Floats, where: NDArray[np.bool_], reach: int, stride: int
) -> Floats:
    """The mean support around each pixel in `where`, weighted by similarity of colour."""
    height, width, channels = colours.shape
    votes, span = np.zeros((height, width), np.float32), reach * stride
    for y in range(height):
        for x in range(width):
            if not where[y, x]:
                continue
            total = weights = 0.0
            for row in range(max(y - span, y % stride), min(y + span + 1, height), stride):
                for column in range(max(x - span, x % stride), min(x + span + 1, width), stride):
                    distance = 0.0
                    for c in range(channels):
                        distance += (colours[row, column, c] - colours[y, x, c]) ** 2
                    weight = 1 / (1 + distance / channels) ** 2
                    total, weights = total + weight * support[row, column], weights + weight
            votes[y, x] = total / weights
    return votes
