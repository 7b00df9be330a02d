"""Aligning the samples of a shot with one another, so that a model can be fitted to them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import serial_blas
from unmingle.media.clip import spread
from unmingle.video.camera.canvas import Canvas, Patch
from unmingle.video.camera.homography import Homography, footprint, scaling, warp
from unmingle.video.camera.registration import Match, tracking_grid
from unmingle.video.camera.stabilisation import MovingStabiliser, Stabiliser
from unmingle.video.filters import brightness, quantile_where
from unmingle.video.footage import Samples
from unmingle.video.grid import Grid, Mask

MOSAIC = 24  # Samples whose median the others are registered with.
# Parallax hides corners, but displaces others too. An object or a blur only hides them. So a misfit
# is at most this many times the share that is displaced, of the corners that are found.
HIDDEN = 2.4


def steadied(samples: Samples, stabiliser: Stabiliser | None, pool: Executor) -> Samples:
    """If the camera shakes, the images are moved to one position."""
    if stabiliser is None:
        return replace(samples, transforms=[None] * len(samples.images))
    with serial_blas:
        transforms = list(pool.map(stabiliser.register, samples.images))
        images = list(pool.map(partial(warp, back=True), samples.images, transforms))
    return replace(samples, images=images, transforms=transforms, shaking=True)


def on_canvas(samples: Samples, canvas: Canvas, pool: Executor) -> tuple[Samples, float]:
    """The samples on their canvas, and its misfit.

    Where a sample does not reach, it holds what the latest one that does has shown.
    """
    frame, images = samples.grids.frame, samples.images
    guesses = list(map(canvas.transform, samples.indices))
    with serial_blas:
        stabiliser = MovingStabiliser(*_mosaic(images, guesses, canvas.grid), frame)
        transforms, matches = zip(*pool.map(stabiliser.refine, images, guesses), strict=True)
    place = partial(Patch.of, canvas=canvas.grid, interpolation=cv2.INTER_CUBIC)
    patches = list(pool.map(place, images, transforms))
    picture = warp(images[0], transforms[0], canvas.grid, back=True)
    for patch in reversed(patches):
        patch.paint(picture)
    held = [patches.pop(0).paint(picture).copy() for _ in images]
    grids = replace(samples.grids, canvas=canvas.grid)
    aligned = replace(samples, images=held, transforms=transforms, grids=grids)
    return aligned, float(np.median(list(map(_misfit, matches))))


def _misfit(match: Match | None) -> float:
    """The share of the corners that are out of place."""
    if match is None:
        return 1
    return min(1 - match.support, HIDDEN * (1 - match.support / match.found))


def _mosaic(
    images: Sequence[NDArray[Any]], transforms: Sequence[Homography], canvas: Grid
) -> tuple[NDArray[Any], Mask]:
    """The median brightness of some samples, as coarse as it is tracked, and where it is known."""
    frame = Grid(*images[0].shape[:2])
    small = tracking_grid(frame)
    grid = canvas.scaled(small.width / frame.width)
    places = spread(range(len(images)), MOSAIC)
    values = np.empty((len(places), grid.height, grid.width), np.float32)
    seen = np.empty(values.shape, bool)
    for n, place in enumerate(places):
        transform = scaling(frame, small) @ transforms[place] @ scaling(grid, canvas)
        grey = brightness(small.resample(images[place]))
        # Interpolated noise would look like texture.
        values[n] = warp(grey, transform, grid, back=True, interpolation=cv2.INTER_NEAREST)
        seen[n] = footprint(transform, small, grid)
    return quantile_where(values, seen, 0.5)[..., None], canvas.resample_mask(np.max(seen, axis=0))
