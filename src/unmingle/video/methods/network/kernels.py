"""The compiled inner loops of `features.py`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.grid import Floats

FARTHEST = 1e4  # Levels beyond which a residual is no larger, so that its square stays finite.
REACH = 4  # Half-size pixels within which a sample counts as a neighbour's.
BITS_OF_TWO, STEPS_IN_BIT = np.float32(2).view(np.int32), np.float32(20 / 2**23)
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
    _, _, count, height, width = squares.shape
    terms, channels = basis.shape[:2]
    change, behind = np.empty((3, width), np.float32), np.empty((3, width), np.float32)
    third, quarter, far = np.float32(1 / 3), np.float32(1 / 4), np.float32(FARTHEST)
    for y in range(height):
        for t in range(count):  # A row of the basis serves all the frames from the cache.
            means[:, :, t, y] = 0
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
                    mean_change, mean_behind = means[0, c, t, y], means[1, c, t, y]
                    for x in range(width):
                        mean_change[x] += quarter * seen[x]
                        mean_behind[x] += quarter * expected[x]
                luma, colour = squares[0, place, t, y], squares[1, place, t, y]
                r, g, b = change[0], change[1 % channels], change[2 % channels]
                for x in range(width):
                    luma[x] = (r[x] + g[x] + b[x]) * third
                    differences = (r[x] - g[x]) ** 2 + (g[x] - b[x]) ** 2 + (b[x] - r[x]) ** 2
                    colour[x] = np.sqrt(differences) * third
                luma = squares[2, place, t, y]
                r, g, b = behind[0], behind[1 % channels], behind[2 % channels]
                for x in range(width):
                    luma[x] = (r[x] + g[x] + b[x]) * third


@compiled
def match_samples(
    values: Floats,
    change: Floats,
    noise: Floats,
    samples: Floats,
    offsets: NDArray[np.intp],
    top: int,
    left: int,
) -> Floats:
    """Compare (3, T, h, w) `values` with the padded `samples`, from `top` and `left` on.

    This gives the distance to the second nearest sample of the pixel itself; the same for the
    samples at their `offsets`; and the share of the pixel's samples that are near, for the size of
    its `change`. The nearest may be the frame itself.
    """
    _, count, height, width = values.shape
    margin, weight, matches = REACH, np.float32(COLOUR_WEIGHT), np.empty_like(values)
    first, near = np.empty(width, np.float32), np.empty(width, np.float32)
    for y, t in np.ndindex(height, count):
        a, b, c, density = values[0, t, y], values[1, t, y], values[2, t, y], matches[2, t, y]
        p, q, r = change[0, t, y], change[1, t, y], change[2, t, y]
        least = np.float32(4) * noise[t] * noise[t]
        for x in range(width):
            size = p[x] * p[x] + weight * (q[x] * q[x] + r[x] * r[x])
            near[x] = np.float32(1) / (size * np.float32(0.25) + least)
        density[:] = 0
        for shifted in range(2):
            second = matches[shifted, t, y]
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
    return matches


@compiled
def blurred(planes: Floats) -> Floats:
    """The mean of each 3 × 3 square in (T, h, w) planes, which are mirrored at their edges."""
    count, height, width = planes.shape
    out, sums = np.empty_like(planes), np.empty(width + 2, np.float32)
    for t, y in np.ndindex(count, height):
        above, below = planes[t, abs(y - 1)], planes[t, height - 1 - abs(height - 2 - y)]
        for x in range(width):
            sums[x + 1] = above[x] + planes[t, y, x] + below[x]
        sums[0], sums[-1] = sums[2], sums[-3]
        for x in range(width):
            out[t, y, x] = (sums[x] + sums[x + 1] + sums[x + 2]) * np.float32(1 / 9)
    return out


@compiled
def compand(values: Floats, planes: NDArray[np.int8], place: int) -> None:
    """Write ``20 log₂(1 + |x| / 2)``, with the sign of x, to ``planes[:, place]``.

    It reaches a byte's limit near 160. As in the µ-law of telephony, the logarithm is straight
    within each octave, and so it can be read from a float's own bits.
    """
    for t in range(len(values)):
        plane, out = values[t].ravel(), planes[t, place].ravel()
        for i in range(len(plane)):
            bits = np.float32(np.float32(2) + abs(plane[i])).view(np.int32)
            level = min(np.float32(np.int32(bits - BITS_OF_TWO)) * STEPS_IN_BIT, np.float32(127))
            out[i] = np.int32(np.copysign(level + np.float32(0.5), plane[i]))
