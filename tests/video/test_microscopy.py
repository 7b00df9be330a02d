"""A foreground that adds to its background: cells that fire in place, and particles that wander."""

import numpy as np
import pytest
from scipy.ndimage import shift
from scipy.signal import lfilter
from scipy.spatial.distance import cdist

from unmingle import Background, InputError, UnmingleWarning, fit_background, separate_video
from unmingle.media.archive import read_archive, write_archive
from unmingle.video.background.activity import find_activity
from unmingle.video.background.particles import Particles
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


def kept_and_baselines(residuals, added):
    lines = [np.polyfit(added[:, x].mean(1), residuals[:, x].mean(1), 1) for x in CELLS > 0.8]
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
