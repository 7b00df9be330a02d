"""A foreground that adds to its background: cells that fire in place, and particles that wander."""

import warnings

import numpy as np
import pytest
from scipy.ndimage import binary_erosion, gaussian_filter, map_coordinates, shift
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from unmingle import Background, InputError, UnmingleWarning, fit_background, separate_video, track
from unmingle.media.archive import read_archive, write_archive
from unmingle.video.background.activity import find_activity
from unmingle.video.background.hiding import is_ever_hidden
from unmingle.video.background.particles import Particles
from unmingle.video.camera.ground import is_constellation
from unmingle.video.levels import Levels

Y, X = np.mgrid[:48, :64]
T = np.arange(200)
SPIKE = 300
CELLS = np.array([
    0.5 - 0.5 * np.tanh(np.hypot(Y - y, X - x) - 4) for y in (12, 36) for x in (12, 32, 52)
])  # fmt: skip


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def traces(rng, rates=(0.01, 0.06) * 3):
    spikes = rng.random((len(T), len(rates))) < rates
    spikes[:8], spikes[60] = False, True  # Firing from the start would look like bleaching.
    return lfilter([1], [1, -0.9], spikes, axis=0)


def recording(rng, firing, lives=80, lamp=1, neuropil=1):
    """The stack, and the light that firing adds to it."""
    fading = (0.6 + 0.4 * np.exp(-T[:, None] / lives)) * np.reshape(lamp, (-1, 1))
    added = np.tensordot(SPIKE * firing * fading * np.ones(len(CELLS)), CELLS, 1)
    resting = np.tensordot(500 * fading * np.ones(len(CELLS)), CELLS, 1)
    ground = np.multiply.outer(fading[:, 0] * neuropil, 300 + 100 * np.sin(X / 9) * np.cos(Y / 7))
    return (100 + rng.poisson(ground + resting + added)).astype(np.uint16), added


def kept_and_baselines(residuals, added, cells=CELLS):
    lines = [np.polyfit(added[:, x].mean(1), residuals[:, x].mean(1), 1) for x in cells > 0.8]
    return np.transpose(lines) / [[1], [SPIKE]]


@pytest.mark.parametrize("kind", ["plain", "synchronous", "lives", "lamp", "neuropil"])
def test_the_residual_keeps_a_busy_cell_on_a_zero_baseline(rng, kind):
    firing = traces(rng, (0.05,)) if kind == "synchronous" else traces(rng)
    wave = 1 + 0.1 * np.sin(T / 3)
    options = {"lives": np.geomspace(40, 400, len(CELLS)), "lamp": wave, "neuropil": wave}
    stack, added = recording(rng, firing, **{k: v for k, v in options.items() if k == kind})
    residuals = np.array([frame.residual for frame in separate_video(stack, method="lowrank")])
    kept, baselines = kept_and_baselines(residuals, added)
    assert kept == pytest.approx(1, abs=0.1)
    assert baselines == pytest.approx(0, abs=0.1)


def test_haze_is_left_out_of_the_residual_also_by_a_saved_baseline(rng, tmp_path):
    spikes = T[:, None] % 100 == 20 + 12 * np.arange(6)
    stack, added = recording(rng, lfilter([1.5], [1, -0.85], spikes, axis=0))
    patches = [np.exp(-((Y - y) ** 2 + (X - x) ** 2) / 250) for y, x in rng.uniform(0, 64, (12, 2))]
    courses = lfilter([200], [1, -0.9], rng.random((len(T), 12)) < 0.04, axis=0)
    stack += rng.poisson(np.tensordot(courses, patches, 1)).astype(np.uint16)
    fit_background(stack).save(tmp_path / "hazy.npz")
    for options in {}, {"background": tmp_path / "hazy.npz"}:
        residuals = np.array([x.residual for x in separate_video(stack, **options)])
        kept, baselines = kept_and_baselines(residuals, added)
        assert kept == pytest.approx(1, abs=0.1)
        assert baselines == pytest.approx(0, abs=0.1)


def test_the_rims_of_a_crowd_of_cells_are_no_haze(rng):
    places, (y, x) = np.empty((0, 2)), np.mgrid[:96, :96]
    for place in rng.uniform(5, 91, (3000, 1, 2)):
        if len(places) < 51 and (cdist(place, places) > 10).all():
            places = np.concatenate([places, place])
    cells = [0.5 - 0.5 * np.tanh(0.6 * (np.hypot(y - a, x - b) - 5)) for a, b in places]
    firing = lfilter([SPIKE], [1, -0.9], rng.random((300, 51)) < (0.004, 0.015, 0.05) * 17, axis=0)
    light = 300 + np.tensordot(500 + firing, cells, 1)
    assert fit_background(rng.poisson(light).astype(np.uint16)).model.sources.haze is None


@pytest.mark.parametrize(("spike", "flicker"), [(1, 0), (0.2, 0), (1, 0.1)])
def test_a_confluent_sheet_is_not_its_own_haze(rng, spike, flicker):
    y, x = np.mgrid[:88, :88]
    places = np.mgrid[5:88:11, 5:88:11].reshape(2, -1).T + rng.uniform(-2, 2, (64, 2))
    owners = np.argmin([np.hypot(y - a, x - b) for a, b in places], axis=0)
    shapes = (owners == n for n in range(64))
    cells = np.array([gaussian_filter(0.5 * x + 0.5 * binary_erosion(x), 1) for x in shapes])
    spikes = rng.random((len(T), 64)) < rng.choice([0.004, 0.015, 0.04], 64)
    spikes[:8], spikes[rng.integers(30, 150, 64), range(64)] = False, True
    lamp = 1 + flicker * np.sin(T / 3)[:, None, None]
    added = lamp * np.tensordot(lfilter([spike * SPIKE], [1, -0.9], spikes, axis=0), cells, 1)
    stack = rng.poisson(lamp * (300 + 500 * cells.sum(axis=0)) + added).astype(np.uint16)
    residuals = np.array([frame.residual for frame in separate_video(stack)])
    assert np.quantile(kept_and_baselines(residuals, added, cells)[0], 0.1) > 0.85


def test_spikes_as_large_as_the_noise_are_kept(rng):
    stack, added = recording(rng, traces(rng, (0.04,) * 6) / 10)
    residuals = np.array([x.residual for x in separate_video(stack)])
    assert kept_and_baselines(residuals, added)[0].mean() > 0.93


def test_cells_that_touch_and_fire_in_turn_each_keep_a_track_of_their_own(rng):
    centres = np.array([(20, 20), (29, 20), (38, 22), (26, 29)])
    cells = [0.5 - 0.5 * np.tanh(np.hypot(X - x, Y - y) - 4) for x, y in centres]
    spikes = (T[:, None] - [10, 18, 26, 34]) % 50 == 0
    light = 300 + np.tensordot(500 + lfilter([SPIKE], [1, -0.85], spikes, axis=0), cells, 1)
    found = track(separate_video(rng.poisson(light).astype(np.uint16)))
    rows = found.positions
    assert len(found.tracks) == 4
    assert np.abs(np.c_[rows["centre_x"], rows["centre_y"]] - centres[rows["track"] - 1]).max() < 2
    assert rows["area"].all()
    assert not found.events


def test_a_brief_flash_on_a_busy_cell_does_not_lower_its_baseline(rng):
    stack, added = recording(rng, traces(rng))
    stack[100:103] += np.uint16(900 * CELLS[1])
    residuals = np.array([frame.residual for frame in separate_video(stack, method="lowrank")])
    assert kept_and_baselines(residuals[110:], added[110:])[1] == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("speed", [1.3, 4])
def test_something_bright_that_travels_over_firing_cells_is_one_track(rng, speed):
    stack, _ = recording(rng, traces(rng))
    background, path = fit_background(stack), speed * (T - 140) - 6
    distances = np.hypot(X - path[:, None, None], Y - 18)
    stack += (250 - 250 * np.tanh(distances - 4)).astype(np.uint16)
    found = track(separate_video(stack, background=background))
    *cells, traveller = sorted(found.tracks, key=lambda x: x.distance)
    assert traveller.distance == pytest.approx(60, abs=10)
    assert len(cells) == len(CELLS)
    assert cells[-1].distance < 5


@pytest.mark.parametrize("camera", ["auto", "moving"])
def test_a_few_cells_on_a_blank_ground_show_the_drift_of_their_stage(rng, camera):
    cells, (y, x) = [(20, 15), (25, 60), (50, 35), (72, 14), (70, 64)], np.mgrid[:96, :96]
    firing, shifts = SPIKE * traces(rng, (0.03,) * 5)[::2], np.arange(100) / 8
    shapes = np.array(
        [[0.5 - 0.5 * np.tanh(np.hypot(y - a, x - b - s) - 4) for a, b in cells] for s in shifts]
    )
    added = np.einsum("tc,tcyx->tyx", firing, shapes)
    stack = rng.poisson(300 + 500 * shapes.sum(axis=1) + added).astype(np.uint16)
    frames = list(separate_video(stack, camera=camera))
    pose = np.linalg.multi_dot([frame.transform for frame in frames])
    assert pose[:2, 2] / pose[2, 2] == pytest.approx([-shifts[-1], 0], abs=1)
    residuals, masks = (np.array([getattr(x, n) for x in frames]) for n in ("residual", "mask"))
    assert residuals[added > SPIKE / 2].sum() > 0.9 * added[added > SPIKE / 2].sum()
    assert masks[added < 1].mean() < 0.005


def test_one_thing_that_creeps_over_a_blank_ground_is_no_drift(rng):
    frames = rng.normal(100, 3, (40, 96, 96))
    thing = gaussian_filter(rng.normal(160, 100, (56, 56)), 1.5)
    for t, frame in enumerate(frames):
        frame[20:76, 10 + t // 3 : 66 + t // 3] = thing
    assert not is_constellation(
        frames[..., None], [np.roll(x, -(t // 3), 1)[..., None] for t, x in enumerate(frames)]
    )


def test_the_default_masks_a_cell_while_it_fires_in_floats_and_in_colour(rng):
    stack, added = recording(rng, traces(rng))
    frames = list(separate_video(stack[..., None] * np.float32([0, 1e-3, 2e-4])))
    kept, _ = kept_and_baselines(np.array([1e3 * x.residual[..., 1] for x in frames]), added)
    assert kept.min() > 0.9
    masks = np.array([frame.mask for frame in frames])
    assert masks[added > SPIKE / 2].mean() > 0.9
    assert masks[added < 1].mean() < 0.002


def test_edges_that_tremble_are_not_masked(rng):
    stack, added = recording(rng, traces(rng))
    moved = [shift(x, rng.normal(0, 0.15, 2), float, order=1, mode="nearest") for x in stack]
    masks = np.array([frame.mask for frame in separate_video(np.array(moved))])
    assert masks[added > SPIKE / 2].mean() > 0.9
    assert masks[added < 1].mean() < 0.002


def test_a_saved_baseline_is_the_same_and_serves_another_recording(rng, tmp_path):
    path, fitted = tmp_path / "cells.npz", fit_background(recording(rng, traces(rng))[0])
    fitted.save(path)
    stack, added = recording(rng, traces(rng))
    first, again = (
        x.model.coefficients(stack[:2, ..., None], numbers=[9, 150])
        for x in (fitted, Background.load(path))
    )
    assert np.array_equal(first, again)
    residuals = np.array([x.residual for x in separate_video(stack[::-1], background=path)])
    assert kept_and_baselines(residuals, added[::-1])[0].min() > 0.9

    facts, arrays = read_archive(path, "background", 1)
    write_archive(path, "background", 1, facts, arrays | {"times": arrays["times"][1:]})
    with pytest.raises(InputError, match="damaged"):
        Background.load(path)


@pytest.mark.parametrize("kind", ["still", "flicker", "blinking", "passing"])
def test_other_changes_of_bright_spots_are_no_activity(rng, kind):
    blinking = (rng.random((len(T), len(CELLS))) < 0.3) * (kind == "blinking")
    lamp = 1 + 0.1 * rng.exponential(size=len(T)) * (kind == "flicker")
    stack, _ = recording(rng, blinking, lives=np.inf, lamp=lamp)
    if kind == "passing":
        stack = stack + 600 * np.exp(-((X - T[:, None, None] / 3) ** 2 + (Y - 24) ** 2) / 12)
    samples = list(stack[::3, ..., None])
    assert find_activity(samples, T[::3], Levels.measure(samples)) is None


def night(rng, present, speed=2.0):
    """A lamp that pulses over a textured yard, and the masks of somebody dark who walks by."""
    yard = 60 + 8 * np.sin(X / 3) * np.cos(Y / 4)
    lamp = np.multiply.outer(90 + 80 * np.sin(T / 3), np.exp(-((X - 30) ** 2 + (Y - 8) ** 2) / 12))
    t = T[:, None, None]
    walker = (abs(X - 32 - (t - 96) * speed) < 4) & (abs(Y - 32) < 9) & present
    return rng.normal(np.where(walker, 35, yard + lamp), 2).clip(0, 255).astype(np.uint8), walker


@pytest.mark.parametrize("seen", [True, False])
def test_somebody_who_walks_by_a_pulsing_lamp_is_found_and_followed(rng, seen):
    background = fit_background(night(rng, seen)[0])
    assert (background.model.sources is None) == seen
    frames, walker = (x[86:106] for x in night(rng, present=True))
    found = separate_video(frames, method="lowrank", background=background)
    masks = np.array([frame.mask for frame in found])
    assert masks[walker].mean() > 0.9
    assert masks[:, 18:][~walker[:, 18:]].mean() < 0.01
    assert max(x.distance for x in track(found).tracks) > 30


@pytest.mark.parametrize("present", [True, False])
def test_a_walker_who_lingers_at_each_place_hides_the_ground(rng, present):
    assert is_ever_hidden(night(rng, present, speed=0.15)[0][::3].astype(np.float32)) == present


def test_margins_that_a_registration_left_blank_do_not_lower_the_baseline(rng):
    stack, added = recording(rng, traces(rng))
    for frame in stack[::7]:
        frame[: rng.integers(1, 5)] = 0
    residuals = np.array([frame.residual for frame in separate_video(stack, method="lowrank")])
    assert kept_and_baselines(residuals, added)[0].min() > 0.9
    assert abs(residuals[1::7, :4].mean()) < 0.02 * SPIKE


def suspension(rng, count=12, step=0.4, contrast=-30):
    """Frames of 60 Gaussian spots, of which the first five are stuck; and their x and y."""
    starts = np.mgrid[8:160:16, 10:120:20].reshape(2, -1).T + rng.uniform(-5, 5, (60, 2))
    places = starts + rng.normal(0, step, (count, 60, 2)).cumsum(axis=0)
    places[:, :5] = starts[:5]
    across, down = (
        np.exp(-((np.arange(side) - places[..., n, None]) ** 2) / 6)
        for n, side in enumerate((160, 120))
    )
    ground = np.linspace(100, 130, 160)
    frames = rng.normal(ground + contrast * down.swapaxes(1, 2) @ across, 1)
    return np.rint(frames).astype(np.uint8), places


@pytest.mark.parametrize(("method", "contrast"), [("refrpca-net", -30), ("lowrank", 40)])
def test_particles_that_hardly_move_are_separate_objects_and_dust_is_not(rng, method, contrast):
    frames, places = suspension(rng, contrast=contrast)
    last = list(separate_video(frames, method=method))[-1]
    distances = cdist(places[-1], [(x.centre_x, x.centre_y) for x in last.objects])
    assert (distances[5:].min(axis=1) < 1).mean() > 0.9
    assert distances[:5].min() > 3
    assert distances.min(axis=0).max() < 3
    columns, rows = np.rint(places[-1, 5:].T).astype(int)
    assert np.median(last.residual[rows, columns]) == pytest.approx(contrast, rel=0.15)


@pytest.mark.parametrize("kind", ["rings", "vignette"])
def test_particles_are_found_in_bright_field_and_in_uneven_light(rng, kind):
    frames, places = suspension(rng, contrast=-60 if kind == "rings" else -10)
    if kind == "rings":
        frames = 190.0 + frames - 1.5 * gaussian_filter(frames.astype(float), (0, 2.5, 2.5))
    else:
        y, x = np.mgrid[:120, :160]
        frames = frames * (1.3 - ((x - 40) ** 2 + (y - 40) ** 2) / 25_000)
    last = list(separate_video(np.rint(frames).astype(np.uint8)))[-1]
    distances = cdist(places[-1, 5:], [(x.centre_x, x.centre_y) for x in last.objects])
    assert (distances.min(axis=1) < 1.5).mean() > 0.9
    assert len(last.objects) < 65


def test_snow_with_a_bird_in_it_is_no_suspension(rng):
    samples = list(suspension(rng, step=4, contrast=60)[0][..., None])
    assert Particles.recognise(samples, Levels.measure(samples))
    samples[5][50:55, 70:82] = 60
    assert Particles.recognise(samples, Levels.measure(samples)) is None


@pytest.mark.parametrize("falls", [True, False])
def test_bright_flakes_that_fall_are_no_suspension(rng, falls):
    flakes = suspension(rng, 100, step=1, contrast=60)[0] - np.linspace(100, 130, 160)
    frames = np.array([np.roll(x, 5 * t * falls, 0) for t, x in enumerate(flakes)])
    with warnings.catch_warnings(action="ignore"):  # It could be a camera that tilts.
        model = fit_background(frames, camera="fixed").model
        *_, live = separate_video(iter(frames[:24]), method="lowrank")
    assert (model.particles is None) == falls
    assert (live.layers[0].background.model.particles is None) == falls


def test_stars_that_quiver_in_the_air_are_no_particles(rng):
    sky, grid = suspension(rng, 1, contrast=60)[0][0], np.mgrid[:120, :160]
    air = gaussian_filter(rng.normal(0, 7, (20, 2, 120, 160)), (0, 0, 4, 4))
    samples = [map_coordinates(sky, grid + x, mode="nearest")[..., None] for x in air]
    assert Particles.recognise(samples, Levels.measure(samples)) is None


def test_something_large_among_particles_is_one_object(rng, tmp_path):
    frames, _ = suspension(rng)
    fit_background(frames).save(tmp_path / "slide.npz")
    frames[-1, 30:80, 50:100] = 50
    last = list(separate_video(frames, background=tmp_path / "slide.npz"))[-1]
    assert last.mask[30:80, 50:100].all()
    assert len(last.objects) > 35


@pytest.mark.parametrize("pan", [0, 1, 25])
def test_stars_that_keep_their_places_among_themselves_are_no_particles(rng, pan):
    first, last = suspension(rng, 2, step=0, contrast=60)[0][..., None]
    samples = [first[:, :130], last[:, pan : 130 + pan]]
    assert Particles.recognise(samples, Levels.measure(samples)) is None


def test_a_suspension_that_drifts_is_not_a_moving_camera(rng):
    frames, _ = suspension(rng, count=40, step=0.15)
    drifting = np.array(
        [np.roll(frame - np.linspace(100, 130, 160), t, 1) for t, frame in enumerate(frames)]
    )
    with pytest.warns(UnmingleWarning, match="taken to be fixed"):
        found = list(separate_video(drifting, method="lowrank"))
    assert len(found[20].objects) > 50
