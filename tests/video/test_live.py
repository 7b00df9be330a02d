import time

import numpy as np
import pytest
from video.scenes import boxes, crossing, f_measure, film, landscape, seen_from

from unmingle import InputError, LiveSeparator, UnmingleWarning, fit_background
from unmingle.video import live


def masks_of(frames, **options):
    return np.array(list(map(LiveSeparator(**options), frames)))


@pytest.mark.parametrize("method", ["refrpca-net", "corona", "lowrank"])
def test_an_object_is_found_from_its_first_frame_and_stays_found_while_it_rests(method):
    truth = boxes([None] * 12 + list(range(0, 40, 2)) + [40] * 100)
    assert f_measure(masks_of(film(truth), method=method), truth) > 0.98


def test_the_ghost_of_what_was_there_at_first_goes(method):
    truth = boxes([10] * 20 + list(range(10, 66, 4)) + [None] * 40)
    assert not masks_of(film(truth), method=method)[50:].any()


def test_the_caller_may_reuse_its_array(method):
    frames, separator = film(crossing()), LiveSeparator(method=method)
    buffer = np.empty_like(frames[0])
    for frame, expected in zip(frames, masks_of(frames, method=method), strict=True):
        buffer[...] = frame
        np.testing.assert_array_equal(separator(buffer), expected)


def test_it_starts_afresh_after_a_cut(method):
    truth = boxes([None] * 55 + list(range(10, 130, 8)), top=50, side=18, shape=(120, 160))
    views = [seen_from(landscape(seed), [(20, 20)] * count) for seed, count in ((0, 44), (1, 26))]
    found = masks_of(film(truth, np.concatenate(views)), method=method)
    assert f_measure(found[50:], truth[50:]) > 0.97


def test_old_samples_are_forgotten(monkeypatch):
    monkeypatch.setattr(live, "SAMPLES", 10)
    monkeypatch.setattr(live, "CHUNK", 20)
    monkeypatch.setattr(live, "LONGEST_WAIT", 10)
    found = masks_of(film(boxes([None] * 20 + [30] * 60)))
    assert found[25].any()
    assert not found[-1].any()


def test_a_saved_background_serves_from_the_first_frame(method):
    truth = boxes([30] * 5)
    found = masks_of(film(truth), background=fit_background(film(crossing())), method=method)
    assert f_measure(found, truth) > 0.98


def test_without_waiting_the_fit_catches_up():
    empty, busy = film(boxes([None, 30]))
    separator = LiveSeparator(wait=False, ignore=[(0, 0, 36, 60)])
    for _ in range(3000):
        for _ in range(4):
            separator(empty)
        if (mask := separator(busy)).any():
            break
        time.sleep(0.02)
    assert mask[22:30, 36:41].all()
    assert not mask[:, :36].any()


@pytest.mark.parametrize("method", ["pcp", "refrpca"])
def test_a_solver_cannot_run_live(method):
    with pytest.raises(InputError, match=f"{method} needs many frames at once"):
        LiveSeparator(method=method)


def test_a_frame_of_another_kind_is_refused():
    separator, frames = LiveSeparator(), film(crossing())
    separator(frames[0])
    with pytest.raises(InputError, match="the first was uint8"):
        separator(frames[1] / 255)
    with pytest.raises(InputError, match="a frame must be"):
        separator(frames)


def test_a_pan_that_floods_the_mask_is_named(method):
    views = seen_from(landscape(), [(20 + 1.5 * t, 20) for t in range(56)])
    with pytest.warns(UnmingleWarning, match="camera may be moving"):
        masks_of(film(np.zeros((56, 120, 160), bool), views), method=method)
