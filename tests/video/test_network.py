"""The trained networks as methods for video."""

import numpy as np
import pytest
from video.scenes import boxes, crossing, f_measure, film, ground, landscape, masks_of

from unmingle import InputError, fit_background, separate_video
from unmingle.video.masks.segmenter import mask_of
from unmingle.video.methods.network import NETWORKS, shipped_weights, unfolded
from unmingle.video.methods.network.features import Features
from unmingle.video.methods.network.runtime import Graph
from unmingle.video.methods.network.unfolded import UnfoldedMethod

TRUTH = crossing(24)


@pytest.mark.parametrize("method", NETWORKS)
@pytest.mark.parametrize("kind", ["colour", "grey", "faint"])
def test_the_shipped_weights_find_an_object_at_any_size_and_depth(method, kind):
    truth = crossing(24, shape=(61, 83))
    faint = np.random.default_rng(0).normal(30_000 + 40 * truth, 5).astype(np.uint16)
    frames = {"colour": film(truth), "grey": film(truth)[..., 0], "faint": faint}[kind]
    assert f_measure(masks_of(frames, method=method), truth) > 0.9


@pytest.mark.parametrize("method", NETWORKS)
def test_nothing_is_found_where_nothing_moves(method):
    assert not masks_of(film(TRUTH & False), method=method).any()
    assert not masks_of(np.zeros((2, 3, 5), np.uint8), method=method).any()


def test_the_network_drops_a_sharp_shadow_and_heeds_the_settings():
    truth, shadow = crossing(24, top=10, side=16), crossing(24, top=26, side=16)
    frames = film(truth, ground() * np.where(shadow, 0.6, 1)[..., None])
    assert masks_of(frames)[shadow].mean() < 0.1
    assert masks_of(frames, keep_shadows=True)[shadow].mean() > 0.9
    assert not masks_of(frames, min_area=600).any()
    assert not masks_of(frames, ignore=[(0, 0, 40, 60)])[..., :40].any()


def test_a_higher_sensitivity_finds_more_of_a_faint_object():
    frames = film(TRUTH, np.full((60, 80, 3), 100), colour=(106, 106, 106), noise=4)
    few, usual, many = (masks_of(frames, sensitivity=each) for each in (0.25, 1, 4))
    assert few[TRUTH].mean() < usual[TRUTH].mean() < many[TRUTH].mean()
    assert many[TRUTH].mean() > few[TRUTH].mean() + 0.2


def test_the_mask_and_the_background_are_the_networks_last_s_and_l(monkeypatch):
    pattern, run = np.random.default_rng(0).choice(np.float32([-6, 4]), (64, 80)), Graph.__call__

    def overwritten(*arguments):
        logits, shadows, gains = run(*arguments)
        gains[:] = np.reshape([0.25, 0, -0.25], (3, 1, 1))
        return np.broadcast_to(pattern, logits.shape), shadows, gains

    monkeypatch.setattr(Graph, "__call__", overwritten)
    monkeypatch.setattr(unfolded, "vacant_blocks", lambda scores: np.zeros(scores.shape, bool))
    for frame in separate_video(film(TRUTH)):
        np.testing.assert_array_equal(frame.mask, pattern[:60] > 0)
        gains = (frame.background / ground()).mean(axis=(0, 1))
        np.testing.assert_allclose(gains, [1.25, 1, 0.75], atol=0.04)


@pytest.mark.parametrize("method", NETWORKS)
def test_the_edge_of_a_window_hardly_shows(method, monkeypatch):
    """The layers reach three frames away, but a window has only one frame of context."""
    frames = film(TRUTH, colour=(150, 140, 90), noise=6)
    whole = masks_of(frames, method=method)
    monkeypatch.setattr(UnfoldedMethod, "window", lambda *_: 5)
    assert f_measure(whole, TRUTH) > 0.9
    assert f_measure(masks_of(frames, method=method), whole) > 0.995


@pytest.mark.parametrize("method", NETWORKS)
def test_the_background_has_a_light_that_only_the_network_saw(method):
    shape, (y, x) = (160, 240), np.mgrid[:160, :240]
    truth, scene = boxes(np.arange(30) * 7, top=70, side=20, shape=shape), landscape(shape=shape)
    planned = fit_background(film(truth, scene))
    lit = scene * (1 + 0.2 * np.exp(-((x - 150) ** 2 + (y - 80) ** 2) / 65**2))[..., None]
    frames = film(truth, np.array([lit if t == 20 else scene for t in range(30)]))
    network, lowrank = (
        next(separate_video(frames, method=name, background=planned).part(range(20, 21)))
        for name in (method, "lowrank")
    )
    for where in x >= 0, truth[20]:  # Behind the object too.
        errors = [np.abs(frame.background - lit)[where].mean() for frame in (network, lowrank)]
        assert errors[0] < 0.75 * errors[1]
    assert f_measure(network.mask, truth[20]) > 0.95


@pytest.mark.parametrize("noise", [2, 12])
def test_a_frames_own_noise_is_measured(noise):
    background, frames = fit_background(film(TRUTH)[..., 0]), film(TRUTH, noise=noise)[..., :1]
    found = Features(background).noise(frames, background.model.coefficients(frames))
    np.testing.assert_allclose(found * background.model.levels.step, noise, rtol=0.25)


@pytest.mark.parametrize("speed", [3, 8])
def test_the_flow_has_the_speed_of_an_object_on_a_plain_ground(speed):
    truth = boxes(np.arange(24) * speed, top=30, side=20, shape=(96, 224))
    frames = film(truth, np.full((96, 224, 3), 60))
    background, shown = fit_background(frames), frames[10:13]
    features, coefficients = Features(background), background.model.coefficients(shown)
    cells = features(shown, coefficients, features.noise(shown, coefficients), features.whole).cells
    flow = cells[:, 4:][1][:, truth[11, ::4, ::4]].mean(axis=1)
    np.testing.assert_allclose(flow, [-speed, 0, speed, 0], atol=0.25 * speed)


def test_weights_are_refused_by_a_method_that_has_none():
    with pytest.raises(InputError, match="not lowrank"):
        separate_video(film(TRUTH), method="lowrank", weights=shipped_weights("corona"))


@pytest.mark.needs("torch")
def test_a_device_that_does_not_exist_is_named():
    with pytest.raises(InputError, match="device 'abacus'"):
        separate_video(film(TRUTH), device="abacus")


def test_the_network_is_not_run_on_the_frames_of_context(monkeypatch):
    counts, run = [], Graph.__call__
    monkeypatch.setattr(Graph, "__call__", lambda *x: counts.append(len(x[1])) or run(*x))
    monkeypatch.setattr(UnfoldedMethod, "window", lambda *_: 6)
    masks_of(film(TRUTH))
    assert counts == [6] * 4


def test_a_large_box_is_split_a_few_frames_at_a_time(monkeypatch):
    frames, sizes, run = film(TRUTH), [], Graph.__call__
    whole = masks_of(frames)
    monkeypatch.setattr(unfolded, "CALL_PIXELS", 40_000)
    monkeypatch.setattr(Graph, "__call__", lambda *x: sizes.append(4 * x[1][:, 0].size) or run(*x))
    assert f_measure(masks_of(frames), whole) > 0.995
    assert 20_000 < max(sizes) <= 40_000


def test_a_hole_stays_only_where_the_network_is_sure_of_it():
    logits = np.full((40, 60), -9, np.float32)
    logits[2:12, :50] = logits[20:38, 10:59] = 5
    logits[5, 5:9] = logits[25:30, 15:20] = logits[30:38, 50] = logits[4:8, :3] = -2
    logits[24:30, 30:36], logits[15, 20] = -6, 1
    expected = logits > 2
    expected[5, 5:9] = expected[25:30, 15:20] = True  # Neither a bay nor the lone weak pixel.
    np.testing.assert_array_equal(mask_of(logits, 0), expected)
