"""Bayesian detection: from a prediction of each pixel to a posterior for its samples."""

from dataclasses import dataclass
from math import gamma, pi

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.image.noise_model import Observation
from unmingle.image.random_valued import RandomValued
from unmingle.image.samples import TOP, Floats, Mask

Doubles = NDArray[np.float64]

DEGREES = 5  # Of freedom of Student's t. Errors of prediction have heavier tails than normal.
MIN_PRIOR = 0.01  # The least prior of noise on whole pixels, and of noise on single channels.

# The density of Student's t at its centre, in 0 to 3 dimensions.
_PEAKS = np.array(
    [gamma((DEGREES + n) / 2) / gamma(DEGREES / 2) / (DEGREES * pi) ** (n / 2) for n in range(4)]
)


@dataclass(frozen=True)
class Prediction:
    """The distribution of some pixels, given only their surroundings."""

    mean: Floats
    """(..., channels)"""
    covariance: Floats
    """(..., channels, channels)"""


@dataclass(frozen=True)
class Posterior:
    """Arrays of one shape, with a number for each sample."""

    estimate: Floats
    """The expected clean level."""
    probability: Floats
    """The probability that the sample is an impulse."""
    variance: Floats
    """The posterior variance of the clean level."""

    def update(self, pixels: Mask, better: "Posterior") -> None:
        self.estimate[pixels] = better.estimate
        self.probability[pixels] = better.probability
        self.variance[pixels] = better.variance


def infer(observed: Observation, prediction: Prediction, uniform: RandomValued) -> Posterior:
    """Apply Bayes' rule to each pixel.

    Each subset of its channels may be the corrupted one. Under that hypothesis, those samples are
    uniform and the others follow Student's t about the prediction. The clean values of the subset
    are then the conditional mean, given the other channels.
    """
    shape = observed.levels.shape
    channels = shape[-1]
    trusted = observed.trusted if uniform.density else ~observed.missing
    moments = np.zeros((3, observed.levels.size // channels, channels), np.float32)
    _weigh_subsets(
        tuple(range(channels)),
        observed.levels.reshape(-1, channels),
        observed.missing.reshape(-1, channels),
        trusted.reshape(-1, channels),
        prediction.mean.reshape(-1, channels),
        prediction.covariance.reshape(-1, channels, channels),
        _priors(uniform, channels),
        np.array([uniform.darker, uniform.brighter]) / ((uniform.density or 1) * TOP),
        moments,
    )
    probability, change, square = moments.reshape(3, *shape)
    return Posterior(observed.levels + change, probability, square - change**2)


def _priors(uniform: RandomValued, channels: int) -> Doubles:
    """At [n, k], the probability that a given k of n channels hold impulses, and no others."""
    whole = uniform.density * np.clip(uniform.whole, MIN_PRIOR, 1 - MIN_PRIOR)
    single = (uniform.density - whole) / (1 - whole)
    n, k = np.ogrid[: channels + 1, : channels + 1]
    return np.asarray((1 - whole) * single**k * (1 - single) ** (n - k).clip(0) + whole * (k == n))


@compiled
def _weigh_subsets(
    each_channel: tuple[int, ...],
    levels: Floats,
    missing: Mask,
    trusted: Mask,
    means: Floats,
    covariances: Floats,
    priors: Doubles,
    densities: Doubles,
    moments: Floats,
) -> None:
    """Fill `moments` with each impulse's probability, and two moments of its correction."""
    pixels, channels = len(levels), len(each_channel)  # A tuple's length is known when compiling.
    mean, covariance = np.empty(channels), np.empty((channels, channels))
    sums = np.empty((3, channels))
    for pixel in range(pixels):
        bad, good, remaining, total = 0, 0, channels, 0.0
        for c in range(channels):
            bad |= missing[pixel, c] << c
            good |= trusted[pixel, c] << c
            remaining -= missing[pixel, c]
            sums[0, c] = sums[1, c] = sums[2, c] = 0
        for subset in range(1 << channels):
            if subset & bad != bad or subset & good:
                continue
            for c in range(channels):
                mean[c] = means[pixel, c]
                for d in range(channels):
                    covariance[c, d] = covariances[pixel, c, d]
            kept, distance, volume, weight = 0, 0.0, 1.0, 1.0
            for c in range(channels):
                if not subset >> c & 1:
                    error, precision = levels[pixel, c] - mean[c], 1 / covariance[c, c]
                    kept, distance = kept + 1, distance + error**2 * precision
                    volume *= covariance[c, c]
                    for d in range(channels):
                        if d > c or subset >> d & 1:
                            gain = covariance[d, c] * precision
                            mean[d] += gain * error
                            for e in range(channels):
                                covariance[d, e] -= gain * covariance[c, e]
                elif not missing[pixel, c]:
                    weight *= densities[int(levels[pixel, c] > means[pixel, c])]
            falloff = np.sqrt(1 + distance / DEGREES) ** (DEGREES + kept)
            prior = priors[remaining, remaining - kept]
            weight *= prior * _PEAKS[kept] / (np.sqrt(volume) * falloff)
            total += weight
            for c in range(channels):
                if subset >> c & 1:
                    change = mean[c] - levels[pixel, c]
                    sums[0, c] += weight
                    sums[1, c] += weight * change
                    sums[2, c] += weight * (change**2 + covariance[c, c])
        for c in range(channels):
            for moment in range(3):
                moments[moment, pixel, c] = sums[moment, c] / total
