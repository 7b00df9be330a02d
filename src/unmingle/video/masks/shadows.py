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
from unmingle.video.filters import blur, brightness, close, dilate, edges, regions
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
        self._images = np.ascontiguousarray(np.moveaxis(fit.images[:, ::stride, ::stride], 0, -1))
        plate = np.abs(brightness(self._images[..., 0])) + np.float32(BLACK)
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
    return np.asarray(reached.take(labels))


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
    """Write each near pixel's share of the light; and DIM, or SHADE if vivid, where hue is kept."""
    channels, terms = images.shape[2:]
    seen, expected = np.empty(channels), np.empty(channels)
    for y in range(near.shape[0]):
        for x in range(near.shape[1]):
            if not near[y, x]:
                continue
            row, column, light, full = top + y, left + x, 0.0, 0.0
            for c in range(channels):
                value = weights[terms]
                for k in range(terms):
                    value += weights[k] * images[row, column, c, k]
                seen[c], expected[c] = frame[row * stride, column * stride, c] * scale, value
                light, full = light + seen[c] / channels, full + value / channels
            ratios[y, x] = ratio = (abs(light) + BLACK) / (abs(full) + BLACK)
            if DARKEST < ratio < FAINTEST:
                colour = change = 0.0
                for c in range(channels):
                    kept = ratio * (expected[c] - full)
                    colour, change = colour + kept**2, change + (seen[c] - light - kept) ** 2
                allowed = channels * (colour_noise[row, column] + (TINT * (full - light)) ** 2)
                if change < allowed:
                    kinds[y, x] = SHADE if colour > VIVID**2 * allowed else DIM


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
