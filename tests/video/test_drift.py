"""What fades over a whole shot is background, and what comes, goes or creeps is not."""

import numpy as np
import pytest

from unmingle import separate_video
from unmingle.video.background.drift import follows_drift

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


def test_the_background_follows_cells_that_bleach_at_their_own_rates():
    cells = [(np.hypot(X - x, Y - y) < 7, life) for x, y, life in [(12, 12, 12), (45, 30, 150)]]
    light = 50 + sum(900 * cell * np.exp(-T / life) for cell, life in cells)
    frames = np.random.default_rng(0).poisson(light).astype(np.uint16)
    backgrounds = np.array([x.background for x in separate_video(frames, method="lowrank")])
    assert np.abs((backgrounds - light)[:, cells[0][0]].mean(axis=1)).max() < 45
