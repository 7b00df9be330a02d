"""Pictures of an empty scene."""

import cv2
import numpy as np
from numpy.random import Generator

from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.figures import FIGURES
from unmingle.training.scenes.sprites import draw_sprite
from unmingle.training.scenes.textures import (
    Library,
    Shape,
    colour,
    dead_leaves,
    flat,
    floats,
    fractal_noise,
    log_uniform,
    mix,
    region,
    rgb,
    softened,
)


def street(rng: Generator, shape: Shape, library: Library) -> Pixels:
    """Any place out of doors or in: clutter, plain floors and walls, lines, and parked figures."""
    picture = library.patch(rng, shape) if rng.random() < 0.35 else dead_leaves(rng, shape)
    for _ in range(rng.integers(3)):
        other = library.patch(rng, shape) if rng.random() < 0.3 else ground(rng, shape)
        picture = mix(picture, other, region(rng, shape))
    for _ in range(rng.choice([0, 0, 1, 2, 4])):  # Doors, cupboards and windows with no detail.
        corners = np.sort(rng.uniform(-30, np.add(shape[::-1], 30), (2, 2)), axis=0).astype(int)
        paint = colour(rng) * rng.choice([0.03, 0.15, 1, 3])
        cv2.rectangle(picture, corners[0].tolist(), corners[1].tolist(), paint.tolist(), -1)
    if rng.random() < 0.5:  # Road markings, tiles and railings.
        paint, width = colour(rng).tolist(), int(rng.integers(1, 4))
        start, along, step = rng.uniform(0, 200, 2), rng.normal(0, 90, 2), rng.normal(0, 12, 2)
        for n in range(rng.integers(1, 14)):
            ends = (start + n * step + [-along, along]).astype(int).tolist()
            cv2.line(picture, ends[0], ends[1], paint, width)
    for _ in range(rng.choice([0, 1, 3, 6])):  # So that a shape alone never makes foreground.
        kind, behind = str(rng.choice(list(FIGURES))), picture[0, 0]
        sprite = draw_sprite(rng, kind, log_uniform(rng, 8, 90), behind, library)
        top, left = rng.integers(shape)
        part = picture[top : top + len(sprite), left : left + sprite.shape[1]]
        sprite = sprite[: len(part), : part.shape[1]]
        part += sprite[..., :3] - part * sprite[..., 3:]
    return picture


def ground(rng: Generator, shape: Shape) -> Pixels:
    """One material, from a bare wall to gravel."""
    grain = fractal_noise(rng, shape, log_uniform(rng, 1, 10), log_uniform(rng, 0.7, 3))
    shading = log_uniform(rng, 0.002, 0.3) * grain
    shading += log_uniform(rng, 0.01, 0.15) * fractal_noise(rng, shape, 90)
    if rng.random() < 0.1:  # Coloured noise.
        noise = floats(rng.uniform(-1, 1, (*shape, 3)) * rng.uniform(20, 120))
        return floats(softened(noise, rng.uniform(0, 2)) + rng.uniform(90, 160))
    if rng.random() < 0.2:  # Wallpaper or a chequered floor.
        y, x = np.indices(shape) * log_uniform(rng, 0.1, 1) * rng.uniform(0.7, 1.4, (2, 1, 1))
        pattern = np.tanh(log_uniform(rng, 0.5, 30) * np.sin(x) * np.sin(y))
        shading += rng.uniform(0.03, 0.3) * pattern
    paint = (
        rng.uniform(20, 230, 3) if rng.random() < 0.3 else (colour(rng) + rng.uniform(60, 255)) / 2
    )
    return floats(flat(shape, paint) * rgb(np.exp(shading)))


def cells(rng: Generator, shape: Shape) -> Pixels:
    """One plane of fluorescent cells, which reach about 1."""
    plane, radius = np.zeros(shape, np.float32), log_uniform(rng, 6, 20)
    for _ in range(rng.integers(6, 20)):
        sides = tuple(2 * radius * rng.uniform(0.4, 1, 2))
        oval = tuple(rng.uniform(0, shape[::-1])), sides, rng.uniform(0, 180)
        cv2.ellipse(plane, oval, (rng.uniform(0.3, 1),), -1)
    texture = np.exp(log_uniform(rng, 0.01, 0.3) * fractal_noise(rng, shape, 4))
    return softened(floats(plane * texture), rng.uniform(0.7, 2.5))
