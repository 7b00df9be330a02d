"""How a large blob stands out in its own frame, which tells a thing from a glow or from foliage."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled

SAMPLES = 32  # A side of the lattice on which a blob is looked at, whatever its size.
MARGIN = 0.25  # The share of its box by which the lattice reaches further on each side.
SLIP = 3  # Samples by which a mask's outline may miss the edge in the picture.
TEXTURE = 2.0  # The steepest of that many steps in a texture is about this many times their mean.


def lattice(starts: NDArray[Any], stops: NDArray[Any], length: int) -> NDArray[np.intp]:
    """For each span along one axis of a frame, the pixels at which it is sampled."""
    shares = (np.arange(SAMPLES) + 0.5) / SAMPLES * (1 + 2 * MARGIN) - MARGIN
    pixels = starts[:, None] + (stops - starts)[:, None] * shares
    return np.asarray(pixels.clip(0, length - 1), np.intp)


@compiled
def judge_outlines(colours: NDArray[np.float32], inside: NDArray[np.bool_], blobs: Any) -> None:
    """Set `sharpness` and `bright` of the blobs, from the colours and mask on their lattices."""
    for n in range(len(blobs)):
        blobs[n].sharpness, blobs[n].bright = _stand_out(colours[n], inside[n])


@compiled
def _stand_out(colours: NDArray[np.float32], inside: NDArray[np.bool_]) -> tuple[float, bool]:
    """The sharpness is the step at the outline beyond those around it, over the blob's contrast."""
    around, count = np.zeros(3, np.float32), 0
    edge = crossings = rough = pairs = contrast = lift = 0.0
    for y, x in np.ndindex(inside.shape):
        if not inside[y, x]:
            count += 1
            for k in range(3):
                around[k] += (colours[y, x, k] - around[k]) / count
    for y, x in np.ndindex(inside.shape):
        if inside[y, x]:
            contrast += _distance(colours[y, x], around)
            lift += colours[y, x, 0] - around[0]
    steps = np.empty(SAMPLES - 1)
    for line in range(2 * SAMPLES):
        n = line // 2
        along, held = (colours[n, :], inside[n, :]) if line % 2 else (colours[:, n], inside[:, n])
        for place in range(SAMPLES - 1):
            steps[place] = _distance(along[place], along[place + 1])
        for place in range(SAMPLES - 1):
            if held[place] != held[place + 1]:
                edge += steps[max(place - SLIP, 0) : place + SLIP + 1].max()
                crossings += 1
            elif not held[place]:
                rough, pairs = rough + steps[place], pairs + 1
    if not (crossings and pairs and contrast):
        return 0.0, False
    excess = edge / crossings - TEXTURE * rough / pairs
    return excess * (inside.size - count) / contrast, lift > 0


@compiled
def _distance(one: NDArray[np.float32], other: NDArray[np.float32]) -> float:
    return math.sqrt((one[0] - other[0]) ** 2 + (one[1] - other[1]) ** 2 + (one[2] - other[2]) ** 2)
