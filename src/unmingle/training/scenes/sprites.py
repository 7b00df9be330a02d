"""The look of one moving thing."""

from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.figures import FIGURES
from unmingle.training.scenes.textures import (
    Library,
    colour,
    floats,
    fractal_noise,
    log_uniform,
    recoloured,
    resized,
    rgb,
    softened,
    value_noise,
)

PAINTS = 5  # Colours in one figure.
MARGIN = 4  # Clear pixels around a sprite.
TALLEST = 160  # Pixels. A taller sprite is drawn at this height, and enlarged when it is placed.


def draw_sprite(
    rng: Generator, kind: str, height: float, behind: Pixels, library: Library, plain: bool = False
) -> Pixels:
    """Premultiplied RGBA, about `height` high. Some of its paints are near the colour `behind`."""
    lifelike = kind in ("person", "vehicle", "animal") and not plain
    if library.cutouts and lifelike and rng.random() < 0.3:
        photo = library.cutouts[int(rng.integers(len(library.cutouts)))]
        zoom = height / max(len(photo), photo.shape[1] / 2)
        cutout = resized(photo, [max(2, round(zoom * side)) for side in photo.shape[:2]])
        alpha = cutout[..., 3] / np.float32(255)
        sprite = np.dstack([recoloured(rng, cutout[..., :3]) * rgb(alpha), alpha])
    else:
        sprite = _painted(rng, kind, height, behind, library, plain)
    return floats(np.pad(sprite, [(MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)]))


def _painted(
    rng: Generator, kind: str, height: float, behind: Pixels, library: Library, plain: bool
) -> Pixels:
    parts = FIGURES[kind](rng)
    camouflage, dull = rng.choice([0.05, 0.3, 0.7], p=[0.6, 0.32, 0.08]), rng.uniform(0.4, 2)
    paints = [
        behind + rng.choice([-1, 1]) * log_uniform(rng, 5, 35) + rng.normal(0, 3, 3)
        if rng.random() < camouflage
        else colour(rng) * min(dull, 1) + behind * max(1 - dull, 0)
        for _ in range(PAINTS)
    ]
    paints[3] = paints[3] * (rng.uniform(0.05, 0.3) if rng.random() < 0.6 else 1)
    if plain and rng.random() < (0.25 if kind == "body" else 0.6):
        paints = [rng.uniform(0, 255, 3)] * PAINTS
    elif rng.random() < (
        0.6 if kind == "body" else 0.2
    ):  # All of one dark or bright tone, as from afar.
        tone = colour(rng) * 0.4 + rng.choice([0, 0, 150])
        paints = [tone + rng.normal(0, 8) for _ in paints]
    points = height * np.concatenate([part.outline for part in parts])
    corner, fine = points.min(axis=0), 4 if height < 20 else 2
    shape = (int(np.ptp(points[:, 1])) + 2, int(np.ptp(points[:, 0])) + 2)
    large = np.zeros((fine * shape[0], fine * shape[1], 4), np.uint8)
    for part in parts:
        outline = (16 * fine * (height * part.outline - corner)).astype(np.int32)
        paint = [*paints[part.paint].clip(0, 255).tolist(), 255]
        cv2.fillPoly(large, [outline], paint, cv2.LINE_8, 4)
    sprite = resized(floats(large), shape)
    alpha = sprite[..., 3] / np.float32(255)
    picture: NDArray[Any] = sprite[..., :3]
    if plain or rng.random() < 0.06:
        return np.dstack([picture, alpha])
    if rng.random() < 0.2 and height > 12:
        share = rng.uniform(0.3, 1)
        picture = picture + share * (library.patch(rng, shape) * rgb(alpha) - picture)
    grain = max(2, height * log_uniform(rng, 0.02, 0.3))
    folds = fractal_noise(rng, shape, grain, log_uniform(rng, 0.3, 3))
    shading = log_uniform(rng, 0.01, 0.35) * folds
    shading += log_uniform(rng, 0.01, 0.25) * value_noise(rng, shape, max(3, height / 3))
    inside = softened(floats(np.pad(alpha, 2)), 0.5 + height * rng.uniform(0.01, 0.05))[2:-2, 2:-2]
    shading += rng.uniform(-0.15, 0.6) * (inside - 1)  # A rounded thing darkens towards its rim.
    return floats(np.dstack([picture * rgb(np.exp(shading)), alpha]))
