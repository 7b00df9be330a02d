"""Bayesian detection: from a prediction of each pixel to a posterior for its samples."""

from dataclasses import dataclass
from math import gamma, pi
from typing import Self

import numpy as np

from unmingle.cpu import compiled
from unmingle.image.filters import separable
from unmingle.image.noise_model import Observation
from unmingle.image.random_valued import RandomValued
from unmingle.image.samples import TOP, Floats, Indices, Mask, pick

DEGREES = 5  # Of freedom of Student's t. Errors of prediction have heavier tails than normal.
MIN_PRIOR = 0.01  # The least prior of noise on whole pixels, and of noise on single channels.
SCALE_SIGMA = 1.5  # Pixels over which the size of the errors is taken to be steady.
MIN_VARIANCE = 1.0  # Levels². Rounding, and a margin for areas that happen to be flat.
MIN_CONFIDENCE = 0.01  # So that a pixel with no trusted neighbours still has a variance.
INDEPENDENT_SHARE = 0.015  # Of a channel's variance, which the other channels never explain.

_BLOCK = 400  # Pixels that are weighed together, in vector instructions and within the cache.
_BELL = np.exp(-0.5 * np.square(np.arange(-3, 4) / SCALE_SIGMA)).astype(np.float32)
# The density of Student's t at its centre, in 0 to 3 dimensions.
_PEAKS = np.array(
    [gamma((DEGREES + n) / 2) / gamma(DEGREES / 2) / (DEGREES * pi) ** (n / 2) for n in range(4)],
    np.float32,
)


@dataclass(frozen=True)
class Posterior:
    """Arrays of one shape, (channels, ...), with a number for each sample."""

    estimate: Floats
    """The expected clean level."""
    probability: Floats
    """The probability that the sample is an impulse."""
    variance: Floats
    """The posterior variance of the clean level."""

    def __getitem__(self, pixels: Indices) -> "Posterior":
        return Posterior(*(pick(array, pixels) for array in vars(self).values()))

    def averaged_with(self, other: "Posterior") -> "Posterior":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Posterior(*((own + others) / 2 for own, others in pairs))

    def update(self, pixels: Indices, better: "Posterior") -> None:
        for own, new in zip(vars(self).values(), vars(better).values(), strict=True):
            own.reshape(len(own), -1)[:, pixels] = new


@dataclass(frozen=True)
class Prediction:
    """The distribution of some pixels, given only their surroundings."""

    mean: Floats
    """(channels, ...)"""
    covariance: Floats
    """(channels, channels, ...)"""

    @classmethod
    def around(cls, mean: Floats, posterior: Posterior) -> Self:
        """Give a mean the covariance of its errors at the trusted pixels around each pixel."""
        errors, channels = posterior.estimate - mean, len(mean)
        weight = 1 + MIN_CONFIDENCE - posterior.probability.mean(axis=0, keepdims=True)
        scale = 1 / (separable(weight, _BELL) - weight)
        covariance = np.empty((channels, *mean.shape), np.float32)
        for c in range(channels):
            products = weight * errors[c] * errors[: c + 1]
            row = (separable(products, _BELL) - products) * scale
            row[c] = row[c] * (1 + INDEPENDENT_SHARE) + MIN_VARIANCE
            covariance[c, : c + 1], covariance[:c, c] = row, row[:c]
        return cls(mean, covariance)


def infer(observed: Observation, prediction: Prediction, uniform: RandomValued) -> Posterior:
    """Apply Bayes' rule to each pixel.

    Each subset of its channels may be the corrupted one. Under that hypothesis, those samples are
    uniform and the others follow Student's t about the prediction. The clean values of the subset
    are then the conditional mean, given the other channels.
    """
    shape = observed.levels.shape
    channels = shape[0]
    trusted = observed.trusted if uniform.density else ~observed.missing
    density = uniform.density or 0.5  # Without random values only one subset can be, at any odds.
    whole = density * np.clip(uniform.whole, MIN_PRIOR, 1 - MIN_PRIOR)
    moments = np.zeros((3, channels, observed.levels[0].size), np.float32)
    _weigh_subsets(
        (prediction.mean - observed.levels).reshape(channels, -1),
        prediction.covariance.reshape(channels, channels, -1),
        observed.missing.reshape(channels, -1),
        trusted.reshape(channels, -1),
        np.array([whole, (density - whole) / (1 - whole)], np.float32),
        np.array([uniform.darker, uniform.brighter], np.float32) / np.float32(density * TOP),
        moments,
    )
    probability, change, square = moments.reshape(3, *shape)
    return Posterior(observed.levels + change, probability, square - change**2)


@compiled
def _weigh_subsets(
    changes: Floats,
    covariances: Floats,
    missing: Mask,
    trusted: Mask,
    priors: Floats,
    densities: Floats,
    moments: Floats,
) -> None:
    """Fill `moments` with each impulse's probability, and two moments of its correction.

    `priors` are those of an impulse on a whole pixel and on one channel. `densities` are those of
    an impulse's value, below and above the prediction.
    """
    channels, pixels = changes.shape
    zero, one, whole, single = np.float32(0), np.float32(1), priors[0], priors[1]
    darker, brighter = single * densities[0], single * densities[1]
    # Arrays that are unpacked from one are not known to be contiguous, and would not be vectorised.
    struck = np.empty((channels, _BLOCK), np.float32)
    spared, change = np.empty_like(struck), np.empty_like(struck)
    covariance = np.empty((channels, channels, _BLOCK), np.float32)
    weight = np.empty(_BLOCK, np.float32)
    all_struck, distance, total = (
        np.empty_like(weight),
        np.empty_like(weight),
        np.empty_like(weight),
    )
    for start in range(0, pixels, _BLOCK):
        size = min(_BLOCK, pixels - start)
        all_struck[:], total[:] = whole / (one - whole), zero
        for c in range(channels):
            bad, good, predicted = missing[c, start:], trusted[c, start:], changes[c, start:]
            for n in range(size):
                value = brighter if predicted[n] < 0 else darker
                struck[c, n] = one if bad[n] else zero if good[n] else value
                spared[c, n] = zero if bad[n] else one - single
                all_struck[n] *= one if bad[n] else one / single

        for subset in range(1 << channels):
            kept, possible = 0, zero
            weight[:], distance[:] = one, one
            for c in range(channels):
                factor = struck[c] if subset >> c & 1 else spared[c]
                kept += 1 - (subset >> c & 1)
                for n in range(size):
                    weight[n] *= factor[n]
            for n in range(size):
                weight[n] *= _PEAKS[kept] if kept else one + all_struck[n]
                possible += weight[n]
            if not possible:
                continue
            for c in range(channels):
                _copy(changes[c, start:], change[c], size)
                for d in range(c + 1):
                    _copy(covariances[c, d, start:], covariance[c, d], size)
            _condition(subset, size, change, covariance, weight, distance)
            for n in range(size):
                root = np.sqrt(distance[n])
                falloff = distance[n] * distance[n] * root  # The power DEGREES + kept of the root.
                falloff *= (root if kept & 1 else one) * (distance[n] if kept & 2 else one)
                weight[n] /= falloff
                total[n] += weight[n]
            for c in range(channels):
                if subset >> c & 1:
                    probability, first, second = (
                        moments[0, c, start:],
                        moments[1, c, start:],
                        moments[2, c, start:],
                    )
                    shift, variance = change[c], covariance[c, c]
                    for n in range(size):
                        probability[n] += weight[n]
                        first[n] += weight[n] * shift[n]
                        second[n] += weight[n] * (shift[n] * shift[n] + variance[n])
        for moment in range(3):
            for c in range(channels):
                sums = moments[moment, c, start:]
                for n in range(size):
                    sums[n] /= total[n]


@compiled
def _condition(
    subset: int, size: int, change: Floats, covariance: Floats, weight: Floats, distance: Floats
) -> None:
    """Condition on the channels outside `subset` being as observed, using the lower triangle.

    `weight` is divided by their standard deviations, and `distance` gains their squared Mahalanobis
    distance for each degree of freedom.
    """
    channels = len(change)
    for c in range(channels):
        if subset >> c & 1:
            continue
        error, precision = change[c], covariance[c, c]
        for n in range(size):
            precision[n] = np.float32(1) / precision[n]
            weight[n] *= np.sqrt(precision[n])
            distance[n] += error[n] * error[n] * precision[n] * np.float32(1 / DEGREES)
        for d in range(channels):
            if d > c or subset >> d & 1:
                shift, shared = change[d], covariance[max(c, d), min(c, d)]
                for n in range(size):
                    shift[n] -= shared[n] * precision[n] * error[n]
                for e in range(d + 1):
                    if e > c or subset >> e & 1:
                        entry, other = covariance[d, e], covariance[max(c, e), min(c, e)]
                        for n in range(size):
                            entry[n] -= shared[n] * precision[n] * other[n]


@compiled
def _copy(source: Floats, target: Floats, size: int) -> None:
    for n in range(size):  # Numba's assignment of slices is several times slower.
        target[n] = source[n]
