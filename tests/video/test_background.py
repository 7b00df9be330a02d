"""Backgrounds that are fitted on one recording and applied to others."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from video.scenes import boxes, crossing, f_measure, film, ground, landscape, masks_of, seen_from

from unmingle import (
    Background,
    InputError,
    LiveSeparator,
    UnmingleWarning,
    fit_background,
    separate_video,
)
from unmingle.video import grid

PARKED = boxes([30] * 20)


@pytest.mark.parametrize("working_pixels", [grid.WORKING_PIXELS, 30 * 40])
def test_a_saved_background_finds_what_never_moves_in_another_recording(
    working_pixels, tmp_path, monkeypatch
):
    monkeypatch.setattr(grid, "WORKING_PIXELS", working_pixels)
    fitted = fit_background(film(crossing()))
    fitted.save(tmp_path / "arena")
    np.testing.assert_array_equal(Background.load(tmp_path / "arena").plate, fitted.plate)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).plate, fitted.plate)
    assert np.abs(fitted.plate - ground()).max() < 5
    other = film(PARKED, light=[0.8] * 20)
    found = masks_of(other, background=tmp_path / "arena")
    np.testing.assert_array_equal(found, masks_of(other, background=fitted))
    assert f_measure(found, PARKED) > 0.95
    assert not masks_of(other).any()


def test_a_background_of_format_1_still_opens(method):
    background = Background.load(Path(__file__).with_name("format1") / "background.npz")
    assert np.abs(background.plate - ground(24, 32)).max() < 4
    assert background.residuals is None
    truth = boxes([8] * 4, top=6, shape=(24, 32))
    assert f_measure(masks_of(film(truth), background=background, method=method), truth) > 0.95


def test_a_background_that_was_saved_without_samples_serves_the_network(tmp_path):
    fitted = fit_background(film(crossing()))
    fitted.residuals = None
    fitted.save(tmp_path / "arena")
    assert Background.load(tmp_path / "arena").residuals is None
    assert f_measure(masks_of(film(PARKED), background=tmp_path / "arena"), PARKED) > 0.95


def test_a_saved_background_keeps_the_other_values_that_its_pixels_take(tmp_path):
    flicker = boxes([30 if t % 3 == 0 else None for t in range(24)], side=4)
    fitted = fit_background(film(flicker, ground()[..., :1], colour=220, noise=0)[..., 0])
    fitted.save(tmp_path / "arena")
    for copy in Background.load(tmp_path / "arena"), pickle.loads(pickle.dumps(fitted)):
        values = (
            copy.plate[20:22, 30:32].mean() + copy.model.levels.step * copy.residuals[:, 10, 15, 0]
        )
        np.testing.assert_allclose(
            values, np.where(flicker[:, 20, 30], 220, ground()[20:22, 30:32, 0].mean()), atol=3
        )
        np.testing.assert_array_equal(copy.residuals, fitted.residuals)


@pytest.mark.parametrize("part", [np.s_[:, 1:], np.s_[:1], np.s_[..., :1]])
def test_samples_that_do_not_suit_their_background_are_damage(part, tmp_path):
    fitted = fit_background(film(PARKED))
    fitted.residuals = fitted.residuals[part]
    fitted.save(tmp_path / "bad")
    with pytest.raises(InputError, match="bad: is a damaged background"):
        Background.load(tmp_path / "bad")


def test_only_the_time_range_is_fitted():
    frames = film(boxes([None] * 25 + [30] * 400))
    assert np.abs(fit_background(frames[::-1], start=16).plate - ground()).max() < 4


def test_a_camera_that_was_nudged_between_recordings_is_followed(method):
    truth = boxes([60] * 12, top=50, side=18, shape=(120, 160))
    fitted = fit_background(film(truth & False, seen_from(landscape(), [(20, 20)] * 12)))
    later = film(truth, seen_from(landscape(), [(23, 18)] * 12))
    assert f_measure(masks_of(later, background=fitted, method=method), truth) > 0.9


def test_another_view_is_named_when_it_is_fitted_or_applied():
    views = [seen_from(landscape(seed), [(20, 20)] * 25) for seed in (0, 1)]
    one, other = (film(np.zeros((25, 120, 160), bool), view) for view in views)
    with pytest.raises(InputError, match=r"view changes at 1\.00 s"):
        fit_background(np.concatenate([one, other]))
    with pytest.warns(UnmingleWarning, match="does not seem to show the view"):
        _ = separate_video(np.concatenate([one, other]), background=fit_background(one)).plate
    with pytest.warns(UnmingleWarning, match="does not seem to show the view"):
        list(map(LiveSeparator(background=fit_background(one)), other[:2]))


def test_frames_of_another_kind_are_refused():
    with pytest.raises(InputError, match=r"\(60, 80\), but .* \(60, 80, 3\)"):
        separate_video(film(PARKED)[..., 0], background=fit_background(film(PARKED)))


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 3}, "upgrade"), ({"kind": "x"}, "not a whole"), ({"shape": [9, 9]}, "damaged")],
)
def test_a_file_that_is_not_right_is_named(change, cause, tmp_path):
    fit_background(film(PARKED)).save(tmp_path / "good")
    with zipfile.ZipFile(tmp_path / "good") as good, zipfile.ZipFile(tmp_path / "bad", "w") as bad:
        for name in good.namelist():
            content = good.read(name)
            bad.writestr(
                name, json.dumps(json.loads(content) | change) if "json" in name else content
            )
    with pytest.raises(InputError, match=cause):
        Background.load(tmp_path / "bad")
    (tmp_path / "cut").write_bytes((tmp_path / "good").read_bytes()[:9000])
    with pytest.raises(InputError, match="not a whole background"):
        Background.load(tmp_path / "cut")
