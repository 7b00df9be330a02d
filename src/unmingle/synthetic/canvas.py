"""Anti-aliased drawing with shadows, in the scene's own units."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.float32]
Colour = tuple[float, float, float]

OVERSAMPLING = 2
"""Canvas pixels to a unit, so that edges end up partly covered, as a camera's do."""

SHADE = 0.66
"""The share of the light that reaches the ground in a shadow."""

SUN = np.array([0.8, 0.6])
"""Where a shadow falls, for each unit of height."""


class Canvas:
    """RGB from 0 to 255, premultiplied by a fourth channel that holds coverage from 0 to 1."""

    def __init__(self, width: int, height: int) -> None:
        self.pixels: Pixels = np.zeros((height * OVERSAMPLING, width * OVERSAMPLING, 4), np.float32)

    def window(self, x: float, y: float, width: float, height: float) -> Pixels:
        """A view of one rectangle."""
        left, top, right, bottom = (max(_to_pixels(v), 0) for v in (x, y, x + width, y + height))
        return self.pixels[top:bottom, left:right]

    def box(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        self.window(x, y, width, height)[:] = (*colour, 1)

    def oval(self, x: float, y: float, across: float, down: float, colour: Colour) -> None:
        """An ellipse, by its centre and its two radii."""
        centre, radii = (_to_pixels(x), _to_pixels(y)), (_to_pixels(across), _to_pixels(down))
        cv2.ellipse(self.pixels, centre, radii, 0, 0, 360, (*colour, 1), cv2.FILLED)

    def rounded(
        self, x: float, y: float, width: float, height: float, radius: float, colour: Colour
    ) -> None:
        self.box(x + radius, y, width - 2 * radius, height, colour)
        self.box(x, y + radius, width, height - 2 * radius, colour)
        last = radius + 1 / OVERSAMPLING
        for across in (x + radius, x + width - last):
            for down in (y + radius, y + height - last):
                self.oval(across, down, radius, radius, colour)

    def mottle(self, rng: np.random.Generator, grain: float, strength: float) -> None:
        """Vary the brightness by about `strength` of itself, in blotches `grain` units wide."""
        height, width = self.pixels.shape[:2]
        cell = _to_pixels(grain)
        coarse = rng.standard_normal((height // cell + 2, width // cell + 2), np.float32)
        blotches = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
        self.pixels[..., :3] *= 1 + strength * blotches[..., None]

    def place(self, sprite: "Canvas", x: float, y: float, height: float) -> None:
        """Draw `sprite` with its centre at (x, y), and its shadow beside it."""
        overlay(self.pixels, sprite.pixels, _to_pixels(x), _to_pixels(y), height * OVERSAMPLING)

    def resized(self, scale: float) -> Pixels:
        """The picture at `scale` pixels to a unit."""
        size = [max(1, round(n * scale / OVERSAMPLING)) for n in self.pixels.shape[1::-1]]
        return np.asarray(cv2.resize(self.pixels, size, interpolation=cv2.INTER_AREA))


def overlay(
    ground: Pixels, sprite: Pixels, x: float, y: float, height: float, heading: float = 0
) -> None:
    """Draw `sprite` and its shadow on `ground`, centred on (x, y) and turned by `heading` degrees.

    All lengths are in pixels. The sprite's coverage accumulates in the ground's fourth channel.
    """
    rows, columns = sprite.shape[:2]
    reach = int(np.hypot(rows, columns) / 2 + height) + 4
    left, top = max(int(x) - reach, 0), max(int(y) - reach, 0)
    patch = ground[top : max(int(y) + reach, 0), left : max(int(x) + reach, 0)]
    if not patch.size:
        return
    centre = np.array([columns - 1, rows - 1]) / 2
    placing = np.array(cv2.getRotationMatrix2D(tuple(centre), -heading, 1))
    placing[:, 2] += (x - left, y - top) - centre
    body = cv2.warpAffine(sprite, placing, patch.shape[1::-1])
    placing[:, 2] += SUN * height
    shadow = cv2.warpAffine(sprite[..., 3], placing, patch.shape[1::-1])
    patch[..., :3] *= 1 - (1 - SHADE) * cv2.GaussianBlur(shadow, (5, 5), 0)[..., None]
    patch *= 1 - body[..., 3:]
    patch += body


def tint(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, value * factor) for value in colour)
    return red, green, blue


def _to_pixels(length: float) -> int:
    return round(length * OVERSAMPLING)
