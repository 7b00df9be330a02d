"""From the z-scores of single pixels to a clean mask, for the methods that have no network."""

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
from unmingle.video.camera.homography import project
from unmingle.video.filters import blur, box_around, close_octagon, dilate, magnitude, regions
from unmingle.video.grid import Box, Bytes, Floats, Grid, Mask
from unmingle.video.masks.parting import part
from unmingle.video.masks.shadows import Shadows
from unmingle.video.records import Estimate, Scores, Window

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Tuning:
    """Lengths are in pixels of a 320 × 240 frame, and grow with the frame's side."""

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


class Thresholder:
    """Thresholds scores of frames on a working `grid`."""

    def __init__(
        self,
        grid: Grid,
        sensitivity: float,
        keep_shadows: bool,
        snap_edges: bool,
    ) -> None:
        self._grid, self._sensitivity = grid, sensitivity
        self._keep_shadows, self._snap_edges = keep_shadows, snap_edges
        self._config = config = Tuning()
        side = 2 * math.ceil(config.smoothing * grid.size / 2) + 1
        self._gaussian = cv2.getGaussianKernel(side, side / 3)
        self._gap = int(config.gap * grid.size) | 1
        self._shadows = WeakKeyDictionary[Model, Shadows]()

    def __call__(
        self, window: Window, estimate: Estimate, sparse: Scores, t: int, allowed: Mask | None
    ) -> tuple[Mask, Mask]:
        """The mask of a window's frame `t`, and the shadows that were left out of it."""
        scores, model = (
            self._adjust(sparse.z[t], sparse.contrast[t], allowed),
            estimate.background.model,
        )
        mask = self._threshold(scores, np.s_[:, :])
        shadows = np.zeros(mask.shape, bool)
        # Most of a frame is usually empty, so only the box around what was found is cleaned.
        if box := box_around(mask, self._gap):
            found = mask[box].copy()
            if not self._keep_shadows:
                weights = model.from_zero(estimate.coefficients[t])
                shadows[box] = self._shadows_on(model).find(window.images[t], weights, found, box)
            if shadows[box].any():
                np.minimum(scores[box], THRESHOLD // 2, out=scores[box], where=shadows[box])
                found = self._threshold(scores, box)
            found = self._clean(found, scores[box])
            if self._snap_edges:
                colours = model.levels.of(window.images[t][box])
                found = self._clean(self._snap(found, scores[box], colours), scores[box])
            finer = None
            if window.grids.full != self._grid:
                finer = partial(_faintest_share, window, estimate, t, box)
            mask[box] = part(found, scores[box], sparse.contrast[t][box], self._gap + 2, finer)
        return mask, shadows

    def _adjust(self, scores: Bytes, contrast: Bytes, allowed: Mask | None) -> Bytes:
        """Scores where they are allowed, scaled by the sensitivity, and lowered in a halo."""
        config, size = self._config, self._grid.size
        if allowed is not None:
            scores, contrast = scores * allowed, contrast * allowed
        if self._sensitivity != 1:
            scores = np.asarray(cv2.convertScaleAbs(scores, alpha=self._sensitivity), np.uint8)
        stride = math.ceil(size)  # The halo is wide and smooth, so a few pixels find it.
        peaks = dilate(blur(contrast, 5)[::stride, ::stride], int(config.halo * size / stride) | 1)
        nearby = Grid(*scores.shape).resample(peaks)[..., 0]
        scale = THRESHOLD * self._sensitivity / config.halo_share
        return np.asarray(
            np.minimum(scores, cv2.divide(contrast, nearby | 1, scale=scale)), np.uint8
        )

    def _threshold(self, scores: Bytes, box: Box) -> Mask:
        config = self._config
        _, capped = cv2.threshold(scores[box], config.certain, 0, cv2.THRESH_TRUNC)
        # Not GaussianBlur, whose threads would compete with ours.
        smooth = cv2.sepFilter2D(capped, -1, self._gaussian, self._gaussian)
        return np.asarray((smooth > THRESHOLD) | (scores[box] > config.certain))

    def _clean(self, found: Mask, scores: Bytes) -> Mask:
        drop_regions(found, scores, self._config.least_total, 0)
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
        points = np.asarray(project(transform, points.T).T, np.float64)
    x, y = (
        (np.add.outer([0.25, 0.75], along) * full / coarse).astype(np.intp).clip(0, full - 1)
        for along, full, coarse in zip(
            points, original.shape[1::-1], (window.grid.width, window.grid.height), strict=True
        )
    )
    fine = magnitude(model.levels.of(original[y[:, None], x]) - behind)
    return np.asarray(fine.min(axis=(0, 1)) / np.maximum(reduced, 1), np.float32)


def drop_regions(
    mask: Mask, scores: Bytes, least: float, area: float, connectivity: int = 8
) -> None:
    count, labels = regions(mask, connectivity)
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
