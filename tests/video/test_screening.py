"""The network is run only where something stands out, and that costs the masks nothing."""

import numpy as np
import pytest
from video.scenes import boxes, f_measure, film, ground, masks_of

from unmingle import fit_background
from unmingle.video.methods.network.runtime import Graph
from unmingle.video.methods.network.screening import Screen, boxes_to_run

SHAPE = 250, 410  # Blocks of 16 pixels pad this to 256 × 416.
EMPTY = np.zeros((12, *SHAPE), bool)


@pytest.fixture(scope="module")
def model():
    return fit_background(film(EMPTY)).model


def coverage(model, frames, noise=1.2, sensitivity=1):
    """How many boxes each pixel is in."""
    counts, noise = np.zeros((256, 416), int), np.full(len(frames), noise, np.float32)
    for box in boxes_to_run(Screen(model)(frames, model.coefficients(frames), noise, sensitivity)):
        for side, limit in zip(box, counts.shape, strict=True):
            assert side.start % 16 == side.stop % 16 == 0
            assert 0 <= side.start <= side.stop - 64 <= limit - 64
        counts[box] += 1
    return counts[: SHAPE[0], : SHAPE[1]]


@pytest.mark.parametrize("count", [0, 1, 2, 4, 6, 30])
def test_the_boxes_cover_all_that_stands_out_and_do_not_overlap(model, count):
    for seed in range(6):
        truth, rng = EMPTY[:3].copy(), np.random.default_rng([count, seed])
        for t, y, x, side in rng.integers([0, 0, 0, 3], [3, *SHAPE, 30], (count, 4)):
            truth[t, max(y - side, 0) : y + 1, max(x - side, 0) : x + 1] = True
        counts = coverage(model, film(truth))
        assert counts[truth.any(axis=0)].all()
        assert counts.max() <= 1
        assert counts.mean() <= 0.1 * count


@pytest.mark.parametrize("corner", [np.s_[:3, :3], np.s_[-3:, -3:], np.s_[:3, -3:]])
def test_a_corner_gets_a_whole_box(model, corner):
    truth = EMPTY[:2].copy()
    truth[1, *corner] = True
    assert coverage(model, film(truth))[corner].all()


def test_what_is_worth_a_look_follows_the_noise_and_the_sensitivity(model):
    patch = boxes([200], top=100, side=24, shape=SHAPE)
    level = model.levels.step * patch[..., None]
    plain, faint = (np.float32(ground(*SHAPE) + height * level) for height in (9, 4))
    assert coverage(model, plain)[patch[0]].all()
    assert not coverage(model, plain, noise=12).any()
    assert not coverage(model, faint).any()
    assert coverage(model, faint, sensitivity=2)[patch[0]].all()


def test_the_masks_are_those_of_a_run_on_whole_frames(monkeypatch):
    truth = boxes(20 + np.arange(12) * 7, top=30, side=18, shape=SHAPE)
    truth |= boxes(390 - np.arange(12) * 5, top=235, side=14, shape=SHAPE)
    screened = masks_of(film(truth))
    monkeypatch.setattr(Screen, "__call__", lambda _, x, *__: np.full((len(x), 16, 26), 255, "u1"))
    np.testing.assert_array_equal(screened, masks_of(film(truth)))
    assert f_measure(screened, truth) > 0.98


def test_nothing_is_found_far_from_any_trace_but_an_outline_may_be_filled(monkeypatch):
    truth, run = EMPTY.copy(), Graph.__call__
    truth[5, 40:200, 40:200], truth[7, 200:220, 380:400] = True, True
    outline = truth.copy()
    outline[5, 44:196, 44:196] = False

    def sure_everywhere(*arguments):
        logits, *others = run(*arguments)
        return np.full_like(logits, 5), *others

    monkeypatch.setattr(Graph, "__call__", sure_everywhere)
    found = masks_of(film(outline))
    assert found[truth].all()
    assert not found[:5].any()
    assert not found[7, :, :340].any()
