"""The default method on the troubles of real cameras, in scenes unlike those it was trained on."""

import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from video.scenes import boxes, f_measure, film, landscape, masks_of

from unmingle import separate_video

SHAPE = 96, 128
Y, X = np.mgrid[: SHAPE[0], : SHAPE[1]]
PLACE = landscape(shape=SHAPE) / 2 + 50
GREY = PLACE.mean(axis=2)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def ovals(xs, ys, width, height):
    xs, ys = (np.reshape(centres, (-1, 1, 1)) for centres in (xs, ys))
    return np.hypot((X - xs) / width, (Y - ys) / height) <= 0.5


def visit(count, first, last):
    """Someone who walks through between two frames."""
    return ovals(np.interp(range(count), [first, last], [10, 118], -99, -99), 60, 14, 36)


def recorded(frames, noise, rng):
    return np.rint(rng.normal(frames, noise)).clip(0, 255).astype(np.uint8)


def assert_only_the_visitor_is_found(frames, truth):
    found, present = masks_of(frames), truth.any(axis=(1, 2))
    assert found[~present].any(axis=(1, 2)).mean() <= 0.05
    assert f_measure(found[present], truth[present]) > 0.9


def test_rain_is_background(rng):
    truth, drops = visit(80, 40, 65), np.zeros((80, *SHAPE))
    for t, y, x in rng.integers(drops.shape, size=(400, 3)):
        drops[t, y : y + rng.integers(6, 20), x] = rng.uniform(25, 80)
    frames = np.where(truth, 190, 0.6 * GREY) + gaussian_filter(drops, (0, 1, 0.6))
    assert_only_the_visitor_is_found(recorded(frames, 2.5, rng), truth)


def test_grain_that_rises_at_dusk_is_background(rng):
    truth, grain = (
        visit(100, 10, 35),
        gaussian_filter(rng.normal(size=(100, *SHAPE)), (0, 0.8, 0.8)),
    )
    grain *= np.interp(range(100), [70, 85], [1.5, 11])[:, None, None] / grain.std()
    assert_only_the_visitor_is_found(recorded(np.where(truth, 30, GREY) + grain, 0, rng), truth)


def test_a_clock_in_the_picture_is_background():
    truth = visit(120, 50, 75)
    frames = film(truth, PLACE, colour=(40, 30, 60))
    for t, frame in enumerate(frames):
        minute, second = divmod(1490 + t // 3, 60)
        text = f"09:{minute}:{second:02}"
        cv2.putText(
            frame, text, (30, 18), cv2.FONT_HERSHEY_DUPLEX, 0.45, (250,) * 3, 1, cv2.LINE_AA
        )
    assert_only_the_visitor_is_found(frames, truth)


@pytest.mark.parametrize(
    ("length", "breadth", "floor", "contrast"), [(22, 9, 185, 120), (24, 8, 200, 140)]
)
def test_two_animals_three_pixels_apart_are_two_objects(rng, length, breadth, floor, contrast):
    xs, ys = np.linspace(16, 110, 40), np.linspace(25, 55, 40)
    pair = ovals(xs, ys, length, breadth) | ovals(xs, ys + breadth + 3, length, breadth)
    frames = recorded(floor - contrast * gaussian_filter(1.0 * pair, (0, 0.6, 0.6)), 2, rng)
    assert np.mean([len(frame.objects) == 2 for frame in separate_video(frames)]) >= 0.9


def test_a_ring_keeps_its_hole():
    xs, ys = np.linspace(-10, 140, 30), np.full(30, 48)
    truth = ovals(xs, ys, 44, 44) & ~ovals(xs, ys, 32, 32)
    assert (
        f_measure(masks_of(film(truth, landscape(shape=SHAPE), colour=(150, 30, 40))), truth) > 0.95
    )


@pytest.fixture
def vesicle(rng):
    """The masks of one that passes among cells that bleach, and its path."""
    t = np.arange(100)[:, None, None]
    light, xs, ys = 50.0, np.linspace(10, 118, 100), np.linspace(70, 25, 100)
    for x, y, size, life in rng.uniform([0, 0, 14, 30], [128, 96, 30, 200], (9, 4)):
        light = light + gaussian_filter(600.0 * ovals(x, y, size, size)[0], 1) * np.exp(-t / life)
    vesicle = gaussian_filter(500.0 * ovals(xs, ys, 6, 6), (0, 1.2, 1.2))
    return masks_of((200 + rng.poisson(light + vesicle)).astype(np.uint16)), xs, ys


def test_a_vesicle_is_found_among_cells_that_bleach(vesicle):
    found, xs, ys = vesicle
    assert found[ovals(xs, ys, 2, 2)].mean() >= 0.9


def test_cells_that_bleach_are_background(vesicle):
    found, xs, ys = vesicle
    assert (found & ~ovals(xs, ys, 20, 20)).any(axis=(1, 2)).mean() <= 0.1


def test_faint_cars_in_fog_are_found(rng):
    lanes = [ovals((2.5 * np.arange(60) + 45 * n) % 128, 18 + 20 * n, 12, 8) for n in range(4)]
    truth = np.any(lanes, axis=0)
    assert f_measure(masks_of(recorded(175 + GREY / 6 - 8 * truth, 1.5, rng)), truth) > 0.75


@pytest.mark.parametrize("side", [9, 30])
def test_a_plain_red_box_is_within_a_few_pixels_of_lowrank(side, request):
    truth = boxes(np.linspace(2, 95, 40), top=33, side=side, shape=SHAPE)
    frames = film(truth, landscape(shape=SHAPE), colour=(200, 30, 30))
    default, lowrank = (
        f_measure(masks_of(frames, **x), truth) for x in ({}, {"method": "lowrank"})
    )
    assert min(default, lowrank) > 0.99
    if side == 9:  # The shipped weights get about one pixel wrong in every other frame.
        request.applymarker(pytest.mark.xfail(strict=True, reason="not yet as exact as lowrank"))
    assert default + 0.002 >= lowrank


def test_thin_soft_fish_against_the_light_are_no_shadows(rng):
    opacity = np.zeros((40, *SHAPE), np.float32)
    for t, lane in np.ndindex(40, 4):
        for along in range(0, 30, 2):
            x = (2 * t + 35 * lane - along) % SHAPE[1]
            y = round(14 + 22 * lane + along / 8 * np.sin(t / 2 - along / 6))
            cv2.circle(opacity[t], (x, y), 3 - along // 12, 0.85 - along / 50, -1)
    truth = opacity > 0
    frames = recorded(190 * (1 - gaussian_filter(opacity, (0, 0.8, 0.8))), 2, rng)
    assert f_measure(masks_of(frames), truth) > 0.9


def test_faint_particles_are_found_one_by_one_and_blotchy_grain_is_not(rng):
    places = rng.uniform(0, SHAPE, (40, 2)) + rng.normal(0, 1, (60, 40, 2)).cumsum(axis=0)
    rows, columns = np.moveaxis(places % SHAPE, 2, 0).astype(int)
    points = np.zeros((60, *SHAPE))
    points[np.arange(60)[:, None], rows, columns] = 200
    found = masks_of(recorded(130 - gaussian_filter(points, (0, 1.5, 1.5)), 1, rng))
    assert found[points > 0].mean() > 0.8
    assert found.mean() < 0.1
    grain = gaussian_filter(rng.normal(0, 20, points.shape), (0, 1.7, 1.7))
    assert masks_of(recorded(130 + grain, 1, rng)).any(axis=(1, 2)).mean() <= 0.05
