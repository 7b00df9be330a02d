"""A camera that travels past things at several depths, which no panorama explains."""

import warnings

import cv2
import numpy as np
import pytest
from video.scenes import f_measure, landscape, masks_of

from unmingle import UnmingleWarning, separate_video
from unmingle.cpu import Inline
from unmingle.video import shots
from unmingle.video.methods.motion import evidence, finder
from unmingle.video.methods.motion.flow import Flow

SHAPE, COUNT = (96, 144), 16
ROWS, COLUMNS = np.indices(SHAPE, np.float32)


def slid(seed, shifts):
    """A texture whose rows have moved left by so many pixels."""
    texture = np.float32(landscape(seed, (SHAPE[0], 400)))
    return cv2.remap(texture, COLUMNS + np.float32(shifts), ROWS, cv2.INTER_CUBIC)


def tracking_shot(*, animal=True):
    """A far wall, a ground that comes nearer, and two near trunks. An animal keeps its place."""
    frames, truth = [], []
    for t in range(COUNT):
        frame = slid(0, t * (1.2 + (ROWS - 40).clip(0) / 18))
        body = ((COLUMNS - 70) / 20) ** 2 + ((ROWS - 52 - 2 * np.sin(t / 2)) / 14) ** 2 < animal
        frame[body] = (slid(1, 0) * (1.3, 0.6, 0.4))[body]
        trunks = (COLUMNS + 6 * t) % 110 < 14
        frame[trunks] = 0.6 * slid(2, 6 * t)[trunks]
        frames.append(frame + np.random.default_rng(t).normal(0, 1.5, frame.shape))
        truth.append(body & ~trunks)
    return np.rint(frames).clip(0, 255).astype(np.uint8), np.array(truth)


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(evidence, "PIXELS", SHAPE[0] * SHAPE[1])


def test_a_followed_animal_is_told_from_what_slides_past(monkeypatch):
    frames, truth = tracking_shot()
    assert f_measure(masks_of(frames), truth) > 0.75
    monkeypatch.setattr(shots, "PARALLAX", 1)
    assert f_measure(masks_of(frames), truth) < 0.6


def test_scenery_alone_is_no_foreground():
    with warnings.catch_warnings(action="ignore"):
        assert masks_of(tracking_shot(animal=False)[0]).mean() < 0.01


@pytest.mark.filterwarnings("ignore::unmingle.UnmingleWarning")
def test_a_part_has_the_masks_of_the_whole_at_any_depth(monkeypatch):
    monkeypatch.setattr(finder, "RUN", 8)
    monkeypatch.setattr(finder, "OVERLAP", 2)
    frames, truth = tracking_shot()
    frames = 20 * frames[..., 0].astype(np.uint16) + 3000
    whole = masks_of(frames)
    assert f_measure(whole, truth) > 0.7
    part = separate_video(frames, threads=1).part(range(7, 10))
    np.testing.assert_array_equal([frame.mask for frame in part], whole[7:10])


def test_a_network_in_doubt_names_the_times(monkeypatch):
    undecided = np.zeros((COUNT, *SHAPE), np.float32)
    monkeypatch.setattr(finder.MotionFinder, "_step", lambda *_: undecided + 0.1)
    with pytest.warns(UnmingleWarning, match=r"unclear between 0\.0 s and 0\.6 s"):
        masks_of(tracking_shot()[0])


def test_the_expected_f_measure_is_that_of_truths_drawn_by_the_logits():
    rng = np.random.default_rng(0)
    logits = rng.normal(-2, 3, 200_000)
    truth = rng.random(len(logits)) < 1 / (1 + np.exp(-logits))
    assert finder.expected_f_measure(logits) == pytest.approx(
        f_measure(logits > 0, truth), abs=0.01
    )


def test_the_flow_has_the_cameras_motion_and_carries_values_along():
    flow = Flow.of(np.uint8([slid(0, 3 * t) for t in range(4)]), Inline())
    np.testing.assert_allclose(flow.camera(0, 3) @ (70, 50, 1), (61, 50, 1), atol=0.4)
    np.testing.assert_allclose(flow.camera(3, 1) @ (70, 50, 1), (76, 50, 1), atol=0.4)
    places = np.float32([COLUMNS + 3 * t for t in range(4)])[..., None]  # The same along a path.
    before, after = (x[:, 20:-20, 30:-30] for x in flow.sums(places, 0.5))
    for sums, t, weight in (before, 3, 0.875), (after, 0, 0.875), (after, 2, 0.5):
        assert np.median(sums[t, ..., 1]) == pytest.approx(weight, abs=0.03)
        assert np.abs(sums[t, ..., 0] / sums[t, ..., 1] - places[t, 20:-20, 30:-30, 0]).max() < 1
    assert not before[0].any()
