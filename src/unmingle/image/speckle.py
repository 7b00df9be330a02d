"""Speckle, the grain of radar, ultrasound and laser light, whose long tail passes for impulses.

Its intensity is the local mean times a gamma variable. A picture shows a power of that intensity,
or its logarithm. Counted impulses are believed only if they explain the picture better than such
speckle does without them.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtr, fdtri

from unmingle.image.noise_model import NoiseModel
from unmingle.image.palette import spread_pixels
from unmingle.image.random_valued import RandomValued
from unmingle.image.salt_pepper import HEAVY, FixedValued
from unmingle.image.samples import TOP, Samples

Doubles = NDArray[np.float64]

EXAMINED = 2**13  # Pixels.
RADIUS = 3  # Pixels around a sample from which its local median is taken.
MEDIAN_WORTH = 24  # That median is as exact as the mean of so many samples.
MIN_GRAIN = 0.05  # The first quartile of the distances from it, as a share of it, in speckle.
LOOKS = 1, 2, 5  # Shapes of the gamma distribution: how many pictures were averaged.
WIDTHS = np.geomspace(0.3, 1.3, 9)  # Of speckle, in multiples of what that quartile suggests.
STRAYS = 0.1  # Edges and bright targets stand out of speckle too, up to this share of a count.
MIN_GAIN = 0.25  # Nats that each impulse has to earn, because no form of speckle fits exactly.
DENSE = 0.06  # Beyond this density, random values earn less and less each.

_LOG_RATIOS = np.linspace(-24, 6, 1501)


def discount_speckle(samples: Samples, noise: NoiseModel) -> NoiseModel:
    """The `noise`, without those of its kinds that are only the tail of speckle."""
    fixed_density = noise.pepper.density + noise.salt.density
    if fixed_density > HEAVY:  # The medians may then be impulses themselves.
        return noise
    levels, medians = _with_local_medians(samples)
    low, high = samples.extreme_levels
    grain = (np.abs(levels - medians) / medians.clip(samples.count))[medians > low]
    if not grain.size or np.quantile(grain, 0.25) < MIN_GRAIN:
        return noise

    speckles = np.array(list(_likelihoods(samples, levels, medians)))
    # Black has no speckle, as beside the fan of an ultrasound scan.
    speckles = np.where(medians > low, speckles, 0.5 ** (1 + (levels - low) / samples.count))
    fixed = noise.pepper.density * (levels <= low) + noise.salt.density * (levels >= high)

    def evidence(of_fixed: float, of_uniform: float) -> float:
        """In nats a sample, if these shares of the two counts are real."""
        extreme, uniform = of_fixed * fixed_density, of_uniform * noise.uniform.density
        mixed = (speckles * (1 - extreme) + of_fixed * fixed) * (1 - uniform)
        fit = np.log(mixed + max(uniform, 1e-6) * samples.count / TOP).mean(axis=1).max()
        return float(fit - MIN_GAIN * (extreme + min(uniform, DENSE)))

    neither, only_fixed = evidence(STRAYS, STRAYS), evidence(1, STRAYS)
    if max(evidence(STRAYS, 1), evidence(1, 1)) > max(neither, only_fixed):
        return noise
    if neither > only_fixed:
        noise = replace(noise, pepper=FixedValued(), salt=FixedValued())
    return replace(noise, uniform=RandomValued())


def _with_local_medians(samples: Samples) -> tuple[Doubles, Doubles]:
    """Some samples of every channel, and the median of those around each."""
    height, width, channels = samples.values.shape
    y, x = spread_pixels(height, width, EXAMINED)
    channel = np.arange(len(y)) % channels
    rows, columns = (np.pad(np.arange(side), RADIUS, "reflect") for side in (height, width))
    dy, dx = np.indices((2 * RADIUS + 1,) * 2).reshape(2, -1)
    window = rows[y[:, None] + dy], columns[x[:, None] + dx], channel[:, None]
    around, centre = samples.levels(window).astype(np.float64), len(dy) // 2
    return around[:, centre], np.median(np.delete(around, centre, axis=1), axis=1)


def _likelihoods(samples: Samples, levels: Doubles, medians: Doubles) -> Iterator[Doubles]:
    """The probability of each sample's value, under each form of speckle."""
    low, high = samples.extreme_levels
    # Half a count is added to each, so that black has a logarithm.
    bounds = np.array([levels, levels + samples.count, medians + samples.count / 2]).clip(1e-9)
    for (lower, upper, centre), looks in product((np.log(bounds), bounds), LOOKS):
        degrees = 2 * looks, 2 * looks * MEDIAN_WORTH
        first, middle, third = np.log(fdtri(*degrees, [3 / 8, 1 / 2, 5 / 8]))
        cumulative = fdtr(*degrees, np.exp(_LOG_RATIOS + middle))
        quartile = np.quantile(np.abs(upper - centre)[medians > low], 0.25)
        for width in WIDTHS * quartile / ((third - first) / 2):
            start, end = np.interp(
                [lower - centre, upper - centre], width * _LOG_RATIOS, cumulative
            )
            yield np.where(levels >= high, 1, end) - np.where(levels <= low, 0, start)
