from itertools import product

import numpy as np
import pytest
from scipy.ndimage import median_filter

from unmingle.audio.cues import has_opposed_source, lengthened, running_median, shortened
from unmingle.audio.inexact_alm import GROWTH, STEPS, inexact_alm
from unmingle.audio.nmf import accompaniment
from unmingle.audio.pitch import viterbi
from unmingle.audio.spectrogram import Spectrogram
from unmingle.audio.support import phrases
from unmingle.audio.wiener import DIFFUSE, wiener
from unmingle.solvers import subspace_iteration
from unmingle.solvers.admm import ADMM
from unmingle.solvers.problem import Problem


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("rate", "count"), [(8000, 2001), (44_100, 12_345), (16_000, 1)])
def test_the_transform_inverts(random, rate, count):
    samples = random.normal(size=(count, 2)).astype(np.float32)
    spectrogram = Spectrogram(samples, rate)
    np.testing.assert_allclose(spectrogram.invert(spectrogram.values), samples, atol=1e-5)


@pytest.mark.parametrize("rate", [4000, 11_025, 44_100])
def test_a_low_tone_comes_back_from_the_long_window_in_the_same_frames(rate):
    t = np.arange(rate + 17) / rate
    mix = Spectrogram((np.sin(3000 * t) * np.hanning(len(t)))[:, None].astype(np.float32), rate)
    long = lengthened(mix, mix.values)
    back = shortened(long, long.values).values
    np.testing.assert_allclose(back[..., :100], mix.values[..., :100], atol=1e-2)


@pytest.mark.parametrize(("axis", "size"), [(0, (7, 1)), (1, (1, 9))])
def test_the_running_median_is_scipys(random, axis, size):
    array = random.random((20, 30), np.float32)
    assert np.array_equal(running_median(array, max(size), axis), median_filter(array, size))


def test_a_doubtful_passage_is_voice_only_next_to_a_likely_one():
    odds = np.repeat(np.float32([-3, -9, 9, -3, -9, 0]), 100)
    assert phrases(odds)[50::100].round().tolist() == [0, 0, 1, 1, 0, 1]


@pytest.mark.parametrize(("gain", "expected"), [(1, False), (0, False), (-0.8, True)])
def test_only_a_source_in_opposite_phase_is_opposed(random, gain, expected):
    source, centre = random.normal(size=(2, 8000, 1))
    samples = (source * [1, gain] + 0.5 * centre * (gain != 0)).astype(np.float32)
    assert has_opposed_source(Spectrogram(samples, 8000)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_path_is_the_best_of_all_paths(seed):
    salience = np.random.default_rng(seed).random((5, 5), np.float32)

    def worth(path):
        return salience[range(5), path].sum() - np.minimum(0.15 * abs(np.diff(path)), 0.4).sum()

    assert tuple(viterbi(salience, 0.15, 0.4)) == max(product(range(5), repeat=5), key=worth)


@pytest.mark.parametrize("nonnegative", [False, True])
def test_pursuit_finds_planted_outliers(random, nonnegative):
    outliers = 3.0 * (random.random((200, 80)) < 0.04)
    matrix = random.random((200, 2)) @ random.random((2, 80)) + outliers
    found = inexact_alm(matrix.astype(np.float32), nonnegative=nonnegative)
    assert np.linalg.norm(found - outliers) < 0.02 * np.linalg.norm(outliers)


def test_the_fused_pursuit_gives_the_iterates_of_the_solver(random, monkeypatch):
    for name in ("OVERSAMPLING", "MIN_OVERSAMPLING"):  # The solver then computes the whole SVD.
        monkeypatch.setattr(subspace_iteration, name, 30)
    matrix = random.random((90, 2)) @ random.random((2, 30)) + random.random((90, 30)) ** 8
    solver = ADMM(Problem.check(matrix), 90**-0.5, 0, 1e-7)
    for _ in range(STEPS):
        solver.advance(GROWTH ** (1 / STEPS))
    np.testing.assert_allclose(inexact_alm(matrix), solver.solution().sparse, atol=1e-8)


def test_the_accompaniment_is_filled_in_under_the_voice(random):
    music = (random.random((300, 3)) @ random.random((3, 100))).astype(np.float32)
    sung = random.random(music.shape) < 0.2
    found = accompaniment(music + 5 * sung.astype(np.float32), (~sung).astype(np.float32), 8, 30)
    assert np.linalg.norm((found - music)[sung]) < 0.25 * np.linalg.norm(music[sung])


def test_the_spatial_filter_is_the_multichannel_wiener_filter(random):
    band = (random.normal(size=(3, 20, 1)) + 1j * random.normal(size=(3, 20, 1))).astype("c8")
    voice, music = random.random((2, 20, 1), np.float32)
    x, share = band[..., 0], (voice / (voice + music)).T

    def covariance(part):
        return part @ part.conj().T / np.linalg.norm(part) ** 2 + DIFFUSE * np.eye(3)

    v = voice[..., None] * covariance(share * x)
    m = music[..., None] * covariance((1 - share) * x)
    expected = v @ np.linalg.solve(v + m, x.T[..., None])
    np.testing.assert_allclose(wiener(band, voice, music), expected.swapaxes(0, 1), atol=1e-4)
