"""A crowd, a flow or a train that goes one way is not the camera's motion."""

import numpy as np
import pytest
from video.scenes import f_measure, film, landscape, masks_of

from unmingle import UnmingleWarning, separate_video

SHAPE = 120, 160
LEFTS = range(0, 96, 4)
EMPTY = np.zeros((len(LEFTS), *SHAPE), bool)


def passing(picture):
    return np.array([picture[: SHAPE[0], left : left + SHAPE[1]] for left in LEFTS])


def specks(lefts):
    rng, field = np.random.default_rng(0), np.zeros((120, 400), bool)
    for top, left in rng.integers(0, (115, 395), (90, 2)):
        field[top : top + 5, left : left + 5] = True
    truth = np.array([field[:, left : left + 160] for left in lefts])
    return film(truth, np.full((*SHAPE, 3), 150), colour=(60, 60, 60)), truth


def test_a_tripod_behind_a_crowd_is_still():
    rng, crowd = np.random.default_rng(0), np.zeros((120, 320), bool)
    for top, left in rng.integers(0, (100, 300), (20, 2)):
        crowd[top : top + 24, left : left + 16] = True
    truth, floor = passing(crowd), 150 + 0.2 * (landscape()[:120, :160] - 110)
    views = np.where(truth[..., None], passing(0.6 * landscape(1)), floor)
    footage = film(EMPTY, views)
    assert separate_video(footage, method="lowrank").plate.shape[:2] == SHAPE
    assert f_measure(masks_of(footage), truth) > 0.8


def test_a_pan_along_stripes_and_under_a_logo_is_followed():
    stripes = landscape(1)[:120, :1] - 110
    views = passing(landscape()) + 0.7 * stripes
    views[:, :25, :45] = landscape(2)[:25, :45]
    assert separate_video(film(EMPTY, views), method="lowrank").plate.shape[1] > 240


@pytest.mark.parametrize("speed", [1, 4])
def test_a_flow_over_a_plain_ground_is_foreground(speed):
    footage, truth = specks(range(0, 60 * speed, speed))
    with pytest.warns(UnmingleWarning, match="over a plain ground .* taken to be fixed"):
        found = masks_of(footage, method="lowrank")
    assert f_measure(found, truth) > 0.85
    np.testing.assert_array_equal(masks_of(footage, method="lowrank", camera="fixed"), found)


def test_a_pan_under_a_plain_sky_is_followed():
    views = passing(landscape())
    views[:, :95] = 200
    assert separate_video(film(EMPTY, views), method="lowrank").plate.shape[1] > 240


@pytest.mark.filterwarnings("ignore:.*most of the picture")
@pytest.mark.parametrize("height", [100, 120])
def test_a_train_that_fills_the_view_is_foreground(height):
    along = np.arange(160) + 12 * np.arange(-15, 55)[:, None] - 160
    truth = ((along >= 0) & (along < 330))[:, None] & (np.arange(120) < height)[:, None]
    train = landscape(1)[:120, along.clip(0, 399)].swapaxes(0, 1)
    views = np.where(truth[..., None], 2 * train - 60, landscape()[:120, :160])
    separation = separate_video(film(truth & False, views), method="lowrank")
    assert separation.plate.shape[:2] == SHAPE
    assert f_measure(np.array([frame.mask for frame in separation]), truth) > 0.9


def test_a_camera_that_looks_away_and_back_is_followed():
    lefts = [0] * 6 + [*range(0, 200, 20), *range(200, 0, -20)] + [0] * 6
    views = np.array([landscape()[:120, left : left + 160] for left in lefts])
    footage = film(np.zeros(views.shape[:3], bool), views)
    assert separate_video(footage, method="lowrank").plate.shape[1] > 340


def test_a_swing_past_its_middle_view_is_no_flow():
    lefts = np.rint(120 + 120 * np.sin(np.arange(48) * np.pi / 12)).astype(int)
    views = np.array([landscape()[:120, left : left + 160] for left in lefts])
    footage = film(np.zeros(views.shape[:3], bool), views)
    assert separate_video(footage, method="lowrank").plate.shape[1] > 340


def test_a_side_that_stays_while_the_rest_moves_is_named():
    views = passing(landscape())
    views[:, -18:] = landscape(2)[:18, :160]
    with pytest.warns(UnmingleWarning, match=r"part of the view .* between 0\.0 s and 0\.9 s"):
        _ = separate_video(film(EMPTY, views), method="lowrank").plate
    _ = separate_video(film(EMPTY, views), method="lowrank", camera="moving").plate


def test_a_shake_over_a_plain_ground_is_no_flow():
    footage, _ = specks(np.random.default_rng(0).integers(0, 16, 24))
    assert masks_of(footage, method="lowrank").mean() < 0.002


def test_a_pan_does_not_decide_for_the_shot_before_it():
    flow, truth = specks(LEFTS)
    footage = np.concatenate([flow, film(EMPTY, passing(landscape()))])
    with pytest.warns(UnmingleWarning, match=r"plain ground between 0\.0 s and 0\.9 s"):
        assert f_measure(masks_of(footage, method="lowrank")[:24], truth) > 0.85


def test_a_full_turn_is_no_train():
    lefts = [0] * 4 + [*range(0, 400, 20)] + [0] * 4
    views = np.array([np.roll(landscape(), -left, 1)[:120, :160] for left in lefts])
    footage = film(np.zeros(views.shape[:3], bool), views)
    assert masks_of(footage, method="lowrank").mean() < 0.01


def test_a_brief_move_between_two_rests_is_no_flow():
    lefts = np.clip(10 * (np.arange(40) - 22), 0, 60)
    views = np.array([landscape()[:120, left : left + 160] for left in lefts])
    footage = film(np.zeros(views.shape[:3], bool), views)
    assert separate_video(footage, method="lowrank").plate.shape[1] > 210
