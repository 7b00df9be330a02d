"""The quick prediction: a pixel continues the surface through its neighbours."""

from functools import partial

import numpy as np

from unmingle.image.filters import blur, correlate, median, separable
from unmingle.image.samples import Floats, Mask
from unmingle.image.strays import Strays
from unmingle.image.survey import Observed
from unmingle.image.verdict import Belief, Prediction, judge

# Four parts of a thin plate (biharmonic) to one of a membrane, which amplifies grain less.
SURFACE = np.float32(0.01) * np.array(
    [
        [0, 0, -4, 0, 0],
        [0, -8, 37, -8, 0],
        [-4, 37, 0, 37, -4],
        [0, -8, 37, -8, 0],
        [0, 0, -4, 0, 0],
    ],
    np.float32,
)
RELAXATION = 0.7  # Of a full step towards the surface. Above 1, adjacent holes would oscillate.
RELAXATIONS = 6  # Enough for holes of a few pixels.
FILL_SIGMAS = 0.8, 2, 6, 18  # Pixels. Each average reaches holes that the last one did not.
SCALE_SIGMA = 1.5  # Pixels over which the size of the errors is taken to be steady.
LEAST_VARIANCE = 1.0  # Levels². Rounding, and a margin for areas that happen to be flat.
LEAST_TRUST = 0.01  # So that a pixel with no trusted neighbours still has a variance.
UNRELATED = 0.03  # Share of a channel's variance that is never put down to the other channels.
SHARE_A_ROUND = 0.12  # Each such share of strays takes a round with a wide median to peel away.
SURFACE_ROUNDS = 2  # More do not help: the careful prediction takes over.


def first_belief(observed: Observed, strays: Strays) -> Belief:
    """Fill the lost samples of an (H, W, channels) tile, and find most of the strays."""
    estimate, doubt = _fill(observed.levels, observed.lost), observed.lost.astype(np.float32)
    # An impulse that has not yet been found drags the surface along, but not a median.
    medians = [5] * round(strays.share / SHARE_A_ROUND) + [3] if strays.share else []
    predictors = [partial(median, side=side) for side in medians]
    predictors += [partial(correlate, kernel=SURFACE)] * (SURFACE_ROUNDS if strays.share else 1)
    for predict in predictors:
        mean = predict(estimate)
        belief = judge(observed, Prediction(mean, _covariance(estimate - mean, 1 - doubt)), strays)
        estimate, doubt = belief.estimate, belief.doubt
    return belief


def _fill(observed: Floats, lost: Mask) -> Floats:
    """Start holes at the average of what is known nearby, then relax them to the surface."""
    if not lost.any():
        return observed
    known = (~lost).astype(np.float32)
    filled, holes = observed.copy(), lost
    for sigma in FILL_SIGMAS:
        weight = blur(known, sigma)
        reached = holes & (weight > 1e-3)
        np.divide(blur(observed * known, sigma), weight, out=filled, where=reached)
        if not (holes := holes & ~reached).any():
            break
    step = np.float32(RELAXATION) * lost
    for _ in range(RELAXATIONS):
        filled += step * (correlate(filled, SURFACE) - filled)
    return filled


def _covariance(errors: Floats, trust: Floats) -> Floats:
    """For each pixel, the covariance of the trusted errors around it, leaving out its own."""
    channels = errors.shape[2]
    bell = np.exp(-0.5 * np.square(np.arange(-3, 4) / SCALE_SIGMA)).astype(np.float32)

    def around(image: Floats) -> Floats:
        return separable(image, bell) - image

    weight = trust @ np.full(channels, 1 / channels, np.float32) + LEAST_TRUST
    scale = 1 / around(weight)
    planes = [np.ascontiguousarray(errors[..., c]) for c in range(channels)]
    covariance = np.empty((channels, channels, *weight.shape), np.float32)
    for c in range(channels):
        for d in range(c + 1):
            covariance[c, d] = covariance[d, c] = around(weight * planes[c] * planes[d]) * scale
        covariance[c, c] = covariance[c, c] * (1 + UNRELATED) + LEAST_VARIANCE
    return np.ascontiguousarray(covariance.transpose(2, 3, 0, 1))
