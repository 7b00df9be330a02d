"""``camera.csv``, and the overlay and the report of a camera that moves."""

import re
from base64 import b64decode
from fractions import Fraction
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from jobs.footage import stack
from video.actors import SHAPE, stage
from video.scenes import boxes, film, landscape
from video.test_sliding import filmed, shifted, turned, zoomed

from unmingle.cli import main
from unmingle.jobs.linking import Linking
from unmingle.jobs.outputs.camera import CAMERA
from unmingle.jobs.overlay.drawing import TrackLayer, View
from unmingle.jobs.report.highlights import Highlights
from unmingle.jobs.report.paths import draw_tracks
from unmingle.video.regions import Regions
from unmingle.video.tracking.observations import observe
from unmingle.video.tracking.tracker import Tracker
from unmingle.video.tracking.tracks import Position

pytestmark = pytest.mark.usefixtures("workplace")


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def picture(url):
    return cv2.imdecode(np.frombuffer(b64decode(url.split(",")[1]), np.uint8), cv2.IMREAD_COLOR)


def coloured(image):
    """The least and the greatest x and y of what is not grey, as shares of the sides."""
    points = np.argwhere(np.ptp(image, axis=2) > 60)[:, ::-1] / image.shape[1::-1]
    return np.r_[points.min(axis=0), points.max(axis=0)]


def run_of(frames, count):
    linking, highlights = Linking(Tracker(), Path(), SHAPE), Highlights(range(count), Fraction(1))
    for frame in frames:
        frame.background, frame.findings = frame.image, ()
        linking.add(observe(frame))
        highlights.watch(frame)
    linking.finish()
    return SimpleNamespace(linked=linking.result, highlights=highlights, lost=())


def camera_table(count, camera, **options):
    CAMERA.derive(Path("camera.csv"), run_of(filmed(count, camera, **options), count))
    return table("camera.csv")


def separate(views, truth, *options):
    stack("clip.tif", film(truth, views))
    outputs = "--outputs=camera,tracks,events,overlay,report"
    return main(["video", "clip.tif", "--method=lowrank", outputs, *options])


def drifted(shifts):
    scene = landscape(shape=(140, 240))
    return np.array(
        [cv2.warpAffine(scene, shifted(x - 90, y - 30)[:2], (96, 72)) for x, y in shifts]
    )


def test_a_pan_gives_its_drift_and_its_path_on_the_panorama_however_the_run_is_divided():
    shifts = np.arange(24)[:, None] * [2.6, -0.15]
    given = drifted(shifts), boxes(np.full(24, 40), top=30, side=12, shape=(72, 96))
    assert separate(*given, "-o", "out") == separate(*given, "-o", "parts", "--segment=7") == 0
    rows = table("out/camera.csv")
    np.testing.assert_allclose(np.c_[rows["shift_x"], rows["shift_y"]], shifts, atol=0.5)
    assert table("out/tracks.csv")["distance"][-1] == pytest.approx(60, abs=2)
    for name in ("camera.csv", "tracks.csv", "events.csv"):
        assert Path("out", name).read_bytes() == Path("parts", name).read_bytes()
    page = Path("parts/report.html").read_text(encoding="utf-8")
    left, _, right, _ = coloured(picture(re.findall(r'src="([^"]+)" alt="Paths', page)[0]))
    assert (left, right) == pytest.approx((46 / 156, 106 / 156), abs=0.03)


@pytest.mark.parametrize("returns", [True, False])
def test_frames_that_cannot_be_followed_are_reported_and_may_give_a_new_reference(returns):
    views = drifted(np.arange(30)[:, None] * [3, 0])
    views[15:21], views[21:] = 110, views[21:] if returns else views[21:, ::-1]
    assert separate(views, np.zeros(views.shape[:3], bool), "-o", "out", "--segment=7") == 0
    rows = np.delete(table("out/camera.csv"), np.s_[15:21])
    assert set(rows["reference"]) == ({0} if returns else {0, 21})
    np.testing.assert_allclose(rows["shift_x"], 3 * (rows["frame"] - rows["reference"]), atol=0.5)
    assert "followed between 0.6 s and 0.8 s" in Path("out/report.html").read_text(encoding="utf-8")


def test_the_table_undoes_a_turn_a_zoom_and_a_shift_and_starts_again_at_a_cut():
    def camera(index):  # OpenCV's angles are anticlockwise.
        turn = cv2.getRotationMatrix2D((99.5, 59.5), -25 * index, 1.02**index)
        return shifted(3 * index, -index) @ np.vstack([turn, [0, 0, 1]])

    rows = camera_table(14, camera, cuts=[11])
    assert rows["reference"].tolist() == [0] * 11 + [11] * 3
    expected = [10, 0.4, 0, 30, -10, 250, 1.02**10, *camera(10).flat]
    np.testing.assert_allclose(rows[10].tolist(), expected, atol=1e-5)
    assert rows[11].tolist()[3:] == (0, 0, 0, 1, *np.eye(3).flat)


def test_the_table_outlasts_a_whole_turn_and_a_drive():
    last = camera_table(121, lambda n: turned(3 * n))[-1]
    expected = -2 * np.pi * 150, 0, 0, 1
    assert last[["shift_x", "shift_y", "rotation", "scale"]].tolist() == pytest.approx(
        expected, abs=0.3
    )
    assert last["scale"] == pytest.approx(1, abs=1e-3)
    rows = camera_table(30, lambda n: zoomed(1.5**n))
    np.testing.assert_allclose(rows["scale"], 1.5 ** (rows["frame"] - rows["reference"]), rtol=1e-5)
    assert set(rows["reference"]) == {0, 12, 24}


def test_a_still_camera_has_no_drift():
    CAMERA.derive(Path("camera.csv"), run_of(stage(2), 2))
    assert Path("camera.csv").read_text().endswith("\n1,0.04,0,0,0,0,1,1,0,0,0,1,0,0,0,1\n")


def test_paths_beyond_the_panorama_are_left_out():
    run = run_of(filmed(100, lambda n: turned(3 * n), lambda n: (99.5, 30)), 100)
    run.highlights.keep_plate(np.zeros((120, 400), np.uint8), shifted(100))
    maps = draw_tracks(run.linked, run.highlights.plate, run.highlights)
    assert not maps.is_whole
    left, _, right, bottom = coloured(picture(maps.paths))
    assert (left, right, bottom) == pytest.approx((0.5, 1, 0.25), abs=0.02)


@pytest.mark.parametrize(("step", "left"), [(shifted(2), 2), (turned(-8), 0)])
def test_a_trail_sticks_to_the_scene(step, left):
    layer = TrackLayer(View((240, 400)), Regions())
    for frame in range(50):
        layer.carry(step)
        layer.follow([Position(1, frame, 0, 100, 59.5, 100, 200, 1, 1, 1, 0, "")])
    layer.draw(image := np.zeros((360, 400), np.uint8))
    columns = np.flatnonzero(image[59] > 40)
    assert (columns.min(), columns.max()) == pytest.approx((left, 100), abs=2)
