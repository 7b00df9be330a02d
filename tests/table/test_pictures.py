"""Video that is flattened into a matrix is still a stack of frames."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from table.tables import f_score, rms

from unmingle import decompose
from unmingle.containers import open_container
from unmingle.table.pictures import is_stack


def road(noise=2.0):
    """Frames in which one lane is busy and the trees sway, and where the cars are."""
    rng = np.random.default_rng(0)
    scene = 120 + 200 * gaussian_filter(rng.normal(size=(24, 32)), 2)
    t, y, x = np.ogrid[:60, :24, :32]
    cars = (abs(y - 15) < 3) & ((x + 3 * t) % 16 < 4)
    noises = noise * np.where(y < 6, 2, 1) * rng.normal(size=cars.shape)
    return (scene + noises + cars * rng.uniform(20, 90, cars.shape)).round(), cars


@pytest.mark.parametrize("columns", [False, True])
def test_flattened_frames_are_split_as_their_stack_is(columns):
    frames, cars = road()
    X = frames.reshape(60, -1)
    sparse = (decompose(X.T).sparse.T if columns else decompose(X).sparse).reshape(frames.shape)
    assert f_score(sparse != 0, cars) > 0.95
    np.testing.assert_allclose(sparse, decompose(frames).sparse, atol=1e-6)


@pytest.mark.needs("dask")
def test_pictures_are_recognised_in_any_layout():
    import dask.array as da

    colour = road()[0][..., None] * [1.0, 0.7, 0.9]
    for frames in colour, np.moveaxis(colour, -1, 1), colour[..., 0].swapaxes(1, 2):
        X = frames.reshape(60, -1)
        assert all(is_stack(open_container(x)) for x in (X, X.T, da.from_array(X)))


def test_seasons_spectra_and_the_bands_of_an_image_are_not_frames():
    rng = np.random.default_rng(0)
    hours = np.arange(24 * 40)[:, None]
    weekly = 50 + np.where(hours // 24 % 7 < 5, 20, 8) * np.sin(2 * np.pi * hours / 24)
    spectrum = 50 + 200 * gaussian_filter(rng.normal(size=(960, 1)), 5)
    bands = road()[0][0].reshape(-1, 1) * np.geomspace(1, 10, 20)
    weather = 280 - 4 * np.cos(2 * np.pi * hours / 24) + hours / 20
    for X in weekly, weather, spectrum, bands:
        assert not is_stack(open_container(X + rng.normal(size=(len(X), 20))))


def test_compressed_video_has_the_noise_of_its_rounding():
    """Most pixels repeat exactly, and the others change by a level or so."""
    frames, cars = road(noise=0)
    flicker = np.random.default_rng(1).choice([-1, 0, 1], frames.shape, p=[0.05, 0.9, 0.05])
    parts = decompose(frames + flicker)
    assert parts.rank == 1
    assert f_score(parts.sparse != 0, cars) > 0.99
    assert rms((parts.low_rank - frames)[~cars]) < 0.1
