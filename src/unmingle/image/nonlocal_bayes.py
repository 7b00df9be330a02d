"""The accurate prediction of a pixel: a Gaussian model of similar patches, as in non-local Bayes.

Nearby patches, weighted by similarity, give a mean and a covariance. The covariance is close to low
rank, and a ridge suppresses its weak directions, which hold only grain. The prediction is the
conditional distribution of the patch's centre, given the rest of the patch.

The loops take their lengths from arrays, because Numba does not vectorise a constant-length loop.
"""

from functools import cache
from itertools import product

import numpy as np

from unmingle.cpu import compiled
from unmingle.image import biharmonic
from unmingle.image.posterior import MIN_VARIANCE, Posterior, Prediction
from unmingle.image.samples import Floats, Indices

PATCH_LENGTH = 32  # Samples in a patch, which suits vector instructions. More hardly helps.
PATCH_RADIUS = 3  # Pixels from a patch's centre that hold so many samples.
SEARCH_RADIUS = 7  # Pixels to the farthest patch compared. Twice as far gains about 0.2 dB.
MIN_DISTANCE = 4.0  # Levels². Patches that differ by less in mean square are equally good.
RIDGE = 0.2  # A share of the group's mean squared distance. It grows away from the centre.
IMPULSE_RIDGE = 0.5  # Added to that for a sample that is itself only an estimate.
MIN_WEIGHT = 0.7  # A share of the mean weight. Patches below it cost time and add nothing.


def predict(posterior: Posterior, chosen: Indices) -> Prediction:
    """Predict the pixels of a (channels, H, W) posterior that are at the flat indices `chosen`."""
    channels, border = len(posterior.estimate), SEARCH_RADIUS + PATCH_RADIUS
    margins = (0, 0), (border, border), (border, border)
    estimate = np.pad(posterior.estimate, margins, "reflect")
    _, height, width = estimate.shape
    y, x = np.divmod(chosen, width - 2 * border)
    pixels, search = (y + border) * width + x + border, _search(width)

    # Patches are relative to the biharmonic prediction, so the ridge shrinks towards that.
    dy, dx, channel = layout(channels)
    members = (channel * height + dy) * width + dx
    base = biharmonic.predict(estimate).reshape(channels, -1)
    patches = np.empty((height * width, PATCH_LENGTH), np.float32)
    _cut_patches(estimate.ravel(), base, members, channel, pixels, search[0], patches)

    closeness = np.zeros(PATCH_LENGTH, np.float32)
    closeness[:-channels] = 1 / (dy**2 + dx**2)[:-channels]
    probability = np.pad(posterior.probability, margins, "edge").ravel()
    ridges = RIDGE * closeness[:-channels].mean() / closeness[:-channels]
    ridges = ridges + IMPULSE_RIDGE * probability.take(pixels[:, None] + members[:-channels])

    confidence = np.pad(np.square(1 - posterior.probability.mean(axis=0)), border).ravel()
    mean = base.take(pixels, axis=1)
    covariance = np.empty((channels, channels, len(pixels)), np.float32)
    closeness /= closeness.sum()
    _predict_groups(patches, confidence, pixels, *search, closeness, ridges, mean, covariance)
    covariance[range(channels), range(channels)] += MIN_VARIANCE
    return Prediction(mean, covariance)


@cache
def layout(channels: int) -> Indices:
    """Row, column and channel of a patch's samples, centre last. Beyond 3 × 3, only green."""
    span = range(-PATCH_RADIUS, PATCH_RADIUS + 1)
    samples = [
        (dy, dx, channel)
        for dy, dx, channel in product(span, span, range(channels))
        if max(abs(dy), abs(dx)) <= 1 or channel == channels // 2
    ]
    samples.sort(key=lambda sample: sample[0] ** 2 + sample[1] ** 2)
    return np.array(samples[channels:PATCH_LENGTH] + samples[:channels]).T.copy()


def _search(width: int) -> tuple[Indices, Floats]:
    """The steps to the patches that are compared, and weights that favour the nearer."""
    dy, dx = np.mgrid[-SEARCH_RADIUS : SEARCH_RADIUS + 1, -SEARCH_RADIUS : SEARCH_RADIUS + 1]
    squared = dy**2 + dx**2
    searched = (squared > 0) & (squared < (SEARCH_RADIUS + 0.5) ** 2)
    return (dy * width + dx)[searched], 1 / np.sqrt(2 + squared[searched], dtype=np.float32)


@compiled
def _cut_patches(
    estimate: Floats,
    base: Floats,
    members: Indices,
    channel: Indices,
    pixels: Indices,
    steps: Indices,
    patches: Floats,
) -> None:
    """Fill in the patches of `pixels`, and of those that are `steps` from them."""
    needed = np.zeros(len(patches), np.bool_)
    for pixel in pixels:
        needed[pixel] = True
        for step in steps:
            needed[np.uintp(pixel + step)] = True
    for pixel in np.flatnonzero(needed):
        for k in range(len(members)):  # An unsigned index is spared the test for a negative one.
            own = base[np.uintp(channel[k]), np.uintp(pixel)]
            patches[pixel, k] = estimate[np.uintp(pixel + members[k])] - own


@compiled
def _predict_groups(
    patches: Floats,
    confidence: Floats,
    pixels: Indices,
    steps: Indices,
    nearness: Floats,
    closeness: Floats,
    ridges: Floats,
    means: Floats,
    covariances: Floats,
) -> None:
    """Add each pixel's correction to `means`, and fill `covariances`."""
    length, around, channels = patches.shape[1], ridges.shape[1], len(means)
    weights = np.empty(len(steps), np.float32)
    own, mean = np.zeros(length, np.float32), np.empty(length, np.float32)
    group = np.empty((len(steps), length), np.float32)
    covariance = np.empty((length, length), np.float32)
    for n, pixel in enumerate(pixels):
        for k in range(around):
            own[k] = patches[pixel, k]
        total, difference = np.float32(1e-30), np.float32(0)
        for m, step in enumerate(steps):
            distance = np.float32(MIN_DISTANCE)
            for k in range(length):
                distance += closeness[k] * (patches[pixel + step, k] - own[k]) ** 2
            weights[m] = confidence[pixel + step] * nearness[m] / (distance * distance)
            total += weights[m]
            difference += weights[m] * distance
        difference = max(difference / total, np.float32(MIN_DISTANCE))

        # The moments are of differences from the pixel's own patch, which keeps them small.
        size, least, total = 0, np.float32(MIN_WEIGHT / len(steps)) * total, np.float32(1e-30)
        mean[:] = 0
        for m, step in enumerate(steps):
            if weights[m] > least:
                root = np.sqrt(weights[m])
                for k in range(length):
                    group[size, k] = root * (patches[pixel + step, k] - own[k])
                    mean[k] += root * group[size, k]
                size, total = size + 1, total + weights[m]
        np.dot(group[:size].T, group[:size], covariance)
        for k in range(length):
            mean[k] /= total
        for j in range(length):
            for k in range(length):
                covariance[j, k] = covariance[j, k] / total - mean[j] * mean[k]

        for j in range(around):
            covariance[j, j] += ridges[n, j] * difference
        _condition_on_zeros(mean, covariance, around)
        for c in range(channels):
            means[c, n] += mean[around + c]
            for d in range(channels):
                covariances[c, d, n] = covariance[around + c, around + d]


@compiled
def _condition_on_zeros(mean: Floats, covariance: Floats, count: int) -> None:
    """Condition a Gaussian on its first `count` entries being zero, by Gaussian elimination."""
    length = len(mean)
    gain = np.empty(length, np.float32)
    for j in range(count):
        innovation, variance = -mean[j], covariance[j, j]
        for k in range(length):
            gain[k] = covariance[j, k] / variance
        for k in range(length):
            mean[k] += gain[k] * innovation
        for i in range(j + 1, length):
            factor = covariance[i, j]
            for k in range(length):
                covariance[i, k] -= factor * gain[k]
