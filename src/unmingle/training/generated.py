"""Excerpts of generated scenes. Each gets a background as a recording does, errors and all."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.random import Generator

from unmingle.cpu import Inline
from unmingle.media.clip import spread
from unmingle.metrics import BACKGROUND, FOREGROUND, UNSCORED
from unmingle.training.excerpts import FRAMES, HEIGHT, WIDTH, Excerpts, put_excerpt
from unmingle.training.scenes import Library, Scene
from unmingle.training.scenes.actors import Labels
from unmingle.training.scenes.scene import GENRES, Genre
from unmingle.training.scenes.textures import floats, log_uniform
from unmingle.video.camera.homography import warp
from unmingle.video.filters import blur, halve, magnitude
from unmingle.video.footage import REMOTE_SAMPLES
from unmingle.video.grid import Floats, Grid, Mask
from unmingle.video.methods import MethodOptions
from unmingle.video.methods.lowrank import LowRank
from unmingle.video.methods.network.features import Features
from unmingle.video.records import Window
from unmingle.video.shots import fit_images

SCENE_EXCERPTS = 8
# The fewest and the most frames of a recording, and the odds of such a one.
LENGTHS = {(5, 20): 0.04, (20, 80): 0.36, (80, 400): 0.3, (400, 2500): 0.3}
SAMPLE_COUNTS = 26, 26, 26, 38, 38, 50, 80  # Mostly fewer than separation takes, to save time.
SMALL = 0.1  # Share of the scenes whose frames are far smaller than an excerpt.
# The side of a square in half-size pixels, and the share of the foreground in it that must show.
NEARBY, AROUND = (13, 0.2), (33, 0.12)
PLAIN = 7.0  # Levels of residual that are a trace of something, however restless the scene.
SETTLING = 0.25  # Share of the long ones in which things rest, often for a whole chunk.
LIVE = 0.1  # Share of the scenes that are fitted to their first frames only, as a live one is.
UNSAMPLED = 0.04  # Share whose background has no samples, as one that was saved by 0.1 has not.


def generate(
    rng: Generator, library: Library, out: Excerpts, genres: Mapping[str, Genre] = GENRES
) -> None:
    """Fill `out` with excerpts of one random scene."""
    lengths = list(LENGTHS)[rng.choice(len(LENGTHS), p=list(LENGTHS.values()))]
    length = int(log_uniform(rng, *lengths))
    grid = Grid(
        *(side - 2 * int(rng.choice([0, int(rng.integers(16))])) for side in (HEIGHT, WIDTH))
    )
    if rng.random() < SMALL:
        grid = Grid(*(2 * int(side * rng.uniform(0.06, 0.35)) for side in (HEIGHT, WIDTH)))
    seen = max(int(length * rng.uniform(0.05, 0.8)), 2) if rng.random() < LIVE else length
    settling = length >= 80 and seen == length and rng.random() < SETTLING
    chunk = range(length // 2 if settling and rng.random() < 0.6 else 0, length)
    own = chunk[:seen]
    sampled = spread(own, len(own) if len(own) < 50 else int(rng.choice(SAMPLE_COUNTS)))
    remote = spread(range(length), REMOTE_SAMPLES) if chunk.start else []
    stretches = np.arange(len(out)) + rng.random(len(out))
    starts = (chunk.start + stretches * (len(chunk) - FRAMES + 1) / len(out)).astype(int).tolist()
    numbers = sorted({*sampled, *remote, *(start + t for start in starts for t in range(FRAMES))})

    scene = Scene(rng, (grid.height, grid.width), length, library, settling=settling, genres=genres)
    frames, labels = scene.film(numbers)
    near, far = ([grid.resample(frames[numbers.index(n)]) for n in x] for x in (sampled, remote))
    shot = fit_images(near, LowRank(MethodOptions()), Inline(), far)
    if rng.random() < UNSAMPLED:
        shot.model.residuals = None
    features, model = Features(shot.model), shot.model.model
    for place, first in enumerate(map(numbers.index, starts)):
        window = Window.register(list(frames[first : first + FRAMES]), grid, shot.stabiliser)
        coefficients = model.coefficients(window.images)
        noise = features.noise(window.images, coefficients)
        aligned = [
            warp(labels[first + t], transform, back=True, interpolation=cv2.INTER_NEAREST)
            for t, transform in enumerate(window.transforms)
        ]
        inputs = features(window.images, coefficients, noise, features.whole)
        backgrounds = map(model.background, coefficients)
        changes = (
            x / np.float32(model.levels.step) for x in map(np.subtract, window.images, backgrounds)
        )
        put_excerpt(out, place, inputs, np.array(list(map(_decidable, aligned, changes))))


def _decidable(labels: Labels, residual: Floats) -> Labels:
    """Leave out foreground that shows no trace of itself nearby, and drop that with none around.

    It is lost in the noise or stays in the plate, so a network could only learn it by heart, and
    would then see objects where there are none.
    """
    size = magnitude(halve(residual))
    things, clear = (halve(floats(labels == kind)) for kind in (FOREGROUND, BACKGROUND))
    usual = np.quantile(size[clear == 1], 0.75) if (clear == 1).any() else 0

    def lacking(threshold: float, side: int, share: float) -> Mask:
        shown = blur(things * (size > threshold), side)
        return Grid(*labels.shape).pick(shown < share * blur(things, side))

    near = lacking(min(2 * usual + 1, 3 * PLAIN), *NEARBY)
    far = lacking(min(2 * usual + 1, PLAIN), *AROUND)
    hidden = near & (labels == FOREGROUND)
    return np.where(hidden, np.where(far, BACKGROUND, UNSCORED), labels).astype(np.uint8)
