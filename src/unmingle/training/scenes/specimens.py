"""Foreground that is seen against the light, as in a tank or under a microscope.

It only dims what is behind it and has no sharp edge, so it looks much like a shadow.
"""

import cv2
import numpy as np
from numpy.random import Generator

from unmingle.metrics import BACKGROUND, FOREGROUND, UNSCORED
from unmingle.synthetic.canvas import Pixels
from unmingle.training.scenes.actors import Labels
from unmingle.training.scenes.textures import (
    Effect,
    Shape,
    floats,
    log_uniform,
    resized,
    rgb,
    softened,
    wobble,
)

JOINTS = 12  # Along a swimmer's spine.
FINE = 3  # Swimmers are drawn at this many times the size.
FAINT = 0.12  # The share of the light below which a part of one may count or not.
BLURS = np.array([1, 1.3, 1.7, 2.3])  # Of particles, over that of one in focus.
KNOTS = 500  # The most steps that a particle takes in a clip.


def slide(rng: Generator, shape: Shape, length: int) -> Effect:
    """Under a microscope, what lies behind the specimen is far out of focus."""
    return lambda picture, t: softened(picture, 12)


class Swimmers:
    """Fish, larvae or worms: long bodies that bend and taper, and dart or glide."""

    def __init__(self, rng: Generator, shape: Shape, length: int) -> None:
        count, usual = int(log_uniform(rng, 2, 18)), log_uniform(rng, 14, 80)
        count = min(count, int(0.7 * shape[0] * shape[1] / usual**2) + 1)
        self._lengths, self._size = usual * rng.uniform(0.75, 1.25, count), np.array(shape[::-1])
        along = np.linspace(0, 1, JOINTS)
        girth = max(log_uniform(rng, 0.07, 0.28), 2.5 / usual)
        self._widths = girth * np.interp(along, [0, 0.2, 1], [0.7, 1, log_uniform(rng, 0.1, 0.9)])
        fading = np.interp(along, [0, 0.35, 1], [1, 1, rng.uniform(0.15, 1)])
        self._opacities = rng.uniform(0.3, 0.97) * fading
        self._waves = log_uniform(rng, 0.1, 1.2) * (0.3 + along), rng.uniform(2, 7) * along
        self._beat, self._softness = log_uniform(rng, 4, 50), rng.uniform(0.3, 1.4)
        lap = min(2 * shape[1] / (usual * log_uniform(rng, 0.015, 0.2)), 1.5 * length)
        self._paths = [[wobble(rng, lap * n) for n in (1, 1, 0.1)] for _ in range(count)]

    def __call__(self, picture: Pixels, t: float, heat: float | None) -> tuple[Pixels, Labels]:
        height, width = picture.shape[:2]
        canvas = np.zeros((FINE * height, FINE * width), np.uint8)
        for length, (across, down, turn) in zip(self._lengths, self._paths, strict=True):
            head, soon = (self._size * (1 + np.sin([across(x), down(x)])) / 2 for x in (t, t + 1))
            swing, lag = self._waves
            angles = np.arctan2(*(head - soon)[::-1]) + swing * (
                0.5 * turn(t) + np.sin(6.3 * t / self._beat - lag + length)
            )
            steps = length / JOINTS * np.column_stack([np.cos(angles), np.sin(angles)])
            spine = (FINE * (head + np.cumsum([(0, 0), *steps], axis=0))).astype(int).tolist()
            for n in reversed(range(JOINTS)):
                thickness = max(round(FINE * length * self._widths[n]), 1)
                cv2.line(canvas, spine[n], spine[n + 1], (255 * self._opacities[n],), thickness)
        opacity, body = (resized(floats(x), (height, width)) for x in (canvas / 255, canvas > 0))
        labels = np.where(body < 0.45, BACKGROUND, np.where(opacity > FAINT, FOREGROUND, UNSCORED))
        dimmed = picture + rgb(softened(opacity, self._softness)) * ((heat or 0) - picture)
        return floats(dimmed), labels.astype(np.uint8)


class Particles:
    """Hundreds of small spheres in Brownian motion, which also drift in and out of focus."""

    def __init__(self, rng: Generator, shape: Shape, length: int) -> None:
        count, knots = (
            int(shape[0] * shape[1] / log_uniform(rng, 150, 2500)) + 1,
            min(length, KNOTS),
        )
        step = log_uniform(rng, 3, 25) / np.sqrt(knots)
        steps = rng.normal(rng.normal(0, 0.05 * step, 3), step, (knots + 1, count, 3))
        self._places = rng.uniform(0, 1000, (count, 3)) + np.cumsum(steps, axis=0)
        self._knots_in_frame, self._radius = knots / length, rng.uniform(1, 2.2)
        self._contrast, self._depth = log_uniform(rng, 0.07, 0.5), rng.uniform(0.3, 1)

    def __call__(self, picture: Pixels, t: float, heat: float | None) -> tuple[Pixels, Labels]:
        height, width = picture.shape[:2]
        x, y, z = self._places[int(t * self._knots_in_frame)].T
        rows, columns = (
            (2 * at % (2 * side)).astype(int) for at, side in ((y, height), (x, width))
        )
        blurs = (self._depth * len(BLURS) * np.abs(z / 15 % 2 - 1)).astype(int)
        opacity, labels = np.zeros((height, width), np.float32), np.zeros((height, width), np.uint8)
        for place, blur in reversed(list(enumerate(BLURS))):
            points = np.zeros((2 * height, 2 * width), np.float32)
            points[rows[blurs == place], columns[blurs == place]] = 4
            sigma = self._radius * blur
            spots = 2 * np.pi * sigma**2 * softened(resized(points, (height, width)), sigma)
            opacity += self._contrast / blur**1.5 * spots
            # Only a particle's core counts, so that neighbours stay apart.
            labels[spots > (0.55, 0.62, 0.75, 0.5)[place]] = UNSCORED if blur > 2 else FOREGROUND
        return floats(picture + rgb(opacity.clip(max=1)) * ((heat or 0) - picture)), labels
