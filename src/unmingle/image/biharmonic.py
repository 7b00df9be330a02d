"""The fast, local prediction of a pixel: biharmonic interpolation of its neighbours."""

from functools import partial

import numpy as np

from unmingle.image.filters import blur, correlate, median, separable
from unmingle.image.noise_model import Observation
from unmingle.image.posterior import Posterior, Prediction, infer
from unmingle.image.random_valued import RandomValued
from unmingle.image.samples import Floats, Mask

# Four parts of a thin plate (biharmonic) to one of a membrane, which amplifies grain less.
BIHARMONIC = np.float32(0.01) * np.array(
    [
        [0, 0, -4, 0, 0],
        [0, -8, 37, -8, 0],
        [-4, 37, 0, 37, -4],
        [0, -8, 37, -8, 0],
        [0, 0, -4, 0, 0],
    ],
    np.float32,
)
RELAXATION = 0.7  # The damping of a Jacobi step. Above 1, adjacent holes would oscillate.
RELAXATIONS = 6  # Enough for holes of a few pixels.
FILL_SIGMAS = 0.8, 2, 6, 18  # Pixels. Each average reaches holes that the last one did not.
SCALE_SIGMA = 1.5  # Pixels over which the size of the errors is taken to be steady.
MIN_VARIANCE = 1.0  # Levels². Rounding, and a margin for areas that happen to be flat.
MIN_CONFIDENCE = 0.01  # So that a pixel with no trusted neighbours still has a variance.
INDEPENDENT_SHARE = 0.03  # Of a channel's variance, which the other channels never explain.
DENSITY_PER_ROUND = 0.12  # Each such step of density adds a round with a 5 × 5 median.
BIHARMONIC_ROUNDS = 2  # More do not help, since the non-local prediction follows.


def initial_posterior(observed: Observation, uniform: RandomValued) -> Posterior:
    """Fill the missing samples of an (H, W, channels) tile, and find most other impulses."""
    estimate = _fill(observed.levels, observed.missing)
    probability = observed.missing.astype(np.float32)
    # An undetected impulse disturbs the interpolation, so the first rounds use medians.
    density = uniform.density
    medians = [5] * round(density / DENSITY_PER_ROUND) + [3] if density else []
    predictors = [partial(median, side=side) for side in medians]
    predictors += [partial(correlate, kernel=BIHARMONIC)] * (BIHARMONIC_ROUNDS if density else 1)
    for predict in predictors:
        mean = predict(estimate)
        covariance = _covariance(estimate - mean, 1 - probability)
        posterior = infer(observed, Prediction(mean, covariance), uniform)
        estimate, probability = posterior.estimate, posterior.probability
    return posterior


def _fill(observed: Floats, missing: Mask) -> Floats:
    """Inpaint the holes: start at a normalised convolution, then take damped Jacobi steps."""
    if not missing.any():
        return observed
    known = (~missing).astype(np.float32)
    filled, holes = observed.copy(), missing
    for sigma in FILL_SIGMAS:
        weight = blur(known, sigma)
        reached = holes & (weight > 1e-3)
        np.divide(blur(observed * known, sigma), weight, out=filled, where=reached)
        if not (holes := holes & ~reached).any():
            break
    step = np.float32(RELAXATION) * missing
    for _ in range(RELAXATIONS):
        filled += step * (correlate(filled, BIHARMONIC) - filled)
    return filled


def _covariance(errors: Floats, confidence: Floats) -> Floats:
    """For each pixel, the covariance of the trusted errors around it, leaving out its own."""
    channels = errors.shape[2]
    bell = np.exp(-0.5 * np.square(np.arange(-3, 4) / SCALE_SIGMA)).astype(np.float32)

    def around(image: Floats) -> Floats:
        return separable(image, bell) - image

    weight = confidence @ np.full(channels, 1 / channels, np.float32) + MIN_CONFIDENCE
    scale = 1 / around(weight)
    planes = [np.ascontiguousarray(errors[..., c]) for c in range(channels)]
    covariance = np.empty((channels, channels, *weight.shape), np.float32)
    for c in range(channels):
        for d in range(c + 1):
            covariance[c, d] = covariance[d, c] = around(weight * planes[c] * planes[d]) * scale
        covariance[c, c] = covariance[c, c] * (1 + INDEPENDENT_SHARE) + MIN_VARIANCE
    return np.ascontiguousarray(covariance.transpose(2, 3, 0, 1))
