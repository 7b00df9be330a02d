"""The low-rank model of a background: a frame's coefficients in it, and its scores against it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled, serial_blas
from unmingle.video.background.particles import Particles
from unmingle.video.background.plate import common_gain
from unmingle.video.background.regression import Fit
from unmingle.video.background.sources import Sources
from unmingle.video.filters import box_around, brightness
from unmingle.video.grid import Box, Bytes, Floats, Mask, scaled_box
from unmingle.video.levels import Levels, boost

SIGMAS = 3.0  # The z-score at which a pixel is as likely object as background.
THRESHOLD = 32  # The same z-score as it is stored, in a byte.
# Levels of brightness and of colour added to the measured noise. They stand for what samples
# miss: compression artefacts, reflections, and the faint shade around whatever moves.
NOISE_FLOORS = (5.0, 2.0)
PROBES = 1024  # Pixels from which a frame's few coefficients are found.
REWEIGHTINGS = 5
NEARLY_ALL = 0.95  # Share of the probes that plain least squares must fit, to serve as the start.
# Most that a coefficient of that start may be, in deviations of the samples' own. Beyond that it
# would extend the faint beginning of an object, which the subspace may hold, to the whole of it.
FARTHEST = 4.0  # The fastest drift reaches it in its first frame.
PRIOR = 30.0  # Pull towards zero, in noise scales squared, on coefficients that probes miss.
BLOCK = 16  # Side, in pixels, of the squares that have a gain of their own.
BLACK = 16.0  # Levels added to a brightness that such a gain scales, so that black can change too.


class Model:
    """A frame's background is ``coefficients[:-1] @ images + coefficients[-1]``, in levels.

    The first image is the plate, so the first coefficient is the frame's gain. A baseline under
    activity has `sources`, and the ground of a suspension has `particles`.
    """

    def __init__(
        self,
        fit: Fit,
        levels: Levels,
        sources: Sources | None = None,
        particles: Particles | None = None,
    ) -> None:
        self.sources, self.particles = sources, particles
        self.finder = sources or particles
        """What makes the masks of a foreground that adds to the background."""
        self.fit, self.images, self.levels = fit, fit.images, levels
        self.variance = fit.variance + np.square(NOISE_FLOORS, dtype=np.float32)[:, None, None]
        self.noise: Floats = np.sqrt(self.variance.sum(axis=0))
        """(H, W): the scale of each pixel's residual, in levels."""
        self._precision = (THRESHOLD / SIGMAS) ** 2 / self.variance

    @cached_property
    def _probes(self) -> "_Probes":
        return _Probes(self.images, self.noise, self.sources.quiet if self.sources else None)

    @property
    def plate(self) -> Floats:
        """The empty scene on the working grid, in pixel values."""
        return self.levels.values(self.images[0])

    def coefficients(
        self, frames: NDArray[Any], valid: Mask | None = None, numbers: Sequence[int] | None = None
    ) -> Floats:
        """Fit (T, H, W, channels) frames, where they are `valid`, by reweighted least squares.

        They have `numbers` if they are from the recording that the model was fitted to.
        """
        probes = self._probes
        values = self.levels.of(
            frames.reshape(len(frames), -1, frames.shape[-1]).take(probes.pixels, 1)
        )
        used = np.ones(values.shape[:2], bool)
        if valid is not None:
            used = valid.reshape(len(frames), -1).take(probes.pixels, 1)
        if self.sources and numbers is not None:
            return probes.complete(values, used, self.sources.bleaching(numbers))
        if self.sources and self.sources.haze and valid is None:
            gains = self.sources.gains(self.levels.of(frames), self.images[0])
            return np.pad(gains[:, None], [(0, 0), (0, len(self.images))])
        gains = common_gain(brightness(values), probes.plate, used)
        found, inliers = probes.fit(values, used, gains, 4)
        # What fills most of a frame takes that fit with it. From the plate's own light, and with
        # only the noise as the scale, what is left of the background can still be found.
        if len(doubtful := np.flatnonzero(inliers < 0.5)):
            other, more = probes.fit(
                values[doubtful], used[doubtful], np.ones_like(gains[doubtful]), 0
            )
            better = more > inliers[doubtful]
            found[doubtful[better]] = other[better]
        return found

    def score(self, frames: NDArray[Any], coefficients: Floats) -> tuple[Bytes, Bytes]:
        """Each pixel's distance from its background, as (T, H, W) z-scores and in levels."""
        count, height, width, _ = frames.shape
        scores, contrast = np.empty((2, count, height, width), np.uint8)
        weights, boosts = self.from_zero(coefficients), boost(coefficients[:, 0])
        weigh_residuals(
            frames.reshape(count, height, -1),
            self.images.reshape(len(self.images), height, -1),
            weights[:, :-1] * boosts[:, None],
            weights[:, -1] * boosts,
            np.float32(1 / self.levels.step) * boosts,
            ceiling(frames),
            self._precision,
            scores,
            contrast,
        )
        return scores, contrast

    def from_zero(self, coefficients: Floats) -> Floats:
        """The coefficients for levels that count from the pixel value 0, and not from black."""
        shifted = coefficients.copy()
        shifted[..., -1] += self.levels.black * (1 / self.levels.step)
        return shifted

    def background(
        self, coefficients: Floats, local: Floats | None = None, within: Box = np.s_[:, :]
    ) -> Floats:
        """One frame's background on the working grid, or `within` a box of it, in pixel values.

        `local` is (rows, columns, 3): the share by which each `BLOCK` of that is brighter besides.
        Under `sources` it is the nodes of the haze.
        """
        step, images = np.float32(self.levels.step), self.images[:, *within]
        background: Floats = np.einsum("k,kyxc->yxc", coefficients[:-1] * step, images)
        background += coefficients[-1] * step
        if local is not None and self.sources and self.sources.haze:
            background += self.sources.haze.draw(step * local)
        elif local is not None and (box := box_around(np.asarray(local.any(axis=2)), 1)):
            part = background[scaled_box(box, BLOCK)]
            gains = local[box][..., : part.shape[2]].copy()
            field = cv2.resize(gains, None, fx=BLOCK, fy=BLOCK)[: len(part), : part.shape[1]]
            part += (np.abs(part) + step * BLACK) * field.reshape(part.shape)
        background += np.float32(self.levels.black)
        return background

    def paint(self, frame: NDArray[Any], coefficients: Floats, where: Mask) -> None:
        """Write a frame's background over some of its pixels."""
        pixels, channels = np.flatnonzero(where), frame.shape[-1]
        images = self.images.reshape(len(self.images), -1, channels).take(pixels, axis=1)
        values = self.levels.values(
            np.einsum("k,kpc->pc", coefficients[:-1], images) + coefficients[-1]
        )
        if frame.dtype.kind != "f":
            values = np.rint(values).clip(0, ceiling(frame))
        frame.reshape(-1, channels)[pixels] = values


class _Probes:
    """A model at a few random pixels, divided by their noise."""

    def __init__(self, images: Floats, noise: Floats, among: Mask | None) -> None:
        generator = np.random.default_rng(0)
        pixels = np.arange(noise.size) if among is None else np.flatnonzero(among)
        self.pixels = np.sort(generator.choice(pixels, min(PROBES, len(pixels)), False))
        self.noise = noise.ravel()[self.pixels]
        probed = images.reshape(len(images), noise.size, -1)[:, self.pixels].astype(np.float64)
        self.plate = brightness(probed[0])
        # (terms, channels, pixels), so that every loop runs along the pixels.
        self.basis = np.concatenate([probed, np.ones_like(probed[:1])]).swapaxes(1, 2).copy()
        self.basis /= self.noise
        # The normal matrix is symmetric, so each pair of terms is kept once.
        j, k = np.triu_indices(len(self.basis))
        self.products = np.einsum("ncp,ncp->pn", self.basis[j], self.basis[k])
        self.pairs = np.empty((len(self.basis),) * 2, np.intp)
        self.pairs[j, k] = self.pairs[k, j] = np.arange(len(j))

    def complete(self, values: Floats, used: Mask, known: Floats) -> Floats:
        """Each frame's coefficients, of which the first are `known`."""
        found = np.pad(known, [(0, 0), (0, len(self.basis) - known.shape[1])])
        free = np.s_[known.shape[1] :]
        basis = self.basis[free]
        for frame, inside, coefficients in zip(values, used, found, strict=True):
            weights = inside.astype(np.float64)
            for _ in range(REWEIGHTINGS):
                residuals = frame.T / self.noise - np.einsum("k,kcp->cp", coefficients, self.basis)
                normal = np.einsum("jcp,kcp->jk", basis * weights, basis) + 1e-3 * np.eye(
                    len(basis)
                )
                step = np.linalg.solve(normal, np.einsum("kcp,cp->k", basis, residuals * weights))
                coefficients[free] += step
                errors = np.mean((residuals - np.einsum("k,kcp->cp", step, basis)) ** 2, axis=0)
                weights = inside / (1 + errors / SIGMAS**2) ** 2
        return found

    def fit(
        self, values: Floats, used: Mask, gains: Floats, widening: float
    ) -> tuple[Floats, Floats]:
        """Each frame's coefficients, from these first gains, and the share of its probes that fit.

        The scale of an outlier is the noise's, or `widening` times the lower quartile's if more.
        """
        (count, pixels, channels), terms = values.shape, len(self.basis)
        found = np.zeros((count, terms))
        found[:, 0] = gains
        targets = (values.swapaxes(1, 2).copy() / self.noise).astype(np.float64)
        basis = self.basis.reshape(terms, -1)
        # The gain is free. So, nearly, is the offset, which a flat scene cannot tell from it.
        prior = np.array([1e-9] + [PRIOR] * (terms - 2) + [1e-3])

        def misfit(coefficients: NDArray[np.float64]) -> tuple[NDArray[np.float64], Floats]:
            residuals = (coefficients @ basis).reshape(targets.shape)
            np.subtract(targets, residuals, out=residuals)
            errors = np.einsum("tcp,tcp->tp", residuals, residuals).astype(np.float32)
            return residuals, np.where(used, errors / np.float32(channels), np.float32(1e12))

        def inliers(errors: Floats) -> Floats:
            return np.asarray(
                (errors < SIGMAS**2).sum(axis=1) / used.sum(axis=1).clip(1), np.float32
            )

        with serial_blas:
            # From the gain alone, a part that varies far would look like an object, and stay one.
            normal = self.products.sum(axis=0)[self.pairs] + np.diag(prior)
            plain = np.linalg.solve(normal, basis @ targets.reshape(count, -1).T).T
            suffices = inliers(misfit(plain)[1]) > NEARLY_ALL
            suffices &= (np.abs(plain[:, 1:-1]) < FARTHEST).all(axis=1)
            found[suffices] = plain[suffices]
            for _ in range(REWEIGHTINGS):
                residuals, errors = misfit(found)
                quartile = np.partition(errors, pixels // 4)[:, pixels // 4, None]
                scaled = errors / np.maximum(SIGMAS**2, widening * quartile)
                weights = ((used & (scaled < 6)) / (1 + scaled) ** 2).astype(
                    np.float64
                )  # Geman–McClure.
                normal = (weights @ self.products)[:, self.pairs] + np.diag(prior)
                residuals *= weights[:, None]
                slope = residuals.reshape(count, -1) @ basis.T - prior * found
                found += np.linalg.solve(normal, slope[..., None])[..., 0]
        return found.astype(np.float32), inliers(errors)


def ceiling(frames: NDArray[Any]) -> np.float32:
    """The value at which frames of this dtype are clipped."""
    return np.float32(
        (np.finfo(np.float32) if frames.dtype.kind == "f" else np.iinfo(frames.dtype)).max
    )


@compiled
def weigh_residuals(
    frames: NDArray[Any],
    images: Floats,
    coefficients: Floats,
    offsets: Floats,
    per_step: Floats,
    ceiling: np.float32,
    precision: Floats,
    scores: Bytes,
    contrast: Bytes,
) -> None:
    """Subtract each frame's background and measure what is left, in one pass.

    The residual of frame t is ``frames[t] * per_step[t] - offsets[t] - coefficients[t] @ images``,
    but not below 0 where the frame is clipped at the `ceiling`.
    With y its mean over the channels and e its mean square, this writes, rounded down and capped
    at 255, ``score = √(precision[0] y² + precision[1] (e − y²))`` and ``contrast = √e``.

    Rows of `frames` and `images` are flat, with their channels interleaved. A row of the model
    is read from memory once and serves all the frames from the cache.
    """
    count, height, width = scores.shape
    length, last = frames.shape[2], len(images) - 1
    row = np.empty(length, np.float32)
    third, cap = np.float32(1 / 3), np.float32(255)
    for y in range(height):
        of_luma, of_colour = precision[0, y], precision[1, y]
        for t in range(count):
            values, offset, plate, gain = frames[t, y], offsets[t], images[0, y], coefficients[t, 0]
            scale = per_step[t]
            for i in range(length):
                row[i] = np.float32(values[i]) * scale - offset - gain * plate[i]
            for k in range(1, last + 1, 2):  # Two at a time, which halves the writes.
                first, second = images[k, y], images[min(k + 1, last), y]
                p, q = coefficients[t, k], coefficients[t, k + 1] if k < last else np.float32(0)
                for i in range(length):
                    row[i] -= p * first[i] + q * second[i]
            for i in range(length):
                clipped = (np.float32(values[i]) >= ceiling) & (row[i] < 0)
                row[i] = np.float32(0) if clipped else row[i]
            row_scores, row_contrast = scores[t, y], contrast[t, y]
            if length == width:
                for x in range(width):
                    size = abs(row[x])
                    row_scores[x] = np.int32(min(size * np.sqrt(of_luma[x]), cap))
                    row_contrast[x] = np.int32(min(size, cap))
            else:
                for x in range(width):
                    r, g, b = row[3 * x], row[3 * x + 1], row[3 * x + 2]
                    mean = (r + g + b) * third
                    luma, energy = mean * mean, (r * r + g * g + b * b) * third
                    weighed = of_luma[x] * luma + of_colour[x] * abs(energy - luma)
                    row_scores[x] = np.int32(min(np.sqrt(weighed), cap))
                    row_contrast[x] = np.int32(min(np.sqrt(energy), cap))
