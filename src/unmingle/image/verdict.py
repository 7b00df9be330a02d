"""From a prediction of each pixel to a belief about which of its samples are impulses."""

from dataclasses import dataclass
from math import gamma, pi

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.image.samples import TOP, Floats, Mask
from unmingle.image.strays import Strays
from unmingle.image.survey import Observed

Doubles = NDArray[np.float64]

TAILS = 5  # Degrees of freedom of the errors of prediction, which have heavier tails than normal.
OTHER_WAY = 0.01  # The least belief kept in noise on whole pixels, and in noise on single channels.

# The density of Student's t at its centre, in 0 to 3 dimensions.
_PEAKS = np.array(
    [gamma((TAILS + n) / 2) / gamma(TAILS / 2) / (TAILS * pi) ** (n / 2) for n in range(4)]
)


@dataclass(frozen=True)
class Prediction:
    """What some pixels should be, judged by their surroundings alone."""

    mean: Floats
    """(..., channels)"""
    covariance: Floats
    """(..., channels, channels)"""


@dataclass(frozen=True)
class Belief:
    """Arrays of one shape, with a number for each sample."""

    estimate: Floats
    """The expected clean level."""
    doubt: Floats
    """The probability that the sample is an impulse."""
    risk: Floats
    """The expected squared error of the estimate."""

    def revise(self, pixels: Mask, better: "Belief") -> None:
        self.estimate[pixels] = better.estimate
        self.doubt[pixels] = better.doubt
        self.risk[pixels] = better.risk


def judge(observed: Observed, prediction: Prediction, strays: Strays) -> Belief:
    """Apply Bayes' rule to each pixel.

    Any subset of its channels may be the corrupted one. That subset's samples are then uniform,
    the others follow Student's t about the prediction, and given those the subset has a new mean.
    """
    shape = observed.levels.shape
    channels = shape[-1]
    trusted = observed.sure if strays.share else ~observed.lost
    moments = np.zeros((3, observed.levels.size // channels, channels), np.float32)
    _weigh_subsets(
        tuple(range(channels)),
        observed.levels.reshape(-1, channels),
        observed.lost.reshape(-1, channels),
        trusted.reshape(-1, channels),
        prediction.mean.reshape(-1, channels),
        prediction.covariance.reshape(-1, channels, channels),
        _priors(strays, channels),
        np.array([strays.darker, strays.brighter]) / ((strays.share or 1) * TOP),
        moments,
    )
    doubt, change, square = moments.reshape(3, *shape)
    return Belief(observed.levels + change, doubt, square - change**2)


def _priors(strays: Strays, channels: int) -> Doubles:
    """At [n, k], the probability that a given k of n channels hold strays, and no others do."""
    whole = strays.share * np.clip(strays.whole, OTHER_WAY, 1 - OTHER_WAY)
    single = (strays.share - whole) / (1 - whole)
    n, k = np.ogrid[: channels + 1, : channels + 1]
    return np.asarray((1 - whole) * single**k * (1 - single) ** (n - k).clip(0) + whole * (k == n))


@compiled
def _weigh_subsets(
    each_channel: tuple[int, ...],
    levels: Floats,
    lost: Mask,
    trusted: Mask,
    means: Floats,
    covariances: Floats,
    priors: Doubles,
    densities: Doubles,
    moments: Floats,
) -> None:
    """Fill `moments` with each sample's doubt, and the mean and mean square of its correction."""
    pixels, channels = len(levels), len(each_channel)  # A tuple's length is known when compiling.
    mean, covariance = np.empty(channels), np.empty((channels, channels))
    sums = np.empty((3, channels))
    for pixel in range(pixels):
        bad, good, remaining, total = 0, 0, channels, 0.0
        for c in range(channels):
            bad |= lost[pixel, c] << c
            good |= trusted[pixel, c] << c
            remaining -= lost[pixel, c]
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
                elif not lost[pixel, c]:
                    weight *= densities[int(levels[pixel, c] > means[pixel, c])]
            falloff = np.sqrt(1 + distance / TAILS) ** (TAILS + kept)
            weight *= (
                priors[remaining, remaining - kept] * _PEAKS[kept] / (np.sqrt(volume) * falloff)
            )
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
