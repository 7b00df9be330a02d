"""A crowd that goes one way is not the camera's motion."""

import numpy as np
from video.scenes import f_measure, film, landscape, masks_of

from unmingle import separate_video

SHAPE = 120, 160
LEFTS = range(0, 96, 4)
EMPTY = np.zeros((len(LEFTS), *SHAPE), bool)


def passing(picture):
    return np.array([picture[: SHAPE[0], left : left + SHAPE[1]] for left in LEFTS])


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
