"""The low-rank background of one stretch of video, and how a frame is explained by it."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import serial_blas
from unmingle.video.grid import Floats, brightness
from unmingle.video.kernels import weigh_residuals
from unmingle.video.levels import Levels, boost
from unmingle.video.mask import EVEN, Evidence
from unmingle.video.plate import common_gain
from unmingle.video.regression import Fit
from unmingle.video.shadows import Shadows

THRESHOLD = 3.0  # Residual, in noise scales, at which a pixel is as likely object as not.
# Levels of brightness and of colour added to the measured noise. They stand for what samples
# miss: compression artefacts, reflections, and the faint shade around whatever moves.
NOISE_FLOORS = (5.0, 2.0)
PROBES = 1024  # Pixels from which a frame's few coefficients are found.
REWEIGHTINGS = 5
PRIOR = 30.0  # Pull towards zero, in noise scales squared, on coefficients that probes miss.


class Model:
    """A frame's background is ``coefficients[:-1] @ images + coefficients[-1]``, in levels."""

    def __init__(self, fit: Fit, levels: Levels) -> None:
        self.levels = levels
        self.images = fit.images
        self.variance = variance = (
            fit.variance + np.square(NOISE_FLOORS, dtype=np.float32)[:, None, None]
        )
        self._precision = (EVEN / THRESHOLD) ** 2 / variance
        self.noise: Floats = np.sqrt(variance.sum(axis=0))
        """(H, W): the scale of each pixel's residual, in levels."""
        self._shadows = Shadows(fit)

        terms, height, width, channels = self.images.shape
        generator = np.random.default_rng(0)
        self._probes = np.sort(generator.choice(height * width, min(PROBES, height * width), False))
        self._scale = self.noise.ravel()[self._probes, None]
        probed = self.images.reshape(terms, -1, channels)[:, self._probes].astype(np.float64)
        self._plate = brightness(probed[0])
        self._basis = np.concatenate([probed, np.ones_like(probed[:1])]) / self._scale
        self._products = np.einsum("jpc,kpc->pjk", self._basis, self._basis).reshape(
            len(self._probes), -1
        )

    @property
    def plate(self) -> Floats:
        """The empty scene on the working grid, in pixel values."""
        return self.levels.values(self.images[0])

    def coefficients(self, frames: NDArray[Any]) -> Floats:
        """Fit (T, H, W, channels) frames by iteratively reweighted least squares."""
        count, terms = len(frames), len(self._basis)
        values = self.levels.of(frames.reshape(count, -1, frames.shape[-1])[:, self._probes])
        found = np.zeros((count, terms))
        found[:, 0] = common_gain(brightness(values), self._plate)
        targets = (values / self._scale).reshape(count, -1)
        basis = self._basis.reshape(terms, -1)
        # The gain is free. So, nearly, is the offset, which a flat scene cannot tell from it.
        prior = np.array([1e-9] + [PRIOR] * (terms - 2) + [1e-3])
        with serial_blas:
            for _ in range(REWEIGHTINGS):
                residuals = targets - found @ basis
                errors = brightness(np.square(residuals, dtype=np.float32).reshape(values.shape))
                quartile = np.partition(errors, errors.shape[1] // 4)[:, errors.shape[1] // 4, None]
                errors /= np.maximum(THRESHOLD**2, 4 * quartile)
                weights = ((errors < 6) / (1 + errors) ** 2).astype(np.float64)  # Geman–McClure.
                normal = (weights @ self._products).reshape(count, terms, terms) + np.diag(prior)
                residuals *= weights.repeat(values.shape[2], axis=1)
                slope = residuals @ basis.T - prior * found
                found += np.linalg.solve(normal, slope[..., None])[..., 0]
        return found.astype(np.float32)

    def evidence(self, frames: NDArray[Any], coefficients: Floats) -> list[Evidence]:
        """How far each pixel of each frame is from the background with these coefficients."""
        count, height, width, _ = frames.shape
        surprise, contrast = np.empty((2, count, height, width), np.uint8)
        weights, scale = coefficients.copy(), 1 / self.levels.step
        weights[:, -1] += self.levels.black * scale
        boosts = boost(coefficients[:, 0])
        weigh_residuals(
            frames.reshape(count, height, -1),
            self.images.reshape(len(self.images), height, -1),
            weights[:, :-1] * boosts[:, None],
            weights[:, -1] * boosts,
            np.float32(scale) * boosts,
            ceiling(frames),
            self._precision,
            surprise,
            contrast,
        )
        return [
            Evidence(
                surprise[t], contrast[t], partial(self._shadows.find, frame, scale, weights[t])
            )
            for t, frame in enumerate(frames)
        ]

    def background(self, coefficients: Floats) -> Floats:
        """One frame's background on the working grid, in pixel values."""
        step = np.float32(self.levels.step)
        background: Floats = np.einsum("k,kyxc->yxc", coefficients[:-1] * step, self.images)
        background += coefficients[-1] * step + np.float32(self.levels.black)
        return background


def ceiling(frames: NDArray[Any]) -> np.float32:
    """The value at which frames of this dtype are clipped."""
    return np.float32(
        (np.finfo(np.float32) if frames.dtype.kind == "f" else np.iinfo(frames.dtype)).max
    )
