"""Objects with floor between them stay apart, and one object stays one."""

import numpy as np
import pytest
from scipy import ndimage
from video.scenes import boxes, f_measure, film, masks_of

from unmingle import separate_video
from unmingle.video import grid
from unmingle.video.filters import close_octagon
from unmingle.video.masks import parting

SHAPE = 240, 320
Y, X = np.mgrid[: SHAPE[0], : SHAPE[1]]


def pair(gap, angle, count=10):
    """Two ellipses side by side, which cross the picture."""
    masks = []
    for t in range(count):
        x, y = X - 40.3 - 26.1 * t, Y - 60.2 - 12.3 * t
        along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
        masks.append((along / 16) ** 2 + ((np.abs(across) - 7 - gap / 2) / 7) ** 2 <= 1)
    return np.array(masks)


def filmed(cover, contrast=130, noise=2):
    frames = 190 - contrast * ndimage.gaussian_filter(cover * 1.0, (0, 0.7, 0.7))
    frames += np.random.default_rng(0).normal(0, noise, frames.shape)
    return np.rint(frames).astype(np.uint8)


def counts(frames):
    return [len(frame.objects) for frame in separate_video(frames, method="lowrank")]


@pytest.mark.parametrize("working_pixels", [grid.WORKING_PIXELS, 120 * 160])
@pytest.mark.parametrize(("gap", "angle"), [(2, 0), (2.5, 0.8), (5, 0.3), (8, 1.5)])
def test_two_animals_with_floor_between_are_two_objects(gap, angle, working_pixels, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", working_pixels)
    frames = filmed(pair(gap, angle))
    assert all(ndimage.label(frame < 125, np.ones((3, 3)))[1] == 2 for frame in frames)
    assert counts(frames) == [2] * 10


def test_faint_animals_in_noise_are_parted_and_the_floor_is_not_in_the_mask():
    truth = pair(7, 0.4)
    frames = filmed(truth, contrast=60, noise=5)
    assert counts(frames) == [2] * 10
    assert f_measure(masks_of(frames, method="lowrank"), truth) > 0.93


@pytest.mark.parametrize("working_pixels", [grid.WORKING_PIXELS, 120 * 160])
def test_an_animal_with_paler_stripes_is_one_object(working_pixels, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", working_pixels)
    assert counts(filmed(pair(-8, 0.3) * np.where(X % 10 < 3, 0.65, 1))) == [1] * 10


def test_a_hole_in_an_object_is_filled():
    truth = boxes(np.arange(10) * 28, top=100, side=30, shape=SHAPE)
    holed = truth & ~boxes(np.arange(10) * 28 + 12, top=112, side=5, shape=SHAPE)
    assert masks_of(filmed(holed), method="lowrank")[truth].all()


def test_a_lone_bright_pixel_is_no_object():
    frames, rng = film(boxes([None] * 40)), np.random.default_rng(0)
    frames[np.arange(40), rng.integers(60, size=40), rng.integers(80, size=40)] = 255
    assert not masks_of(frames, method="lowrank").any()


@pytest.mark.parametrize("size", [9, 19])
def test_the_octagon_closes_as_a_plain_one_does(size):
    mask = np.pad(np.random.default_rng(0).random((70, 80)) < 1 / size**2 * 3, 2 * size)
    y, x = np.abs(np.mgrid[:size, :size] - size // 2)
    octagon = y + x <= 2 * (size // 2) - round(size / 4)
    np.testing.assert_array_equal(close_octagon(mask, size), ndimage.binary_closing(mask, octagon))


def test_a_piece_is_whole_unless_it_is_ragged_and_lies_among_traces():
    labels = np.zeros((30, 150), np.uint16)
    for piece in range(1, 6):
        labels[10:20, 30 * piece - 20 : 30 * piece - 10] = piece
    labels[10:17, [43, 44, 45, 73, 74, 75]] = 0  # The second and third are notched.
    labels[13:, 120:] = labels[:, 133:] = 0  # The fifth is tiny.
    contrast = np.where(labels > 0, 100, 0).astype(np.uint8)
    contrast[:, 60:][labels[:, 60:] == 0] = 20  # There are traces from the third on.
    found = parting.whole_pieces(labels, 6, np.flatnonzero(labels), contrast, contrast, 22)
    assert found.tolist() == [False, True, True, False, True, False]
