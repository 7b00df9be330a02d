"""Screening: S is zero where a window plainly shows its background, so the network skips that."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.video.background.model import BLOCK, Model, ceiling, weigh_residuals
from unmingle.video.filters import dilate, halve
from unmingle.video.grid import Box, Bytes, Floats, Mask, scaled_box
from unmingle.video.methods.network.features import padded

# The mean of 4 × 4 residuals is worth a look if it is over this many levels,
FAINTEST = 5.0
# and over this share of one pixel's noise, which for white noise is 4.4 of its own deviations.
NOISE_SHARE = 1.1
SMALLEST_BOX = 4  # Blocks along a side, so that the network sees what surrounds a small object.
BOX_COST = 16  # Blocks that take as long as a further call of the network.
UNIT = 16  # The score, in a byte, of a residual that is just worth a look,
TRACE = UNIT // 2  # and of the least trace that an object leaves.


class Screen:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._images = np.array([_quartered(image) for image in model.images])
        self._variance = np.array([_quartered(plane) for plane in model.fit.variance])
        self._blocks = tuple(padded(side) // BLOCK for side in model.noise.shape)

    def __call__(
        self, frames: NDArray[Any], coefficients: Floats, noise: Floats, sensitivity: float
    ) -> Bytes:
        """For each frame, the highest score in each block."""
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
        (rows, columns), side = self._blocks, BLOCK // 4
        scores = np.pad(scores, [(0, 0), (0, side * rows - height), (0, side * columns - width)])
        highest = scores.reshape(count, rows, side, -1).max(axis=2)
        return np.asarray(np.max([highest[..., n::side] for n in range(side)], axis=0))


def boxes_to_run(scores: Bytes) -> list[Box]:
    """Boxes of whole blocks, which do not overlap, around what stands out in a window."""
    active = scores.max(axis=0) >= UNIT
    _, boxes = _boxes_around(dilate(active, 3), SMALLEST_BOX)
    if sum(active[box].size + BOX_COST for box in boxes) > active.size:
        boxes = [np.s_[0 : active.shape[0], 0 : active.shape[1]]]
    return [scaled_box(box, BLOCK) for box in boxes]


def vacant_blocks(scores: Bytes) -> Mask:
    """The blocks of one frame that lie outside the boxes around every trace of something."""
    near = dilate(scores >= TRACE, 3)
    return ~(near if near.all() else _boxes_around(near, 1)[0])


def _quartered(image: NDArray[Any]) -> NDArray[Any]:
    return halve(halve(image))


def _boxes_around(active: Mask, smallest: int) -> tuple[Mask, list[Box]]:
    """Grow each region of blocks to a box, until no two touch. Gives what they cover, and them."""
    covered, (rows, columns) = active.copy(), active.shape
    while True:
        *_, extents, _ = cv2.connectedComponentsWithStats(covered.view(np.uint8), connectivity=4)
        boxes = [
            (_grown(y, max(height, smallest), rows), _grown(x, max(width, smallest), columns))
            for x, y, width, height, _ in extents[1:].tolist()
        ]
        for box in boxes:
            covered[box] = True
        if np.count_nonzero(covered) == extents[1:, cv2.CC_STAT_AREA].sum():
            return covered, boxes


def _grown(start: int, length: int, limit: int) -> slice:
    length = min(length, limit)
    start = min(start, limit - length)
    return slice(start, start + length)
