"""A frame that is unlike all others cannot be predicted from them, and so must not be replaced."""

import numpy as np
import pytest

from unmingle import decompose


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
