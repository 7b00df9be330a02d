"""Switches to infrared and brief other views are cuts. Changes of light and objects are not."""

import numpy as np
import pytest
from media.films import film as encode
from scipy.ndimage import gaussian_filter
from video.scenes import boxes, f_measure, film, landscape

from unmingle import LiveSeparator, separate_video
from unmingle.media import open_clip
from unmingle.video.footage import Footage
from unmingle.video.grid import Grid
from unmingle.video.survey import survey

SHAPE = 72, 96
Y, X = np.mgrid[: SHAPE[0], : SHAPE[1]]
LAMP = (0.5 + 0.7 * np.exp(-((X - 48) ** 2 + (Y - 50) ** 2) / 1800))[..., None]


def tiles(seed, saturation=1.0):
    """Grainy tiles by day, and under an infrared lamp, which each reflects in its own way."""
    rng = np.random.default_rng(seed)
    seeds = rng.uniform(0, SHAPE, (60, 2))
    owner = np.hypot(Y[..., None] - seeds[:, 0], X[..., None] - seeds[:, 1]).argmin(axis=2)
    grey, tint = rng.uniform(70, 160, (60, 1)), rng.uniform(-25, 25, (60, 3))
    grain = 1 + 0.2 * gaussian_filter(rng.normal(size=SHAPE), 1)[..., None]
    day = grey + saturation * (tint - tint.mean(axis=1, keepdims=True))
    night = grey * rng.uniform(0.7, 1.3, (60, 1))
    return day[owner] * grain, (night[owner] * grain * LAMP).repeat(3, axis=2)


def walking(count):
    return boxes(np.arange(count) * 2 % 80, top=30, side=12, shape=SHAPE)


def edited(views, cuts, count, *, infrared=False):
    """The views in turn, with someone walking. In infrared, every other one is grey."""
    turn = np.searchsorted(cuts, np.arange(count), "right") % len(views)
    frames = film(walking(count), np.float32(views)[turn], colour=(240, 230, 200))
    if infrared:
        frames[turn == 1] = frames[turn == 1, ..., :1]
    return frames


def cuts_in(source):
    clip = open_clip(source)
    frames = range(len(clip.times))
    footage = Footage(clip, frames, Grid.working(clip.shape))
    shots = survey(footage, frames, footage.take_samples(frames, lambda done: None), "auto")
    return [shot.frames.start for shot in shots if shot.cut]


def test_each_side_of_a_switch_to_infrared_has_its_own_background(method):
    frames = edited(tiles(0), [47, 101], 150, infrared=True)
    separated = list(separate_video(frames, method=method))
    assert [frame.index for frame in separated if frame.cut] == [47, 101]
    assert f_measure(np.array([frame.mask for frame in separated]), walking(150)) > 0.95


@pytest.mark.parametrize("saturation", [1, 0.1, 0])
@pytest.mark.parametrize("cuts", [[3], [133, 160, 301], [396]])
def test_a_switch_to_or_from_infrared_is_a_cut_at_its_frame(saturation, cuts):
    assert cuts_in(edited(tiles(1, saturation), cuts, 400, infrared=True)) == cuts


@pytest.mark.parametrize(
    "convert", [lambda x: x[..., 1], lambda x: x * np.uint16(16), lambda x: x * 1e-9]
)
def test_a_switch_is_found_at_any_depth_and_in_one_channel(convert):
    assert cuts_in(convert(edited(tiles(2), [61], 120, infrared=True))) == [61]


@pytest.mark.parametrize("saturation", [1, 0.1, 0])
@pytest.mark.parametrize(
    "light",
    [
        0.15,
        2.2,
        LAMP * (1.3, 1.1, 0.8),
        np.where(np.hypot(X - 40, Y - 30) < 28, 1.5, 0.7)[..., None],
    ],
    ids=["dimmed", "clipping", "warm lamp", "beam"],
)
def test_a_change_of_light_is_no_switch(saturation, light):
    day, _ = tiles(3, saturation)
    assert cuts_in(edited([day, day * light], [30, 70], 100)) == []


def test_a_colourful_object_in_a_grey_scene_is_no_switch():
    day, _ = tiles(4, saturation=0)
    assert (
        cuts_in(edited([day, np.where(X[..., None] < 40, tiles(5)[0], day)], [30, 70], 100)) == []
    )


def test_a_view_that_is_swept_by_something_close_has_no_cut():
    day, close = tiles(6)[0], np.tile(tiles(7)[0], (1, 3, 1))
    views = np.tile(day, (300, 1, 1, 1))
    for t in range(100, 164):
        columns = X[0] + 3 * 96 - 6 * (t - 100)
        covered = (columns >= 0) & (columns < 3 * 96)
        views[t][:, covered] = close[:, columns[covered]]
    assert cuts_in(film(walking(300), views)) == []


@pytest.fixture(scope="module")
def long_views():
    """Two views and 2,400 frames of each, which repeat so that they are quick to make."""
    return [np.tile(edited([tiles(seed)[0]], [], 40), (60, 1, 1, 1)) for seed in (8, 9)]


def interrupted(views, cuts):
    other = np.searchsorted(cuts, np.arange(len(views[0])), "right") % 2 == 1
    return np.where(other[:, None, None, None], views[1], views[0])


@pytest.mark.parametrize(
    "cuts", [[1000, 1100], [700, 740], [1036, 1061], [8], [2390], [300, 330, 370, 400]]
)
def test_another_view_for_a_second_or_more_is_a_shot(cuts, long_views):
    assert cuts_in(interrupted(long_views, cuts)) == cuts


@pytest.mark.parametrize(
    "keys", ["keyint=50", "keyint=60:scenecut=0", "keyint=10:scenecut=0:bframes=0"]
)
def test_a_brief_view_is_found_between_the_keyframes_of_a_file(keys, long_views, tmp_path):
    frames = interrupted(long_views, [1026, 1053])
    path = encode(tmp_path / "clip.mp4", frames, x264=keys, preset="veryfast")
    assert cuts_in(path) == [1026, 1053]


def test_a_brief_view_has_a_background_of_its_own(long_views, method):
    separation = separate_video(interrupted(long_views, [1036, 1066]), method=method)
    found = np.array([frame.mask for frame in separation.part(range(1030, 1072))])
    assert f_measure(found, walking(2400)[1030:1072]) > 0.95


@pytest.mark.parametrize("saturation", [1, 0.1])
def test_a_live_camera_starts_afresh_in_infrared(saturation, method):
    truth = boxes([None] * 70 + list(range(0, 80, 4)), top=30, shape=SHAPE)
    views = np.repeat(tiles(0, saturation), [50, 40], axis=0)
    frames = film(truth, views, colour=(240, 240, 240))
    frames[50:] = frames[50:, ..., :1]
    found = np.array(list(map(LiveSeparator(method=method, wait=True), frames)))
    assert f_measure(found[56:], truth[56:]) > 0.95


def test_cells_that_light_up_in_a_deep_stack_are_no_switch_to_infrared():
    rng, field = np.random.default_rng(0), landscape(shape=(80, 80)).mean(axis=2)
    lit = field + 0.6 * (landscape(1, (80, 80)).mean(axis=2) - 110)
    stack = rng.poisson(10 * np.repeat([field, lit], 12, axis=0)).astype(np.uint16)
    assert not any(frame.cut for frame in separate_video(stack, method="lowrank"))
