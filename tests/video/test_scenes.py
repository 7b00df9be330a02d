"""The default method and the fastest on scenes with a known right answer."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from video.scenes import HEIGHT, WIDTH, boxes, crossing, f_measure, film, ground, masks_of

from unmingle import UnmingleWarning, separate_video
from unmingle.video import plan


def test_a_moving_object_is_found_and_the_plate_is_the_empty_scene(method):
    truth = crossing()
    separation = separate_video(film(truth), method=method)
    assert f_measure(np.array([frame.mask for frame in separation]), truth) > 0.98
    assert np.abs(separation.plate - ground()).max() < 4


@pytest.mark.parametrize("noise", [0, 2, 12])
def test_nothing_is_found_where_nothing_moves(noise, method):
    assert not masks_of(film(boxes([None] * 40), noise=noise), method=method).any()


@pytest.mark.parametrize("value", [0, 200])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_blank_clip_is_its_own_background(value, dtype, method):
    for frame in separate_video(np.full((5, 12, 16), value, dtype), method=method):
        assert not frame.mask.any()
        np.testing.assert_allclose(frame.background, value, atol=0.01)


def test_an_object_that_leaves_leaves_no_ghost(method):
    truth = boxes([10] * 36 + list(np.linspace(10, 66, 12)) + [None] * 12)
    assert f_measure(masks_of(film(truth), method=method), truth) > 0.98


def test_an_object_that_stands_for_most_of_the_clip_stays_foreground(method):
    truth = boxes([None] * 4 + list(np.linspace(0, 40, 12)) + [40] * 64)
    assert f_measure(masks_of(film(truth), method=method), truth) > 0.98


@pytest.mark.parametrize("light", [np.linspace(0.6, 1, 48), np.repeat([1, 0.6], 24)])
def test_changing_light_is_background(light, method):
    truth = crossing()
    assert f_measure(masks_of(film(truth, light=light), method=method), truth) > 0.98


def test_black_bars_do_not_hide_a_change_of_light(method):
    truth = crossing()
    bars = [(0, 0), (0, 0), (60, 60)]
    frames = np.pad(film(truth, light=np.linspace(0.6, 1, 48)), [*bars, (0, 0)])
    assert f_measure(masks_of(frames, method=method), np.pad(truth, bars)) > 0.98


def test_a_flash_between_the_samples_is_background(method):
    truth, light = crossing(400), np.ones(400)
    light[201] = 1.4
    assert f_measure(masks_of(film(truth, light=light), method=method)[201], truth[201]) > 0.95


def test_light_that_changes_in_part_of_the_scene_is_background(method):
    truth = crossing(60)
    lamp = np.exp(-(((np.arange(WIDTH) - 60) / 20) ** 2))[:, None]
    backgrounds = ground() * (1 + 0.5 * np.sin(np.arange(60) / 4)[:, None, None, None] * lamp)
    assert f_measure(masks_of(film(truth, backgrounds), method=method), truth) > 0.95


def test_a_restless_region_raises_only_its_own_threshold(method):
    truth = crossing(60, top=8)
    backgrounds = np.tile(ground(), (60, 1, 1, 1))
    backgrounds[:, 40:] += np.random.default_rng(1).normal(0, 20, (60, 20, WIDTH, 1))
    found = masks_of(film(truth, backgrounds, colour=(125, 100, 90)), method=method)
    assert f_measure(found, truth) > 0.95


def test_a_faint_spot_on_a_high_16_bit_level_is_found(method):
    truth = crossing(side=5)
    noise = np.random.default_rng(0).normal(0, 5, truth.shape)
    frames = np.rint(30_000 + 40 * truth + noise).astype(np.uint16)
    separation = separate_video(frames, method=method)
    assert f_measure(np.array([frame.mask for frame in separation]), truth) > 0.9
    assert separation.plate.dtype == np.uint16
    assert np.abs(separation.plate.astype(int) - 30_000).max() < 12


@pytest.mark.parametrize("shape", [(HEIGHT, WIDTH), (720, 1280)])
def test_a_dot_of_two_by_two_pixels_is_found(shape, method):
    truth = boxes(np.arange(24) * 3, top=21, side=2, shape=shape)
    found = masks_of(film(truth, colour=(250, 250, 250)), method=method)
    assert (found & truth).any(axis=(1, 2)).all()
    assert found.sum() <= 4 * truth.sum()


def test_a_large_frame_keeps_its_finest_detail_in_the_background(method):
    shape = (601, 1001)
    background = ground(*shape) + 20 * np.random.default_rng(2).choice([-1, 1], (*shape, 1))
    truth = boxes(np.arange(10) * 90, top=200, side=80, shape=shape)
    separation = separate_video(film(truth, background, noise=1), method=method)
    frames = list(separation)
    assert f_measure(np.array([frame.mask for frame in frames]), truth) > 0.97
    assert np.abs(frames[4].background - background).max() < 5
    assert np.abs(separation.plate - background).max() < 5


@pytest.fixture
def short_stretches(monkeypatch):
    monkeypatch.setattr(plan, "CHUNK", 100)
    monkeypatch.setattr(plan, "FADE", 10)


@pytest.mark.usefixtures("short_stretches")
def test_the_background_follows_slow_change_without_a_seam(method):
    truth = np.concatenate([crossing(50)] * 8)
    sweep = np.arange(WIDTH) - np.linspace(0, WIDTH, 400)[:, None]
    backgrounds = ground() + 40 * np.exp(-((sweep / 15) ** 2))[:, None, :, None]
    frames = list(separate_video(film(truth, backgrounds), method=method))
    found = np.array([frame.background for frame in frames], float)
    assert f_measure(np.array([frame.mask for frame in frames]), truth) > 0.97
    assert np.abs(found - backgrounds).mean(axis=(1, 2, 3)).max() < 1.5
    steps = np.abs(np.diff(found, axis=0)).mean(axis=(1, 2, 3))
    assert steps[[89, 99, 109, 189, 199, 209]].max() < 2 * np.median(steps)


@pytest.mark.usefixtures("short_stretches")
def test_an_object_that_rests_for_whole_stretches_stays_foreground(method):
    truth = boxes([None] * 110 + list(np.linspace(0, 40, 20)) + [40] * 270)
    assert f_measure(masks_of(film(truth), method=method)[300:], truth[300:]) > 0.97


def test_a_mask_that_floods_comes_with_a_warning(method):
    frames = film(boxes([None] * 60))
    frames[50:, :, 10:] = (200, 30, 30)
    with pytest.warns(UnmingleWarning, match="foreground in 10 of 60 frames"):
        masks_of(frames, method=method)


def test_an_object_seen_more_than_the_background_and_never_still_is_not_in_the_plate(method):
    generator = np.random.default_rng(0)
    truth = boxes([None if t % 5 == 0 else generator.integers(8, 22) for t in range(80)], 8, 44)
    leaves = np.array([30, 60, 20]) * generator.uniform(0.7, 1.3, (80, 1, 1, 1))
    separation = separate_video(film(truth, colour=leaves), method=method)
    assert np.abs(separation.plate - ground()).max() < 6
    assert f_measure(np.array([frame.mask for frame in separation]), truth) > 0.98


@pytest.mark.parametrize("method", ["refrpca-net", "lowrank", "pcp"])
@pytest.mark.parametrize("grey", [False, True])
def test_a_shadow_is_not_in_the_mask(method, grey):
    truth, shadow = crossing(top=12), crossing(top=24)
    frames = film(truth, ground() * np.where(shadow, 0.6, 1)[..., None], colour=(230, 210, 190))
    found = masks_of(frames[..., 1] if grey else frames, method=method)
    assert found[truth].mean() > 0.98
    assert found[shadow].mean() < 0.05


def test_shadows_can_be_kept(method):
    truth, shadow = crossing(top=12), crossing(top=24)
    frames = film(truth, ground() * np.where(shadow, 0.6, 1)[..., None])
    assert masks_of(frames, keep_shadows=True, method=method)[shadow].mean() > 0.9


def test_a_shadow_on_a_plain_vivid_ground_is_not_in_the_mask(method):
    truth, shadow = crossing(top=12), crossing(top=24)
    frames = film(truth, np.where(shadow, 0.6, 1)[..., None] * (60, 170, 50))
    assert masks_of(frames, method=method)[shadow].mean() < 0.05


def test_a_penumbra_on_a_plain_grey_ground_is_not_in_the_mask(method):
    truth, shadow = crossing(top=4, side=16), crossing(top=26, side=24)
    light = 1 - 0.3 * gaussian_filter(shadow * 1.0, (0, 5, 5))
    found = masks_of(film(truth, 180 * light[..., None] * np.ones(3)), method=method)
    assert found[truth].mean() > 0.98
    assert found[shadow].mean() < 0.05


@pytest.mark.parametrize("background", [ground(), np.full((HEIGHT, WIDTH, 3), 110)])
@pytest.mark.parametrize("softness", [0, 1.5])
def test_a_dark_animal_of_the_grounds_own_hue_is_no_shadow(background, softness, method):
    truth = crossing()
    cover = gaussian_filter(truth * 1.0, (0, softness, softness))[..., None]
    animal = cover * 0.6 * background.mean(axis=(0, 1)) + (1 - cover) * background
    found = masks_of(film(np.zeros_like(truth), animal), method=method)[cover[..., 0] > 0.75]
    # The ground does show through a blurred outline, which costs the mask some of its rim.
    assert found.mean() > (0.85 if softness else 0.95)


def test_an_object_that_rests_joins_the_background_if_asked_and_leaves_no_ghost(method):
    truth = boxes([None] * 20 + list(range(0, 40, 4)) + [40] * 100 + [None] * 20)
    frames = list(separate_video(film(truth), absorb_after=1.6, method=method))  # 40 frames.
    found = np.array([frame.mask for frame in frames])
    assert f_measure(found[:70], truth[:70]) > 0.98
    assert not found[82:].any()
    assert np.abs(frames[100].background[truth[100]] - (230, 210, 40)).max() < 12
    assert np.abs(frames[140].background - ground()).max() < 5


def test_a_step_of_light_that_clips_highlights_is_background(method):
    truth = crossing(60)
    frames = film(
        truth, 6 * ground() - 480, colour=(20, 160, 40), light=np.repeat([1, 1.4], [45, 15])
    )
    assert (frames[-1] == 255).mean() > 0.2
    assert masks_of(frames, method=method)[45:][~truth[45:]].mean() < 0.01


def test_an_object_is_still_found_when_the_lights_go_down(method):
    truth = crossing(60)
    frames = film(truth, colour=(240, 240, 240), light=np.repeat([1, 0.1], [40, 20]), noise=1)
    assert f_measure(masks_of(frames, method=method)[40:], truth[40:]) > 0.9


def test_cosmic_rays_do_not_hide_a_faint_spot(method):
    truth, generator = crossing(side=5), np.random.default_rng(0)
    frames = generator.normal(30_000 + 40 * truth, 5).astype(np.uint16)
    frames[np.arange(48), generator.integers(35, 60, 48), generator.integers(80, size=48)] = 65_535
    assert masks_of(frames, method=method)[truth].mean() > 0.7
