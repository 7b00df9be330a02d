import cv2
import numpy as np
import pytest

from unmingle.synthetic import Street


@pytest.fixture(scope="module")
def noiseless():
    return list(Street(frame_count=5, noise=0))


def test_a_seed_gives_one_film():
    first, again, other = (next(iter(Street(width=160, seed=seed))).image for seed in (1, 1, 2))
    assert first.shape == (90, 160, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_away_from_objects_and_their_shadows_a_frame_is_its_background(noiseless):
    for shot in noiseless:
        away = cv2.dilate(shot.truth, np.ones((21, 21))) == 0
        assert away.mean() > 0.75
        assert np.array_equal(shot.image[away], shot.background[away])


def test_labelled_objects_are_visible_and_shadows_are_labelled_background(noiseless):
    for shot in noiseless:
        change = shot.image.astype(int) - shot.background
        assert np.mean(np.abs(change).max(axis=2)[shot.truth == 1] > 5) > 0.9
        assert np.sum(change.max(axis=2)[shot.truth == 0] < -15) > 300


def test_the_light_changes(noiseless):
    brightness = [shot.background.mean() for shot in noiseless]
    assert 0.78 < min(brightness) / max(brightness) < 0.9


def test_noise_has_the_stated_size_and_differs_between_frames(noiseless):
    first, second, *_ = (
        (noisy.image.astype(float) - clean.image).ravel()
        for noisy, clean in zip(Street(frame_count=5, noise=4), noiseless, strict=True)
    )
    assert first.std() == pytest.approx(4, rel=0.03)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.02
