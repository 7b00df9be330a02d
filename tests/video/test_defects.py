"""Stuck pixels, dead columns and no-data regions change nothing but themselves."""

import pickle

import numpy as np
import pytest
import tifffile
from video.scenes import HEIGHT, WIDTH, boxes, crossing, f_measure, ground, landscape, seen_from

from unmingle import Background, LiveSeparator, fit_background, separate_video
from unmingle.video import grid, plan

pytestmark = pytest.mark.filterwarnings("error")

TRUTH = crossing(40)
LOWEST = np.finfo(np.float32).min
PIXEL, COLUMN, CORNER, THIRD = np.s_[25, 40], np.s_[:, 41], np.s_[:4, :4], np.s_[-20:, :]


def dim(dtype, truth=TRUTH, scene=None):
    """Values of 60 to 120, or a 255th of that in floats, in a light that drifts."""
    scene = 50 + 0.5 * ground()[..., 0] if scene is None else scene
    frames = np.where(truth, 65, scene) * np.linspace(1, 1.1, len(truth))[:, None, None]
    frames += np.random.default_rng(0).normal(0, 1.2, frames.shape)
    return (frames / 255 if np.dtype(dtype).kind == "f" else np.rint(frames)).astype(dtype)


def separated(source, **options):
    frames = list(separate_video(source, method="lowrank", **options))
    return frames, np.array([frame.mask for frame in frames])


@pytest.mark.parametrize("working_pixels", [grid.WORKING_PIXELS, HEIGHT * WIDTH // 4])
@pytest.mark.parametrize(
    ("dtype", "value", "where"),
    [
        (np.uint8, 255, PIXEL),
        (np.uint16, 65535, PIXEL),
        (np.uint16, 0, COLUMN),
        (np.uint16, 65535, THIRD),
        (np.int16, -9999, COLUMN),
        (np.int32, 2**31 - 1, CORNER),
        (np.float32, -9999, CORNER),
        (np.float32, LOWEST, COLUMN),
        (np.float32, LOWEST, THIRD),
        (np.float64, np.finfo(float).min, THIRD),
    ],
)
def test_masks_are_as_without_a_defect_and_the_background_keeps_it(
    dtype, value, where, working_pixels, monkeypatch
):
    monkeypatch.setattr(grid, "WORKING_PIXELS", working_pixels)
    plain, expected = separated(dim(dtype))
    clip, sound = dim(dtype), np.ones((HEIGHT, WIDTH), bool)
    sound[where] = False
    clip[:, ~sound] = value
    frames, found = separated(clip)
    assert f_measure(expected, TRUTH) > 0.9
    assert f_measure(found, expected) > 0.98

    frame, level = frames[20], 1 / 255 if clip.dtype.kind == "f" else 1
    assert (frame.background[where] == value).all()
    assert not frame.residual[where].any()
    difference = frame.background[sound].astype(float) - plain[20].background[sound]
    assert np.abs(difference).max() < 5 * level
    assert np.abs(frame.alpha - plain[20].alpha).sum() < 0.1 * TRUTH[20].sum()
    assert np.isfinite(frame.cutout).all()


def test_hot_pixels_with_noise_of_their_own_are_defects_too():
    clip, rng = dim(np.uint16), np.random.default_rng(1)
    hot = rng.random((HEIGHT, WIDTH)) < 0.004
    clip[:, hot] = rng.poisson(rng.uniform(2000, 60_000, hot.sum()), (len(clip), hot.sum()))
    frames, found = separated(clip)
    assert f_measure(found, TRUTH) > 0.97
    np.testing.assert_allclose(frames[0].background[hot], clip.mean(axis=0)[hot], rtol=0.05)


def test_an_object_that_goes_under_a_no_data_region_is_not_seen_there():
    clip = dim(np.float32)[..., None].repeat(3, axis=3)
    clip[:, :, 50:] = -9999
    _, found = separated(clip)
    assert not found[..., 50:].any()
    assert f_measure(found[..., :50], TRUTH[..., :50]) > 0.97


def test_a_fill_value_in_a_few_frames_overflows_nothing():
    clip = dim(np.float32)
    clip[10:14, 40:] = LOWEST
    frames, found = separated(clip)
    assert f_measure(found, TRUTH) > 0.97
    assert np.isfinite([frame.background for frame in frames]).all()


@pytest.mark.parametrize("noise", [0, 3])
@pytest.mark.parametrize("stuck", [False, True])
def test_a_small_bright_spot_on_black_is_no_defect(noise, stuck):
    truth = boxes([10] * 25 + list(range(10, 70, 4)), side=2)
    clip = 3000 * truth + np.random.default_rng(0).poisson(noise, truth.shape)
    clip[:, 50, 50] = 65535 * stuck
    _, found = separated(clip.astype(np.uint16))
    assert (found & truth).any(axis=(1, 2))[28:].all()
    assert not found[:, 30:].any()


def test_a_defect_stays_in_its_place_while_the_camera_shakes_and_cuts():
    corners = 20 + np.random.default_rng(0).uniform(-2, 2, (20, 2))
    views = np.concatenate([seen_from(landscape(seed), corners)[..., 0] for seed in (0, 1)])
    truth = boxes(np.linspace(10, 130, 40), top=50, side=18, shape=(120, 160))
    clip = dim(np.float32, truth, views + 60)
    clip[:, :30, :40] = -9999
    frames, found = separated(clip)
    assert [frame.index for frame in frames if frame.cut] == [20]
    assert f_measure(found, truth) > 0.9
    assert (frames[7].background[:30, :40] == -9999).all()


@pytest.mark.parametrize("value", [-9999, LOWEST])
def test_a_no_data_value_survives_the_blend_of_two_chunks(value, monkeypatch):
    monkeypatch.setattr(plan, "CHUNK", 20)
    monkeypatch.setattr(plan, "FADE", 7)
    clip = dim(np.float32)
    clip[:, :4, :4] = value
    assert all((frame.background[CORNER] == value).all() for frame in separated(clip)[0])


def test_a_file_and_a_saved_background_do_the_same(tmp_path):
    clip = dim(np.float32)
    clip[:, -20:] = LOWEST
    tifffile.imwrite(tmp_path / "stack.tif", clip)
    background = pickle.loads(pickle.dumps(fit_background(tmp_path / "stack.tif")))
    assert background.plate.min() > 0  # It serves other recordings, each with its own defects.
    background.save(tmp_path / "empty.npz")
    saved = Background.load(tmp_path / "empty.npz")
    frames, found = separated(tmp_path / "stack.tif", background=saved, absorb_after=1)
    assert f_measure(found, TRUTH) > 0.97
    assert (frames[30].background[THIRD] == LOWEST).all()
    assert (pickle.loads(pickle.dumps(frames[31])).background[THIRD] == LOWEST).all()


@pytest.mark.parametrize(
    "method",
    [
        "lowrank",
        "refrpca-net",
        "pcp",
        "refrpca",
        pytest.param("rae", marks=pytest.mark.needs("torch")),
    ],
)
@pytest.mark.parametrize(("dtype", "value"), [(np.uint16, 65535), (np.float32, LOWEST)])
def test_every_method_keeps_a_defect_and_the_scene_beside_it(method, dtype, value, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", HEIGHT * WIDTH // 4)
    clip, sound = dim(dtype), np.ones((HEIGHT, WIDTH), bool)
    sound[CORNER] = False
    empty, level = clip[20, :10].astype(float), 1 / 255 if clip.dtype.kind == "f" else 1
    clip[:, ~sound] = value
    separation = separate_video(clip, method=method)
    for background in separation.plate, list(separation)[20].background:
        assert (background[CORNER] == value).all()
        assert np.abs(background[:10] - empty)[sound[:10]].max() < 10 * level


def live(clip, method="lowrank", **options):
    return np.array(list(map(LiveSeparator(method=method, wait=True, **options), clip)))


ENTERING = boxes([None] * 12 + list(range(2, 66, 2)))


@pytest.mark.parametrize("method", ["lowrank", "refrpca-net"])
@pytest.mark.parametrize(
    ("dtype", "value", "where"),
    [
        (np.uint8, 255, PIXEL),
        (np.uint16, 65535, PIXEL),
        (np.int16, -9999, COLUMN),
        (np.float32, -9999, CORNER),
        (np.float32, LOWEST, THIRD),
    ],
)
def test_live_masks_are_as_without_a_defect(method, dtype, value, where):
    clip = dim(dtype, ENTERING)
    expected = live(clip, method)
    clip[:, *where] = value
    assert f_measure(expected, ENTERING) > 0.9
    assert f_measure(live(clip, method), expected) > 0.97


def test_live_hot_pixels_are_found_after_a_blank_leader():
    clip, rng = dim(np.uint16, ENTERING), np.random.default_rng(1)
    hot = rng.random((HEIGHT, WIDTH)) < 0.004
    clip[:, hot] = rng.poisson(rng.uniform(2000, 60_000, hot.sum()), (len(clip), hot.sum()))
    found = live(np.concatenate([np.zeros_like(clip[:20]), clip]))[20:]
    assert f_measure(found, ENTERING) > 0.97


def test_live_defects_are_filled_for_a_saved_background_from_the_first_frame():
    clip = dim(np.float32)
    clip[:, :, 50:] = -9999
    found = live(clip, background=fit_background(clip))
    assert not found[..., 50:].any()
    assert f_measure(found[..., :50], TRUTH[..., :50]) > 0.97


def test_live_a_blinding_object_that_rested_at_first_is_seen_when_it_returns():
    truth = boxes([30] * 6 + [None] * 20 + [30] * 4)
    clip = dim(np.uint16, truth)
    clip[truth] = 65535
    assert f_measure(live(clip)[26:], truth[26:]) > 0.97
