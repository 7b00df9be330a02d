"""Screening: S is zero where a window plainly shows its background, so the network skips that."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.background.model import BLOCK, Model, ceiling, weigh_residuals
from unmingle.video.filters import dilate, halve
from unmingle.video.grid import Box, Floats, Mask
from unmingle.video.methods.network.features import padded

# The mean of 4 × 4 residuals is worth a look if it is over this many levels,
FAINTEST = 5.0
# and over this share of one pixel's noise, which for white noise is 4.4 of its own deviations.
NOISE_SHARE = 1.1
SMALLEST_BOX = 4  # Blocks along a side, so that the network sees what surrounds a small object.
BOX_COST = 16  # Blocks that take as long as a further call of the network.
UNIT = 16  # The score, in a byte, of a residual that is just worth a look.


class Screen:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._images = np.array([_quartered(image) for image in model.images])
        self._variance = np.array([_quartered(plane) for plane in model.fit.variance])
        self._blocks = tuple(padded(side) // BLOCK for side in model.noise.shape)

    def __call__(
        self, frames: NDArray[Any], coefficients: Floats, noise: Floats, sensitivity: float
    ) -> list[Box]:
        """Boxes of whole blocks, which do not overlap, around all that may be foreground."""
        model, count, (_, height, width) = self._model, len(frames), self._variance.shape
        variance = np.maximum(self._variance, np.array([[[noise.min() ** 2]], [[0]]], np.float32))
        limits = np.maximum(NOISE_SHARE**2 * variance, FAINTEST**2) / max(sensitivity, 1) ** 2
        scores, contrast = np.empty((2, count, height, width), np.uint8)
        weights = model.from_zero(coefficients)
        weigh_residuals(
            np.array(list(map(_quartered, frames))).reshape(count, height, -1),
            self._images.reshape(len(self._images), height, -1),
            weights[:, :-1].copy(),
            weights[:, -1].copy(),
            np.full(count, 1 / model.levels.step, np.float32),
            ceiling(frames),
            (UNIT**2 / limits).astype(np.float32),
            scores,
            contrast,
        )
        rows, columns = np.nonzero(scores.max(axis=0) >= UNIT)
        active = np.zeros(self._blocks, bool)
        active[4 * rows // BLOCK, 4 * columns // BLOCK] = True
        boxes = _boxes_around(dilate(active, 3))
        if sum(active[box].size + BOX_COST for box in boxes) > active.size:
            boxes = [np.s_[0 : active.shape[0], 0 : active.shape[1]]]
        return [
            np.s_[BLOCK * y.start : BLOCK * y.stop, BLOCK * x.start : BLOCK * x.stop]
            for y, x in boxes
        ]


def _quartered(image: NDArray[Any]) -> NDArray[Any]:
    return halve(halve(image))


def _boxes_around(active: Mask) -> list[Box]:
    """Grow each region of blocks to a box that the network can take, until no two touch."""
    while True:
        _, _, extents, _ = cv2.connectedComponentsWithStats(active.view(np.uint8), connectivity=4)
        boxes = [
            (_grown(y, height, len(active)), _grown(x, width, active.shape[1]))
            for x, y, width, height, _ in extents[1:].tolist()
        ]
        if all(active[box].all() for box in boxes):
            return boxes
        for box in boxes:
            active[box] = True


def _grown(start: int, length: int, limit: int) -> slice:
    length = min(max(length, SMALLEST_BOX), limit)
    start = min(start, limit - length)
    return slice(start, start + length)
