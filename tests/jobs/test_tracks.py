"""``tracks.csv``, ``events.csv`` and their part of the report."""

import csv
import re
from base64 import b64decode
from pathlib import Path

import cv2
import numpy as np
import pytest
from jobs.footage import COUNT, FRAMES, SCENE, record, stack
from video.actors import stage, walk

import unmingle
from unmingle.cli import main
from unmingle.jobs import linking
from unmingle.jobs.report.colours import track_colour
from unmingle.media import write_image
from unmingle.video.tracking.observations import observe
from unmingle.video.tracking.tracker import Tracker

pytestmark = pytest.mark.usefixtures("workplace")


def separate(*options, out="out"):
    wanted = "--outputs=tracks,events,report", "--method=lowrank"
    return main(["video", "clip.tif", "-o", out, *wanted, *options])


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_tables_are_those_of_the_library_and_the_activity_is_the_events():
    assert separate() == 0
    found, rows = (
        unmingle.track(unmingle.separate_video(FRAMES, method="lowrank")),
        table("out/tracks.csv"),
    )
    assert [(row["track"], int(row["frame"])) for row in rows] == [("1", n) for n in range(COUNT)]
    for name in found.positions.dtype.names[:-1]:
        np.testing.assert_allclose(
            [float(row[name]) for row in rows], found.positions[name], atol=0.01
        )
    np.testing.assert_allclose(found.positions["centre_x"], 2 * np.arange(COUNT) + 5.5, atol=1)
    (event,), (activity,) = table("out/events.csv"), record("out")["activity"]
    assert list(event.values())[:4] == ["0.0", "1.56", "0", "39"]
    assert all(float(event[key]) == activity[key] for key in list(event)[:-1])


def test_the_tables_do_not_depend_on_how_the_run_is_divided():
    stack("clip.tif", np.maximum(FRAMES, np.where(FRAMES[::-1] > 200, 180, 0)).astype(np.uint8))
    assert separate("--rate=4", out="whole") == separate("--rate=4", "--segment=7") == 0
    assert {row["track"] for row in table("out/tracks.csv")} == {"1", "2"}
    for name in ("tracks.csv", "events.csv"):
        assert Path("out", name).read_bytes() == Path("whole", name).read_bytes()


def test_regions_of_every_form_are_reported_by_their_names_as_text():
    write_image("a=b.png", np.full_like(SCENE, 255))
    regions = [
        "a=b.png",
        "@<i>=-5,-5,45,60",
        "well=circle:60,24,10",
        "gate=polygon:76,0,96,0,96,48,76,48",
    ]
    assert separate(*(f"--region={region}" for region in regions), "--rate=10") == 0
    assert record("out")["settings"]["region"] == regions
    named = [row["region"] for row in table("out/tracks.csv")]
    assert [named[n] for n in (0, 20, 27, 39)] == ["'@<i>", "", "well", "gate"]
    assert table("out/events.csv")[0]["region"] == "'@<i>;well;gate"
    page = Path("out/report.html").read_text("utf-8")
    assert "@<i>" not in page
    assert f"<td>well</td><td>{named.count('well') / 10:.2f} s</td><td>1</td>" in page


def test_the_report_lists_a_track_and_draws_its_path_where_it_went():
    assert separate() == 0
    page = Path("out/report.html").read_text("utf-8")
    distance, speed = re.search(r"1\.56 s</td><td>(\d+) px</td><td>([\d.]+) px/s", page).groups()
    assert float(distance) == pytest.approx(79, abs=3)
    assert float(speed) == pytest.approx(float(distance) / 1.56, abs=0.5)
    paths, heat = (
        cv2.imdecode(np.frombuffer(b64decode(data), np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        for data in re.findall(r'base64,([^"]+)" alt="(?:Paths|Heat)', page)
    )
    rows, columns = np.nonzero(np.abs(paths - np.array(track_colour(1))).max(2) < 60)
    np.testing.assert_allclose([columns.min(), columns.max(), rows.mean()], [60, 840, 245], atol=15)
    assert np.ptp(heat[245, 100:800], axis=1).mean() > 50 > np.ptp(heat[:100], axis=2).max()


def test_the_options_reach_the_tracker():
    assert separate("--min-event=0:05", "--count=1") == 0
    assert (table("out/events.csv"), record("out")["activity"]) == ([], [])


@pytest.mark.parametrize(
    "mistake",
    [
        "--region=circle:1,2",
        "--region=circle:1,2,0",
        "--region=polygon:1,2,3,4",
        "--region==1,2,3,4",
        "--region=nest=",
        "--count=0",
        "--event-gap=-1",
    ],
)
def test_a_bad_option_is_named(mistake, capsys):
    assert separate(mistake) == 2
    assert mistake.split("=")[0] in capsys.readouterr().err


def test_any_range_of_positions_is_read_back(monkeypatch):
    monkeypatch.setattr(linking, "MARKED", 60)
    linker = linking.Linking(Tracker(), Path(), (120, 200))
    for frame in stage(500, walk(0, 499)):
        linker.add(observe(frame))
    linker.finish()
    assert len(linker.result.marks) > 3
    for frames in range(500), range(130, 260), range(499, 500):
        assert [one.frame for one in linker.result.positions(frames)] == list(frames)
