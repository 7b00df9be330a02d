"""Identities and paths, on masks whose truth is known."""

import io
import pickle
from itertools import islice

import cv2
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from video.actors import error, spans, stage, walk

import unmingle
from unmingle import InputError, TruncatedInputError
from unmingle.video.tracking.assignment import CANDIDATES, assign
from unmingle.video.tracking.bodies import bodies_of
from unmingle.video.tracking.objects import find_objects
from unmingle.video.tracking.observations import observe, read_observations
from unmingle.video.tracking.tracker import Tracker


def test_blobs_have_the_boxes_and_centroids_of_the_objects_and_survive_a_file():
    (frame,) = stage(1)
    frame.mask = np.random.default_rng(0).random(frame.mask.shape) < 0.2
    frame.mask[40:70], frame.mask[80:110, 20:90] = False, True
    observe(frame).write(file := io.BytesIO())
    (seen,) = read_observations(io.BytesIO(file.getvalue()))
    owners = np.repeat(np.arange(len(seen.blobs)), seen.blobs["stop"] - seen.blobs["start"])
    bodies = bodies_of(seen, owners, len(seen.blobs))
    found = sorted(bodies[["area", "left", "top", "right", "bottom", "x", "y"]].tolist())
    expected = sorted(
        (o.area, o.x, o.y, o.x + o.width, o.y + o.height, o.centre_x, o.centre_y)
        for o in find_objects(frame.mask)
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(30, 40), (30, 8), (500, 400)])
def test_the_sparse_assignment_gains_as_much_as_a_dense_one(shape):
    random = np.random.default_rng(0)
    columns = np.array([random.permutation(shape[1])[:CANDIDATES] for _ in range(shape[0])])
    gains = random.normal(-1, 1, columns.shape)
    table = np.zeros(shape)
    np.put_along_axis(table, columns, gains.clip(0), axis=1)
    rows, chosen = assign(columns, gains)
    assert len(set(rows)) == len(set(chosen)) == len(rows)
    best = table[linear_sum_assignment(table, maximize=True)].sum()
    assert table[rows, chosen].sum() == pytest.approx(best)


@pytest.mark.parametrize(("rate", "scale"), [(25, 1), (1 / 60, 1), (1000, 1), (25, 5)])
def test_two_that_cross_keep_their_identities_and_their_places(rate, scale):
    actors = walk(0, 79, (20, 20), (180, 100)), walk(0, 79, (20, 103), (180, 21))
    found = unmingle.track(stage(80, *actors, rate=rate, scale=scale))
    assert spans(found) == [(0, 79), (0, 79)]
    for track, actor in enumerate(actors, 1):
        assert error(found, lambda t, at=actor: np.multiply(at(t), scale), track) < 4 * scale


def test_two_that_meet_in_the_first_second_stay_two():
    actors = walk(0, 39, (76, 50), (115, 50)), walk(0, 39, (124, 58), (85, 58))
    found = unmingle.track(stage(40, *actors, radius=12))
    assert max(error(found, actors[0], 1), error(found, actors[1], 2)) < 4
    assert len(found) == 80


def test_two_that_walk_in_touch_for_long_are_split():
    def apart(t):
        return 6 + max(abs(t - 200) - 150, 0) / 2

    actors = [lambda t, way=way: (20 + 0.4 * t, 60 + way * apart(t)) for way in (-1, 1)]
    found = unmingle.track(stage(400, *actors))
    assert len(found) == 800
    assert max(error(found, actors[0], 1), error(found, actors[1], 2)) < 3


def test_two_fish_that_wheel_side_by_side_keep_their_identities():
    def heading(t):
        return np.pi / 2 * np.clip((t - 40) / 15, 0, 1)

    def fish(side):
        def place(t):
            along, aside = min(t - 40, 0) + max(t - 55, 0), 3 + max(abs(t - 48) - 20, 0) / 3
            centre = 110 + 45j + (1.5 * along + 1j * (side * aside - 20)) * np.exp(1j * heading(t))
            return centre.real, centre.imag

        return place

    def draw(t, mask):
        for centre in np.rint([fish(-1)(t), fish(1)(t)]).astype(int):
            cv2.ellipse(mask, centre, (16, 3), np.degrees(heading(t)), 0, 360, 1, -1)

    found = unmingle.track(stage(85, edit=draw))
    assert spans(found) == [(0, 84), (0, 84)]
    assert max(error(found, fish(-1), 1), error(found, fish(1), 2)) < 5


def test_looks_tell_apart_two_that_meet_and_turn_back():
    def away(t):
        return 1.5 * max(abs(t - 50) - 8, 0)

    found = unmingle.track(
        stage(100, lambda t: (100 - away(t), 60, 40), lambda t: (100 + away(t), 60, 200))
    )
    assert spans(found) == [(0, 99), (0, 99)]
    ends = found.positions[[0, 1, -2, -1]]["centre_x"]
    np.testing.assert_allclose(ends[:2], ends[2:], atol=4)


@pytest.mark.parametrize("width", [2, 50])
def test_a_post_or_a_wall_does_not_break_a_track(width):
    def hide(_, mask):
        mask[:, 80 : 80 + width] = 0

    found = unmingle.track(stage(120, actor := walk(0, 119), edit=hide))
    assert [p.frame for p in found] == list(range(120))
    assert error(found, actor, 1) < 7  # Its radius.
    assert (found.positions["area"] == 0).any() == (width > 14)


def test_an_object_that_keeps_falling_apart_is_one_track():
    def divide(index, mask):
        mask[58:60] *= index % 5 == 4

    found = unmingle.track(stage(90, walk(0, 89), radius=12, edit=divide))
    assert spans(found) == [(0, 89)]


def test_one_that_comes_in_where_another_has_left_is_another():
    found = unmingle.track(
        stage(130, walk(0, 59, end=(210, 60)), walk(70, 129, (210, 60), (10, 60)))
    )
    assert len(found.tracks) == 2


def test_flickers_are_no_tracks():
    random = np.random.default_rng(1)

    def sparkle(_, mask):
        for x, y in random.integers((196, 40), size=(3, 2)):
            mask[y : y + 3, x : x + 3] = 1

    assert spans(unmingle.track(stage(150, walk(20, 99), edit=sparkle))) == [(20, 99)]


def test_a_resting_animal_covers_no_distance_and_a_creeping_one_covers_its_way():
    shaking = np.random.default_rng(0).normal(0, 0.3, (1000, 2)).tolist()
    resting, creeping = unmingle.track(
        stage(
            1000,
            lambda t: (50 + shaking[t][0], 30 + shaking[t][1]),
            lambda t: (50 + 0.05 * t + shaking[t][1], 90 + shaking[t][0]),
        )
    ).tracks
    assert resting.distance < 1
    assert creeping.distance == pytest.approx(50, rel=0.05)
    assert creeping.speed == pytest.approx(0.05 * 25, rel=0.05)


@pytest.mark.parametrize("every", [1, 2, 5])
def test_a_path_has_its_length_at_any_frame_rate(every):
    frames = stage(301, lambda t: (100 + 40 * np.cos(t / 30), 60 + 40 * np.sin(t / 30)))
    (track,) = unmingle.track(islice(frames, 0, None, every)).tracks
    assert track.distance == pytest.approx(400, rel=0.02)
    assert track.duration == 12


def test_a_cut_ends_every_track():
    assert spans(unmingle.track(stage(80, walk(0, 79), cuts=[40]))) == [(0, 39), (40, 79)]


def test_lost_frames_have_no_rows_and_keep_what_was_found():
    def damaged():
        yield from (frame for frame in stage(80, walk(0, 79)) if not 30 <= frame.index < 45)
        raise TruncatedInputError("lost")

    with pytest.raises(TruncatedInputError) as caught:
        unmingle.track(damaged())
    found = caught.value.tracking
    assert (spans(found), len(found)) == ([(0, 79)], 65)


def test_a_count_keeps_an_identity_through_a_long_absence_and_drops_the_rest():
    def animal(t):
        return walk(0, 49, end=(100, 60))(t) or walk(350, 399, (150, 20), (50, 20))(t)

    def speck(index, mask):
        mask[100:106, 20:26] = index < 300

    assert len(unmingle.track(stage(400, animal, edit=speck)).tracks) == 3
    found = unmingle.track(stage(400, animal, edit=speck), count=1)
    seen = {p.frame: p for p in found}
    assert spans(found) == [(0, 399)]
    assert list(seen) == [*range(50), *range(350, 400)]
    assert all(abs(seen[t].centre_y - animal(t)[1]) < 1 for t in (10, 40, 360, 390))


def test_a_count_prefers_what_travels_to_a_larger_patch_that_does_not():
    def patch(index, mask):
        mask[5:45, 5:45] = index < 100 or index > 300

    found = unmingle.track(stage(600, animal := walk(0, 99, stay=True), edit=patch), count=1)
    assert len(found) == 600
    assert error(found, animal, 1) < 3


def test_a_count_keeps_both_while_one_lies_on_the_other():
    def away(t):
        return max(abs(t - 250) - 200, 0)

    actors = (lambda t: (100 - away(t), 60)), (lambda t: (100 + away(t), 60))
    found = unmingle.track(stage(500, *actors), count=2)
    assert (spans(found), len(found)) == ([(0, 499), (0, 499)], 1000)


def test_hundreds_of_particles_keep_their_identities():
    homes = np.mgrid[5:200:10, 5:120:10].reshape(2, -1).T
    places = homes + np.random.default_rng(0).normal(0, 0.15, (60, *homes.shape)).cumsum(0).clip(
        -2, 2
    )
    actors = [lambda t, n=n: tuple(places[t, n]) for n in range(len(homes))]
    found = unmingle.track(stage(60, *actors, radius=2))
    assert spans(found) == [(0, 59)] * 240


def test_objects_serve_in_place_of_frames():
    actors = walk(0, 79, (20, 20), (180, 100)), walk(0, 79, (20, 103), (180, 21))
    found = unmingle.track((find_objects(frame.mask) for frame in stage(80, *actors)), rate=10)
    assert (spans(found), found.tracks[0].end) == ([(0, 79), (0, 79)], 7.9)
    assert max(error(found, actors[0], 1), error(found, actors[1], 2)) < 5


def test_a_tracker_answers_at_once_and_does_not_grow():
    loop = [observe(frame) for frame in stage(100, walk(10, 59))]
    tracker, sizes, rows = Tracker(), [], 0
    for index in range(13_000):
        seen = loop[index % 100]
        done = tracker.update(type(seen)(**vars(seen) | {"index": index, "time": index / 5}))
        rows += len(done.positions)
        if index == 30:
            assert [p[:4] for p in tracker.current] == [(1, 30, 6, pytest.approx(83.5, abs=0.5))]
        if index in (2999, 12_999):
            sizes.append(len(pickle.dumps({**vars(tracker), "_stitch": None})))
    assert rows > 6400
    assert sizes[1] < sizes[0] + 2000


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        ([], {"count": 0}, "count must be"),
        ([], {"count": 1.5}, "count must be"),
        ([], {"event_gap": -1}, "event_gap must be"),
        ([], {"min_event": np.nan}, "min_event must be"),
        ([], {"rate": 0}, "rate must be"),
        ("clip.mp4", {}, "takes the frames of separate_video"),
        (np.zeros((3, 8, 8)), {}, "takes the frames of separate_video"),
        ([*stage(2)][::-1], {}, "0 follows 1"),
    ],
)
def test_bad_input_is_named(frames, options, cause):
    with pytest.raises(InputError, match=cause):
        unmingle.track(frames, **options)


def test_nothing_gives_nothing():
    for found in unmingle.track([]), unmingle.track(stage(300)):
        assert (list(found), found.tracks, found.events) == ([], [], [])


@pytest.mark.parametrize("delay", [36, 40, 48])
def test_a_vehicle_that_leaves_does_not_hand_its_number_to_one_that_enters(delay):
    leaving = walk(0, 60, (20, 50), (260, 50))
    entering = walk(delay - 5, delay + 45, (220, 66), (20, 66))
    found = unmingle.track(stage(delay + 45, leaving, entering, radius=14))
    lanes = [found.positions["centre_y"][found.positions["track"] == n] for n in (1, 2)]
    assert len(found.tracks) == 2
    np.testing.assert_allclose(
        [np.percentile(y, [20, 80]) for y in lanes], [[50] * 2, [66] * 2], 0.05
    )


def test_an_animal_that_turns_at_a_wall_along_the_border_stays_one_track():
    legs = (
        walk(0, 40, (26, 40), (186, 40)),
        walk(40, 48, (186, 40), (186, 70)),
        walk(48, 88, (186, 70), (26, 70)),
    )
    frames = stage(89, lambda t: next(filter(None, (leg(t) for leg in legs))), radius=14)
    assert spans(unmingle.track(frames)) == [(0, 88)]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"region": {"nest": np.ones((50, 50), bool)}}, "needs a mask of shape"),
        ({"region": {"nest": (900, 0, 10, 10)}}, "covers nothing"),
        ({"rate": 10}, "give the rate to separate_video"),
    ],
)
def test_options_that_do_not_fit_the_frames_are_refused(options, cause):
    with pytest.raises(unmingle.InputError, match=cause):
        unmingle.track(stage(5, walk(0, 4)), **options)
