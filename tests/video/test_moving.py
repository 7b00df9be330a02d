"""Cameras that pan and zoom, over scenes whose geometry is known."""

import pickle
import warnings
from itertools import accumulate
from pathlib import Path

import cv2
import numpy as np
import pytest
from video.scenes import boxes, f_measure, film, landscape, masks_of, seen_from

from unmingle import Background, InputError, UnmingleWarning, fit_background, separate_video
from unmingle.jobs.segments.shots import ShotStore
from unmingle.video import grid
from unmingle.video.camera import canvas
from unmingle.video.camera.captions import find_captions
from unmingle.video.camera.signatures import signature

SHAPE = 72, 96
SCENE = landscape(shape=(140, 640))
TRUTH = boxes(np.linspace(6, 76, 24), top=30, side=12, shape=SHAPE)


def panned(lefts, scene=SCENE):
    """The views whose top left corner is at (left, 30)."""
    return seen_from(scene, [(left - 32.5, 5.5) for left in lefts], SHAPE)


def centres(frames):
    """Where the middle of each frame is in the first, by their transforms."""
    poses = accumulate((frame.transform for frame in frames), np.matmul)
    points = np.array([pose @ (48, 36, 1) for pose in poses])
    return points[:, :2] / points[:, 2:] - (48, 36)


LEFTS = 20 + 2.6 * np.arange(24)
VIEWS = panned(LEFTS)
PAN = film(TRUTH, VIEWS)


@pytest.mark.parametrize(
    ("method", "working_pixels"), [("refrpca-net", 200_000), ("lowrank", 3000), ("pcp", 200_000)]
)
def test_a_pan_has_its_object_its_clean_views_and_its_panorama(method, working_pixels, monkeypatch):
    monkeypatch.setattr(grid, "WORKING_PIXELS", working_pixels)
    separation = separate_video(PAN, method=method)
    frames = list(separation)
    assert f_measure(np.array([frame.mask for frame in frames]), TRUTH) > 0.85
    assert np.abs([frame.background for frame in frames] - VIEWS).mean() < 3
    assert np.abs(centres(frames) - np.c_[LEFTS - 20, 0 * LEFTS]).max() < 0.7
    back = separation.plate_transform
    whole = cv2.warpPerspective(separation.plate, back, (155, 72), flags=cv2.WARP_INVERSE_MAP | 1)
    assert np.abs(whole - SCENE[30:102, 20:175])[3:-3, 3:-3].mean() < 5  # The texture has 40.


def test_a_zoom_is_followed():
    zooms = np.geomspace(0.8, 1.3, 24)
    moves = [np.array([[z, 0, 48 - 200 * z], [0, z, 36 - 70 * z]]) for z in zooms]
    views = np.array([cv2.warpAffine(SCENE, move, SHAPE[::-1]) for move in moves])
    frames = list(separate_video(film(TRUTH, views), method="lowrank"))
    assert f_measure(np.array([frame.mask for frame in frames]), TRUTH) > 0.9
    whole = np.linalg.multi_dot([frame.transform for frame in frames])
    assert whole[0, 0] / whole[2, 2] == pytest.approx(0.8 / 1.3, abs=0.01)


def test_a_long_fast_pan_has_several_canvases_and_no_cut(monkeypatch, tmp_path):
    monkeypatch.setattr(canvas, "MOST_FRAMES", 3)
    lefts = 10 + 13 * np.arange(24)
    separation = separate_video(film(TRUTH, panned(lefts)), method="lowrank")
    frames = list(separation)
    assert not any(frame.cut for frame in frames)
    assert f_measure(np.array([frame.mask for frame in frames]), TRUTH) > 0.8
    assert np.abs(centres(frames)[:, 0] - (lefts - 10)).max() < 2
    assert separation.plate.shape[1] == pytest.approx(96 + 13 * 23, abs=6)

    store = ShotStore(tmp_path)
    store.put(range(24), separation.fit_chunk(range(24)))
    stored = [store.load(range(24), each) for each in store.shots(range(24))]
    assert len(stored) > 1
    assert max(shot.scene.grid.pixels for shot in stored) < 3.2 * 72 * 96
    other = separate_video(film(TRUTH, panned(lefts)), method="lowrank", threads=1)
    for frame in other.stream(range(11, 15), store):
        for name in ("mask", "background", "transform"):
            np.testing.assert_array_equal(getattr(frame, name), getattr(frames[frame.index], name))


def test_a_cut_between_two_pans_is_found():
    views = np.concatenate([VIEWS[:13], panned(LEFTS[:11], landscape(1, (140, 640)))])
    frames = list(separate_video(film(TRUTH, views), method="lowrank"))
    assert [frame.index for frame in frames if frame.cut] == [13]
    np.testing.assert_array_equal(frames[13].transform, np.eye(3))


def test_a_flash_is_no_cut():
    footage = PAN.copy()
    footage[12] = 255
    frames = list(separate_video(footage, method="lowrank"))
    assert not any(frame.cut for frame in frames)
    assert centres(frames)[-1, 0] == pytest.approx(LEFTS[-1] - 20, abs=1)


def test_a_black_leader_is_not_the_plate():
    with pytest.warns(UnmingleWarning, match=r"cannot be followed between 0\.0 s and 0\.2 s"):
        plate = separate_video(np.concatenate([0 * PAN[:6], PAN]), method="lowrank").plate
    assert plate.shape[1] > 150
    assert np.median(plate) > 60


def test_a_followed_object_with_most_of_the_detail_is_not_taken_for_the_scene():
    scene, thing = 110 + 0.4 * (landscape() - 110), 2 * landscape(2)[:160, :224] - 100
    views = np.array([scene[:, left : left + 320] for left in range(0, 48, 4)])
    views[:, 40:200, 48:272] = thing  # Nearly half of the frame.
    frames = separate_video(film(np.zeros(views.shape[:3], bool), views), method="lowrank")
    with warnings.catch_warnings(action="ignore"):
        assert np.abs(centres(frames)[:, 0] - range(0, 48, 4)).max() < 1


def test_the_times_that_cannot_be_followed_are_named():
    views = panned(20 + 3 * np.arange(40))
    views[20:26] = 110
    with pytest.warns(UnmingleWarning, match=r"cannot be followed between 0\.8 s and 1\.0 s"):
        masks_of(film(np.zeros((40, *SHAPE), bool), views), method="lowrank")


def test_the_bars_of_a_letterbox_do_not_move_with_the_scene(tmp_path):
    margins = (0, 0), (10, 6), (20, 20)
    boxed, truth = np.pad(PAN, (*margins, (0, 0))), np.pad(TRUTH, margins)
    fit_background(boxed).save(tmp_path / "panorama")
    for given in None, tmp_path / "panorama":
        frames = list(separate_video(boxed, method="lowrank", background=given))
        assert f_measure(np.array([frame.mask for frame in frames]), truth) > 0.9
        assert np.abs(frames[9].background - np.pad(VIEWS[9], (*margins[1:], (0, 0)))).mean() < 2


@pytest.mark.filterwarnings("ignore:.*part of the view stays")  # This is much text.
def test_burnt_in_text_neither_holds_a_pan_still_nor_is_foreground(tmp_path):
    truth = boxes(np.linspace(10, 130, 24), top=50, side=16, shape=(120, 160))
    faint = 110 + 0.3 * (landscape() - 110)
    footage = film(truth, np.array([faint[:120, left : left + 160] for left in range(0, 96, 4)]))
    for image in footage:
        for text, place in ("2026-05-04 12:31 REC", (4, 12)), ("P120 T04  Camera 01", (4, 114)):
            cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.4, (255, 255, 255))
    separation = separate_video(footage, method="lowrank")
    masks = np.array([frame.mask for frame in separation])
    assert separation.plate.shape[1] > 240
    assert f_measure(masks, truth) > 0.9

    store = ShotStore(tmp_path)
    store.put(range(24), separation.fit_chunk(range(24)))
    (stored,) = separate_video(footage, method="lowrank").stream(range(9, 10), store)
    np.testing.assert_array_equal(stored.mask, masks[9])


@pytest.mark.parametrize(("resting", "dimmed"), [(60, False), (0, True)])
def test_the_scene_is_no_caption_where_the_camera_rests_long_or_beside_a_dimmed_line(
    resting, dimmed
):
    scene = np.full((120, 400, 3), 110.0)
    scene[:20, 30:100] = np.random.default_rng(0).uniform(20, 220, (20, 70, 1))
    views = [scene[:, left : left + 160].copy() for left in [0] * resting + [*range(0, 240, 12)]]
    for view in views:
        view[-1] *= 1 - dimmed
        view[:, [0, -1]] *= 1 - dimmed
    images = film(np.zeros((len(views), 120, 160), bool), np.array(views))
    assert find_captions(images[0], list(map(signature, images))) is None


@pytest.mark.parametrize("top", [0, 351])
def test_a_small_caption_is_found_at_the_very_edge(top):
    scene = cv2.resize(110 + 0.3 * (landscape() - 110), None, fx=3, fy=3)
    views = np.array([scene[:360, left : left + 640] for left in range(0, 320, 20)])
    images = film(np.zeros(views.shape[:3], bool), views)
    for image in images:
        for colour, thickness in ((0, 0, 0), 3), ((255, 255, 255), 1):
            cv2.putText(image, "2026-05-04 12:30:45", (0, top + 8), 0, 0.41, colour, thickness)
    captions = find_captions(images[0], list(map(signature, images)))
    assert grid.Grid(360, 640).resample_mask(captions)[top : top + 9, 10:120].all()


def test_a_dimmed_line_at_the_edge_is_no_foreground():
    footage = PAN.copy()
    footage[:, :, -1] //= 2
    footage[:, -1] //= 2
    separation = separate_video(footage, method="lowrank")
    assert not any(frame.mask[:, -2:].any() or frame.mask[-2:].any() for frame in separation)
    assert separation.plate[8:-8, -12:-6].mean() > 100


def test_the_walls_of_a_plain_arena_are_no_captions():
    truth = boxes(np.linspace(2, 80, 24), top=1, side=12, shape=SHAPE)
    arena = np.full((*SHAPE, 3), 110.0)
    arena[:12, 20:70] = SCENE[:12, :50]
    with warnings.catch_warnings(action="ignore"):
        found = masks_of(film(truth, arena), method="lowrank", camera="moving")
    assert f_measure(found, truth) > 0.9


def test_a_slow_drift_under_heavy_noise_is_measured():
    rng, spots = np.random.default_rng(0), np.zeros((140, 200), np.float32)
    spots[*rng.integers(140, size=(2, 70))] = 15_000
    lefts, cells = 20 + 0.7 * np.arange(24), cv2.GaussianBlur(spots, (0, 0), 2)
    stack = rng.poisson(200 + panned(lefts, cells)).astype(np.uint16)
    with pytest.warns(UnmingleWarning, match="drift as one .* taken to be moving"):
        found = centres(separate_video(stack, method="lowrank"))
    assert np.abs(found[:, 0] - (lefts - 20)).max() < 1


def test_a_view_in_which_nothing_stays_is_named_unless_it_is_only_noise():
    rng, empty = np.random.default_rng(0), TRUTH[:12] & False
    waves = np.array([cv2.resize(x, SHAPE[::-1]) for x in rng.uniform(80, 140, (12, 9, 12, 3))])
    with pytest.warns(UnmingleWarning, match=r"nothing in view stays in place between 0\.0 s"):
        _ = separate_video(film(empty, waves), method="lowrank").plate
    _ = separate_video(film(empty, waves), method="lowrank", camera="fixed").plate
    _ = separate_video(rng.poisson(4, (12, *SHAPE)), method="lowrank").plate


def test_what_is_ignored_stays_in_its_place_in_the_frame():
    found = masks_of(PAN, method="lowrank", ignore=(0, 0, 48, 72))
    assert f_measure(found, TRUTH & (np.arange(96) >= 48)) > 0.9
    assert not found[..., :48].any()


def test_a_saved_panorama_serves_another_path_and_knows_its_limits(tmp_path):
    fit_background(PAN).save(tmp_path / "panorama")
    views, truth = panned([70, 62, 55, 40, 25, 10, 400, 400]), TRUTH[8:16]
    for path in tmp_path / "panorama", Path(__file__).parent / "format2/panorama.npz":
        background = pickle.loads(pickle.dumps(Background.load(path)))
        with pytest.warns(UnmingleWarning, match="does not seem to show the view"):
            frames = list(
                separate_video(film(truth, views), method="lowrank", background=background)
            )
        assert f_measure(np.array([frame.mask for frame in frames[:6]]), truth[:6]) > 0.9
        beyond = frames[5]  # Its first ten columns lie to the left of the panorama.
        assert not beyond.valid[:, :9].any()
        assert beyond.valid[3:-3, 13:].all()
        np.testing.assert_array_equal(beyond.background[:, :9], beyond.image[:, :9])
        assert not frames[-1].mask.any()
        np.testing.assert_array_equal(frames[-1].transform, np.eye(3))


def test_a_stream_and_an_unknown_kind_of_camera_are_refused():
    with pytest.raises(InputError, match="cannot be followed live"):
        separate_video(iter(PAN), camera="moving")
    with pytest.raises(InputError, match="auto, fixed, moving, not 'drone'"):
        separate_video(PAN, camera="drone")
