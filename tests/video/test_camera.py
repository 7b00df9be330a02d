"""Cameras that shake, are knocked, cut or move."""

from itertools import accumulate

import numpy as np
import pytest
from video.scenes import boxes, f_measure, film, landscape, masks_of, seen_from

from unmingle import UnmingleWarning, separate_video
from unmingle.video import grid, plan

SHAPE = 120, 160
STILL = np.full((60, 2), 20.0)
TRUTH = boxes(np.linspace(10, 130, 60), top=50, side=18, shape=SHAPE)
SHAKING = STILL + np.random.default_rng(0).uniform(-2, 2, (60, 2))


@pytest.mark.parametrize(
    ("method", "working_pixels"),
    [
        ("refrpca-net", grid.WORKING_PIXELS),
        ("refrpca-net", 60 * 80),
        ("lowrank", grid.WORKING_PIXELS),
        ("lowrank", 60 * 80),
        ("pcp", grid.WORKING_PIXELS),
    ],
)
def test_shaking_edges_are_background_and_the_object_is_found(method, working_pixels, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", working_pixels)
    views = seen_from(landscape(), SHAKING)
    frames = list(separate_video(film(TRUTH, views), method=method))
    assert f_measure(np.array([frame.mask for frame in frames]), TRUTH) > 0.9
    assert not any(frame.cut for frame in frames)
    backgrounds = np.array([frame.background for frame in frames])
    assert np.abs(backgrounds - views)[:, 4:-4, 4:-4].mean() < 3


def test_the_border_that_a_shake_uncovers_is_no_object():
    corners = STILL[:24] + np.random.default_rng(0).uniform(-4, 4, (24, 2))
    views = seen_from(landscape(), corners)
    frames = list(separate_video(film(TRUTH[:24] & False, views), method="lowrank"))
    assert not any(frame.mask.any() for frame in frames)
    assert not all(frame.valid.all() for frame in frames)
    assert np.abs([frame.background for frame in frames] - views).max() < 40


def test_the_transforms_of_a_shaking_camera_add_up_to_its_position(method, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", 60 * 80)
    frames = separate_video(film(TRUTH, seen_from(landscape(), SHAKING)), method=method)
    poses = accumulate((frame.transform for frame in frames), np.matmul)
    centres = np.array([pose @ (80, 60, 1) for pose in poses])
    assert np.abs(centres[:, :2] / centres[:, 2:] - (80, 60) - (SHAKING - SHAKING[0])).max() < 0.3


@pytest.mark.parametrize(
    ("corners", "seed", "shift"), [(STILL, 1, 0), (STILL, 0, 14), (SHAKING, 1, 0)]
)
def test_a_cut_or_a_knock_begins_a_new_background(corners, seed, shift):
    truth = np.concatenate([TRUTH] * 4)[:237]
    before = seen_from(landscape(), np.tile(corners, (3, 1))[:143])
    after = seen_from(landscape(seed), np.tile(corners, (2, 1))[:94] + shift)
    frames = list(separate_video(film(truth, np.concatenate([before, after]))))
    assert [frame.index for frame in frames if frame.cut] == [143]
    assert f_measure(np.array([frame.mask for frame in frames]), truth) > 0.93


@pytest.mark.parametrize("cuts", [[52], [60], [66], [30, 85]])
def test_cuts_are_found_once_wherever_the_stretches_meet(cuts, monkeypatch):
    monkeypatch.setattr(plan, "CHUNK", 60)
    monkeypatch.setattr(plan, "FADE", 10)
    truth = np.concatenate([TRUTH] * 2)
    scenes = np.concatenate([seen_from(landscape(seed), STILL[:1]) for seed in (0, 1)])
    views = scenes[np.searchsorted(cuts, np.arange(120), "right") % 2]
    frames = list(separate_video(film(truth, views)))
    assert [frame.index for frame in frames if frame.cut] == cuts
    assert f_measure(np.array([frame.mask for frame in frames]), truth) > 0.97


def test_neither_a_large_object_nor_a_change_of_light_is_a_cut():
    truth = boxes([None] * 20 + [10] * 20 + [None] * 20, top=5, side=100, shape=SHAPE)
    views = np.where(truth[..., None], *(seen_from(landscape(seed), STILL) for seed in (1, 0)))
    frames = film(np.zeros_like(truth), views, light=np.repeat([1, 0.5], [50, 10]))
    assert not any(frame.cut for frame in separate_video(frames))


@pytest.mark.filterwarnings("ignore:.*most of the picture")
@pytest.mark.parametrize("speed", [1, 3.5])
def test_a_pan_of_a_camera_said_to_be_fixed_is_named(speed):
    views = seen_from(landscape(), STILL + speed * np.arange(60)[:, None] * (1, 0))
    with pytest.warns(UnmingleWarning, match="pans or zooms"):
        masks_of(film(TRUTH, views), camera="fixed")


@pytest.mark.filterwarnings("ignore:.*most of the picture")
def test_a_zoom_of_a_camera_said_to_be_fixed_is_named():
    scene = landscape()
    rows, columns = np.arange(120)[:, None] - 60, np.arange(160) - 80
    views = [
        scene[(120 + rows * zoom).astype(int), (200 + columns * zoom).astype(int)]
        for zoom in np.linspace(1.9, 0.8, 60)
    ]
    with pytest.warns(UnmingleWarning, match="pans or zooms"):
        masks_of(film(TRUTH, np.array(views)), camera="fixed")


def test_a_patterned_object_on_a_plain_ground_is_not_taken_for_the_camera():
    lefts = 60 + np.random.default_rng(0).integers(-12, 12, 60)
    lefts[::4] = np.linspace(0, 120, 15)
    truth, views = boxes(lefts, 40, 36, SHAPE), np.full((60, *SHAPE, 3), 230.0)
    views[truth] = np.tile(landscape()[:36, :36].reshape(-1, 3), (60, 1))
    assert f_measure(masks_of(film(np.zeros_like(truth), views)), truth) > 0.95


def test_a_brief_jolt_of_a_still_camera_is_followed():
    corners = STILL.copy()
    corners[31:34] += [(3, 0), (-2, 2), (1, -3)]
    found = masks_of(film(TRUTH, seen_from(landscape(), corners)))
    assert f_measure(found[31:34], TRUTH[31:34]) > 0.9


def test_a_transition_does_not_hide_a_cut():
    one, other = (seen_from(landscape(seed), STILL) for seed in (0, 1))
    views = np.concatenate([one[:30], 0 * one[:3], other[:27]])
    frames = list(separate_video(film(TRUTH, views)))
    assert next(frame.index for frame in frames if frame.cut) == 30
    assert f_measure(np.array([frame.mask for frame in frames[33:]]), TRUTH[33:]) > 0.95
