"""What moves or changes in an empty scene. Each function makes an effect for a clip's `length`."""

import cv2
import numpy as np
from numpy.random import Generator

from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.backdrops import cells
from unmingle.training.scenes.textures import (
    Effect,
    Shape,
    colour,
    flat,
    floats,
    fractal_noise,
    log_uniform,
    mix,
    region,
    rgb,
    softened,
    value_noise,
    waves,
    wobble,
)


def water(rng: Generator, shape: Shape, length: int) -> Effect:
    """Ripples and glints, with whitecaps or breakers at times."""
    where, tone = region(rng, shape), flat(shape, (colour(rng) + 2 * rng.uniform(50, 200)) / 3)
    tone *= rgb(np.exp(rng.uniform(0, 0.2) * value_noise(rng, shape, 40, 5)))
    period, stretch = log_uniform(rng, 5, 60), log_uniform(rng, 1.5, 7)
    ripples = waves(rng, shape, log_uniform(rng, 1, 6), stretch, period)
    swell = waves(rng, shape, log_uniform(rng, 6, 24), rng.uniform(3, 10), rng.uniform(40, 200))
    depth = log_uniform(rng, 2, 35) * np.exp(0.4 * value_noise(rng, shape, 50, 4))
    skew, heave = rng.uniform(-0.25, 0.35), log_uniform(rng, 0.5, 12)
    surf, rollers = (
        rng.random() < 0.35,
        [_breakers(rng, shape) for _ in range(rng.choice([0, 1, 1, 2, 3]))],
    )
    froth = waves(rng, shape, log_uniform(rng, 1.5, 6), rng.uniform(1, 3), log_uniform(rng, 8, 60))
    breaking, white, ragged = rng.uniform(0.6, 2.2), rng.uniform(20, 130), rng.uniform(0.1, 0.5)
    sharpness, trough = log_uniform(rng, 1, 6), rng.uniform(0, 0.7)

    def effect(picture: Pixels, t: float) -> Pixels:
        wave, height = ripples(t), swell(t)
        shine = depth * (wave + skew * wave * wave) + heave * height
        foam = froth(t) if surf or rollers else wave
        for roller in rollers:
            shine += roller(foam + height, t)
        if surf:
            crest = (sharpness * (height + ragged * foam - breaking)).clip(0, 1)
            face = (np.roll(crest, 3, axis=0) - crest).clip(0, 1)
            shine += white * (crest * (1 + 0.2 * foam) - trough * face)
        return mix(picture, tone + rgb(shine), where)

    return effect


def _breakers(rng: Generator, shape: Shape) -> Effect:
    """From a pattern of froth, the brightness of waves that roll in, dark in front of the foam."""
    rows, columns = np.indices(shape, np.float32)
    ahead = rng.choice([1, 1, -1]) * rows + rng.normal(0, 0.25) * columns + rng.uniform(0, 500)
    ahead = floats(ahead + log_uniform(rng, 1, 12) * fractal_noise(rng, shape, 60, 1.5))
    spacing, speed = log_uniform(rng, 90, 400), log_uniform(rng, 0.15, 2)
    strength = waves(rng, shape, log_uniform(rng, 30, 100), 2, log_uniform(rng, 80, 400))
    trail, face, ragged = log_uniform(rng, 6, 70), log_uniform(rng, 2, 20), log_uniform(rng, 0.3, 4)
    white, dark, mottled = (
        log_uniform(rng, 10, 130),
        log_uniform(rng, 4, 60),
        rng.uniform(0.03, 0.4),
    )

    def effect(froth: Pixels, t: float) -> Pixels:
        behind = (speed * t - ahead + ragged * froth) / spacing
        behind = (behind - np.rint(behind)) * spacing
        foam = (behind / 1.5).clip(0, 1) * np.exp(-((behind / trail) ** 2))
        height = strength(t)
        shine = white * foam * (1 + mottled * froth) * (2 * height + 1).clip(0, 1)
        return floats(
            shine - dark * np.exp(-((behind / face + 0.7) ** 2)) * (height / 2 + 1).clip(0)
        )

    return effect


def sway(rng: Generator, shape: Shape, most: float) -> Effect:
    """Bend a picture in gusts of wind, by up to about `most` pixels, with leaves that flutter."""
    period, (rows, columns) = log_uniform(rng, 12, 90), np.indices(shape, np.float32)
    bends = [waves(rng, shape, log_uniform(rng, 20, 90), 1, period) for _ in range(2)]
    flutter = waves(rng, shape, log_uniform(rng, 2, 6), 1, period / 4)
    gust, gusty = wobble(rng, 6 * period), rng.uniform(0.1, 0.9)
    reach, quiver = log_uniform(rng, most / 12, most), log_uniform(rng, 0.1, 1.2)

    def effect(picture: Pixels, t: float) -> Pixels:
        wind, leaves = float(np.exp(gusty * (gust(t) - 1))), quiver * flutter(t)
        across = columns + wind * (reach * bends[0](t) + leaves)
        down = rows + wind * (reach / 2 * bends[1](t) + leaves[::-1])
        return floats(cv2.remap(picture, across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))

    return effect


def tree(rng: Generator, shape: Shape, length: int) -> Effect:
    """A crown that sways in front of the scene, or its shadow on the ground."""
    clumps = value_noise(rng, shape, log_uniform(rng, 10, 50)) * rng.uniform(0.3, 2)
    density = fractal_noise(rng, shape, log_uniform(rng, 2, 14), log_uniform(rng, 0.5, 1.5))
    density += clumps + 4 * (softened(region(rng, shape), 8) - 1) + rng.uniform(-2, 0.7)
    cover = floats((3 * density).clip(0, 1))
    for _ in range(rng.choice([0, 4, 12])):
        branch = np.cumsum([rng.uniform(0, shape[::-1]), *rng.normal((0, -14), 12, (4, 2))], axis=0)
        cv2.polylines(cover, [branch.astype(np.int32)], False, (1,), int(log_uniform(rng, 1, 14)))
    moved = sway(rng, shape, 24)
    if rng.random() < 0.25:
        shade = softened(cover, log_uniform(rng, 0.7, 4)) * rng.uniform(0.2, 0.7)
        return lambda picture, t: picture * rgb(1 - moved(shade, t))
    dapple = rng.uniform(0.15, 0.7) * fractal_noise(rng, shape, log_uniform(rng, 2, 6))
    paint = colour(rng) * 0.6 + rng.uniform(0, 50) * np.array([1, rng.uniform(0.4, 1.3), 0.2])
    leaves = flat(shape, paint) * rgb(np.exp(dapple) * cover)
    leaves *= 1 + 0.1 * np.dstack([value_noise(rng, shape, 4) for _ in range(3)])
    layer = floats(np.dstack([leaves.clip(0, 255), cover]))

    def effect(picture: Pixels, t: float) -> Pixels:
        now = moved(layer, t)
        return floats(picture * rgb(1 - now[..., 3]) + cv2.cvtColor(now, cv2.COLOR_RGBA2RGB))

    return effect


def trees(rng: Generator, shape: Shape, length: int) -> Effect:
    far, near = tree(rng, shape, length), tree(rng, shape, length)
    return near if rng.random() < 0.6 else lambda picture, t: near(far(picture, t), t)


def shimmer(rng: Generator, shape: Shape, length: int) -> Effect:
    """Part of the picture itself bends: bushes, a curtain, a flag or hot air."""
    where, moved = region(rng, shape), sway(rng, shape, 6)
    return lambda picture, t: mix(picture, moved(picture, t), where)


def machinery(rng: Generator, shape: Shape, length: int) -> Effect:
    """A small part that never rests: an escalator, a fountain, a screen or a blinking lamp."""
    where = np.zeros(shape, np.float32)
    sides = log_uniform(rng, 4, 50), log_uniform(rng, 4, 90)
    corners = cv2.boxPoints((tuple(rng.uniform(0, shape[::-1])), sides, rng.normal(0, 15)))
    cv2.fillConvexPoly(where, corners.astype(np.int32), (1,))
    where = softened(where, log_uniform(rng, 0.5, 4))
    depth, period = rng.uniform(10, 60), rng.uniform(3, 14)
    spray = waves(rng, shape, log_uniform(rng, 1, 4), log_uniform(rng, 0.2, 1), period)
    steps = np.indices(shape, np.float32)[rng.integers(2)] * rng.choice([0, 0.5, 1, 1.5])
    regular = rng.random() < 0.5

    def effect(picture: Pixels, t: float) -> Pixels:
        pattern = np.sin(steps + np.float32(6.3 * t / period)) if regular else spray(t)
        return picture + rgb(depth * where * pattern)

    return effect


def conveyor(rng: Generator, shape: Shape, length: int) -> Effect:
    """Escalators or belts: lanes of slats that move steadily, and no two of which are alike."""
    where, axis = np.zeros(shape, np.float32), int(rng.random() < 0.25)
    for _ in range(rng.integers(1, 4)):
        sides = (rng.uniform(15, 60), rng.uniform(40, 160))[:: 1 - 2 * axis]
        corners = cv2.boxPoints((tuple(rng.uniform(0, shape[::-1])), sides, rng.normal(0, 12)))
        cv2.fillConvexPoly(where, corners.astype(np.int32), (1,))
    where, pitch, speed = softened(where, 0.8), log_uniform(rng, 3, 14), rng.uniform(-0.4, 0.4)
    along, across = np.indices(shape, np.float32)[:: 1 - 2 * axis]
    perspective = 1 + along * np.float32(rng.uniform(-1, 1) / 600)
    slats = (along * perspective + np.float32(rng.normal(0, 0.08)) * across) / pitch
    shines = floats(rng.uniform(25, 130) * np.exp(rng.normal(0, rng.uniform(0.1, 0.5), 97)))
    sheen = np.exp(0.3 * value_noise(rng, shape, 25))
    dark, sharpness = rng.uniform(0, 90), log_uniform(rng, 1, 6)

    def effect(picture: Pixels, t: float) -> Pixels:
        numbers, phases = np.divmod(slats + np.float32(speed * t), 1)
        edges = shines[numbers.astype(int) % len(shines)] * sheen * phases**sharpness
        return mix(picture, rgb(floats(dark + edges)), where)

    return effect


def clouds(rng: Generator, shape: Shape, length: int) -> Effect:
    """Patches of light that drift over the scene."""
    patches = waves(rng, shape, log_uniform(rng, 30, 120), 1.5, log_uniform(rng, 40, 500))
    depth, sharpness = log_uniform(rng, 0.02, 0.4), log_uniform(rng, 0.5, 2)
    tint = flat(shape, depth * rng.normal(1, 0.12, 3))
    return lambda picture, t: picture * (1 + tint * rgb(np.tanh(sharpness * patches(t))))


def lamp(rng: Generator, shape: Shape, length: int) -> Effect:
    """A second light, with shadows of its own, that is switched or that fades."""
    lit = softened(region(rng, shape), log_uniform(rng, 1, 30))
    lit *= np.exp(0.5 * value_noise(rng, shape, log_uniform(rng, 25, 90)))
    gain = flat(shape, log_uniform(rng, 0.1, 0.9) * rng.normal(1, 0.12, 3)) * rgb(lit)
    level, suddenness = wobble(rng, length * log_uniform(rng, 0.15, 2)), rng.choice([1, 100])
    return lambda picture, t: (
        picture * np.exp(gain * float(np.tanh(suddenness * level(t)) - 0.5) / 2)
    )


def bleaching(rng: Generator, shape: Shape, length: int) -> Effect:
    """Fluorescent cells that fade, each group at its own rate."""
    groups = [cells(rng, shape) * rng.uniform(30, 130) for _ in range(3)]
    lives = [length * log_uniform(rng, 0.12, 2.5) for _ in groups]

    def effect(picture: Pixels, t: float) -> Pixels:
        fading = zip(groups, lives, strict=True)
        return picture + rgb(floats(sum(x * float(np.exp(-t / life)) for x, life in fading)))

    return effect
