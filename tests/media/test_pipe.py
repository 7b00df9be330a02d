"""Reading a video from a pipe."""

import math
import os
import threading
import time
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from media.films import COUNT, cut, film, numbered, numbers, plain_decode, remux

from unmingle import InputError, UnmingleWarning
from unmingle.media import inflow
from unmingle.media.inflow import Inflow
from unmingle.media.video.clock import with_times
from unmingle.media.video.pipe import VideoPipe

IN_ORDER = "keyint=12:bframes=0:scenecut=0"


def read(path, **options):
    with path.open("rb") as file:
        pipe = VideoPipe("camera", Inflow(file.fileno()), **options)
        return pipe, list(pipe.pictures())


@pytest.mark.parametrize(
    ("muxer", "options"),
    [
        ("nut", {}),
        ("nut", {"codec": "mpeg4"}),
        ("nut", {"codec": "rawvideo", "pixels": "gray"}),
        ("matroska", {}),
        ("mpegts", {"ticks": range(9000, 9000 + COUNT)}),
        ("yuv4mpegpipe", {"codec": "rawvideo"}),
        ("flv", {}),
        ("mp4", {"muxer_options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("h264", {}),
    ],
)
def test_a_stream_gives_every_frame_with_its_time_from_the_first(tmp_path, muxer, options):
    pipe, pictures = read(film(tmp_path / "stream", muxer=muxer, **options))
    assert numbers(x.image for x in pictures) == [x.index for x in pictures] == list(range(COUNT))
    np.testing.assert_allclose([x.time for x in pictures], np.arange(COUNT) / 25, atol=1e-6)
    assert (pipe.clip.shape, pipe.lost) == (pictures[0].image.shape, [])


def test_a_rate_serves_only_a_stream_without_timestamps(tmp_path):
    for muxer, last in (("h264", 5.9), ("nut", 2.36)):
        _, pictures = read(film(tmp_path / muxer, muxer=muxer), rate=10)
        assert pictures[-1].time == pytest.approx(last)


EVEN = [t / 10 for t in range(40)]


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([1.7e9 + t for t in EVEN], EVEN),
        ([t - 50 * (t > 1.95) for t in EVEN], EVEN),
        ([t + 5000 * (t in (1.0, 2.0, 2.1, 2.2)) for t in EVEN], EVEN),
        ([t - 5000 * (t == 1.0) for t in EVEN], EVEN),
        ([math.nan if t in (0, 1.0, 3.9) else t for t in EVEN], EVEN),
        ([math.nan] * 40, EVEN),
        ([5.0] * 40, EVEN),
        ([t + 1.7e9 * (t > 1.95) for t in EVEN], EVEN),
        ([t + 600 * (t > 1.95) for t in EVEN], [t + 600 * (t > 1.95) for t in EVEN]),
        ([600 * t for t in EVEN], [600 * t for t in EVEN]),
    ],
    ids=[
        "late",
        "set-back",
        "wild",
        "wild-back",
        "missing",
        "none",
        "stuck",
        "set",
        "pause",
        "time-lapse",
    ],
)
def test_times_rise_from_zero_whatever_the_clock_does(stamps, expected):
    times, items = zip(*with_times(zip(stamps, range(40), strict=True), 0.1), strict=True)
    assert items == tuple(range(40))
    np.testing.assert_allclose(times, expected, atol=1e-4)


def test_a_coarse_clock_does_not_drift():
    stamps = [n // 3 * 0.3 for n in range(3000)]
    times = np.array([time for time, _ in with_times(((x, None) for x in stamps), 0.1)])
    assert np.diff(times).min() > 0
    np.testing.assert_allclose(times, np.arange(3000) / 10, atol=0.31)


def test_damage_loses_the_frames_up_to_the_next_key_and_the_others_keep_their_numbers(tmp_path):
    whole = film(tmp_path / "whole.mkv", x264=IN_ORDER)

    def spoil(rows):
        rows[17] = (rows[17][0][:40], *rows[17][1:])
        return rows

    pipe, pictures = read(remux(whole, tmp_path / "spoiled.mkv", spoil))
    assert [x.index for x in pictures] == [*range(17), *range(24, COUNT)]
    assert numbers(x.image for x in pictures) == [x.index for x in pictures]
    ((first, last, start, end),) = [
        (x.first_frame, x.last_frame, x.start, x.end) for x in pipe.lost
    ]
    assert (first, last, start, end) == pytest.approx((17, 23, 17 / 25, 23 / 25))


def test_frames_of_which_a_transport_stream_has_no_trace_are_lost_and_no_pause(tmp_path):
    path = film(tmp_path / "a.ts", x264=IN_ORDER)
    cells = np.frombuffer(path.read_bytes(), np.uint8).reshape(-1, 188)
    path.write_bytes(np.delete(cells, np.s_[len(cells) // 4 : len(cells) // 2 + 3], 0).tobytes())
    pipe, pictures = read(path)
    assert numbers(x.image for x in pictures) == [x.index for x in pictures]
    assert [len(x.frames) for x in pipe.lost] == [COUNT - len(pictures)]


@pytest.mark.parametrize("place", [21, 22, 23, 24])
def test_damage_just_before_a_key_of_reordered_frames_costs_none_after_it(tmp_path, place):
    def spoil(rows):
        rows[place] = (rows[place][0][:-40] + bytes(40), *rows[place][1:])
        return [(data, pts + 2, dts, key) for data, pts, dts, key in rows]

    _, pictures = read(remux(film(tmp_path / "whole.mkv"), tmp_path / "spoiled.mkv", spoil))
    later = [x for x in pictures if x.index >= 24]
    expected = list(range(24 if place < 24 else 36, COUNT))
    assert len(pictures) < COUNT
    assert numbers(x.image for x in later) == [x.index for x in later] == expected


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_a_stream_that_is_joined_midway_begins_at_a_key(tmp_path, codec):
    path = film(tmp_path / "a.ts", codec=codec, x264=IN_ORDER, g="12", sc_threshold="1000000000")
    data = path.read_bytes()
    path.write_bytes(data[len(data) // 3 // 188 * 188 :])
    pipe, pictures = read(path)
    shown = numbers(x.image for x in pictures)
    assert shown == list(range(shown[0], COUNT))
    assert (shown[0] % 12, pictures[0].index, pictures[0].time, pipe.lost) == (0, 0, 0, [])


def test_a_stream_that_ends_within_a_frame_has_lost_it(tmp_path):
    pipe, pictures = read(cut(film(tmp_path / "a.nut", codec="rawvideo"), 0.51))
    assert len(pictures) == 30
    assert [(x.first_frame, x.to_end) for x in pipe.lost] == [(30, True)]


def test_frames_of_another_size_are_scaled_to_the_first(tmp_path):
    first, second = film(tmp_path / "a.ts"), film(tmp_path / "b.ts", numbered(20, 72, 96))
    expected = plain_decode(first)[-1]
    first.write_bytes(first.read_bytes() + second.read_bytes())
    with pytest.warns(UnmingleWarning, match="changes to 96 × 72"):
        _, pictures = read(first)
    assert numbers(x.image for x in pictures) == [*range(COUNT), *range(20)]
    assert {x.image.shape for x in pictures} == {expected.shape}
    np.testing.assert_allclose(np.diff([x.time for x in pictures]), 0.04)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: path.write_bytes(b""), "is empty"),
        (lambda path: path.write_bytes(b"not a video\n" * 9000), "not a video in a known format"),
        (lambda path: path.write_text("#EXTM3U\n#EXTINF:1,\na.ts\n"), "not a video in a known"),
        (lambda path: film(path, numbered(200, 96, 128), muxer="mp4", crf="5"), "no index at its"),
        (lambda path: cut(film(path, muxer="mp4")), "no index at its start"),
        (lambda path: film(path, numbered(1), muxer="nut"), "only one frame"),
    ],
)
def test_what_is_no_stream_of_video_is_refused(tmp_path, make, message):
    make(tmp_path / "stream")
    with pytest.raises(InputError, match=f"camera: .*{message}"):
        read(tmp_path / "stream")


def test_a_stalled_pipe_can_be_stopped_and_its_half_frame_is_no_loss(tmp_path, monkeypatch):
    monkeypatch.setattr(inflow, "GRACE", 600)
    data = cut(film(tmp_path / "a.nut", codec="rawvideo"), 0.51).read_bytes()
    reading, writing = os.pipe()
    writer = threading.Thread(target=os.write, args=(writing, data))
    writer.start()
    pipe = VideoPipe("camera", source := Inflow(reading))
    for picture in pipe.pictures():
        if picture.index == 29:
            source.stop()
    assert (picture.index, pipe.lost, source.is_cut_off) == (29, [], False)
    writer.join()
    os.close(writing)
    os.close(reading)


def test_a_stopped_pipe_ends_once_it_has_caught_up_with_a_camera_that_goes_on(monkeypatch):
    def camera(self):
        time.sleep(inflow.POLL / 10)
        return b"frame"

    monkeypatch.setattr(inflow, "LINGER", inflow.POLL)
    monkeypatch.setattr(Inflow, "_next_block", camera)
    with closing(Inflow(-1)) as source:
        assert source.read(5) == b"frame"
        source.stop()
        assert set(iter(lambda: source.read(5), b"")) == {b"frame"}
    assert not source.is_cut_off


def test_a_stopped_pipe_waits_for_the_frames_that_its_encoder_still_holds(monkeypatch):
    held = [b""] + [b"frame"] * 31

    def encoder(self):
        time.sleep(0.04)
        return held.pop()

    monkeypatch.setattr(Inflow, "_next_block", encoder)
    with closing(Inflow(-1)) as source:
        source.read(5)
        source.stop()
        assert len(list(iter(lambda: source.read(5), b""))) == 30


def test_a_stopped_pipe_does_not_work_off_a_long_backlog(tmp_path, monkeypatch):
    monkeypatch.setattr(inflow, "GRACE", -1)
    with film(tmp_path / "a.nut", x264=IN_ORDER).open("rb") as file:
        pipe = VideoPipe("camera", source := Inflow(file.fileno()))
        for picture in pipe.pictures():
            if picture.index == 9:
                source.stop()
    assert (picture.index, source.is_cut_off) == (9, True)


@pytest.mark.parametrize(("pace", "last"), [(0.01, COUNT - 1), (0.25, 42)])
def test_one_long_wait_does_not_use_up_the_time_after_a_stop(tmp_path, monkeypatch, pace, last):
    now = 0
    monkeypatch.setattr(inflow, "time", SimpleNamespace(monotonic=lambda: now))
    with film(tmp_path / "a.nut", x264=IN_ORDER, crf="45").open("rb") as file:
        pipe = VideoPipe("camera", source := Inflow(file.fileno()))
        for picture in pipe.pictures():
            if picture.index == 2:
                source.stop()
            now += 40 if picture.index == 2 else pace  # As when the kernels are compiled.
    assert picture.index == last
