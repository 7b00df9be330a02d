"""``unmingle video -``."""

import csv
import io
import os
import signal
import subprocess
import sys
import threading
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import tifffile
from jobs.footage import decoded, masks, names, record
from media.films import film, remux
from video.scenes import boxes, f_measure, ground
from video.scenes import film as scene

from unmingle.cli import main
from unmingle.jobs import signals
from unmingle.jobs.overlay.drawing import TrackLayer
from unmingle.jobs.report import endless
from unmingle.media import inflow, read_image
from unmingle.video import Frame

# At 5 frames a second: one passage, a quiet spell, and another that lasts to the end.
TRUTH = boxes([None] * 10 + list(range(2, 66, 4)) + [None] * 64 + list(range(2, 42, 4)))
USUAL = "events.csv mask.mov objects.csv overlay.mp4 plate.png report.html run.json tracks.csv"
COMMAND = ["video", "-", "-o", "out", "--method", "lowrank"]


@pytest.fixture(scope="module")
def stream(tmp_path_factory):
    path, ticks = tmp_path_factory.mktemp("pipe") / "a.nut", range(7000, 7500, 5)
    return film(path, scene(TRUTH), codec="rawvideo", pixels="rgb24", ticks=ticks)


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def piped(monkeypatch):
    def run(path, *options):
        with Path(path).open("rb") as file:
            monkeypatch.setattr(sys, "stdin", file)
            return main([*COMMAND, *options])

    return run


def rows(name):
    with Path("out", name).open(newline="") as file:
        return list(csv.DictReader(file))


def events():
    return [(int(row["first_frame"]), int(row["last_frame"])) for row in rows("events.csv")]


def wait_for_an_event(is_running=lambda: True):
    while is_running() and not (Path("out/events.csv").exists() and events()):
        time.sleep(0.02)


def test_a_pipe_gives_the_usual_files_at_its_own_times(stream, piped):
    assert piped(stream) == 0
    assert names("out") == USUAL.split()
    assert f_measure(masks("out"), TRUTH) > 0.97
    assert events() == [(10, 25), (90, 99)]
    assert [float(row["start"]) for row in rows("events.csv")] == pytest.approx([2, 18])
    assert [int(row["frame"]) for row in rows("tracks.csv")] == [*range(10, 26), *range(90, 100)]
    for video in ("mask.mov", "overlay.mp4"):
        assert decoded(Path("out", video))[1] == [Fraction(n, 5) for n in range(100)]
    assert np.abs(read_image("out/plate.png") - ground()).mean() < 1
    run = record("out")
    assert (run["complete"], run["frame_count"], len(run["activity"])) == (True, 100, 2)
    assert (run["input"]["path"], run["input"]["width"]) == ("standard input", 80)
    assert sorted([*run["outputs"], "run.json"]) == USUAL.split()


def test_the_overlay_draws_each_frame_with_its_rows_of_the_table(stream, piped, monkeypatch):
    drawn, follow = [], TrackLayer.follow

    def noting(layer, positions):
        drawn.append([(one.frame, one.track) for one in positions])
        follow(layer, positions)

    monkeypatch.setattr(TrackLayer, "follow", noting)
    assert piped(stream, "--outputs", "overlay,tracks") == 0
    listed = {int(row["frame"]): int(row["track"]) for row in rows("tracks.csv")}
    assert drawn == [[(n, listed[n])] if TRUTH[n].any() else [] for n in range(100)]


def test_a_pipe_takes_a_time_range_a_channel_regions_and_other_outputs(stream, piped):
    outputs = "mask-png,background,residual,cutout,tracks"
    options = "--start", "1", "--end", "6", "--channel", "red", "--region", "left=0,0,40,60"
    assert piped(stream, "--outputs", outputs, *options, "--threads", "1") == 0
    written = "background.mp4 cutout.mov mask residual.tif run.json tracks.csv"
    assert names("out") == written.split()
    with tifffile.TiffFile("out/residual.tif") as residual:
        stated = residual.imagej_metadata
    assert (stated["frames"], stated["finterval"], stated["Labels"][0]) == (25, 0.2, "seconds=1")
    assert names("out/mask") == [f"mask_{n:06}.png" for n in range(5, 30)]
    assert {row["region"] for row in rows("tracks.csv")} == {"left"}
    assert len(decoded("out/background.mp4")[0]) == 25
    assert (record("out")["first_frame"], record("out")["input"]["channels"]) == (5, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot send these there")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_finishes_the_files_of_a_pipe_that_stalled_mid_frame(stream, monkeypatch, number):
    monkeypatch.setattr(inflow, "GRACE", 600)
    reading, writing = os.pipe()
    usual, is_running = signal.getsignal(number), True

    def camera():
        os.write(writing, stream.read_bytes()[:-5000])
        wait_for_an_event(lambda: is_running)
        for _ in range(2 * is_running):  # As from someone impatient.
            os.kill(os.getpid(), number)

    thread = threading.Thread(target=camera)
    thread.start()
    with open(reading, "rb") as file:  # noqa: PTH123
        monkeypatch.setattr(sys, "stdin", file)
        try:
            assert main(COMMAND) == 0
        finally:
            is_running = False
            os.close(writing)
    thread.join()
    assert names("out") == USUAL.split()
    assert events() == [(10, 25), (90, 98)]
    assert (record("out")["complete"], len(masks("out"))) == (True, 99)
    assert signal.getsignal(number) == usual


@pytest.mark.skipif(sys.platform == "win32", reason="it has no such terminals")
def test_closing_the_terminal_finishes_the_files_and_is_no_failure(stream):
    window, terminal = os.openpty()
    command, given = [sys.executable, "-m", "unmingle", *COMMAND], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=terminal, stderr=terminal, bufsize=0, env=given
    ) as process:
        os.close(terminal)
        process.stdin.write(stream.read_bytes()[:-5000])
        wait_for_an_event(lambda: os.read(window, 2**16))
        os.close(window)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 0
    assert names("out") == USUAL.split()


def test_a_signal_before_the_first_frame_has_its_usual_effect(monkeypatch):
    monkeypatch.setattr(sys, "stdin", Unread())
    monkeypatch.setattr(inflow.Inflow, "read", lambda *_: signal.raise_signal(signal.SIGINT) or b"")
    assert main(COMMAND) == 130
    assert not Path("out").exists()


def test_a_later_second_signal_stops_the_run_at_once(monkeypatch):
    monkeypatch.setattr(signals, "PATIENCE", -1)
    finished = []
    with signals.finishing_on_signals(lambda: finished.append(True)):
        signal.raise_signal(signal.SIGINT)
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
    assert finished == [True]


def test_a_kill_leaves_the_events_and_a_video_that_only_force_replaces(stream, piped, capsys):
    command = [sys.executable, "-m", "unmingle", *COMMAND]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write(stream.read_bytes()[:-5000])
        wait_for_an_event(lambda: process.poll() is None)
        process.kill()
    left = [name for name in names("out") if not name.startswith((".", "partial-"))]
    assert left == ["events.csv", "tracks.csv"]
    assert (events(), len(rows("tracks.csv"))) == ([(10, 25)], 16)
    kept = decoded("out/partial-mask.mov")[0] > 0
    assert f_measure(kept[:25], TRUTH[:25]) > 0.97

    assert piped(stream, "--outputs", "mask") == 1
    assert "partial-mask.mov: already exists" in capsys.readouterr().err
    assert piped(stream, "--force") == 0
    assert names("out") == USUAL.split()


def test_damage_is_black_in_the_videos_and_listed(piped):
    whole = film(Path("whole.mkv"), scene(TRUTH[:40]), x264="keyint=10:bframes=0:scenecut=0")
    spoiled = remux(whole, Path("a.mkv"), lambda x: [*x[:16], (x[16][0][:12], *x[16][1:]), *x[17:]])
    assert piped(spoiled) == 3
    assert [(x["first_frame"], x["last_frame"]) for x in record("out")["lost"]] == [(16, 19)]
    assert np.flatnonzero(masks("out").any(axis=(1, 2))).tolist() == [
        *range(10, 16),
        *range(20, 26),
    ]


def test_a_pause_of_days_keeps_its_length(piped):
    ticks = [n + 25 * 86400 * 6 * (n > 11) for n in range(24)]
    assert piped(film(Path("a.nut"), scene(TRUTH[:24]), codec="rawvideo", ticks=ticks)) == 0
    for video in ("mask.mov", "overlay.mp4"):
        assert decoded(Path("out", video))[1] == [Fraction(tick, 25) for tick in ticks]


class Unread(io.BytesIO):
    def fileno(self):
        return -1  # Reading it would give the error of an empty pipe.


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        (["other.mp4"], 2, "must be the only input"),
        (["--workers", "2"], 2, "a pipe cannot be divided"),
        (["--segment", "1"], 2, "a pipe cannot be divided"),
        (["--outputs", "clips"], 2, "a pipe has none"),
        (["--outputs", "camera"], 2, "followed live"),
        (["--method", "pcp"], 1, "cannot run live"),
        (["--series", "1"], 1, "no series"),
        (["--background", "missing.npz"], 1, "missing.npz"),
        ([], 1, "standard input: is empty"),
    ],
)
def test_what_cannot_work_on_a_pipe_is_refused_first(monkeypatch, capsys, options, code, message):
    monkeypatch.setattr(sys, "stdin", Unread())
    assert main([*COMMAND, *options]) == code
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_a_terminal_is_refused(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", Unread())
    monkeypatch.setattr(Unread, "isatty", lambda _: True, raising=False)
    assert main(COMMAND) == 1
    assert "is a terminal" in capsys.readouterr().err


def test_an_earlier_result_outlasts_a_pipe_that_gives_nothing(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", Unread())
    Path("out").mkdir()
    Path("out/events.csv").write_text("yesterday")
    for options, message in (([], "already exists"), (["--force"], "is empty")):
        assert main([*COMMAND, *options]) == 1
        assert message in capsys.readouterr().err
        assert (names("out"), Path("out/events.csv").read_text()) == (["events.csv"], "yesterday")


def test_the_highlights_of_a_long_stream_stay_small_and_keep_its_peaks(monkeypatch):
    monkeypatch.setattr(endless, "MOST_POINTS", 32)
    highlights, image = endless.EndlessHighlights(7, Fraction(1), True), np.zeros((4, 5), np.uint8)
    busy = {8: 3, 400: 9, 401: 5, 1234: 7, 1900: 2}
    for index in range(7, 2007):
        mask = np.arange(20).reshape(4, 5) < busy.get(index, 0)
        highlights.watch(Frame(index, index / 10, image, mask))
        assert len(highlights.times) <= 34
    times = highlights.times
    assert (len(highlights), highlights.active, times[0], times[-1]) == (2000, 5 / 2000, 0.7, 200.6)
    assert times[highlights.activity > 0].tolist() == [0.8, 40, 123.4, 190]
    assert np.diff(times).max() < 4 * 200 / 32
    assert times[highlights.places([400, 401, 1234])].tolist() == [40, 40, 123.4]
    assert [moment.index for moment in highlights.moments()] == [8, 400, 1234, 1900]
