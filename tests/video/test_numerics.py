"""The fast code against plain versions of it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from unmingle.video.kernels import weigh_residuals
from unmingle.video.levels import Levels
from unmingle.video.regression import RIDGE, Design, regress


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("terms", [1, 3, 4])
def test_the_fused_residual_is_the_plain_one(channels, terms):
    rng = np.random.default_rng(0)
    frames = rng.integers(0, 256, (4, 5, 37, channels), np.uint8)
    images = rng.normal(30, 20, (terms, 5, 37, channels)).astype(np.float32)
    coefficients, offsets = rng.random((4, terms), np.float32), rng.random(4, np.float32)
    precision = 3 * rng.random((2, 5, 37), np.float32)

    residual = frames * 1.5 - offsets[:, None, None, None] - np.tensordot(coefficients, images, 1)
    residual = np.where(frames >= 60, residual.clip(min=0), residual)
    surprise = np.sqrt(precision[0] * residual.mean(-1) ** 2 + precision[1] * residual.var(-1))
    expected = np.minimum([surprise, np.sqrt((residual**2).mean(-1))], 255)

    found = np.empty((2, 4, 5, 37), np.uint8)
    flat = frames.reshape(4, 5, -1), images.reshape(terms, 5, -1)
    weigh_residuals(
        *flat, coefficients, offsets, np.full(4, 1.5, np.float32), np.float32(60), precision, *found
    )
    np.testing.assert_allclose(found + 0.5, expected, atol=0.51)


def test_regression_solves_each_pixels_weighted_least_squares():
    rng = np.random.default_rng(0)
    samples = rng.integers(0, 255, (20, 6, 8, 3), np.uint8)
    courses = np.c_[np.ones(20), rng.normal(size=(20, 2))].astype(np.float32)
    design = Design(0.5 + rng.random(20, np.float32), courses, rng.random((20, 3, 4), np.float32))
    with ThreadPoolExecutor(2) as pool:
        images = regress(list(samples), Levels(0, 2), design, pool).images

    for y, x in np.ndindex(6, 8):
        root = np.sqrt(design.weights[:, y // 2, x // 2, None])
        matrix = np.r_[root * design.gains[:, None] * courses, np.sqrt(RIDGE) * np.eye(3)[1:]]
        target = np.r_[root * samples[:, y, x] / 2, np.zeros((2, 3))]
        np.testing.assert_allclose(images[:, y, x], np.linalg.lstsq(matrix, target)[0], atol=1e-3)
