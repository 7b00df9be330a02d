"""Tracks and events under a camera that moves, from made-up masks and transforms."""

import numpy as np
import pytest
from video.actors import error, periods, spans, stage, walk

from unmingle import UnmingleWarning, track

LENS = np.array([[150, 0, 99.5], [0, 150, 59.5], [0, 0, 1]])  # It sees 67 degrees.
JOLTS = np.random.default_rng(0).uniform(-14, 14, (200, 2))


def shifted(x, y=0):
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1.0]])


def zoomed(factor):
    return LENS @ np.diag([factor, factor, 1]) @ np.linalg.inv(LENS)


def turned(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return LENS @ [[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]] @ np.linalg.inv(LENS)


def jolted(index):
    return shifted(*JOLTS[index])


def seen(camera, actor):
    """A camera maps a frame's number to the homography from the scene to that frame."""

    def in_frame(index):
        if place := actor(index):
            x, y, depth = camera(index) @ [*place[:2], 1]
            return (x / depth, y / depth, *place[2:]) if depth > 0.2 else None
        return None

    return in_frame


def filmed(count, camera, *actors, **options):
    """The actors give their places in the frame."""
    for frame in stage(count, *actors, **options):
        frame.transform = camera(max(frame.index - 1, 0)) @ np.linalg.inv(camera(frame.index))
        yield frame


@pytest.mark.parametrize(
    ("camera", "radius"),
    [
        (lambda n: shifted(100 - 2.7 * n), 7),
        (lambda n: shifted(110 - 2.7 * n), 22),  # The border cuts it as it comes and goes.
        (lambda n: shifted(0, 1.9 * n - 70), 22),
        (lambda n: turned(0.8 * n - 28), 7),
        (lambda n: zoomed(1.007**n), 7),
        (jolted, 7),
    ],
)
def test_what_rests_covers_no_distance_and_makes_no_event(camera, radius):
    actor = seen(camera, lambda n: (140, 40))
    found = track(filmed(110, camera, actor, radius=radius))
    (thing,) = found.tracks
    assert thing.distance < 2
    assert not found.events
    whole = [p for p in found if min(p.x, p.y, 200 - p.x - p.width, 120 - p.y - p.height) > 0]
    assert error(whole, actor, 1) < 1


@pytest.mark.parametrize("step", [45, 150])
def test_what_a_pan_reveals_at_once_is_no_visit_but_what_arrives_is(step):
    def camera(index):
        return shifted(-step * index)

    resting, visitor = seen(camera, lambda n: (400, 60)), lambda n: (30, 60) if n == 20 else None
    frames = filmed(30, camera, resting, visitor, radius=12, rate=1)
    found = track(frames, region={"left": (10, 0, 40, 120), "all": (0, 0, 200, 120)})
    assert periods(found) == [(20, 20)]
    assert found.events[0].regions == ("left", "all")


@pytest.mark.parametrize(
    ("camera", "step"),
    [
        (lambda n: turned(2 * n), 150 * np.radians(2)),  # More than a whole turn.
        (lambda n: zoomed(1.03**n), 40 * (1 - 1 / 1.03)),  # A drive, to 7,000 times the scale.
    ],
)
def test_what_the_camera_follows_travels_however_far(camera, step):
    def actor(index):
        return 99.5, 99.5

    found = track(filmed(300, camera, actor))
    assert spans(found) == periods(found) == [(0, 299)]
    assert found.tracks[0].distance == pytest.approx(299 * step, rel=0.03)
    assert error(found, actor, 1) < 1


def test_frames_that_are_left_out_of_a_pan_give_a_warning():
    with pytest.warns(UnmingleWarning, match="frames that are left out"):
        track(list(filmed(6, shifted))[::2])


def test_identities_and_distances_hold_under_jolts_and_behind_a_pillar():
    def camera(index):  # While they are hidden, it pans by over half a frame.
        return shifted(-110 * np.clip((index - 32) / 12, 0, 1)) @ jolted(index)

    upper, lower = walk(0, 79, (30, 48), (200, 48)), walk(0, 79, (30, 72), (200, 72))
    actors = [seen(camera, upper), seen(camera, lower)]
    hidden = [lambda n, actor=actor: None if 28 < n < 50 else actor(n) for actor in actors]
    found = track(filmed(80, camera, *hidden))
    assert spans(found) == [(0, 79)] * 2
    assert max(error(found, actor, n) for n, actor in enumerate(actors, 1)) < 1.5
    assert [one.distance for one in found.tracks] == pytest.approx([170, 170], abs=3)
