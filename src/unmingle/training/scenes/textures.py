"""Random pictures with the statistics of real ones. Values are floats from 0 to 255."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft

from unmingle.synthetic.canvas import Pixels

Shape = tuple[int, int]
Animation = Callable[[float], Pixels]
Effect = Callable[[Pixels, float], Pixels]
"""Takes a picture and a frame number, and returns the picture as it looks in that frame."""


@dataclass(frozen=True)
class Library:
    """Real pictures that scenes borrow from."""

    photographs: Sequence[NDArray[np.uint8]] = ()
    cutouts: Sequence[NDArray[np.uint8]] = ()
    """Straight RGBA."""

    def patch(self, rng: Generator, shape: Shape) -> Pixels:
        """Part of a photograph in other colours, or a made-up picture if there is none."""
        if not self.photographs:
            return dead_leaves(rng, shape)
        photo = self.photographs[int(rng.integers(len(self.photographs)))]
        zoom = log_uniform(rng, 0.45, 1.3) * min(1, 600 / photo.shape[1]) ** rng.random()
        picture = resized(photo, [max(2, round(zoom * side)) for side in photo.shape[:2]])
        top, left = (
            rng.integers(max(side - wanted, 0) + 1)
            for side, wanted in zip(picture.shape, shape, strict=False)
        )
        part = picture[top : top + shape[0], left : left + shape[1]][:, :: rng.choice([-1, 1])]
        missing = (0, shape[0] - part.shape[0]), (0, shape[1] - part.shape[1]), (0, 0)
        return recoloured(rng, np.pad(part, missing, "symmetric"))


def floats(values: Any) -> Pixels:
    return np.ascontiguousarray(values, np.float32)


def resized(picture: NDArray[Any], shape: Sequence[int]) -> Pixels:
    method = cv2.INTER_AREA if shape[0] < len(picture) else cv2.INTER_CUBIC
    return floats(cv2.resize(picture, (shape[1], shape[0]), interpolation=method))


def softened(picture: Pixels, sigma: float) -> Pixels:
    if sigma > 4:  # Two boxes are near enough, and take no longer when they are wide.
        side = (int(2.4 * sigma) | 1,) * 2
        return floats(cv2.blur(cv2.blur(picture, side), side))
    side = (2 * int(2.5 * sigma + 0.5) + 1,) * 2
    return floats(cv2.GaussianBlur(picture, side, sigma)) if sigma > 0.25 else picture


def rgb(plane: NDArray[Any]) -> Pixels:
    """A plane in all three channels. NumPy is slow to broadcast over so short an axis."""
    return floats(cv2.cvtColor(floats(plane), cv2.COLOR_GRAY2RGB))


def mix(one: Pixels, other: Pixels, share: Pixels) -> Pixels:
    return floats(one + rgb(share) * (other - one))


def flat(shape: Shape, paint: Any) -> Pixels:
    return floats(np.tile(floats(paint), (*shape, 1)))


def recoloured(rng: Generator, picture: Pixels) -> Pixels:
    picture = picture[..., rng.permutation(3)] if rng.random() < 0.5 else picture
    gains = log_uniform(rng, 0.6, 1.4) * rng.normal(1, 0.08, 3)
    return floats((picture * gains + rng.uniform(-10, 40)).clip(0, 270))


def wobble(rng: Generator, period: float) -> Callable[[float], float]:
    """A smooth function of time, of about unit variance, that changes within about a `period`."""
    rates, phases = 2 * np.pi / (period * np.exp(rng.uniform(-1, 1, 4))), rng.uniform(0, 7, 4)
    return lambda t: float(np.sin(rates * t + phases).sum()) / 1.4


def waves(rng: Generator, shape: Shape, grain: float, stretch: float, period: float) -> Animation:
    """A pattern of unit variance that drifts and changes within about a `period`, as water does."""
    shrink = max(1.0, grain / 4)
    small = [2 * fft.next_fast_len(max(int(side / shrink / 2), 4)) for side in shape]
    down, across = fft.fftfreq(small[0])[:, None], fft.rfftfreq(small[1])
    slant = rng.normal(0, 0.15) * across * stretch
    frequency = np.hypot(down + slant, across * stretch) * 3 * grain / shrink
    size = np.minimum(frequency, 1) * (1 + frequency**2) ** -rng.uniform(0.9, 1.8)
    spectrum = size * (rng.normal(size=size.shape) + 1j * rng.normal(size=size.shape))
    spectrum = (spectrum / fft.irfft2(spectrum, small).std()).astype(np.complex64)
    drift = 1.5 * grain / shrink * (rng.normal() * down + rng.normal() * across * stretch)
    rates = floats(np.sqrt(frequency) * rng.normal(0, 0.6, size.shape) + drift) * (6 / period)

    def at(t: float) -> Pixels:
        angles = rates * np.float32(t)
        pattern = fft.irfft2(spectrum * (np.cos(angles) + 1j * np.sin(angles)), small)
        return resized(floats(pattern), shape)

    return at


def region(rng: Generator, shape: Shape) -> Pixels:
    """The share of each pixel that lies in a random part of the picture, or in all of it."""
    slope = np.linspace(-1, 1, shape[0], dtype=np.float32)[:, None] * rng.normal(0, 3)
    field = value_noise(rng, shape, 70, log_uniform(rng, 1, 4)) + slope + rng.uniform(-0.5, 2.5)
    return floats((log_uniform(rng, 2, 20) * field).clip(0, 1))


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
    """A random colour. Many are unsaturated, as clothes, cars and walls are."""
    light = 255 * rng.beta(1.1, 1.5)
    vividness = rng.choice([0.03, 0.12, 0.3, 0.7])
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
