import subprocess
import sys
import threading
import time

import numpy as np
import pytest
from video.scenes import boxes, crossing, f_measure, film, ground, landscape, seen_from

from unmingle import (
    InputError,
    LiveSeparator,
    UnmingleWarning,
    fit_background,
    separate_video,
    track,
)
from unmingle.video.live import budget, learning
from unmingle.video.live.cuts import CutWatch


def masks_of(frames, **options):
    return np.array(list(map(LiveSeparator(wait=True, **options), frames)))


@pytest.mark.parametrize("method", ["refrpca-net", "corona", "lowrank"])
def test_an_object_is_found_from_its_first_frame_and_stays_found_while_it_rests(method):
    truth = boxes([None] * 12 + list(range(0, 40, 2)) + [40] * 55)
    assert f_measure(masks_of(film(truth), method=method), truth) > 0.98


def test_the_ghost_of_what_was_there_at_first_goes(method):
    truth = boxes([10] * 20 + list(range(10, 66, 4)) + [None] * 40)
    assert not masks_of(film(truth), method=method)[50:].any()


def test_the_caller_may_reuse_its_array(method):
    frames, separator = film(crossing())[:14], LiveSeparator(method=method, wait=True)
    buffer = np.empty_like(frames[0])
    for frame, expected in zip(frames, masks_of(frames, method=method), strict=True):
        buffer[...] = frame
        np.testing.assert_array_equal(separator(buffer), expected)
    assert expected.any()


def test_it_starts_afresh_after_a_cut(method):
    truth = boxes([None] * 55 + list(range(10, 130, 8)), top=50, side=18, shape=(120, 160))
    views = [seen_from(landscape(seed), [(20, 20)] * count) for seed, count in ((0, 44), (1, 26))]
    found = masks_of(film(truth, np.concatenate(views)), method=method)
    assert f_measure(found[50:], truth[50:]) > 0.97


def test_old_samples_are_forgotten(monkeypatch):
    monkeypatch.setattr(learning, "SAMPLES", 10)
    monkeypatch.setattr(learning, "CHUNK", 20)
    monkeypatch.setattr(learning, "LONGEST_WAIT", 10)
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


@pytest.mark.parametrize("channels", [1, 4])
def test_a_frame_of_other_channels_is_refused_by_its_own_shape(channels):
    with pytest.raises(InputError, match=rf"a frame must be .* not \(8, 9, {channels}\)"):
        LiveSeparator(method="lowrank")(np.zeros((8, 9, channels), np.uint8))


def test_frames_that_are_no_array_are_told_how_to_run_live():
    class Camera:
        def __iter__(self):
            return iter(film(crossing()))

    for function, source in (separate_video, Camera()), (fit_background, iter(Camera())):
        with pytest.raises(InputError, match=r"list\(frames\).*iter\(frames\)"):
            function(source)


def test_a_pan_that_floods_the_mask_is_named(method):
    views = seen_from(landscape(), [(20 + 1.5 * t, 20) for t in range(56)])
    with pytest.warns(UnmingleWarning, match="camera may be moving"):
        masks_of(film(np.zeros((56, 120, 160), bool), views), method=method)


def fit_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("unmingle")]


@pytest.fixture
def held_fit(monkeypatch):
    """While its `is_held` is true, a fit goes on without end, until it is called off."""

    class Hold:
        is_held, has_begun = False, threading.Event()

    def fit(images, method, pool, pair, real=learning.fit_images):
        while Hold.is_held:
            Hold.has_begun.set()
            list(pool.map(time.sleep, [0.001]))
        return real(images, method, pool, pair=pair)

    monkeypatch.setattr(learning, "fit_images", fit)
    yield Hold
    Hold.is_held = False


def test_by_default_frames_pass_a_fit_that_never_ends_and_closing_ends_it(held_fit, monkeypatch):
    monkeypatch.setattr(learning, "PACE", 60)
    monkeypatch.setattr(learning, "STALE", 0)  # So no earlier fit is under way when one is held.
    truth, before = boxes([None] * 4 + list(range(0, 60, 2))), fit_threads()
    frames = film(truth)
    with LiveSeparator(method="lowrank") as separator:
        for frame in frames[:4]:
            separator(frame)
        monkeypatch.setattr(learning, "PACE", 0.001)
        held_fit.is_held = True
        assert f_measure(np.array(list(map(separator, frames[4:]))), truth[4:]) > 0.95
        assert held_fit.has_begun.wait(60)
    assert set(fit_threads()) <= set(before)
    with pytest.raises(InputError, match="is closed"):
        separator(frames[0])


def test_the_camera_is_not_blamed_for_what_a_late_fit_has_yet_to_learn(held_fit, monkeypatch):
    monkeypatch.setattr(learning, "PACE", 60)
    frames = np.float32(film(boxes([None] * 12), noise=4))
    with LiveSeparator(method="lowrank") as separator:
        separator(frames[0]), separator(frames[0])  # As a codec repeats a frame, without new noise.
        monkeypatch.setattr(learning, "PACE", 0)
        held_fit.is_held = True
        assert np.mean(list(map(separator, frames[1:]))) > 0.5


def test_while_its_fits_are_in_time_the_default_gives_the_masks_of_waiting(monkeypatch):
    monkeypatch.setattr(learning, "PACE", 60)
    monkeypatch.setattr(learning, "STALE", 0)
    monkeypatch.setattr(learning, "YOUNG", 4)
    frames = film(crossing(26))
    found = list(map(LiveSeparator(method="lowrank", threads=1), frames))
    np.testing.assert_array_equal(found, masks_of(frames, method="lowrank", threads=2))


UNCLOSED = """
import gc, time
import numpy as np
import unmingle
from unmingle.video.live import learning

def kernels():
    found = (x for x in gc.get_objects() if type(x).__name__ == "CPUDispatcher")
    return {(x.__name__, signature) for x in found for signature in x.signatures}

def endless(images, method, pool, pair):
    while True:
        list(pool.map(time.sleep, [0.01]))

frames = np.random.default_rng(0).integers(60, 66, (40, 96, 128, 3), np.uint8)
frames += np.random.default_rng(1).integers(40, size=(96, 128, 3), dtype=np.uint8)
for t, frame in enumerate(frames[4:]):
    frame[30:50, 3 * t : 3 * t + 12] = frame[40:60, 110 - 3 * t : 125 - 3 * t] = 150
learning.PACE, learning.STALE = 60, 0
separator = unmingle.LiveSeparator(rate=4)
separator(frames[0])
loaded = kernels()
assert sum(separator(frame).any() and len(separator.tracks) for frame in frames[1:]) > 30
assert kernels() == loaded, kernels() - loaded
wide = np.tile(frames[:2], (1, 5, 5, 1))
large = unmingle.LiveSeparator(background=unmingle.fit_background(wide))
large(wide[0])
loaded = kernels()
wide[1, :20] = wide[1, :, :20] = 150
assert large(wide[1])[[0, -1], [-1, 0]].all()
assert kernels() == loaded, kernels() - loaded
learning.fit_images, learning.PACE = endless, 0
for frame in frames:
    separator(frame)
"""


def test_the_first_frame_loads_every_kernel_and_an_unclosed_fit_lets_the_program_end():
    subprocess.run([sys.executable, "-c", UNCLOSED], check=True, timeout=280)


def test_fits_go_on_for_a_camera_thread_that_outlives_the_main_one(monkeypatch):
    frames = film(crossing(12))
    expected = masks_of(frames, method="lowrank", threads=2)
    monkeypatch.setattr("concurrent.futures.thread._shutdown", True)  # As that one's end does.
    np.testing.assert_array_equal(masks_of(frames, method="lowrank", threads=2), expected)


def test_it_gives_the_background_the_objects_and_the_tracks_of_each_frame(method):
    steps = list(range(2, 62, 2))
    truth = boxes([None] * 8 + steps, top=6) | boxes([None] * 8 + steps[::-1], top=40, side=8)
    places = {"upper": (0, 0, 80, 30), "lower": (0, 30, 80, 30)}
    seen = set()
    with LiveSeparator(method=method, region=places, rate=10, wait=True) as separator:
        with pytest.raises(InputError, match="not been given a frame"):
            _ = separator.background
        for frame in film(truth):
            separator(frame)
            seen |= {(one.track, one.region) for one in separator.tracks}
    assert sorted(region for _, region in seen) == ["lower", "upper"]
    assert len({identity for identity, _ in seen}) == 2
    np.testing.assert_allclose(
        sorted((one.centre_x, one.centre_y) for one in separator.tracks),
        [(5.5, 43.5), (65.5, 11.5)],
        atol=1,
    )
    np.testing.assert_allclose([one.area for one in separator.objects], [144, 64], rtol=0.1)
    assert np.abs(separator.background - ground()).mean() < 1
    assert (separator.frame.index, separator.frame.time) == (37, pytest.approx(3.7))


def test_nothing_is_found_outside_the_region():
    truth = boxes([None] * 8 + list(range(0, 60, 4)))
    found = masks_of(film(truth), method="lowrank", region=(0, 0, 30, 60))
    assert not found[..., 30:].any()
    assert f_measure(found[..., :30], truth[..., :30]) > 0.97


def test_what_rests_is_absorbed_by_the_frames_own_times_and_leaves_no_ghost(method):
    truth = boxes([None] * 30 + [30] * 20 + [None] * 10)
    separator = LiveSeparator(method=method, absorb_after=60, wait=True)
    found, shown = [], []
    for index, frame in enumerate(film(truth)):
        found.append(separator(frame, time=1e9 + 7.5 * index))
        shown.append(separator.background[26, 36])
    assert f_measure(np.array(found[30:38]), truth[30:38]) > 0.97
    assert not np.any(found[41:])
    np.testing.assert_allclose(shown[45], (230, 210, 40), atol=10)
    np.testing.assert_allclose(shown[55], ground()[26, 36], atol=5)


def test_the_samples_reach_back_far_enough_for_a_long_absorb_after(monkeypatch):
    monkeypatch.setattr(learning, "SAMPLES", 10)
    monkeypatch.setattr(learning, "CHUNK", 20)
    monkeypatch.setattr(learning, "LONGEST_WAIT", 10)
    frames = film(boxes([None] * 60 + [30] * 50))
    assert not masks_of(frames, method="lowrank")[-1].any()
    assert masks_of(frames, method="lowrank", absorb_after=4)[-1].sum() > 130


@pytest.mark.parametrize("seconds", [np.nan, np.inf, 4.9])
def test_a_time_that_is_no_number_or_falls_is_refused(seconds):
    separator, frame = LiveSeparator(method="lowrank", wait=True), film(boxes([None]))[0]
    separator(frame, 5)
    with pytest.raises(InputError, match="finite and not fall"):
        separator(frame, seconds)


def test_the_background_of_a_large_frame_has_its_full_detail(monkeypatch):
    monkeypatch.setattr("unmingle.video.grid.WORKING_PIXELS", 40 * 30)
    scene = ground() + 20 * (np.indices((60, 80)).sum(axis=0) % 2)[..., None]
    separator = LiveSeparator(method="lowrank", wait=True)
    for frame in film(boxes([None] * 4 + list(range(2, 62, 4))), scene, noise=1):
        separator(frame)
    assert separator.frame.mask[26, 64]
    assert np.abs(separator.background - scene).max() < 7


def test_a_busy_frame_is_separated_at_half_of_its_size_unless_the_best_is_asked_for(monkeypatch):
    monkeypatch.setattr(budget, "BUDGET", 10)
    truth = boxes([None] * 6 + list(range(10, 110, 16)), top=31, side=40, shape=(121, 163))
    frames = film(truth, landscape()[:121, :163])
    halved, best = (list(separate_video(iter(frames), quality=x)) for x in ("normal", "best"))
    assert f_measure(np.array([frame.mask for frame in halved]), truth) > 0.97
    assert any((one.mask != other.mask).any() for one, other in zip(halved, best, strict=True))
    assert np.abs(halved[-1].background - landscape()[:121, :163]).mean() < 2
    monkeypatch.undo()
    np.testing.assert_array_equal([frame.mask for frame in best], masks_of(frames))


def test_a_generator_is_separated_as_it_yields():
    frames, given = film(boxes([None] * 6 + list(range(2, 62, 3)))), []

    def camera():
        for frame in frames:
            given.append(frame)
            yield frame

    separation = separate_video(camera(), method="lowrank", rate=10)
    assert not given
    for frame, expected in zip(separation, masks_of(frames, method="lowrank"), strict=True):
        assert len(given) == frame.index + 1 == round(10 * frame.time) + 1
        np.testing.assert_array_equal(frame.mask, expected)
    assert np.abs(separation.plate - ground()).mean() < 1
    with pytest.raises(InputError, match="only once"):
        iter(separation)
    with pytest.raises(InputError, match="has no parts"):
        separation.part(range(3))


def test_a_generator_takes_a_time_range_a_channel_and_regions_for_its_tracks():
    frames = iter(film(boxes([None] * 16 + list(range(2, 62, 2))))[..., [2, 2, 2, 0]])
    options = {"method": "lowrank", "rate": 10, "channel": 3, "region": {"all": (0, 0, 80, 60)}}
    (only,) = track(separate_video(frames, start=1, end=4, **options)).tracks
    assert (only.first_frame, only.last_frame, list(only.regions)) == (16, 39, ["all"])
    assert len(list(frames)) == 46 - 41


def test_the_first_frame_of_a_new_view_to_be_learned_is_marked_as_a_cut():
    views = [seen_from(landscape(seed), [(20, 20)] * count) for seed, count in ((0, 20), (1, 10))]
    frames = film(np.zeros((30, 120, 160), bool), np.concatenate(views))
    assert [x.index for x in separate_video(iter(frames), method="lowrank") if x.cut] == [25]


@pytest.mark.parametrize(
    ("lead", "grain", "is_cut"), [(0, 0, True), (9, 0, False), (9, 1, True)], ids=str
)
def test_after_a_long_alarm_a_cut_has_to_change_the_fine_detail_too(lead, grain, is_cut):
    def view(coarse, fine):
        swell = landscape(coarse, (120, 160))[..., :1]
        return np.float32(swell + 30 * np.random.default_rng(10 + fine).normal(size=swell.shape))

    watch, samples, changed = CutWatch(), [view(0, 0)] * 6, np.ones((120, 160), bool)
    frames = [view(0, 0)] * lead + [view(1, grain)] * 5
    assert [watch.see(frame, changed, samples) for frame in frames][-2:] == [False, is_cut]


def test_a_generator_that_is_left_early_leaves_no_thread(held_fit, monkeypatch):
    monkeypatch.setattr(learning, "YOUNG", -1000)
    held_fit.is_held, before = True, fit_threads()
    frames = iter(separate_video(iter(film(crossing())), method="lowrank"))
    next(frames), next(frames)
    assert held_fit.has_begun.wait(60)
    frames.close()
    assert set(fit_threads()) <= set(before)


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        ([], {}, "holds no frames"),
        ([np.zeros((8, 8))], {}, "only one frame"),
        ([np.zeros((8, 8))] * 3, {"start": 5}, "time range: holds no frames"),
        ([np.zeros((8, 8)), np.full((8, 8), np.nan)], {}, "frame 1 holds NaN"),
        (["frame.png"], {}, "a frame must be"),
        ([None], {}, "a frame must be"),
        ([], {"method": "pcp"}, "cannot run live"),
        ([], {"series": 1}, "no series"),
        ([], {"start": 2, "end": 1}, "time range holds no frames"),
        ([], {"rate": 0}, "rate"),
    ],
)
def test_a_generator_that_cannot_be_used_is_refused(frames, options, message):
    with pytest.raises(InputError, match=message):
        list(separate_video(iter(frames), **{"method": "lowrank"} | options))
