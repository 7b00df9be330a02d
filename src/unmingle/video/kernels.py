"""The per-pixel loops, compiled. Each is serial and releases the GIL, to run on a thread pool."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.grid import Floats

Bytes = NDArray[np.uint8]


@compiled
def weigh_residuals(
    frames: NDArray[Any],
    images: Floats,
    coefficients: Floats,
    offsets: Floats,
    per_step: Floats,
    ceiling: np.float32,
    precision: Floats,
    surprise: Bytes,
    contrast: Bytes,
) -> None:
    """Subtract each frame's background and measure what is left, in one pass.

    The residual of frame t is ``frames[t] * per_step[t] - offsets[t] - coefficients[t] @ images``,
    but not below 0 where the frame is clipped at the `ceiling`.
    With y its mean over the channels and e its mean square, this writes, rounded down and capped
    at 255, ``surprise = √(precision[0] y² + precision[1] (e − y²))`` and ``contrast = √e``.

    Rows of `frames` and `images` are flat, with their channels interleaved. A row of the model
    is read from memory once and serves all the frames from the cache.
    """
    count, height, width = surprise.shape
    length, last = frames.shape[2], len(images) - 1
    row = np.empty(length, np.float32)
    third, cap = np.float32(1 / 3), np.float32(255)
    for y in range(height):
        of_luma, of_colour = precision[0, y], precision[1, y]
        for t in range(count):
            values, offset, plate, gain = frames[t, y], offsets[t], images[0, y], coefficients[t, 0]
            scale = per_step[t]
            for i in range(length):
                row[i] = np.float32(values[i]) * scale - offset - gain * plate[i]
            for k in range(1, last + 1, 2):  # Two at a time, which halves the writes.
                first, second = images[k, y], images[min(k + 1, last), y]
                p, q = coefficients[t, k], coefficients[t, k + 1] if k < last else np.float32(0)
                for i in range(length):
                    row[i] -= p * first[i] + q * second[i]
            for i in range(length):
                clipped = (np.float32(values[i]) >= ceiling) & (row[i] < 0)
                row[i] = np.float32(0) if clipped else row[i]
            surprises, contrasts = surprise[t, y], contrast[t, y]
            if length == width:
                for x in range(width):
                    size = abs(row[x])
                    surprises[x] = np.int32(min(size * np.sqrt(of_luma[x]), cap))
                    contrasts[x] = np.int32(min(size, cap))
            else:
                for x in range(width):
                    r, g, b = row[3 * x], row[3 * x + 1], row[3 * x + 2]
                    mean = (r + g + b) * third
                    luma, energy = mean * mean, (r * r + g * g + b * b) * third
                    weighed = of_luma[x] * luma + of_colour[x] * abs(energy - luma)
                    surprises[x] = np.int32(min(np.sqrt(weighed), cap))
                    contrasts[x] = np.int32(min(np.sqrt(energy), cap))


@compiled
def drop_weak_regions(
    mask: Bytes, labels: NDArray[Any], count: int, surprise: Bytes, least: float, area: float
) -> None:
    """Clear the regions of a flat mask whose summed `surprise`, or whose area, is too small."""
    totals, areas = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for i in range(len(mask)):
        if mask[i]:
            totals[labels[i]] += surprise[i]
            areas[labels[i]] += 1
    for i in range(len(mask)):
        if mask[i] and (totals[labels[i]] < least or areas[labels[i]] < area):
            mask[i] = 0


@compiled
def vote_among_alike(
    support: Floats, colours: Floats, where: NDArray[np.bool_], reach: int, stride: int
) -> Floats:
    """The mean support around each pixel in `where`, weighted by likeness of colour."""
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
