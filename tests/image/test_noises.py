"""The default method finds each kind of impulse, and leaves everything else alone."""

import cv2
import numpy as np
import pytest
from image.pictures import page, photograph, random_values, rms, salt_and_pepper

from unmingle import denoise_image


@pytest.mark.parametrize("density", [0.002, 0.1, 0.5, 0.8])
def test_exactly_the_salt_and_pepper_is_replaced(density):
    truth = photograph()
    noisy = salt_and_pepper(truth, density)
    result = denoise_image(noisy)
    assert result.kind == "salt and pepper"
    assert np.array_equal(result.corrupted, noisy != truth)
    assert np.array_equal(result.clean != noisy, noisy != truth)
    assert result.share == np.mean(noisy != truth)
    assert rms(result.clean, truth) < rms(cv2.medianBlur(noisy, 5), truth) / 2


@pytest.mark.parametrize("density", [0.01, 0.2, 0.45])
def test_random_values_are_found_and_counted(density):
    truth = photograph()
    noisy = random_values(truth, density)
    result = denoise_image(noisy)
    assert result.kind == "random values"
    assert result.share == pytest.approx(density, rel=0.2)
    assert result.corrupted[np.abs(noisy - truth.astype(int)) > 40].mean() > 0.98
    assert np.array_equal(result.clean[~result.corrupted], noisy[~result.corrupted])
    assert rms(result.clean, truth) < rms(cv2.medianBlur(noisy, 5), truth)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("noise", [salt_and_pepper, random_values])
def test_colour_is_mended_whether_channels_or_whole_pixels_are_struck(noise, whole):
    truth = photograph(colour=True)
    noisy = noise(truth, 0.2, whole=whole)
    result = denoise_image(noisy)
    assert rms(result.clean, truth) < rms(cv2.medianBlur(noisy, 3), truth) / 2
    assert result.corrupted[noisy == truth].mean() < 0.01


def test_a_mixture_is_named_and_removed():
    truth = photograph()
    result = denoise_image(salt_and_pepper(random_values(truth, 0.1), 0.1))
    assert result.kind == "salt and pepper and random values"
    assert rms(result.clean, truth) < 2


def test_a_handful_of_hot_pixels_in_a_deep_dark_frame():
    truth = np.random.default_rng(0).normal(1000.0 + photograph(), 5).astype(np.uint16)
    noisy = truth.copy()
    noisy[[10, 20, 40, 55, 60], [80, 12, 8, 90, 30]] = 4095, 4095, 3000, 2500, 2200
    result = denoise_image(noisy)
    assert result.kind == "hot pixels"
    assert np.array_equal(result.corrupted, noisy != truth)
    assert np.abs(result.clean - truth.astype(int)).max() < 20


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_saturated_hot_pixels_do_not_hide_faint_ones(dtype):
    truth = np.random.default_rng(0).normal(1000.0 + photograph(), 5).astype(dtype)
    noisy = truth.copy()
    noisy[[10, 20, 40, 55, 60], [80, 12, 8, 90, 30]] = 65535, 65535, 9000, 1800, 1600
    result = denoise_image(noisy)
    assert result.kind == "hot pixels"
    assert np.array_equal(result.corrupted, noisy != truth)
    assert np.abs(result.clean - truth.astype(float)).max() < 20


def test_a_single_pixel_is_not_noise():
    assert denoise_image(np.uint8([[255]])).kind == "none"


def test_grain_under_the_impulses_is_kept():
    grainy = np.random.default_rng(0).normal(photograph(), 8).clip(1, 254).astype(np.uint8)
    noisy = salt_and_pepper(grainy, 0.1)
    assert np.array_equal(denoise_image(noisy).corrupted, noisy != grainy)


def clipped():
    picture = (3.0 * photograph() - 240).clip(0, 255).astype(np.uint8)
    picture[0] = picture[:, :3] = 0
    return picture


CLEAN = {
    "grey": photograph(),
    "colour": photograph(colour=True),
    "clipped": clipped(),
    "text": page(),
    "light text": 255 - page(),
    "flat": np.full((20, 30), 77, np.uint8),
    "black": np.zeros((20, 30, 3), np.float32),
    "grain": np.random.default_rng(0).normal(128, 20, (96, 96)).clip(0, 255).astype(np.uint8),
    "dark grain": np.random.default_rng(0).normal(4, 4, (96, 96)).clip(0).astype(np.uint8),
    "checks": (np.indices((40, 40)).sum(axis=0) % 2 * 255).astype(np.uint8),
}


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_picture_is_untouched(name):
    result = denoise_image(CLEAN[name])
    assert np.array_equal(result.clean, CLEAN[name])
    assert (result.kind, result.share) == ("none", 0)


def test_true_black_and_white_survive_among_salt_and_pepper():
    truth = clipped()
    noisy = salt_and_pepper(truth, 0.1)
    clean = denoise_image(noisy).clean
    kept = (noisy == truth) & np.isin(truth, (0, 255))
    assert np.mean(np.abs(clean - truth.astype(int))[kept] > 16) < 0.01
    assert rms(clean, truth) < rms(cv2.medianBlur(noisy, 3), truth) / 2


def test_strokes_survive_the_pepper_around_them():
    truth = page()
    noisy = salt_and_pepper(truth, 0.04)
    clean = denoise_image(noisy).clean
    assert np.mean(clean[80, 5:155] == 0) > 0.95
    assert np.mean(clean[90:] != 255) < 0.001
    assert rms(clean, truth) < 0.7 * rms(noisy, truth)


def test_impulses_in_a_colour_jpeg_are_mended_better_than_by_a_median():
    truth = photograph(colour=True)
    noisy = salt_and_pepper(truth, 0.2, whole=True)[..., ::-1]
    noisy = cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, 92])[1], 1)
    noisy = noisy[..., ::-1].copy()
    assert rms(denoise_image(noisy).clean, truth) < rms(cv2.medianBlur(noisy, 3), truth)
