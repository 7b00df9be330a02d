"""The compiled inner loops of `features.py`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.grid import Floats

FARTHEST = 1e4  # Levels beyond which a residual is no larger, so that its square stays finite.
REACH = 4  # Half-size pixels within which a sample counts as a neighbour's.
COLOUR_WEIGHT = 4.0  # Of a squared difference in colour, which is less noisy than brightness.


@compiled
def subtract_background(
    frames: NDArray[Any],
    rows: NDArray[np.intp],
    columns: NDArray[np.intp],
    per_step: np.float32,
    ceiling: np.float32,
    basis: Floats,
    coefficients: Floats,
    top: int,
    left: int,
    squares: Floats,
    means: Floats,
) -> None:
    """Split these `rows` and `columns` of each frame into a residual and a background.

    For each pixel of a 2 × 2 square, `squares` gets the residual's brightness, the size of its
    colour, and the background's brightness. `means` gets the square's residual and background in
    three channels. The residual is not below 0 where the frame is clipped at the `ceiling`.
    """
    count, _, _, height, width = squares.shape
    terms, channels = basis.shape[:2]
    change, behind = np.empty((3, width), np.float32), np.empty((3, width), np.float32)
    third, quarter, far = np.float32(1 / 3), np.float32(1 / 4), np.float32(FARTHEST)
    for y in range(height):
        for t in range(count):  # A row of the basis serves all the frames from the cache.
            means[t, :, :, y] = 0
            for place in range(4):
                row, picked = frames[t, rows[2 * y + place // 2]], columns[place % 2 :]
                for c in range(channels):
                    seen, expected = change[c], behind[c]
                    for x in range(width):
                        seen[x] = row[np.uintp(picked[2 * x]), c]
                    expected[:] = coefficients[t, terms]
                    for k in range(terms):
                        weight, image = coefficients[t, k], basis[k, c, place, top + y, left:]
                        for x in range(width):
                            expected[x] += weight * image[x]
                    for x in range(width):
                        lowest = np.float32(0) if seen[x] >= ceiling else -far
                        seen[x] = min(max(seen[x] * per_step - expected[x], lowest), far)
                for c in range(3):
                    seen, expected = change[c % channels], behind[c % channels]
                    mean_change, mean_behind = means[t, 0, c, y], means[t, 1, c, y]
                    for x in range(width):
                        mean_change[x] += quarter * seen[x]
                        mean_behind[x] += quarter * expected[x]
                luma, colour = squares[t, 0, place, y], squares[t, 1, place, y]
                r, g, b = change[0], change[1 % channels], change[2 % channels]
                for x in range(width):
                    luma[x] = (r[x] + g[x] + b[x]) * third
                    differences = (r[x] - g[x]) ** 2 + (g[x] - b[x]) ** 2 + (b[x] - r[x]) ** 2
                    colour[x] = np.sqrt(differences) * third
                luma = squares[t, 2, place, y]
                r, g, b = behind[0], behind[1 % channels], behind[2 % channels]
                for x in range(width):
                    luma[x] = (r[x] + g[x] + b[x]) * third


@compiled
def match_samples(
    values: Floats,
    change: Floats,
    noise: np.float32,
    samples: Floats,
    offsets: NDArray[np.intp],
    top: int,
    left: int,
    matches: Floats,
) -> None:
    """Compare (3, h, w) `values` with the padded `samples`, from `top` and `left` on.

    `matches` gets the distance to the second nearest sample of the pixel itself; the same for the
    samples at their `offsets`; and the share of the pixel's samples that are near, for the size of
    its `change`. The nearest may be the frame itself.
    """
    _, height, width = values.shape
    margin, weight = REACH, np.float32(COLOUR_WEIGHT)
    first, near = np.empty(width, np.float32), np.empty(width, np.float32)
    for y in range(height):
        a, b, c, density = values[0, y], values[1, y], values[2, y], matches[2, y]
        p, q, r = change[0, y], change[1, y], change[2, y]
        for x in range(width):
            size = p[x] * p[x] + weight * (q[x] * q[x] + r[x] * r[x])
            near[x] = np.float32(1) / (size * np.float32(0.25) + np.float32(4) * noise * noise)
        density[:] = 0
        for shifted in range(2):
            second = matches[shifted, y]
            first[:] = second[:] = FARTHEST**2
            for k in range(len(samples)):
                down = top + y + (offsets[0, k] if shifted else margin)
                across = left + (offsets[1, k] if shifted else margin)
                p, q = samples[k, 0, down, across:], samples[k, 1, down, across:]
                r, share = (
                    samples[k, 2, down, across:],
                    np.float32(0 if shifted else 1 / len(samples)),
                )
                for x in range(width):
                    one, two, three = a[x] - p[x], b[x] - q[x], c[x] - r[x]
                    distance = one * one + weight * (two * two + three * three)
                    second[x] = min(second[x], max(first[x], distance))
                    first[x] = min(first[x], distance)
                    density[x] += share * max(np.float32(1) - distance * near[x], np.float32(0))
            for x in range(width):
                second[x] = np.sqrt(second[x])


@compiled
def quantise_signed(values: Floats, out: NDArray[np.int8]) -> None:
    """``16 x / √(|x| + 1)``, which reaches a byte's limit near 64."""
    for i in range(len(values)):
        size = abs(values[i])
        level = min(np.float32(16) * size / np.sqrt(size + np.float32(1)), np.float32(127))
        out[i] = np.int32(np.copysign(level + np.float32(0.5), values[i]))


@compiled
def quantise_size(values: Floats, out: NDArray[np.int8]) -> None:
    """``64 (x + ½)^¼ − 96``, which is much like a logarithm and reaches the limit near 150."""
    for i in range(len(values)):
        level = np.float32(64) * np.sqrt(np.sqrt(values[i] + np.float32(0.5)))
        out[i] = np.int32(min(level, np.float32(223))) - 96
