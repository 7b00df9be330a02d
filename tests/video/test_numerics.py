"""The fast code against plain versions of it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import ndimage

from unmingle.video.background.model import weigh_residuals
from unmingle.video.background.regression import RIDGE, Design, regress
from unmingle.video.levels import Levels
from unmingle.video.masks import shadows
from unmingle.video.masks.thresholding import drop_weak_regions, joint_bilateral_mean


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
    scores = np.sqrt(precision[0] * residual.mean(-1) ** 2 + precision[1] * residual.var(-1))
    expected = np.minimum([scores, np.sqrt((residual**2).mean(-1))], 255)

    found = np.empty((2, 4, 5, 37), np.uint8)
    flat = frames.reshape(4, 5, -1), images.reshape(terms, 5, -1)
    weigh_residuals(
        *flat, coefficients, offsets, np.full(4, 1.5, np.float32), np.float32(60), precision, *found
    )
    np.testing.assert_allclose(found + 0.5, expected, atol=0.51)


def test_regression_solves_each_pixels_weighted_least_squares():
    rng = np.random.default_rng(0)
    samples = rng.integers(0, 255, (20, 6, 8, 3), np.uint8)
    basis = np.c_[np.ones(20), rng.normal(size=(20, 2))].astype(np.float32)
    design = Design(0.5 + rng.random(20, np.float32), basis, rng.random((20, 3, 4), np.float32))
    with ThreadPoolExecutor(2) as pool:
        images = regress(list(samples), Levels(0, 2), design, pool).images

    for y, x in np.ndindex(6, 8):
        root = np.sqrt(design.weights[:, y // 2, x // 2, None])
        matrix = np.r_[root * design.gains[:, None] * basis, np.sqrt(RIDGE) * np.eye(3)[1:]]
        target = np.r_[root * samples[:, y, x] / 2, np.zeros((2, 3))]
        np.testing.assert_allclose(images[:, y, x], np.linalg.lstsq(matrix, target)[0], atol=1e-3)


def test_regions_are_dropped_by_their_total_score_and_their_area():
    rng = np.random.default_rng(0)
    mask, scores = rng.random((30, 40)) > 0.6, rng.integers(0, 90, (30, 40), np.uint8)
    labels, count = ndimage.label(mask)
    totals, areas = (ndimage.sum_labels(x, labels, range(count + 1)) for x in (scores, mask))
    expected = mask & ((totals >= 150) & (areas >= 4))[labels]
    flat = mask.astype(np.uint8).ravel()
    drop_weak_regions(flat, labels.ravel(), count + 1, scores.ravel(), 150.0, 4.0)
    np.testing.assert_array_equal(flat.reshape(mask.shape), expected)
    assert 0 < expected.sum() < mask.sum()


@pytest.mark.parametrize("stride", [1, 2])
def test_the_joint_bilateral_mean_is_the_plain_one(stride):
    rng = np.random.default_rng(0)
    support, colours = rng.random((9, 11), np.float32), 3 * rng.random((9, 11, 3), np.float32)
    where = rng.random((9, 11)) > 0.3
    points = np.argwhere(np.ones((9, 11)))
    offsets = np.abs(points[:, None] - points)
    near = ((offsets <= 2 * stride) & (offsets % stride == 0)).all(axis=2)
    pixels = colours.reshape(-1, 3)
    weights = near / (1 + ((pixels[:, None] - pixels) ** 2).mean(axis=2)) ** 2
    expected = (weights @ support.ravel() / weights.sum(axis=1)).reshape(9, 11) * where
    found = joint_bilateral_mean(support, colours, where, 2, stride)
    np.testing.assert_allclose(found, expected, rtol=1e-5)


def test_the_test_of_hue_for_shadows_is_the_plain_one():
    rng = np.random.default_rng(0)
    images = rng.uniform(20, 120, (20, 24, 3, 2)).astype(np.float32)
    weights, noise = np.float32([1, 0.5, 3]), rng.uniform(4, 30, (20, 24)).astype(np.float32)
    behind = images @ weights[:2] + weights[2]
    seen = behind * rng.uniform(0.3, 1.1, (20, 24, 1)) + rng.normal(0, 5, behind.shape)
    frame = (seen / 0.5).repeat(2, axis=0).repeat(2, axis=1)
    box = np.s_[3:18, 2:20]
    near = rng.random((15, 18)) > 0.2

    light, full = seen.mean(axis=2), behind.mean(axis=2)
    ratio = (abs(light) + shadows.BLACK) / (abs(full) + shadows.BLACK)
    kept = ratio[..., None] * (behind - full[..., None])
    allowed = noise + (shadows.TINT * (full - light)) ** 2
    dim = (ratio > shadows.DARKEST) & (ratio < shadows.FAINTEST)
    dim &= ((seen - light[..., None] - kept) ** 2).mean(axis=2) < allowed
    vivid = (kept**2).mean(axis=2) > shadows.VIVID**2 * allowed
    expected = np.select([dim & vivid, dim], [shadows.SHADE, shadows.DIM])[box] * near

    ratios, kinds = np.ones(near.shape, np.float32), np.zeros(near.shape, np.uint8)
    by_rows = images.transpose(0, 2, 3, 1).copy()
    shadows.compare_hue(frame, 0.5, 2, 3, 2, by_rows, weights, noise, near, ratios, kinds)
    np.testing.assert_allclose(ratios, np.where(near, ratio[box], 1), rtol=1e-5)
    np.testing.assert_array_equal(kinds, expected)
    assert set(kinds.flat) == {shadows.OTHER, shadows.DIM, shadows.SHADE}


def test_the_test_of_texture_for_shadows_is_the_plain_one():
    rng = np.random.default_rng(0)
    ratios = rng.uniform(0.6, 0.9, (20, 24)).astype(np.float32)
    texture, steepest = rng.uniform(0, [[[0.012]], [[0.02]]], (2, 23, 26)).astype(np.float32)
    inside = rng.random(ratios.shape) > 0.1
    kinds = rng.choice(np.uint8([shadows.OTHER, shadows.DIM, shadows.SHADE]), ratios.shape) * inside

    slopes = sum((ndimage.sobel(ratios, axis, mode="nearest") / 8 / ratios) ** 2 for axis in (0, 1))
    slopes[:, [0, -1]] = 0
    left_over, limit = ndimage.uniform_filter(slopes, 5, mode="nearest"), steepest[3:, 2:]
    shows = (kinds == shadows.SHADE) & (left_over < limit / 4)
    shows |= left_over < shadows.SHOWING * texture[3:, 2:]
    cross = ndimage.generate_binary_structure(2, 1)
    lit_slopes = np.where(inside, np.inf, slopes)
    beside = ndimage.minimum_filter(lit_slopes, footprint=cross, mode="constant", cval=np.inf)
    smooth = slopes < limit
    expected = np.select(
        [kinds == shadows.OTHER, shows, smooth & (beside < limit), smooth],
        [shadows.OTHER, shadows.SHADE, shadows.FADING, shadows.DIM],
    )

    shadows.compare_texture(ratios, texture, steepest, 3, 2, inside, kinds)
    np.testing.assert_array_equal(kinds, expected)
    assert len(set(kinds.flat)) == 4
