"""A frame that is unlike all others cannot be predicted from them, and so must not be replaced."""

import numpy as np
import pytest
from table.tables import f_score

from unmingle import decompose, fixed_rank


def perfusion():
    """The first frame is not yet in the steady state, and a bolus passes a few pixels after it."""
    rng, time = np.random.default_rng(0), np.arange(20)
    courses = np.c_[1 - np.exp(-time / 6), np.exp(-time / 0.7), np.sin(time / 3)]
    maps, noise, bolus = (rng.normal(size=(n, 1600, 2)) @ [1, 1j] for n in (3, 20, 1))
    frames = courses @ maps + 0.04 * noise
    frames[1:3, :60] += 0.4 * bolus[:, :60]
    return frames.reshape(20, 40, 40)


@pytest.mark.parametrize("lazy", [False, pytest.param(True, marks=pytest.mark.needs("dask"))])
def test_the_first_frame_of_a_perfusion_series_is_not_extrapolated(lazy):
    frames = perfusion()
    stack = pytest.importorskip("dask.array").from_array(frames) if lazy else frames
    assert np.abs(np.asarray(decompose(stack).low_rank) - frames)[0].max() < 0.2


def test_the_outliers_of_a_narrow_matrix_are_not_excused_by_leverage():
    rng = np.random.default_rng(2)
    low_rank = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 6))
    wrong = rng.random(low_rank.shape) < 0.03
    noise = rng.normal(0, 0.02, wrong.shape)
    errors = wrong * rng.choice([-1, 1], wrong.shape) * rng.uniform(0.3, 3, wrong.shape)
    assert f_score(fixed_rank(low_rank + noise + errors, 3).sparse != 0, wrong) > 0.87
