"""Random pictures with the statistics of real ones. Values are floats from 0 to 255."""

import cv2
import numpy as np
from numpy.random import Generator

from unmingle.synthetic.canvas import Pixels

Shape = tuple[int, int]


def log_uniform(rng: Generator, low: float, high: float) -> float:
    """Draw a number whose logarithm is uniformly distributed."""
    return float(low * (high / low) ** rng.random())


def value_noise(rng: Generator, shape: Shape, grain: float, stretch: float = 1.0) -> Pixels:
    """Smooth noise of about unit variance, in blobs `grain` high and `stretch` times as wide."""
    small = int(shape[0] / grain) + 3, int(shape[1] / (grain * stretch)) + 3
    noise = rng.standard_normal(small, np.float32)
    zoom = np.array([[1 / (grain * stretch), 0, 1], [0, 1 / grain, 1]])
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    zoomed = cv2.warpAffine(noise, zoom, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT)
    return np.asarray(zoomed, np.float32)


def fractal_noise(rng: Generator, shape: Shape, grain: float, stretch: float = 1.0) -> Pixels:
    """Octaves of `value_noise`, each with blobs half as large as the last."""
    weights = rng.uniform(0.4, 0.9) ** np.arange(max(1, int(np.log2(grain)) + 1))
    layers = [w * value_noise(rng, shape, grain / 2**k, stretch) for k, w in enumerate(weights)]
    return np.asarray(sum(layers) / np.linalg.norm(weights), np.float32)


def colour(rng: Generator) -> Pixels:
    """A random colour. Most are unsaturated, as clothes, cars and walls are."""
    light = 255 * rng.beta(1.1, 1.5)
    vividness = rng.choice([0.03, 0.12, 0.45])
    return np.asarray((light * (1 + vividness * rng.standard_normal(3))).clip(3, 252), np.float32)


def dead_leaves(rng: Generator, shape: Shape) -> Pixels:
    """A dead leaves image: shapes of all sizes that occlude one another, with fine texture."""
    height, width = shape
    base = (colour(rng) + rng.uniform(60, 200)) / 2
    picture = np.full((height, width, 3), base, np.float32)
    variety = rng.uniform(0.2, 1)
    sizes = [log_uniform(rng, 3, width) for _ in range(int(log_uniform(rng, 2, 150)))]
    for size in sorted(sizes, reverse=True):
        paint = (variety * colour(rng) + (1 - variety) * base).tolist()
        centre, angle = rng.uniform(0, (width, height)), rng.choice([0, 90, rng.uniform(0, 180)])
        box = tuple(centre), (size, size * log_uniform(rng, 0.03, 1)), float(angle)
        if rng.random() < 0.7:
            cv2.fillConvexPoly(picture, cv2.boxPoints(box).astype(np.int32), paint)
        else:
            cv2.ellipse(picture, box, paint, -1)
    rough = value_noise(rng, shape, 50).clip(0, 1) * log_uniform(rng, 0.02, 0.4)
    rough += log_uniform(rng, 0.003, 0.04)
    shading = rough * fractal_noise(rng, shape, log_uniform(rng, 2, 8))
    shading += 0.1 * value_noise(rng, shape, 60)
    picture *= np.exp(shading)[..., None]
    return np.asarray(cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 1.1)), np.float32)
