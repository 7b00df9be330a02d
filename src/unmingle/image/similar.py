"""The careful prediction: a pixel follows the model of the patches that resemble its own.

Nearby patches, weighted by likeness, give a mean and a covariance. Similar patches vary in few
directions, so the covariance is close to low rank; a ridge mutes the weak directions, which hold
only grain. The prediction is the Gaussian conditional of the centre, given its surroundings.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from unmingle.cpu import compiled
from unmingle.image.filters import correlate
from unmingle.image.samples import Floats, Mask
from unmingle.image.smooth import LEAST_VARIANCE, SURFACE
from unmingle.image.verdict import Belief, Prediction

Indices = NDArray[np.intp]

PATCH = 32  # Samples in a patch. One step of a vector loop; more hardly helps.
REACH = 7  # Pixels to the farthest patch that is compared. Twice as far gains 0.2 dB.
ALIKE = 4.0  # Levels². Patches that differ by less in mean square are equally good.
RIDGE = 0.2  # Of the group's mean squared difference, for a sample at distance 1 from the centre.
DOUBT_RIDGE = 0.5  # The same, added for a sample that is itself only an estimate.
LEAST_WEIGHT = 0.25  # Of the mean weight. Patches below it cost time and add nothing.

_RADIUS = 3


def predict(belief: Belief, chosen: Mask) -> Prediction:
    """Predict the `chosen` pixels, in row order, of a belief of shape (H, W, channels)."""
    channels, border = belief.estimate.shape[2], REACH + _RADIUS
    pad = (border, border), (border, border), (0, 0)
    estimate, doubt = np.pad(belief.estimate, pad, "reflect"), np.pad(belief.doubt, pad, "edge")
    width = estimate.shape[1]
    dy, dx, channel = _layout(channels)
    squared = (dy**2 + dx**2).astype(np.float32)
    closeness = np.divide(1, squared, out=np.zeros(PATCH, np.float32), where=squared > 0)
    members = (dy * width + dx) * channels + channel

    # Patches are taken relative to the quick prediction, which is what the ridge falls back on.
    base = correlate(estimate, SURFACE)
    patches = np.zeros((estimate[..., 0].size, PATCH), np.float32)
    _cut_patches(estimate.ravel(), base.reshape(-1, channels), members, channel, patches)

    trust = np.square(1 - belief.doubt.mean(axis=2))
    sy, sx = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1].reshape(2, -1)
    searched = (sy**2 + sx**2 > 0) & (sy**2 + sx**2 <= REACH**2 + REACH)
    pixels = np.flatnonzero(np.pad(chosen, border))
    mean = base.reshape(-1, channels)[pixels]
    covariance = np.empty((len(pixels), channels, channels), np.float32)
    _predict_groups(
        patches,
        np.pad(trust, border).ravel(),
        doubt.ravel(),
        pixels,
        (sy * width + sx)[searched],
        (1 / np.sqrt(2 + sy**2 + sx**2))[searched].astype(np.float32),
        members,
        closeness / closeness.sum(),
        np.array(
            [RIDGE * closeness.sum() / PATCH * 1.0 * squared, DOUBT_RIDGE + 0 * squared], np.float32
        ),
        mean,
        covariance,
    )
    return Prediction(mean, covariance + LEAST_VARIANCE * np.eye(channels, dtype=np.float32))


@cache
def _layout(channels: int) -> Indices:
    """Row, column and channel of a patch's samples, centre last. Beyond 3 × 3, only green."""
    span = range(-_RADIUS, _RADIUS + 1)
    samples = [
        (dy, dx, c)
        for dy in span
        for dx in span
        for c in range(channels)
        if max(abs(dy), abs(dx)) <= 1 or c == channels // 2
    ]
    samples.sort(key=lambda sample: sample[0] ** 2 + sample[1] ** 2)
    return np.array(samples[channels:PATCH] + samples[:channels]).T.copy()


@compiled
def _cut_patches(
    estimate: Floats, base: Floats, members: Indices, channel: Indices, patches: Floats
) -> None:
    pixels, channels = base.shape
    skipped = np.abs(members).max() // channels + 1
    for pixel in range(skipped, pixels - skipped):
        for k in range(PATCH):
            patches[pixel, k] = estimate[pixel * channels + members[k]] - base[pixel, channel[k]]


@compiled
def _predict_groups(
    patches: Floats,
    trust: Floats,
    doubt: Floats,
    pixels: Indices,
    searched: Indices,
    nearness: Floats,
    members: Indices,
    closeness: Floats,
    ridges: Floats,
    means: Floats,
    covariances: Floats,
) -> None:
    channels, length = means.shape[1], patches.shape[1]
    around = length - channels
    weights = np.empty(len(searched), np.float32)
    group = np.empty((len(searched), length), np.float32)
    covariance = np.empty((length, length), np.float32)
    own, mean, pivot = (
        np.empty(length, np.float32),
        np.empty(length, np.float32),
        np.empty(length, np.float32),
    )
    for n, pixel in enumerate(pixels):
        for k in range(length):
            own[k] = patches[pixel, k] * (k < around)
            mean[k] = 0

        total, difference = np.float32(1e-30), np.float32(0)
        for m, step in enumerate(searched):
            distance = np.float32(ALIKE)
            for k in range(length):
                distance += closeness[k] * (patches[pixel + step, k] - own[k]) ** 2
            weights[m] = trust[pixel + step] * nearness[m] / (distance * distance)
            total += weights[m]
            difference += weights[m] * distance
        difference = max(difference / total, np.float32(ALIKE))

        size, least, total = 0, np.float32(LEAST_WEIGHT / len(searched)) * total, np.float32(1e-30)
        for m, step in enumerate(searched):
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

        # Conditioning on one sample after another is Gaussian elimination.
        for j in range(around):
            ridge = ridges[0, j] + ridges[1, j] * doubt[pixel * channels + members[j]]
            precision = 1 / (covariance[j, j] + ridge * difference)
            surprise = -mean[j]
            for k in range(length):
                pivot[k] = covariance[j, k] * precision
            for k in range(length):
                mean[k] += pivot[k] * surprise
            for i in range(j + 1, length):
                factor = covariance[i, j]
                for k in range(length):
                    covariance[i, k] -= factor * pivot[k]
        for c in range(channels):
            means[n, c] += mean[around + c]
            for d in range(channels):
                covariances[n, c, d] = covariance[around + c, around + d]
