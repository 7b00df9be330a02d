"""Tell shadows from the objects that cast them.

Shade darkens the background and keeps its hue, but so does a dark animal. So a pixel is shade only
with further proof: the background's texture or vivid colour shows through it, or it fades into the
lit background with no edge, as a penumbra does and an object's outline does not.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.video.background.model import Model
from unmingle.video.filters import blur, brightness, close, dilate, edges, look_up, regions
from unmingle.video.grid import Box, Floats, Grid, Mask

# Sizes are in pixels of a 320 × 240 frame. Of a larger one, only so many pixels are looked at.
WINDOW = 5  # Side of the square in which texture is compared.
DARKEST, FAINTEST = 0.5, 0.95  # Shares of the light that shade leaves.
TINT = 0.12  # Change of colour that shade may bring, as a share of the light that it takes,
COLOUR_NOISE = 2.0  # and in levels besides.
VIVID = 3.0  # Times that change: colour that is too strong to have been kept by chance.
SOFT = 0.03  # The steepest penumbra, in shares of the light for each pixel.
SHOWING = 0.5  # Texture shows if dividing by the background leaves this share of its energy.
BLACK = 4.0  # Levels added to both sides of a ratio, so that black says that nothing has changed.
CASTER = 0.15  # Share of a frame's foreground that must be left over to have cast the penumbras.

OTHER, DIM, FADING, SHADE = range(4)


class Shadows:
    """Finds shadows on one background."""

    def __init__(self, model: Model) -> None:
        fit, self._scale = model.fit, 1 / model.levels.step
        self._stride = stride = max(1, round(Grid(*fit.variance.shape[1:]).size))
        images = fit.images[:, ::stride, ::stride]
        self._images = images.transpose(1, 3, 0, 2).copy()
        plate = np.abs(brightness(images[0])) + np.float32(BLACK)
        luma, colour = fit.variance[:, ::stride, ::stride]
        self._texture = blur(edges(np.log(plate)[..., None]) ** 2, WINDOW)
        self._steepest = (SOFT + 0.3 * np.sqrt(luma) / plate) ** 2
        self._colour_noise = colour + np.float32(COLOUR_NOISE**2)

    def find(self, frame: NDArray[Any], weights: Floats, found: Mask, box: Box) -> Mask:
        """The shadows among the pixels `found` in a `box` of a frame.

        `weights` are the coefficients of its background, as `Model.from_zero` gives them.
        """
        stride = self._stride
        top, left = (-(-side.start // stride) for side in box)
        offset = top * stride - box[0].start, left * stride - box[1].start
        inside = np.ascontiguousarray(found[offset[0] :: stride, offset[1] :: stride])
        if not inside.size:
            return np.zeros_like(found)
        ratios, kinds = np.ones(inside.shape, np.float32), np.zeros(inside.shape, np.uint8)
        near = dilate(inside, WINDOW + 2)
        compare_hue(
            frame, self._scale, stride, top, left, self._images, weights, self._colour_noise, near,
            ratios, kinds,
        )  # fmt: skip
        kinds *= inside
        dim = kinds > OTHER
        compare_texture(ratios, self._texture, self._steepest, top, left, inside, kinds)
        # A sharp shadow's own edge spoils the windows that reach it.
        shade: Mask = dilate(kinds == SHADE, WINDOW + 2) & dim
        fading = shade | _penumbra(kinds)
        # With nothing to cast it, a soft dark patch is an object that is out of focus.
        if np.count_nonzero(fading) < (1 - CASTER) * np.count_nonzero(inside):
            shade = fading
        if not shade.any():
            return np.zeros_like(found)
        shade = close(shade, 3)  # Noise fails the odd pixel.
        if stride == 1:
            return shade
        rows, columns = (
            ((np.arange(length) - first + stride // 2) // stride).clip(0, count - 1)
            for length, first, count in zip(found.shape, offset, shade.shape, strict=True)
        )
        return np.asarray(shade.take(columns, axis=1)[rows])


def _penumbra(kinds: NDArray[np.uint8]) -> Mask:
    """The FADING pixels, and the DIM ones that are connected to them."""
    seeds: Mask = kinds == FADING
    if not seeds.any():
        return seeds
    count, labels = regions(seeds | (kinds == DIM), connectivity=4)
    reached = np.zeros(count, bool)
    reached[labels[seeds]] = True
    return look_up(reached, labels)


@compiled
def compare_hue(
    frame: NDArray[Any],
    scale: float,
    stride: int,
    top: int,
    left: int,
    images: Floats,
    weights: Floats,
    colour_noise: Floats,
    near: Mask,
    ratios: Floats,
    kinds: NDArray[np.uint8],
) -> None:
    """Write each near pixel's share of the light; and DIM, or SHADE if vivid, where hue is kept.

    `images` are the model's, as (rows, channels, terms, columns).
    """
    channels, terms, width = *images.shape[1:3], near.shape[1]
    seen, expected = np.empty((2, channels, width), np.float32)
    middle, last = channels // 2, channels - 1  # Grey is taken as three equal channels.
    per_step, third, black = np.float32(scale), np.float32(1 / 3), np.float32(BLACK)
    for y in range(near.shape[0]):
        row, start, stop = top + y, 0, width
        while start < stop and not near[y, start]:
            start += 1
        while start < stop and not near[y, stop - 1]:
            stop -= 1
        # Each loop runs along the row, from 0 and without branches, which makes vector code.
        count, first = stop - start, left + start
        values = frame[row * stride, first * stride :: stride]
        for c in range(channels):
            for x in range(count):
                seen[c, x], expected[c, x] = np.float32(values[x, c]) * per_step, weights[terms]
            for k in range(terms):
                weight, image = weights[k], images[row, c, k, first:]
                for x in range(count):
                    expected[c, x] += weight * image[x]
        wanted, noise = near[y, start:], colour_noise[row, first:]
        row_ratios, row_kinds = ratios[y, start:], kinds[y, start:]
        for x in range(count):
            r, g, b = seen[0, x], seen[middle, x], seen[last, x]
            r0, g0, b0 = expected[0, x], expected[middle, x], expected[last, x]
            light, full = (r + g + b) * third, (r0 + g0 + b0) * third
            ratio = (abs(light) + black) / (abs(full) + black)
            r0, g0, b0 = ratio * (r0 - full), ratio * (g0 - full), ratio * (b0 - full)
            r, g, b, tint = r - light - r0, g - light - g0, b - light - b0, TINT * (full - light)
            allowed = 3 * (noise[x] + tint * tint)
            dim = (ratio > DARKEST) & (ratio < FAINTEST) & (r * r + g * g + b * b < allowed)
            vivid = r0 * r0 + g0 * g0 + b0 * b0 > VIVID**2 * allowed
            row_ratios[x] = ratio if wanted[x] else np.float32(1)
            row_kinds[x] = (SHADE if vivid else DIM) * (dim & wanted[x])


@compiled
def compare_texture(
    ratios: Floats,
    texture: Floats,
    steepest: Floats,
    top: int,
    left: int,
    inside: Mask,
    kinds: NDArray[np.uint8],
) -> None:
    """Settle which pixels are SHADE, and which are FADING into a neighbour that is not `inside`."""
    height, width = ratios.shape
    slopes, reach = np.zeros((height, width), np.float32), WINDOW // 2
    for y in range(height):  # The squared slope of the ratio's logarithm, by Sobel's kernel.
        above, here, below = ratios[max(y - 1, 0)], ratios[y], ratios[min(y + 1, height - 1)]
        for x in range(1, width - 1):
            one, other = below[x + 1] - above[x - 1], above[x + 1] - below[x - 1]
            across = one + other + 2 * (here[x + 1] - here[x - 1])
            down = one - other + 2 * (below[x] - above[x])
            slopes[y, x] = (across * across + down * down) / (64 * here[x] * here[x])

    for y in range(height):
        for x in range(width):
            if kinds[y, x] == OTHER:
                continue
            left_over = 0.0
            for row in range(y - reach, y + reach + 1):
                for column in range(x - reach, x + reach + 1):
                    left_over += slopes[
                        min(max(row, 0), height - 1), min(max(column, 0), width - 1)
                    ]
            left_over /= WINDOW**2
            limit = steepest[top + y, left + x]
            vivid = kinds[y, x] == SHADE and left_over < limit / 4
            shows = vivid or left_over < SHOWING * texture[top + y, left + x]
            kinds[y, x] = SHADE if shows else DIM if slopes[y, x] < limit else OTHER
            for row, column in (y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1):
                lit = 0 <= row < height and 0 <= column < width and not inside[row, column]
                if lit and kinds[y, x] == DIM and slopes[row, column] < limit:
                    kinds[y, x] = FADING
