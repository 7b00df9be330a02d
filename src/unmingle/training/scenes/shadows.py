"""What a thing does to the scene around it: shadows, reflections, glare and wakes."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.textures import (
    Shape,
    flat,
    floats,
    log_uniform,
    rgb,
    softened,
    value_noise,
)

Point = NDArray[np.float64]


class Projection:
    """An image of each thing on the ground or a wall, for things of about this `height`.

    Its `kind` is "ground", "under", "wall", "drop", "ambient", "mirror" or "wake".
    """

    def __init__(self, rng: Generator, kind: str, shape: Shape, height: float) -> None:
        self._rng, self._kind, self._height = rng, kind, height
        sunny = kind != "ambient" and rng.random() < (0.2 if kind == "wall" else 0.55)
        depth = (
            rng.uniform(0.3, 0.65 if kind in ("wall", "mirror") else 0.85)
            if sunny
            else rng.uniform(0.08, 0.45)
        )
        self._softness = (
            rng.uniform(0, 1.5) if sunny else 0.6 + height * log_uniform(rng, 0.01, 0.1)
        )
        self._linear, self._offset = np.eye(2), rng.normal(0, (0.35, 0.2))
        if kind == "ground":
            squash = rng.choice([-1, 1]) * rng.uniform(0.12, 0.8)
            self._linear, self._offset = (
                np.array([[1, rng.normal(0, 0.9)], [0, squash]]),
                np.zeros(2),
            )
        elif kind in ("under", "wake"):
            self._linear = np.diag([rng.uniform(0.9, 1.15), rng.uniform(0.25, 0.6)])
            self._offset, depth = rng.normal((0, 0.08), (0.15, 0.05)), depth + 0.06 * sunny
        elif kind == "drop":  # As an animation has it: well to one side, and mostly sharp.
            self._softness, self._offset = 0, rng.uniform(-1.2, 1.2, 2)
            depth = rng.uniform(0.2, 0.55)
            if rng.random() < 0.25:
                self._softness, depth = 2 + height * rng.uniform(0.05, 0.3), 0.8 * depth
                self._linear, self._offset = np.diag(rng.uniform(1, 1.6, 2)), 1.6 * self._offset
            elif rng.random() < 0.55:  # It continues the thing's outline.
                self._offset = rng.permutation([0, rng.choice([-1, 1, 1]) * rng.uniform(0.6, 1.05)])
        elif kind == "mirror":
            self._linear, self._offset = np.diag([1, -rng.uniform(0.4, 1)]), np.zeros(2)
        elif kind == "ambient":  # A thing takes light from all around it, or gives some.
            self._linear = np.diag(rng.uniform(0.8, 1.6, 2))
            self._softness, depth = (
                1 + height * log_uniform(rng, 0.02, 0.3),
                rng.uniform(-0.15, 0.35),
            )
        tint = rng.uniform(-0.04, 0.1) * np.array([1, 0, -1]) + rng.normal(0, 0.02, 3)
        tint *= rng.random() < 0.7
        self._loss = flat(shape, np.minimum(depth * (1 + tint), 0.95))
        if rng.random() < 0.3:  # Where the ground is shaded already, there is less to lose.
            self._loss *= rgb(
                (1 + 0.5 * value_noise(rng, shape, log_uniform(rng, 8, 60))).clip(0, 1)
            )
        self._foam = value_noise(rng, (2 * shape[0], shape[1]), 2, 2)

    def of(self, affine: Point, foot: Point, height: float) -> Point:
        """The affine map of a thing's image, from its own."""
        moved = self._linear @ affine
        moved[:, 2] += foot - self._linear @ foot + height * self._offset
        return moved

    def __call__(self, picture: Pixels, images: Pixels) -> Pixels:
        """Apply the things' images, which are premultiplied RGBA."""
        if self._kind == "mirror":
            images = softened(images, 1 + self._softness)
            change = 0.6 * images[..., :3] - rgb(images[..., 3]) * picture
            return floats(picture + 0.6 * self._loss * change)
        cover = images[..., 3].copy()
        if self._kind == "wake":
            top = self._rng.integers(len(cover))
            trail = floats(cv2.blur(cover, (int(1.5 * self._height) | 1, 3)))
            foam = (trail * (2 + self._foam[top : top + len(cover)]) - 0.5).clip(0, 1)
            return floats(picture + self._loss * rgb(foam) * (255 - picture))
        return floats(picture * (1 - rgb(softened(cover, self._softness)) * self._loss))
