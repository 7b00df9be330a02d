"""The careful prediction: a pixel follows the model of the patches that resemble its own.

Nearby patches, weighted by likeness, give a mean and a covariance. Similar patches vary in few
directions, so the covariance is close to low rank; a ridge mutes the weak directions, which hold
only grain. The prediction is the Gaussian conditional of the centre, given its surroundings.

The loops take their lengths from arrays: over a constant length, Numba unrolls and loses vectors.
"""

from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.image.filters import correlate
from unmingle.image.samples import Floats, Mask
from unmingle.image.smooth import LEAST_VARIANCE, SURFACE
from unmingle.image.verdict import Belief, Prediction

Indices = NDArray[np.intp]

PATCH = 32  # Samples in a patch: one turn of a vector loop. More hardly helps.
RADIUS = 3  # Pixels from a patch's centre that hold so many samples.
REACH = 7  # Pixels to the farthest patch that is compared. Twice as far gains about 0.2 dB.
ALIKE = 4.0  # Levels². Patches that differ by less in mean square are equally good.
RIDGE = 0.2  # Of the group's mean squared difference. Samples far from the centre get more of it,
DOUBT_RIDGE = 0.5  # and this much is added for one that is itself only an estimate.
LEAST_WEIGHT = 0.25  # Of the mean weight. Patches below it cost time and add nothing.


def predict(belief: Belief, chosen: Mask) -> Prediction:
    """Predict the `chosen` pixels, in row order, of a belief of shape (H, W, channels)."""
    channels, border = belief.estimate.shape[2], REACH + RADIUS
    margins = (border, border), (border, border), (0, 0)
    estimate = np.pad(belief.estimate, margins, "reflect")
    pixels, width = np.flatnonzero(np.pad(chosen, border)), estimate.shape[1]

    # Patches are taken relative to the quick prediction, which is what the ridge falls back on.
    dy, dx, channel = layout(channels)
    members = (dy * width + dx) * channels + channel
    base = correlate(estimate, SURFACE).reshape(-1, channels)
    patches = np.zeros((len(base), PATCH), np.float32)
    _cut_patches(estimate.ravel(), base, members, channel, patches)

    closeness = np.zeros(PATCH, np.float32)
    closeness[:-channels] = 1 / (dy**2 + dx**2)[:-channels]
    doubt = np.pad(belief.doubt, margins, "edge").ravel()[channels * pixels[:, None] + members]
    ridges = RIDGE * closeness[:-channels].mean() / closeness[:-channels]
    ridges = ridges + DOUBT_RIDGE * doubt[:, :-channels]

    trust = np.pad(np.square(1 - belief.doubt.sum(axis=2) / channels), border).ravel()
    mean = base[pixels]
    covariance = np.empty((len(pixels), channels, channels), np.float32)
    closeness /= closeness.sum()
    _predict_groups(patches, trust, pixels, *_search(width), closeness, ridges, mean, covariance)
    return Prediction(mean, covariance + LEAST_VARIANCE * np.eye(channels, dtype=np.float32))


@cache
def layout(channels: int) -> Indices:
    """Row, column and channel of a patch's samples, centre last. Beyond 3 × 3, only green."""
    span = range(-RADIUS, RADIUS + 1)
    samples = [
        (dy, dx, channel)
        for dy, dx, channel in product(span, span, range(channels))
        if max(abs(dy), abs(dx)) <= 1 or channel == channels // 2
    ]
    samples.sort(key=lambda sample: sample[0] ** 2 + sample[1] ** 2)
    return np.array(samples[channels:PATCH] + samples[:channels]).T.copy()


def _search(width: int) -> tuple[Indices, Floats]:
    """The steps to the patches that are compared, and weights that favour the nearer."""
    dy, dx = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    squared = dy**2 + dx**2
    searched = (squared > 0) & (squared < (REACH + 0.5) ** 2)
    return (dy * width + dx)[searched], 1 / np.sqrt(2 + squared[searched], dtype=np.float32)


@compiled
def _cut_patches(
    estimate: Floats, base: Floats, members: Indices, channel: Indices, patches: Floats
) -> None:
    pixels, channels = base.shape
    skipped = max(members.max(), -members.min()) // channels + 1
    for pixel in range(skipped, pixels - skipped):
        for k in range(len(members)):
            patches[pixel, k] = estimate[pixel * channels + members[k]] - base[pixel, channel[k]]


@compiled
def _predict_groups(
    patches: Floats,
    trust: Floats,
    pixels: Indices,
    steps: Indices,
    nearness: Floats,
    closeness: Floats,
    ridges: Floats,
    means: Floats,
    covariances: Floats,
) -> None:
    """Add each pixel's correction to `means`, and fill `covariances`."""
    length, around, channels = patches.shape[1], ridges.shape[1], means.shape[1]
    weights = np.empty(len(steps), np.float32)
    own, mean = np.zeros(length, np.float32), np.empty(length, np.float32)
    group = np.empty((len(steps), length), np.float32)
    covariance = np.empty((length, length), np.float32)
    for n, pixel in enumerate(pixels):
        for k in range(around):
            own[k] = patches[pixel, k]
        total, difference = np.float32(1e-30), np.float32(0)
        for m, step in enumerate(steps):
            distance = np.float32(ALIKE)
            for k in range(length):
                distance += closeness[k] * (patches[pixel + step, k] - own[k]) ** 2
            weights[m] = trust[pixel + step] * nearness[m] / (distance * distance)
            total += weights[m]
            difference += weights[m] * distance
        difference = max(difference / total, np.float32(ALIKE))

        # The moments are of differences from the pixel's own patch, which keeps them small.
        size, least, total = 0, np.float32(LEAST_WEIGHT / len(steps)) * total, np.float32(1e-30)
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
            means[n, c] += mean[around + c]
            for d in range(channels):
                covariances[n, c, d] = covariance[around + c, around + d]


@compiled
def _condition_on_zeros(mean: Floats, covariance: Floats, count: int) -> None:
    """Update a Gaussian for the news that its first `count` entries are zero, by elimination."""
    length = len(mean)
    gain = np.empty(length, np.float32)
    for j in range(count):
        surprise, variance = -mean[j], covariance[j, j]
        for k in range(length):
            gain[k] = covariance[j, k] / variance
        for k in range(length):
            mean[k] += gain[k] * surprise
        for i in range(j + 1, length):
            factor = covariance[i, j]
            for k in range(length):
                covariance[i, k] -= factor * gain[k]
