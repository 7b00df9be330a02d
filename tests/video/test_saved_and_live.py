"""Still objects before a saved background, ignored regions of a stream, and degenerate sizes."""

import numpy as np
from video.scenes import boxes, crossing, f_measure, film, masks_of

from unmingle import LiveSeparator, fit_background


def test_a_still_object_without_noise_is_no_defect_before_a_saved_background(method):
    saved, parked = fit_background(film(crossing())), boxes([30] * 6, side=20)
    frames = film(parked & False)
    frames[parked] = 255, 0, 0
    live = LiveSeparator(method=method, background=saved)
    assert f_measure(np.array(list(map(live, frames))), parked) > 0.95
    assert f_measure(masks_of(frames, method=method, background=saved), parked) > 0.95


def test_a_stream_raises_no_alarm_over_what_it_ignores(method):
    frames = film(boxes([None] * 50))
    frames[35:, :, :60] = np.random.default_rng(0).integers(256, size=frames[35:, :, :60].shape)
    live = LiveSeparator(method=method, ignore=[(0, 0, 64, 60)], wait=True)
    assert np.mean(list(map(live, frames))) < 0.01  # A warning would fail the test too.


def test_a_grey_clip_of_one_row_is_separated(method):
    frames = np.random.default_rng(0).normal(100, 2, (30, 1, 60)).astype(np.uint8)
    assert not masks_of(frames, method=method).any()
