"""What fades over a whole shot is background, and what comes, goes or creeps is not."""

import numpy as np
import pytest

from unmingle import separate_video
from unmingle.video.background.drift import follows_drift
from unmingle.video.background.model import Model
from unmingle.video.background.regression import Fit
from unmingle.video.levels import Levels

T = np.arange(60)[:, None, None]
Y, X = np.mgrid[:48, :64]
CELL = np.hypot(X - 30, Y - 24) < 9


def follows(values):
    noisy = np.random.default_rng(0).normal(40 + values, 1.5).astype(np.float32)
    return follows_drift(noisy[..., None], np.ones(len(values), np.float32))


@pytest.mark.parametrize("course", [np.exp(-T / 9), np.exp(-T / 40), T / 60], ids=range(3))
def test_a_part_that_fades_or_brightens_drifts(course):
    found = follows(120 * course * CELL)
    assert found[:, CELL].mean() > 0.98
    assert not found[:, :, :12].any()


def test_what_passes_over_a_drifting_part_does_not_drift():
    passing = (np.abs(X - 3 * (T - 20)) < 3) & (np.abs(Y - 24) < 3)
    found = follows(120 * np.exp(-T / 20) * CELL + 50 * passing)
    assert not found[passing].any()
    assert found[:20, CELL].mean() > 0.95


@pytest.mark.parametrize(
    "values",
    [
        (T < 12) * CELL,
        (T >= 9) * CELL,
        (T >= 30) * CELL,
        (T >= 50) * CELL,
        np.hypot(X - 15 - T / 2, Y - 24) < 9,
        np.exp(-((X - 15 - T / 2) ** 2 + (Y - 24) ** 2) / 18),
    ],
    ids=["leaves", "arrives early", "arrives", "arrives late", "creeps", "creeps out of focus"],
)
def test_an_object_does_not_drift(values):
    assert follows(80.0 * values)[values > 0.3].mean() < 0.02


@pytest.mark.parametrize("opacity", [(T - 30) / 25, 1 - T / 16], ids=["in", "out"])
def test_what_fades_for_part_of_a_shot_does_not_drift(opacity):
    values = opacity.clip(0, 1) * CELL
    assert follows(80.0 * values)[values > 0.3].mean() < 0.02


@pytest.mark.parametrize(("deviations", "followed"), [(3, 3), (6, 0)])
def test_a_frame_follows_a_part_only_as_far_as_the_samples_went(deviations, followed):
    plate = np.random.default_rng(0).normal(60, 8, CELL.shape)
    images = np.array([plate, 25 * CELL], np.float32)[..., None]
    model = Model(Fit(images, np.ones((2, *CELL.shape), np.float32)), Levels(0, 1))
    frame = images[0] + deviations * images[1]
    assert model.coefficients(frame[None])[0, 1] == pytest.approx(followed, abs=0.2)


def test_the_background_follows_cells_that_bleach_at_their_own_rates():
    cells = [(np.hypot(X - x, Y - y) < 7, life) for x, y, life in [(12, 12, 12), (45, 30, 150)]]
    light = 50 + sum(900 * cell * np.exp(-T / life) for cell, life in cells)
    frames = np.random.default_rng(0).poisson(light).astype(np.uint16)
    backgrounds = np.array([x.background for x in separate_video(frames, method="lowrank")])
    assert np.abs((backgrounds - light)[:, cells[0][0]].mean(axis=1)).max() < 45
