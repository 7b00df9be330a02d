"""Empty scenes in which much moves that is no object: water, surf, leaves, light and the camera."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from unmingle.synthetic.canvas import Pixels
from unmingle.synthetic.textures import Shape, between, clouds, colour, fractal, scenery

Effect = Callable[[Pixels, int], Pixels]
"""Changes a picture as it is at some frame."""


def restless_scene(rng: Generator, shape: Shape, count: int) -> NDArray[np.uint8]:
    """(count, H, W, 3) frames, with a sensor's noise."""
    picture = scenery(rng, shape)
    chances = {_water: 0.45, _foliage: 0.3, _light: 0.4, _tremor: 0.25}
    effects = [make(rng, shape, count) for make, chance in chances.items() if rng.random() < chance]
    noise, grain = between(rng, 0.5, 6), rng.uniform(0.3, 0.9)
    frames = np.empty((count, *shape, 3), np.uint8)
    for t in range(count):
        frame = picture
        for effect in effects:
            frame = effect(frame, t)
        speckle = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (3, 3), grain)
        frames[t] = (frame + noise * speckle[..., None]).clip(0, 255)
    return frames


def _flow(rng: Generator, shape: Shape, grain: float, stretch: float) -> Callable[[int], Pixels]:
    """A pattern that drifts and changes: two layers that slide over one another."""
    wide = 2 * shape[0], 2 * shape[1]
    layers = [fractal(rng, wide, grain, stretch) for _ in range(2)]
    speeds = between(rng, 0.1, 3) * (rng.normal(size=2) + 0.6 * rng.normal(size=(2, 2))) * (1, 0.5)

    def at(t: int) -> Pixels:
        moves = (np.column_stack([np.eye(2), t * speed]) for speed in speeds)
        one, other = (
            cv2.warpAffine(layer, move, shape[::-1], borderMode=cv2.BORDER_REFLECT)
            for layer, move in zip(layers, moves, strict=True)
        )
        return np.asarray(0.7 * (one + other), np.float32)

    return at


def _region(rng: Generator, shape: Shape) -> Pixels:
    return (4 * (clouds(rng, shape, 70, 3) + rng.uniform(0, 1.5))).clip(0, 1)


def _water(rng: Generator, shape: Shape, count: int) -> Effect:
    region, tone = _region(rng, shape)[..., None], (colour(rng) + rng.uniform(60, 190)) / 2
    ripples = _flow(rng, shape, between(rng, 2, 8), rng.uniform(1.5, 6))
    depth, skew = between(rng, 3, 30), rng.uniform(-0.3, 0.3)
    froth, swell = _flow(rng, shape, between(rng, 4, 12), 2), _flow(rng, shape, 14, 5)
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
    density = fractal(rng, shape, between(rng, 3, 14)) + 3 * (_region(rng, shape) - 1)
    cover = (3 * (density + rng.uniform(-1, 0.5))).clip(0, 1)
    leaves = colour(rng) * 0.6 * np.exp(0.4 * fractal(rng, shape, 3))[..., None]
    layer = np.dstack([leaves * cover[..., None], cover]).astype(np.float32)
    sways = [_flow(rng, shape, 40, 1) for _ in range(2)]
    gusts = between(rng, 0.5, 7) * np.abs(clouds(rng, (count, 1), 6))[:, 0]
    rows, columns = np.indices(shape, np.float32)

    def effect(picture: Pixels, t: int) -> Pixels:
        across, down = (gusts[t] * sway(4 * t) for sway in sways)
        moved = cv2.remap(layer, columns + across, rows + down / 2, cv2.INTER_LINEAR)
        return np.asarray(picture * (1 - moved[..., 3:]) + moved[..., :3], np.float32)

    return effect


def _light(rng: Generator, shape: Shape, count: int) -> Effect:
    patches, depth = _flow(rng, shape, between(rng, 30, 100), 2), between(rng, 0.02, 0.25)
    tint = (1 + 0.15 * rng.standard_normal(3)).astype(np.float32)
    return lambda picture, t: (
        picture * (1 + depth * np.tanh(patches(t))[..., None] * tint).astype(np.float32)
    )


def _tremor(rng: Generator, shape: Shape, count: int) -> Effect:
    """What steadying leaves of a shake: a slight misfit, and now and then a smeared frame."""
    shifts = between(rng, 0.1, 0.6) * rng.standard_normal((count, 2))
    smears = (1 + rng.exponential(between(rng, 0.3, 2.5), (count, 2))).astype(int).tolist()

    def effect(picture: Pixels, t: int) -> Pixels:
        move = np.column_stack([np.eye(2), shifts[t]])
        moved = cv2.warpAffine(picture, move, shape[::-1], borderMode=cv2.BORDER_REFLECT)
        return np.asarray(cv2.blur(moved, (smears[t][0] | 1, smears[t][1] | 1)), np.float32)

    return effect
