"""Dynamic backgrounds with no objects: water, foliage, changing light and camera jitter."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.synthetic import textures
from unmingle.synthetic.canvas import Pixels
from unmingle.synthetic.textures import Shape, colour, fractal_noise, log_uniform, value_noise

Animation = Callable[[int], Pixels]
Effect = Callable[[Pixels, int], Pixels]
"""Takes a picture and a frame number, and returns the picture as it looks in that frame."""


def dynamic_background(rng: Generator, shape: Shape, count: int) -> NDArray[np.uint8]:
    """(count, H, W, 3) frames, with a sensor's noise."""
    picture = textures.dead_leaves(rng, shape)
    chances = {_water: 0.45, _foliage: 0.3, _light: 0.4, _jitter: 0.25}
    effects = [make(rng, shape, count) for make, chance in chances.items() if rng.random() < chance]
    noise, grain = log_uniform(rng, 0.5, 6), rng.uniform(0.3, 0.9)
    frames = np.empty((count, *shape, 3), np.uint8)
    for t in range(count):
        frame = picture
        for effect in effects:
            frame = effect(frame, t)
        speckle = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (3, 3), grain)
        frames[t] = (frame + noise * speckle[..., None]).clip(0, 255)
    return frames


def _dynamic_texture(rng: Generator, shape: Shape, grain: float, stretch: float) -> Animation:
    """A pattern that drifts and changes: two layers that slide over one another."""
    wide = 2 * shape[0], 2 * shape[1]
    layers = [fractal_noise(rng, wide, grain, stretch) for _ in range(2)]
    pace = log_uniform(rng, 0.1, 3)
    speeds = pace * (rng.normal(size=2) + 0.6 * rng.normal(size=(2, 2))) * (1, 0.5)

    def at(t: int) -> Pixels:
        moves = (np.column_stack([np.eye(2), t * speed]) for speed in speeds)
        one, other = (
            cv2.warpAffine(layer, move, shape[::-1], borderMode=cv2.BORDER_REFLECT)
            for layer, move in zip(layers, moves, strict=True)
        )
        return np.asarray(0.7 * (one + other), np.float32)

    return at


def _region(rng: Generator, shape: Shape) -> Pixels:
    return (4 * (value_noise(rng, shape, 70, 3) + rng.uniform(0, 1.5))).clip(0, 1)


def _water(rng: Generator, shape: Shape, count: int) -> Effect:
    region, tone = _region(rng, shape)[..., None], (colour(rng) + rng.uniform(60, 190)) / 2
    ripples = _dynamic_texture(rng, shape, log_uniform(rng, 2, 8), rng.uniform(1.5, 6))
    depth, skew = log_uniform(rng, 3, 30), rng.uniform(-0.3, 0.3)
    froth = _dynamic_texture(rng, shape, log_uniform(rng, 4, 12), 2)
    swell = _dynamic_texture(rng, shape, 14, 5)
    rows = np.arange(shape[0], dtype=np.float32)[:, None]
    # Each breaker has a row, a speed, a width, a time of its height, and a whiteness.
    low, high = (0, -0.5, 2, 0, 15), (shape[0], 1.5, 22, count, 90)
    breakers = rng.uniform(low, high, (rng.choice([0, 0, 1, 2, 3]), 5)).tolist()

    def effect(picture: Pixels, t: int) -> Pixels:
        wave = ripples(t)
        shine = depth * (wave + skew * wave**2)
        if breakers:
            foam, bend = froth(t), 4 * swell(t)
        for row, speed, width, peak, whiteness in breakers:
            across = (rows + bend - row - speed * (t - peak)) / width
            height = np.exp(-(((t - peak) / (0.25 * count)) ** 2))
            crest = (3 * height * np.exp(-(across**2)) + 0.5 * foam - 1).clip(0, 1)
            trough = height * np.exp(-(((across - 1.2) * width / 2.5) ** 2)) * (1 + foam).clip(0, 2)
            shine += whiteness * (crest * (1 + 0.3 * foam) - 0.3 * trough)
        return np.asarray(picture + region * (tone + shine[..., None] - picture), np.float32)

    return effect


def _foliage(rng: Generator, shape: Shape, count: int) -> Effect:
    density = fractal_noise(rng, shape, log_uniform(rng, 3, 14)) + 3 * (_region(rng, shape) - 1)
    cover = (3 * (density + rng.uniform(-1, 0.5))).clip(0, 1)
    leaves = colour(rng) * 0.6 * np.exp(0.4 * fractal_noise(rng, shape, 3))[..., None]
    layer = np.dstack([leaves * cover[..., None], cover]).astype(np.float32)
    sways = [_dynamic_texture(rng, shape, 40, 1) for _ in range(2)]
    gusts = log_uniform(rng, 0.5, 7) * np.abs(value_noise(rng, (count, 1), 6))[:, 0]
    rows, columns = np.indices(shape, np.float32)

    def effect(picture: Pixels, t: int) -> Pixels:
        across, down = (gusts[t] * sway(4 * t) for sway in sways)
        moved = cv2.remap(layer, columns + across, rows + down / 2, cv2.INTER_LINEAR)
        return np.asarray(picture * (1 - moved[..., 3:]) + moved[..., :3], np.float32)

    return effect


def _light(rng: Generator, shape: Shape, count: int) -> Effect:
    patches = _dynamic_texture(rng, shape, log_uniform(rng, 30, 100), 2)
    depth = log_uniform(rng, 0.02, 0.25)
    tint = (1 + 0.15 * rng.standard_normal(3)).astype(np.float32)
    return lambda picture, t: (
        picture * (1 + depth * np.tanh(patches(t))[..., None] * tint).astype(np.float32)
    )


def _jitter(rng: Generator, shape: Shape, count: int) -> Effect:
    """What stabilisation leaves of camera shake: small shifts, and some motion blur."""
    shifts = log_uniform(rng, 0.1, 0.6) * rng.standard_normal((count, 2))
    smears = (1 + rng.exponential(log_uniform(rng, 0.3, 2.5), (count, 2))).astype(int).tolist()

    def effect(picture: Pixels, t: int) -> Pixels:
        move = np.column_stack([np.eye(2), shifts[t]])
        moved = cv2.warpAffine(picture, move, shape[::-1], borderMode=cv2.BORDER_REFLECT)
        return np.asarray(cv2.blur(moved, (smears[t][0] | 1, smears[t][1] | 1)), np.float32)

    return effect
