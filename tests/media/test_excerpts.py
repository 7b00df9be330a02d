"""Frames cut out of a recording, read back by PyAV alone."""

from fractions import Fraction
from operator import attrgetter

import av
import numpy as np
import pytest
import tifffile
from media.films import B_FRAMES, film, numbered, numbers, plain_decode
from media.talkies import add_sound, heard

from unmingle.errors import UnmingleWarning
from unmingle.media import open_clip, write_image
from unmingle.media.excerpts import write_excerpt
from unmingle.media.soundtrack import open_soundtrack
from unmingle.media.video import copying

FRAMES = range(29, 42)
TAGS = attrgetter("color_primaries", "color_trc", "colorspace")


def cut(source, *parts, **options):
    clip = open_clip(source, **options)
    with open_soundtrack(clip) as sound:
        paths = [
            write_excerpt(clip, frames, sound, source.with_name(f"from{frames.start}"))
            for frames in parts or [FRAMES]
        ]
    return paths if parts else paths[0]


def payloads(path, kind):
    with av.open(path) as file:
        return [bytes(packet)[-40:] for packet in file.demux(**{kind: 0}) if packet.size]


def is_copied(path, source, kind):
    return set(payloads(path, kind)) <= set(payloads(source, kind))


def assert_holds(path, frames):
    """From its first frame on, without a gap, and with no more than the B-frames need."""
    found = numbers(plain_decode(path))
    assert found == list(range(frames.start, frames.start + len(found)))
    assert len(frames) <= len(found) <= len(frames) + 4


@pytest.mark.parametrize(
    ("name", "x264", "sound", "copied"),
    [
        ("a.mp4", B_FRAMES, {}, "video audio"),
        ("a.mp4", f"{B_FRAMES}:open-gop=1", {"delay": 0.5}, "video audio"),
        ("a.mkv", B_FRAMES, {"codec": "flac", "start": 7}, "video audio"),
        ("a.ts", B_FRAMES, {"start": 1000}, "video audio"),
        ("a.mov", B_FRAMES, {"codec": "pcm_mulaw", "rate": 8000}, "video"),
        ("a.mkv", B_FRAMES, {"codec": "pcm_s16le", "rate": 20_000, "delay": 0.5}, "video"),
        ("a.mp4", "keyint=14:intra-refresh=1:bframes=0:scenecut=0", {}, "audio"),
    ],
)
def test_an_excerpt_has_its_frames_and_their_sound(tmp_path, name, x264, sound, copied):
    source = add_sound(film(tmp_path / "silent.mp4", x264=x264), tmp_path / name, **sound)
    path = cut(source)
    assert_holds(path, FRAMES)
    start, end = heard(path)
    assert start == pytest.approx(FRAMES.start / 25, abs=0.002)
    assert FRAMES.stop / 25 <= end < FRAMES.stop / 25 + 0.5
    assert [kind for kind in ("video", "audio") if is_copied(path, source, kind)] == copied.split()
    assert {file.name for file in tmp_path.iterdir()} == {"silent.mp4", name, "from29.mp4"}


@pytest.mark.parametrize("codec", ["aac", "mp2"])
def test_sound_keeps_time_in_a_stream_that_begins_between_keys(tmp_path, codec):
    silent = film(tmp_path / "a.mp4", x264="keyint=12:bframes=0:scenecut=0:repeat-headers=1")
    source = add_sound(silent, tmp_path / "a.ts", codec, start=10, skip=5)
    (path,) = cut(source, range(20, 30))
    assert_holds(path, range(32, 42))
    assert heard(path)[0] == pytest.approx(32 / 25, abs=0.002)


def test_excerpts_may_overlap_and_come_in_any_order(tmp_path):
    silent = film(tmp_path / "a.mov", codec="mjpeg", pixels="yuvj420p")
    parts = range(10, 30), range(25, 40), range(40, 60), range(5, 15)
    paths = cut(add_sound(silent, tmp_path / "a.avi", "pcm_s16le"), *parts)
    for path, frames in zip(paths, parts, strict=True):
        assert numbers(plain_decode(path)) == list(frames)
        assert heard(path) == pytest.approx((frames.start / 25, frames.stop / 25), abs=0.001)
        assert is_copied(path, silent, "video")


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("far", [False, True])
def test_rotation_shape_and_colour_are_kept_however_far_the_key(tmp_path, monkeypatch, far, pixels):
    def tag(stream):
        coder = stream.codec_context
        coder.color_primaries, coder.color_trc, coder.colorspace = 9, 18, 9
        coder.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90)

    monkeypatch.setattr(copying, "LONGEST_LEAD", 1.0 if far else 2.0)
    smooth = np.broadcast_to(np.uint8([200, 60, 30]), numbered().shape).copy()
    smooth[:, :16] = numbered()[:, :16]
    source = film(tmp_path / "a.mp4", smooth, pixels=pixels, x264="scenecut=0", prepare=tag)
    path = cut(source)
    assert is_copied(path, source, "video") != far
    with av.open(path) as file:
        frame = next(file.decode())
        assert (TAGS(frame), frame.format.name) == ((9, 18, 9), pixels)
        assert (frame.rotation, frame.width) == ((0, 48) if far else (90, 64))
        assert file.streams[0].sample_aspect_ratio == (Fraction(3, 4) if far else Fraction(4, 3))
    (own,), (kept,) = open_clip(source).read(range(29, 30)), open_clip(path).read(range(1))
    assert np.abs(own.image / 1 - kept.image).mean() < 0.015 * np.iinfo(own.image.dtype).max


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_hevc_gets_the_tag_that_quicktime_plays(tmp_path, name):
    options = {"x265-params": "keyint=12:log-level=none:pools=none", "preset": "ultrafast"}
    path = cut(film(tmp_path / name, codec="libx265", **options))
    assert_holds(path, FRAMES)
    with av.open(path) as file:
        assert file.streams[0].codec_context.codec_tag == "hvc1"


def test_an_excerpt_may_begin_in_a_gap_of_the_sound(tmp_path):
    silent = film(tmp_path / "silent.mp4", x264="scenecut=0:bframes=0")
    source = add_sound(silent, tmp_path / "a.mkv", gap=(0.4, 1.5))
    within, across = cut(source, range(20, 30), range(29, 50))
    with av.open(within) as file:
        assert file.duration / av.time_base == pytest.approx(10 / 25)
        assert not file.streams.audio
    assert heard(across) == pytest.approx((29 / 25, 50 / 25), abs=0.07)


def test_one_frame_is_an_excerpt_too(tmp_path):
    (path,) = cut(film(tmp_path / "a.mp4"), range(24, 25))
    assert numbers(plain_decode(path)) == [24]


def test_one_channel_is_cut_in_full_colour(tmp_path):
    source = film(tmp_path / "a.mp4")
    assert is_copied(cut(source, channel="red"), source, "video")


def test_the_frames_around_a_lost_one_keep_their_times(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for index, image in enumerate(numbered()):
        write_image(folder / f"{index}.png", image)
    (folder / "33.png").write_bytes(b"\x89PNG")
    kept = [index for index in FRAMES if index != 33]
    path = cut(folder)
    assert numbers(plain_decode(path)) == kept
    with av.open(path) as file:
        assert [round(25 * frame.time) + 29 for frame in file.decode()] == kept


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_a_deep_stack_is_cut_without_loss(tmp_path, dtype):
    frames = numbered()[..., 0].astype(dtype) * 7
    tifffile.imwrite(tmp_path / "a.tif", frames)
    path = cut(tmp_path / "a.tif")
    np.testing.assert_array_equal(tifffile.imread(path), frames[FRAMES], strict=True)


@pytest.mark.parametrize("lead", [0, 2])
def test_sound_whose_packets_are_damaged_is_encoded_instead(tmp_path, monkeypatch, lead):
    monkeypatch.setattr(copying, "LONGEST_LEAD", lead)
    source = add_sound(film(tmp_path / "a.mp4"), tmp_path / "a.ts")
    with av.open(source) as file:
        packets = [bytes(packet) for packet in file.demux(audio=0)]
    content = source.read_bytes()
    head = next(packet[:12] for packet in packets[20:24] if content.count(packet[:12]) == 1)
    source.write_bytes(content.replace(head, head[:2] + b"\xff" + head[3:]))  # No such rate.
    path = cut(source)
    assert_holds(path, FRAMES)
    assert heard(path)[0] == pytest.approx(FRAMES.start / 25, abs=0.07)
    assert is_copied(path, source, "video") == bool(lead)


def test_sound_that_cannot_be_read_is_left_out_with_a_warning(tmp_path):
    source = add_sound(film(tmp_path / "a.mp4"), tmp_path / "a.mkv", "flac")
    source.write_bytes(source.read_bytes().replace(b"A_FLAC", b"A_WHAT"))
    with pytest.warns(UnmingleWarning, match="no sound"):
        assert_holds(cut(source), FRAMES)
