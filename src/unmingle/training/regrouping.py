"""Batches of crops as larger and smaller pictures, so that no size of frame is new to a network.

One that has seen a single size comes to rely on how far the picture's edge is.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from unmingle.training.excerpts import FRAMES, Crops, batch_neighbours
from unmingle.video.background.model import BLOCK

JOINED, QUARTERED = 0.5, 0.15  # Shares of the batches.


class Regrouped:
    def __init__(self, crops: Crops) -> None:
        self._crops = crops

    def __len__(self) -> int:
        return len(self._crops)

    def batch(self, numbers: NDArray[np.integer[Any]] | range) -> tuple[Tensor, ...]:
        planes, cells, neighbours, labels = self._crops.batch(numbers)
        draw = np.random.default_rng(numbers[0]).random()
        if draw < JOINED and len(numbers) % 4 == 0:
            regroup = _joined
        elif draw > 1 - QUARTERED and not any(side % (2 * BLOCK) for side in labels.shape[1:]):
            regroup = _quartered
        else:
            return planes, cells, neighbours, labels
        planes, cells, labels = map(regroup, (planes, cells, labels[:, None]))
        return planes, cells, batch_neighbours(neighbours, len(planes) // FRAMES), labels[:, 0]


def _joined(x: Tensor) -> Tensor:
    """Each four excerpts as one mosaic."""
    _, channels, height, width = x.shape
    squares = x.reshape(-1, 2, 2, FRAMES, channels, height, width)
    return squares.permute(0, 3, 4, 1, 5, 2, 6).reshape(-1, channels, 2 * height, 2 * width)


def _quartered(x: Tensor) -> Tensor:
    _, channels, height, width = x.shape
    squares = x.reshape(-1, FRAMES, channels, 2, height // 2, 2, width // 2)
    return squares.permute(0, 3, 5, 1, 2, 4, 6).reshape(-1, channels, height // 2, width // 2)
