"""What comes between the scene and the camera, and is not foreground."""

import cv2
import numpy as np
from numpy.random import Generator

from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.textures import (
    Effect,
    Shape,
    flat,
    log_uniform,
    mix,
    rgb,
    softened,
    value_noise,
)


def fog(rng: Generator, shape: Shape, length: int) -> Effect:
    far = np.linspace(1, 0, shape[0], dtype=np.float32)[:, None] * rng.uniform(0, 1.2)
    depth = rng.uniform(0.6, 2) + far + 0.15 * value_noise(rng, shape, 80)
    air, hidden = flat(shape, rng.uniform(110, 220) + rng.normal(0, 4, 3)), 1 - np.exp(-depth)
    return lambda picture, t: mix(picture, air, hidden)


def rain(rng: Generator, shape: Shape, length: int) -> Effect:
    """Streaks that last for one frame: rain, or the odd insect that a camera's lamp lights up."""
    insects = rng.random() < 0.25
    rate = log_uniform(rng, 0.3, 4) if insects else log_uniform(rng, 2, 120)
    longest, slant = log_uniform(rng, 10, 60), rng.normal(0, 0.3)
    brightest, softness = log_uniform(rng, 30, 160), rng.uniform(0.4, 1.1)
    widest = 4 if insects else rng.choice([1, 1, 2, 3])

    def effect(picture: Pixels, t: float) -> Pixels:
        streaks = np.zeros(shape, np.float32)
        for _ in range(rng.poisson(rate)):
            angle = rng.uniform(0, 7) if insects else rng.normal(slant, 0.06)
            start = rng.uniform(-10, shape[::-1])
            end = start + rng.uniform(0.3, 1) * longest * np.array([np.sin(angle), np.cos(angle)])
            one, other = np.array([start, end], int).tolist()
            light = (brightest * rng.uniform(0.2, 1),)
            cv2.line(streaks, one, other, light, int(rng.integers(1, widest + 1)))
        return picture + rgb(softened(streaks, softness))

    return effect


def snow(rng: Generator, shape: Shape, length: int) -> Effect:
    """Many bright flakes that fall fast, the near ones larger and faster still."""
    count, size = int(log_uniform(rng, 15, 200)), np.array(shape[::-1])
    nearness = rng.uniform(0, 1, (count, 1)) ** 3
    fall = log_uniform(rng, 6, 40) * (1 + 2 * nearness)
    velocities = fall * rng.normal((rng.normal(0, 0.4), 1), 0.15, (count, 2))
    starts, radii = rng.uniform(0, size, (count, 2)), 1 + nearness[:, 0] * rng.uniform(1, 5)
    opacities = rng.uniform(0.25, 1, count) * rng.uniform(0.4, 1)
    white, exposure = flat(shape, [rng.uniform(200, 255)] * 3), rng.uniform(0, 0.4)

    def effect(picture: Pixels, t: float) -> Pixels:
        flakes, places = np.zeros(shape, np.float32), (starts + velocities * t) % size
        ends = np.stack([places, places + exposure * velocities], axis=1).astype(int).tolist()
        for (one, other), radius, opacity in zip(ends, radii, opacities, strict=True):
            cv2.line(flakes, one, other, (opacity,), int(radius + 0.5))
        return mix(picture, white, softened(flakes, 0.8))

    return effect
