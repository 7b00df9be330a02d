"""The compiled loops equal their plain mathematics."""

from itertools import product

import numpy as np
from image.pictures import photograph
from scipy.ndimage import correlate
from scipy.stats import multivariate_t

from unmingle.image import biharmonic, kriging, nonlocal_bayes, posterior, repeats
from unmingle.image.noise_model import Observation
from unmingle.image.random_valued import RandomValued


def test_the_posterior_is_bayes_rule_over_subsets_of_channels():
    share, whole = 0.2, 0.25
    mean, levels = np.array([100.0, 90, 80]), np.array([112.0, 125, 86])
    covariance = np.array([[90.0, 60, 40], [60, 80, 50], [40, 50, 70]])
    single = share * (1 - whole) / (1 - share * whole)
    weights, estimates, subsets = [], [], list(product([False, True], repeat=3))
    for bad in map(np.array, subsets):
        good = ~bad
        prior = (1 - share * whole) * np.where(bad, single, 1 - single).prod()
        weight, estimate = (prior + share * whole * bad.all()) / 255.0 ** bad.sum(), mean
        if good.any():
            block = covariance[good][:, good]
            weight *= multivariate_t(mean[good], block, df=posterior.DEGREES).pdf(levels[good])
            estimate = mean + covariance[:, good] @ np.linalg.solve(block, (levels - mean)[good])
        weights.append(weight)
        estimates.append(estimate)

    none = np.zeros((3, 1), bool)
    found = posterior.infer(
        Observation(np.float32(levels[:, None]), none, none, np.float32(none)),
        posterior.Prediction(np.float32(mean[:, None]), np.float32(covariance[..., None])),
        RandomValued(share, share, whole),
    )
    assert np.allclose(found.probability.T, np.average(subsets, 0, weights), atol=1e-5)
    assert np.allclose(found.estimate.T, np.average(estimates, 0, weights), atol=1e-3)


def test_the_prediction_is_a_ridge_regression_on_similar_patches():
    image = photograph(31, 31, colour=True).astype(np.float32)
    planes, centre = image.transpose(2, 0, 1).copy(), np.array([15 * 31 + 15])
    found = nonlocal_bayes.predict(posterior.Posterior(planes, 0 * planes, 0 * planes), centre)

    base = correlate(image, biharmonic.BIHARMONIC[..., None])
    dy, dx, channel = nonlocal_bayes.layout(3)
    squared = (dy**2 + dx**2)[:-3]
    steps = np.array(
        list(
            product(
                range(-nonlocal_bayes.SEARCH_RADIUS, nonlocal_bayes.SEARCH_RADIUS + 1), repeat=2
            )
        )
    )
    radii = np.square(steps).sum(axis=1)
    searched = (radii > 0) & (radii < (nonlocal_bayes.SEARCH_RADIUS + 0.5) ** 2)
    own, *others = (
        image[y + dy, x + dx, channel] - base[y, x, channel]
        for y, x in 15 + np.vstack([[0, 0], steps[searched]])
    )
    others = np.array(others, float)
    distances = nonlocal_bayes.MIN_DISTANCE + np.average(
        (others - own)[:, :-3] ** 2, 1, 1 / squared
    )
    weights = 1 / np.sqrt(2 + radii[searched]) / distances**2
    ridge = (
        nonlocal_bayes.RIDGE * np.average(distances, 0, weights) * squared * np.mean(1 / squared)
    )
    weights *= weights > nonlocal_bayes.MIN_WEIGHT * weights.mean()
    mean, covariance = np.average(others, 0, weights), np.cov(others.T, aweights=weights, bias=True)
    slopes = np.linalg.solve(covariance[:-3, :-3] + np.diag(ridge), covariance[:-3, -3:])
    left = covariance[-3:, -3:] - covariance[-3:, :-3] @ slopes
    assert np.allclose(
        found.mean.T, base[15, 15] + mean[-3:] + (own - mean)[:-3] @ slopes, atol=1e-3
    )
    assert np.allclose(found.covariance.T, left + posterior.MIN_VARIANCE * np.eye(3), atol=1e-3)


def test_kriging_is_a_ridge_regression_on_opposite_neighbours():
    image = photograph(6, 6).astype(np.float32)  # One cell, so that every window is the same.
    confidence = np.random.default_rng(0).random((6, 6), np.float32)
    base = correlate(image, biharmonic.BIHARMONIC, mode="mirror")
    padded = np.pad(image, 3, "reflect")
    terms = np.array(
        [
            (padded[3 + y :, 3 + x :][:6, :6] + padded[3 - y :, 3 - x :][:6, :6] - 2 * base).ravel()
            for y, x in kriging.OFFSETS
        ],
        float,
    )
    weighted, errors = terms * confidence.ravel(), ((image - base) * confidence).ravel()
    ridge = kriging.RIDGE * np.square(kriging.OFFSETS).sum(axis=1) * (errors @ errors + 1)
    normal = weighted @ weighted.T + np.diag(ridge / (1 + kriging.WIDE_WEIGHT))
    expected = base.ravel() + np.linalg.solve(normal, weighted @ errors) @ terms
    assert np.allclose(kriging.predict(image[None], confidence).ravel(), expected, atol=1e-2)


def test_hashed_contexts_count_equal_rectangles():
    tones = (np.random.default_rng(0).random((24, 24)) < 0.15).astype(np.uint8)
    places = np.argwhere(np.ones((20, 20))).astype(np.int32) + 2
    values = tones[tuple(places.T)]
    hashes = repeats._integral_hash(tones.astype(np.float32))
    found = repeats._count(*hashes, places, values, np.ones(400, np.int32), 150, (1, 0, 2, 1))

    contexts = np.array([np.delete(tones[y - 1 : y + 1, x - 2 : x + 2], 6) for y, x in places])
    same = (contexts[:150, None] == contexts).all(axis=2)
    assert np.array_equal(found[0], same.sum(axis=1) - 1)
    assert np.array_equal(found[1], (same & (values[:150, None] == values)).sum(axis=1) - 1)
