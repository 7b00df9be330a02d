"""Where to look, and the time spent in named places."""

import numpy as np
import pytest
from video.actors import stage, walk
from video.scenes import HEIGHT, WIDTH, masks_of

import unmingle
from unmingle import InputError
from unmingle.video import Circle
from unmingle.video.regions import Regions, pixels_to_ignore

Y, X = np.mgrid[:20, :30]
BOX = (X >= 5) & (X < 15) & (Y >= 2) & (Y < 10)
DISC = np.hypot(X - 25, Y - 15) <= 6
CORNERS = [(5, 2), (15, 2), (15, 10), (5, 10)]


def watched(region, ignore=None):
    return ~pixels_to_ignore("clip", (20, 30), ignore, Regions.of(region))


@pytest.mark.parametrize(
    ("region", "expected"),
    [
        ((5, 2, 10, 8), BOX),
        ([(5, 2, 10, 8)], BOX),
        (CORNERS, BOX),
        ([CORNERS], BOX),
        (np.int32(CORNERS)[:, None], BOX),
        ([(-0.5, -0.5), (10, -0.5), (-0.5, 10)], X + Y <= 9),
        (Circle(25, 15, 6), DISC),
        (DISC, DISC),
        (255 * DISC.view(np.uint8), DISC),
        ([DISC, BOX], BOX | DISC),
        ([CORNERS, Circle(25, 15, 6), (5, 2, 1, 1)], BOX | DISC),
        ({"box": (5, 2, 10, 8), "disc": DISC}, BOX | DISC),
    ],
)
def test_every_form_covers_its_pixels(region, expected):
    np.testing.assert_array_equal(watched(region), expected)


def test_what_is_ignored_is_taken_out_of_the_region():
    np.testing.assert_array_equal(watched((0, 0, 30, 12), ignore=CORNERS), (Y < 12) & ~BOX)


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        ((1, 2, 3), "four numbers"),
        ([(1, 2), (3, 4)], "three or more points"),
        ("arena.png", "must be a mask"),
        (Circle(90, 90, 5), "the circle 90,90,5 covers nothing"),
        (np.zeros((20, 30), bool), "the mask covers nothing"),
        (np.ones((30, 20), bool), r"mask of shape \(20, 30\)"),
        ({"a;b": BOX}, "name must be printable"),
        ({1: BOX}, "name must be printable"),
        ({"nest": []}, "'nest' is empty"),
    ],
)
def test_a_bad_region_is_named(region, cause):
    with pytest.raises(InputError, match=cause):
        watched(region)


def test_masks_stay_within_the_region():
    frames = np.random.default_rng(0).integers(60, 70, (30, HEIGHT, WIDTH), np.uint8)
    for index, frame in enumerate(frames):
        frame[20:34, 2 * index : 2 * index + 12] = 220
    found = masks_of(frames, region=(20, 0, 30, HEIGHT), method="lowrank")
    assert np.flatnonzero(found.any((0, 1))).tolist() == list(range(20, 50))


def test_tracks_and_events_say_where_they_were_and_for_how_long():
    def shuttle(t):
        return 100 - 80 * np.cos(np.pi * t / 100), 60

    regions = {"left": (0, 0, 100, 120), "door": (60, 0, 81, 120), "roof": (0, 0, 200, 20)}
    found = unmingle.track(stage(401, shuttle), region=regions)
    assert found.positions["region"][[0, 40, 60, 100]].tolist() == ["left", "left;door", "door", ""]
    stays = found.tracks[0].regions
    assert {name: stay.entries for name, stay in stays.items()} == {"left": 3, "door": 4}
    assert stays["left"].seconds == pytest.approx(8, abs=0.2)
    assert stays["door"].seconds == pytest.approx(16 / 3, abs=0.2)
    assert found.events[0].regions == ("left", "door")


def test_an_animal_that_rests_on_a_border_does_not_keep_entering():
    shaking = np.random.default_rng(0).normal(0, 0.3, 300)
    arrive = walk(0, 40, end=(99.5, 60), stay=True)
    frames = stage(300, lambda t: (arrive(t)[0] + shaking[t], 60))
    (track,) = unmingle.track(frames, region={"left": (0, 0, 100, 120)}).tracks
    assert track.regions["left"].entries == 1
