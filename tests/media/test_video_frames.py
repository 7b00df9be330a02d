"""The frames of a video are those of a plain decode, whatever its packets and timestamps say."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from media.films import COUNT, everything, film, numbered, numbers, plain_decode, remux

from unmingle.media import open_clip
from unmingle.media.video import cursor
from unmingle.media.video.timing import steady_clock

CONTAINERS = {
    "libx264": ["mp4", "mkv", "ts", "flv"],
    "libx265": ["mp4", "mkv", "ts"],
    "mpeg4": ["mp4", "mkv"],
    "mpeg2video": ["mkv", "ts"],
    "libvpx": ["webm"],
    "libvpx-vp9": ["webm"],
}
FAULTS = {
    "none": lambda pts, at: pts,
    "set back": lambda pts, at: pts - 125 * (pts >= at),
    "set back a little": lambda pts, at: pts - 2.5 * (pts >= at),
    "set forward": lambda pts, at: pts + 9000 * (pts >= at),
    "one late": lambda pts, at: pts + 90_000 * (pts == at),
    "one early": lambda pts, at: pts - 200 * (pts == at),
    "one astray": lambda pts, at: pts + 5.5 * (pts == at),
    "repeated": lambda pts, at: pts - (pts == at),
    "swapped": lambda pts, at: pts + (pts == at) - (pts == at + 1),
    "coarse": lambda pts, at: pts // 10 * 10,
    "jitter": lambda pts, at: pts + np.random.default_rng(at).integers(-5, 6, COUNT)[pts] / 4,
    "as stored": lambda pts, at: np.arange(len(pts)),
}


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    @cache
    def encode(codec, b_frames, keys, open_groups):
        params = f"keyint={keys}:bframes={b_frames}:b-adapt=0:scenecut=0:open-gop={open_groups:d}"
        options = {
            "libx264": {"x264": params},
            "libx265": {"x265-params": f"{params}:log-level=none:pools=none"},
            "libvpx": {"g": str(keys), "deadline": "realtime"},
            "libvpx-vp9": {"g": str(keys), "deadline": "realtime"},
        }.get(codec, {"g": str(keys), "bf": str(b_frames)})
        return film(tmp_path_factory.mktemp("films") / "a.mkv", codec=codec, **options)

    return encode


def assert_as_decoded(path, starts=(13, 25, 38)):
    truth, clip = plain_decode(path), open_clip(path)
    assert len(clip.times) == len(truth)
    assert (np.diff(clip.times) > 0).all()
    for start in starts:
        images = [picture.image for picture in open_clip(path).read(range(start, start + 3))]
        np.testing.assert_array_equal(images, truth[start : start + 3])
    for picture in open_clip(path).sample(range(len(truth)), 9):
        np.testing.assert_array_equal(picture.image, truth[picture.index])
    np.testing.assert_array_equal(everything(clip), truth)
    return clip


@settings(max_examples=150)
@given(
    kind=st.sampled_from([(codec, box) for codec, boxes in CONTAINERS.items() for box in boxes]),
    groups=st.tuples(st.sampled_from([0, 1, 3]), st.sampled_from([7, 24, 999]), st.booleans()),
    fault=st.sampled_from(list(FAULTS)),
    at=st.integers(2, COUNT - 3),
    starts=st.lists(st.integers(0, COUNT - 4), min_size=2, max_size=2),
)
def test_pictures_equal_a_plain_decode(encoded, tmp_path_factory, kind, groups, fault, at, starts):
    def retime(rows):
        stamps = FAULTS[fault](np.array([pts for _, pts, _, _ in rows]), at) + 300
        return [
            (data, pts, dts, key) for (data, _, dts, key), pts in zip(rows, stamps, strict=True)
        ]

    assume((kind[1], fault) != ("mp4", "set back"))  # The muxer's edit list would hide it all.
    path = tmp_path_factory.mktemp("faults") / f"a.{kind[1]}"
    assert_as_decoded(remux(encoded(kind[0], *groups), path, retime), [*starts, at - 1])


@pytest.mark.parametrize("b_frames", [0, 3])
@pytest.mark.parametrize("fault", ["set back", "one late", "one early", "repeated", "as stored"])
def test_time_runs_on_evenly_past_a_faulty_clock(encoded, tmp_path, fault, b_frames):
    def retime(rows):
        stamps = FAULTS[fault](np.array([pts for _, pts, _, _ in rows]), 30) + 300
        return [
            (data, pts, dts, key) for (data, _, dts, key), pts in zip(rows, stamps, strict=True)
        ]

    path = remux(encoded("libx264", b_frames, 24, False), tmp_path / "a.mkv", retime)
    assert open_clip(path).times == pytest.approx(np.arange(COUNT) / 25)


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([5, 6, 900, 901, 9, 10], [0, 1, 2, 3, 4, 5]),
        ([4, 5, 6, 0, 8, 20, 21], [0, 1, 2, 3, 4, 16, 17]),
        ([900, 1, 2, 3], [0, 1, 2, 3]),
        ([np.nan, 2, np.nan, 4, 4], [0, 1, 2, 3, 4]),
    ],
)
def test_a_wild_timestamp_takes_its_place_and_a_pause_is_kept(stamps, times):
    assert steady_clock(np.array(stamps, float)).tolist() == times


def test_a_hidden_frame_is_no_frame(encoded, tmp_path):
    def hide(rows):
        shown = 0b10000
        return [
            (bytes([data[0] & ~shown]) + data[1:] if dts in (5, 30) else data, pts, dts, key)
            for data, pts, dts, key in rows
        ]

    clip = assert_as_decoded(remux(encoded("libvpx", 0, 24, False), tmp_path / "a.webm", hide))
    assert numbers(everything(clip)) == [n for n in range(COUNT) if n not in (5, 30)]


NOT_CODED = bytes.fromhex("000001b6524f")  # An MPEG-4 frame header with vop_coded = 0.
FRAME_START = NOT_CODED[:4]


def test_a_packet_without_a_picture_is_no_frame_and_leaves_the_times(tmp_path):
    def skip(rows):
        return [(NOT_CODED if dts == 4 else data, dts, dts, key) for data, _, dts, key in rows]

    source = film(tmp_path / "a.avi", codec="mpeg4", g="12")
    clip = assert_as_decoded(remux(source, tmp_path / "b.mkv", skip))
    assert clip.times[3:6] == pytest.approx([0.12, 0.2, 0.24])


def test_packed_b_frames_keep_their_numbers(tmp_path):
    def pack(rows):
        packed = b"\0\0\1\xb2DivX503b1393p" + FRAME_START
        packets = [data.replace(FRAME_START, packed) if key else data for data, *_, key in rows]
        for number in range(1, len(rows) - 1, 2):
            packets[number : number + 2] = packets[number] + packets[number + 1], NOT_CODED
        return [(data, dts, dts, key) for data, (*_, dts, key) in zip(packets, rows, strict=True)]

    source = film(tmp_path / "a.avi", codec="mpeg4", g="12", bf="1")
    clip = assert_as_decoded(remux(source, tmp_path / "b.avi", pack))
    assert numbers(everything(clip))[:50] == list(range(50))


def field_coded(path, count):
    """H.264 of 16 × 32 pixels in which each field is a picture, stored without compression."""

    def golomb(value):
        return f"{value + 1:b}".zfill(2 * (value + 1).bit_length() - 1)

    def unit(header, bits, samples=b""):
        bits += "" if samples else "1"
        bits += "0" * (-len(bits) % 8)
        body = int(bits, 2).to_bytes(len(bits) // 8) + (samples + b"\x80" if samples else b"")
        return b"\0\0\0\1" + bytes([header]) + body

    sequence = unit(0x67, f"{77:08b}{0:08b}{30:08b}11{golomb(2)}{golomb(2)}01100100")
    stream = b""
    for index in range(count):
        number, grey = index % 12, bytes([20 + 3 * index]) * 256 + b"\x80" * 128
        stream += b"" if number else sequence + unit(0x68, "1100111000111000")
        for bottom in (0, 1):
            idr = not number and not bottom
            header = f"1{golomb(7)}1{number:04b}1{bottom}" + ("100" if idr else "0") + "1"
            stream += unit(0x65 if idr else 0x61, header + golomb(25), grey)
    path.write_bytes(stream)
    return path


def test_two_fields_are_one_frame(tmp_path):
    clip = assert_as_decoded(field_coded(tmp_path / "a.h264", 50))
    assert (len(clip.times), clip.shape) == (50, (32, 16, 3))


def test_frames_that_are_falsely_flagged_as_keys_are_not_started_from(tmp_path):
    source = film(tmp_path / "a.mkv", x264="keyint=30:bframes=0:scenecut=0")
    assert_as_decoded(
        remux(source, tmp_path / "b.flv", lambda rows: [(*r[:3], True) for r in rows])
    )


def test_frames_shown_before_the_first_key_are_kept_if_they_need_nothing_earlier(tmp_path):
    # It is `film` with x265's keyint=12, open-gop=0 and radl=2, which x265 4.4 ignores.
    source = Path(__file__).with_name("leading_pictures.mkv")

    def from_second_key(rows):
        second = [dts for *_, dts, key in rows if key][1]
        return [(data, pts + 9, dts, key) for data, pts, dts, key in rows[second:]]

    clip = assert_as_decoded(remux(source, tmp_path / "b.mkv", from_second_key))
    assert numbers(everything(clip))[0] == 10


def test_with_one_key_reading_in_spans_decodes_each_frame_only_a_few_times(tmp_path, monkeypatch):
    frames = np.tile(numbered(250, 16, 16), (32, 1, 1, 1))
    path = film(tmp_path / "a.mp4", frames, x264="keyint=infinite:scenecut=0", preset="ultrafast")
    fed = []
    monkeypatch.setattr(cursor, "has_hole", lambda *_: fed.append(1))
    clip, whole = open_clip(path), range(len(frames))
    for start in whole[::500]:
        span = range(start, start + 500)
        pictures = [*clip.sample(span, 8), *clip.sample(whole, 16), *clip.read(span)]
        assert numbers(p.image for p in pictures) == [p.index % 250 for p in pictures]
    assert len(frames) < len(fed) < 4 * len(frames)


def test_keys_that_look_alike_are_not_confused_after_the_clock_restarts(tmp_path):
    path = film(tmp_path / "a.mpg", codec="mpeg2video", bf="2", g="12")
    path.write_bytes(2 * path.read_bytes())
    plain = plain_decode(path)
    for start in range(0, len(plain), 7):
        (picture,) = open_clip(path).read(range(start, start + 1))
        np.testing.assert_array_equal(picture.image, plain[start])
