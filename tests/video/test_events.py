"""Events come from what persists and travels."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from video.actors import SHAPE, periods, stage, walk

import unmingle

VISITS = walk(50, 99), walk(120, 169, (190, 20), (10, 20)), walk(400, 419, (10, 99), (90, 99))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [(50, 169), (400, 419)]),
        ({"event_gap": 0}, [(50, 99), (120, 169), (400, 419)]),
        ({"event_gap": 10}, [(50, 419)]),
        ({"min_event": 1}, [(50, 169)]),
        ({"event_padding": 0.4, "event_gap": 0}, [(40, 109), (110, 179), (390, 429)]),
        ({"event_padding": 3, "min_event": 1}, [(0, 244)]),
        ({"event_padding": 60}, [(0, 449)]),
    ],
)
def test_events_are_joined_dropped_and_padded(options, expected):
    assert periods(unmingle.track(stage(450, *VISITS), **options)) == expected


def test_an_event_has_its_times_its_peak_and_its_tracks():
    frames = list(stage(200, *VISITS))
    (event,) = unmingle.track(frames).events
    assert (event.start, event.end, event.tracks) == (2, 6.76, 2)
    assert event.peak == pytest.approx(max(frame.mask.mean() for frame in frames))


def test_leaves_water_and_a_lamp_are_no_event():
    random = np.random.default_rng(0)

    def restless(index, mask):
        for x, y in random.integers((190, 30), size=(4, 2)):
            mask[85 + y : 87 + y, x : x + 8] = 1
        mask[10:40, 150:190] = 100 < index < 300

    found = unmingle.track(stage(400, lambda t: (40 + 4 * np.sin(t / 4), 30), edit=restless))
    assert len(found.tracks) >= 2
    assert not found.events


def swinging(t):
    return 100 + 16 * np.cos(t / 8), 60


def flickering(actor):
    """Draws an actor whose area changes by about a fifth from frame to frame."""

    def draw(index, mask):
        if place := actor(index):
            cv2.circle(mask, np.rint(place).astype(int), 9 + index % 2, 1, -1)

    return draw


def test_a_bough_that_swings_by_twice_its_size_is_no_event():
    found = unmingle.track(stage(400, edit=flickering(swinging)))
    assert (len(found.tracks), periods(found)) == (1, [])


def test_an_animal_that_paces_and_a_bird_that_flaps_as_far_are_events():
    assert periods(unmingle.track(stage(400, swinging, radius=9))) == [(0, 399)]
    bird = flickering(walk(0, 39, (84, 60), (116, 60)))
    assert periods(unmingle.track(stage(100, edit=bird))) == [(0, 39)]


def test_a_ripple_that_glides_one_way_and_jumps_back_never_gets_away():
    found = unmingle.track(stage(300, lambda t: (100 + t % 15 / 2, 60), radius=5))
    assert (len(found.tracks), periods(found)) == (1, [])


def test_a_car_that_parks_makes_one_event_as_it_comes_and_one_as_it_goes():
    def car(t):
        return (
            walk(400, 429, (100, 60))(t) if t >= 400 else walk(10, 39, end=(100, 60), stay=True)(t)
        )

    found = unmingle.track(stage(450, car, rate=5))
    assert len(found.tracks) == 1
    np.testing.assert_allclose(periods(found), [(10, 39), (400, 429)], atol=1)


def test_a_visitor_who_sits_and_fidgets_makes_one_event():
    def visitor(t):
        return walk(10, 39, end=(100, 60))(t) if t < 40 else (100 + 3 * (t // 50 % 2), 60)

    np.testing.assert_allclose(periods(unmingle.track(stage(403, visitor, rate=5))), [(10, 402)])


def test_a_creeping_animal_counts_from_its_first_move():
    ((first, last),) = periods(unmingle.track(stage(900, walk(0, 899, (50, 60), (80, 60)))))
    assert first < 50
    assert last == 899


def test_someone_who_passes_close_by_in_a_few_frames_is_an_event():
    found = unmingle.track(stage(30, walk(10, 14, (-20, 60), (220, 60)), rate=5, radius=45))
    assert periods(found) == [(10, 14)]


def test_a_pool_of_light_that_spreads_and_fades_is_no_event():
    def glow(index, mask):
        cv2.circle(mask, (100, 60), max(55 - 2 * abs(index - 50), 0), 1, -1)

    assert not unmingle.track(stage(100, edit=glow)).events


def test_a_slow_follower_joins_the_event_before_it():
    found = unmingle.track(stage(600, walk(0, 49), walk(55, 599, (20, 20), (70, 20))))
    assert periods(found) == [(0, 599)]


def test_a_time_lapse_is_one_event_and_a_pause_in_a_recording_divides_two():
    assert periods(unmingle.track(stage(60, walk(10, 49), rate=1 / 600))) == [(10, 49)]
    frames = list(stage(100, walk(0, 49), walk(50, 99, (10, 20), (190, 20))))
    for frame in frames[50:]:
        frame.time += 3600
    assert periods(unmingle.track(frames)) == [(0, 49), (50, 99)]


def photos(*things, count=200, rate=25):
    """Frames in which each of `things` gives how far it covers each pixel, and its grey."""
    random = np.random.default_rng(0)
    for index in range(count):
        image, mask = random.normal(100, 3, SHAPE), np.zeros(SHAPE, bool)
        for cover, grey in filter(None, (thing(index) for thing in things)):
            image, mask = image + cover * (grey - 100), mask | (cover > 0.1)
        image = image.clip(0, 255).astype(np.uint8)
        yield SimpleNamespace(index=index, time=index / rate, cut=False, image=image, mask=mask)


def deer(x, y):
    cover = cv2.ellipse(np.zeros(SHAPE), (x, y), (16, 8), 0, 0, 360, 1, -1)
    cover[y : y + 18, np.r_[x - 12 : x - 8, x + 8 : x + 12]] = 1
    return cover


def disc(x, y, blur=0.1):
    return cv2.GaussianBlur(cv2.circle(np.zeros(SHAPE), (x, y), 14, 1, -1), (0, 0), blur)


@pytest.mark.parametrize(("rate", "grey"), [(25, 40), (25, 200), (25, 300), (1 / 60, 40)])
def test_an_animal_in_one_to_three_photos_is_an_event(rate, grey):
    places = {20: (50, 40), 80: (150, 80), 81: (60, 70), 140: (100, 30), 141: (92, 36)}
    frames = photos(lambda t: t in places and (deer(*places[t]), grey), rate=rate)
    found = unmingle.track(frames, region={"left": (0, 0, 75, 120), "right": (75, 0, 125, 120)})
    assert periods(found) == [(20, 20), (80, 81), (140, 141)]
    assert [event.regions for event in found.events] == [("left",), ("left", "right"), ("right",)]


def test_an_animal_that_stands_still_for_a_burst_of_photos_is_an_event():
    found = unmingle.track(photos(lambda t: 20 <= t < 23 and (deer(50, 40), 40)))
    assert periods(found) == [(20, 22)]


def test_a_visit_just_before_many_lost_frames_is_kept():
    frames = list(photos(lambda t: t == 20 and (deer(50, 40), 40), count=40))
    for frame in frames[25:]:
        frame.index, frame.time = frame.index + 2500, frame.time + 100
    assert periods(unmingle.track(frames)) == [(20, 20)]


def streak(t):
    return cv2.line(np.zeros(SHAPE), (t % 150, 10), (t % 150 + 30, 90), 1, 4), 220


def leaves(t):
    """Specks come and go, and now and then grow together into a ragged or a lingering patch."""
    if t % 80 == 39:
        return deer(100, 30 + t // 4), 40
    if t % 80 > 73:
        return disc(100, 35 + t // 4), 40
    return cv2.circle(np.zeros(SHAPE), (90 + t % 3 * 10, 35 + t // 4), 2, t % 2, -1), 40


NUISANCES = {
    "a moth at the lens": lambda t: t % 30 == 5 and (disc(t, 60, blur=4), 230),
    "a cloud's shadow": lambda t: t % 30 == 5 and (disc(t, 60, blur=5), 50),
    "rain": lambda t: t % 30 == 5 and streak(t),
    "a single flash": lambda t: t == 50 and (disc(100, 60, blur=1), 300),
    "a beacon": lambda t: t % 30 == 5 and (disc(100, 60), 230),
    "a lamp that is briefly on": lambda t: 50 <= t < 53 and (disc(100, 60), 230),
    "a lamp that goes out": lambda t: t >= 50 and (disc(100, 60), 20),
    "leaves": leaves,
}


@pytest.mark.parametrize("name", NUISANCES)
def test_what_is_there_at_once_but_is_no_visitor_is_no_event(name):
    assert not unmingle.track(photos(NUISANCES[name])).events


@pytest.mark.parametrize(("dtype", "top"), [(np.uint16, 4095), (np.float32, 1)])
def test_a_flash_glares_whatever_the_range_of_the_camera(dtype, top):
    frames = list(photos(NUISANCES["a single flash"]))
    for frame in frames:
        frame.image = (frame.image / 255 * top).astype(dtype)
    assert not unmingle.track(frames).events


def test_a_clip_of_a_second_has_its_slow_walker_and_not_its_lamp():
    found = unmingle.track(stage(30, walk(0, 29, (50, 60), (66, 60)), radius=12))
    assert (len(found.tracks), periods(found)) == (1, [(0, 29)])
    assert not unmingle.track(stage(30, lambda t: (50, 60), radius=12)).events
