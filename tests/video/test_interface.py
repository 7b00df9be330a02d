"""What `separate_video` takes and gives."""

import pickle
import threading
from dataclasses import replace

import numpy as np
import pytest
from video.scenes import HEIGHT, WIDTH, crossing, f_measure, film, ground, masks_of

from unmingle import InputError, separate_video

TRUTH = crossing()
FRAMES = film(TRUTH)
FRAMES.flags.writeable = False


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x[..., 0],
        lambda x: x.astype(np.uint16) * 16,
        lambda x: x.astype(">u2") * 257,
        lambda x: x.astype(np.int16) - 128,
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.float16),
        lambda x: x.astype(np.float32) / 255,
        lambda x: x * 1e-12,
        lambda x: x * 1e12,
        lambda x: np.asfortranarray(x),
    ],
)
def test_any_depth_gives_the_same_parts_in_its_own_dtype(convert, method):
    frames = convert(FRAMES)
    parts = list(separate_video(frames, method=method))
    assert f_measure(np.array([part.mask for part in parts]), TRUTH) > 0.98

    part = parts[20]
    empty = convert(np.rint(ground())[None].astype(np.uint8))[0].astype(float)
    assert part.background.dtype == part.foreground.dtype == part.image.dtype
    assert part.mask.dtype == bool
    assert np.abs(part.background - empty).mean() < 0.02 * np.ptp(empty)
    np.testing.assert_array_equal(part.image, frames[20])
    np.testing.assert_array_equal(part.foreground[part.mask], part.image[part.mask])
    assert not part.foreground[~part.mask].any()
    np.testing.assert_allclose(part.residual, part.image - part.background.astype(float), 1e-3)


@pytest.mark.parametrize("shape", [(2, 9, 9), (3, 1, 1), (6, 1, 40, 3), (6, 40, 1), (4, 2, 3, 3)])
@pytest.mark.parametrize("method", ["refrpca-net", "lowrank", "pcp", "refrpca"])
def test_tiny_clips_work(shape, method):
    frames = np.random.default_rng(0).integers(100, 104, shape, np.uint8)
    for part in separate_video(frames, method=method):
        assert part.mask.shape == shape[1:3]
        assert not part.mask.any()
        assert method == "refrpca" or np.abs(part.residual).max() <= 4  # It shrinks L.


def test_the_result_does_not_depend_on_the_threads(method):
    for one, many in zip(
        *(separate_video(FRAMES, threads=n, method=method) for n in (1, 3)), strict=True
    ):
        np.testing.assert_array_equal(one.mask, many.mask)
        np.testing.assert_array_equal(one.background, many.background)


def test_a_time_range_keeps_the_numbers_and_times_of_the_source():
    parts = list(separate_video(FRAMES, rate=10, start=0.3, end=4))
    assert [part.index for part in parts] == list(range(3, 40))
    np.testing.assert_allclose([part.time for part in parts], np.arange(3, 40) / 10)


def test_sensitivity_finds_what_is_under_the_noise_floor_of_lowrank():
    faint = crossing(top=40)
    frames = film(TRUTH, np.full((HEIGHT, WIDTH, 3), 100)) + np.uint8(11) * faint[..., None]
    assert masks_of(frames, method="lowrank")[faint].mean() < 0.1
    assert masks_of(frames, sensitivity=2, method="lowrank")[faint].mean() > 0.8


def test_min_area_drops_only_smaller_objects(method):
    small = crossing(top=45, side=5)
    frames = film(TRUTH | small)
    assert masks_of(frames, method=method)[small].mean() > 0.9
    found = masks_of(frames, min_area=40, method=method)
    assert not found[small].any()
    assert f_measure(found, TRUTH) > 0.98


@pytest.mark.parametrize(
    "region", [[(0, 0, 30, HEIGHT)], np.tile(np.arange(WIDTH) < 30, (HEIGHT, 1))]
)
def test_nothing_is_reported_in_an_ignored_region(region, method):
    found = masks_of(FRAMES, ignore=region, method=method)
    assert not found[..., :30].any()
    assert f_measure(found[..., 30:], TRUTH[..., 30:]) > 0.97


def test_progress_reaches_the_end_of_each_stage():
    last = {}
    masks_of(FRAMES, progress=lambda stage, done, total: last.update({stage: done / total}))
    assert last == {"Planning": 1, "Separating": 1}


def test_leaving_early_leaves_no_thread_behind():
    before = threading.active_count()
    for _ in separate_video(FRAMES):
        break
    assert threading.active_count() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "mog"}, "method must be one of"),
        ({"sensitivity": 0}, "sensitivity must be from"),
        ({"sensitivity": float("nan")}, "sensitivity must be from"),
        ({"min_area": -1}, "smallest area"),
        ({"threads": 0}, "threads"),
        ({"start": -1}, "start must be"),
        ({"start": 60}, "last frame is at 1.88 s"),
        ({"start": 1, "end": 0.5}, "fewer than two frames"),
        ({"ignore": np.zeros((5, 5), bool)}, r"mask of shape \(60, 80\)"),
        ({"ignore": [(90, 0, 5, 5)]}, "covers nothing"),
        ({"ignore": [(0, 0, 5, 5), (1, 2)]}, "four numbers"),
        ({"ignore": 3}, "whole-number boxes"),
    ],
)
def test_a_bad_setting_is_refused_at_the_call(options, cause):
    with pytest.raises(InputError, match=cause):
        separate_video(FRAMES, **options)


def test_a_frame_survives_pickling():
    frame = next(iter(separate_video(FRAMES)))
    copy = pickle.loads(pickle.dumps(frame))
    for part in ("index", "time", "image", "mask", "background", "residual"):
        np.testing.assert_array_equal(getattr(copy, part), getattr(frame, part))
    np.testing.assert_array_equal(replace(copy, cut=True).background, frame.background)
