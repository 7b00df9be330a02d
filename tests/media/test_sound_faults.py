"""Sound files with wrong headers, odd timestamps and damage."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from unmingle import TruncatedInputError, UnmingleWarning
from unmingle.media.audio.reading import open_sound

RATE, SECONDS = 48_000, 5
TIME = np.arange(RATE * SECONDS) / RATE
SWEEP = (0.3 * np.sin(2 * np.pi * (200 * TIME + 150 * TIME**2))).astype(np.float32)
"""No two stretches are alike, so each tells its own time."""


def film(path, codec="aac", *, stamp=lambda t: t, picture=None, watched=SECONDS, **options):
    """Write the sweep, with a video from the second `picture` on.

    `stamp` gives the timestamp of the packet that belongs at a time, or None to leave it out.
    """
    with av.open(path, "w", options=options) as container:
        stream, packets = container.add_stream(codec, RATE, layout="mono"), []
        if picture is not None:
            video = container.add_stream("mpeg4", 5, width=16, height=16)
            for index in range(round(5 * picture), round(5 * (picture + watched))):
                image = av.VideoFrame.from_ndarray(np.zeros((24, 16), np.uint8), "yuv420p")
                image.pts, image.time_base = index, Fraction(1, 5)
                packets += video.encode(image)
            packets += video.encode(None)
        sound = []
        for start in range(0, len(SWEEP), 960):
            frame = av.AudioFrame.from_ndarray(SWEEP[None, start : start + 960], "flt", "mono")
            frame.rate, frame.pts = RATE, start
            sound += stream.encode(frame)
        for packet in sound + stream.encode(None):
            time = stamp(float(packet.pts * packet.time_base) if packet.size else SECONDS)
            if time is not None:
                if packet.size:
                    packet.pts = packet.dts = round(time / packet.time_base)
                packets.append(packet)
        container.mux(sorted(packets, key=lambda p: p.pts * p.time_base if p.size else np.inf))
    return path


def restamp(path, change):
    """Rewrite the milliseconds of each packet of an FLV, as no muxer would."""
    data, at = bytearray(path.read_bytes()), 13
    while at < len(data):
        if data[at] == 8:
            data[at + 4 : at + 7] = change(int.from_bytes(data[at + 4 : at + 7])).to_bytes(3)
        at += 15 + int.from_bytes(data[at + 1 : at + 4])
    path.write_bytes(data)


def read(path, raises=None):
    chunks = []
    with open_sound(path) as sound:
        if raises:
            with pytest.raises(TruncatedInputError, match=raises):
                chunks.extend(sound.chunks)
        else:
            chunks.extend(sound.chunks)
    return np.concatenate(chunks)[:, 0]


def delay(found, at):
    """How much later than in the sweep the sound at this second of `found` comes."""
    piece = found[round(at * RATE) :][: RATE // 10]
    assert piece.std() > 0.1
    match = np.fft.irfft(np.fft.rfft(SWEEP, 2**18) * np.fft.rfft(piece, 2**18).conj())
    return at - match.argmax() / RATE


def near(seconds, within=0.003):
    return pytest.approx(seconds, abs=within)


SIZE_FIELDS = {
    "wav": (b"data", 4, "<I"),
    "rf64": (b"ds64", 16, "<Q"),
    "w64": (b"data", 16, "<Q"),
    "aiff": (b"SSND", 4, ">I"),
    "caf": (b"data", 4, ">Q"),
    "au": (b".snd", 8, ">I"),
}


def state_size(path, size, trailer=b""):
    name, offset, form = SIZE_FIELDS[path.suffix[1:]]
    data = bytearray(path.read_bytes())
    struct.pack_into(form, data, data.index(name) + offset, size)
    path.write_bytes(data + trailer)


@pytest.mark.parametrize("size", [0, 9600])
@pytest.mark.parametrize("suffix", SIZE_FIELDS)
def test_a_stale_header_hides_no_sound(tmp_path, suffix, size):
    soundfile.write(path := tmp_path / f"take.{suffix}", SWEEP, RATE, "PCM_16")
    state_size(path, size)
    np.testing.assert_allclose(read(path), SWEEP, atol=1e-4)


@pytest.mark.parametrize("size", [0, 9600, 2 * len(SWEEP)])
@pytest.mark.parametrize(
    "trailer",
    [
        b"LIST\x10\0\0\0INFOINAM\4\0\0\0song",
        b"ID3\3\0\0\0\0\0\x20" + bytes(32),
        b"TAG" + b"x" * 125,
    ],
    ids=["chunk", "id3v2", "id3v1"],
)
def test_metadata_after_the_samples_is_not_sound(tmp_path, size, trailer):
    soundfile.write(path := tmp_path / "take.wav", SWEEP, RATE, "PCM_16")
    state_size(path, size, trailer)
    assert len(read(path)) == len(SWEEP)


def test_a_stale_header_hides_no_compressed_sound(tmp_path):
    state_size(path := film(tmp_path / "take.wav", "mp3"), 4000)
    assert len(read(path)) / RATE == near(SECONDS, 0.06)


@pytest.mark.parametrize(
    ("suffix", "codec", "appended"),
    [
        ("caf", "alac", b""),
        ("wav", "mp3", b""),
        ("wv", "wavpack", b"TAG" + bytes(125)),
        ("mp3", "mp3", b"APETAGEX" + np.random.default_rng(0).bytes(50_000)),
        ("flac", "flac", bytes(2000)),
    ],
    ids=["alac", "mp3 in wav", "id3v1", "cover", "padding"],
)
def test_a_whole_file_is_not_cut_short(tmp_path, suffix, codec, appended):
    path = film(tmp_path / f"song.{suffix}", codec)
    path.write_bytes(path.read_bytes() + appended)
    assert len(read(path)) / RATE == near(SECONDS, 0.06)


@pytest.mark.parametrize("suffix", ["mp3", "aac", "ts"])
def test_files_that_were_joined_play_one_after_the_other(tmp_path, suffix):
    path = film(tmp_path / f"both.{suffix}", "mp3" if suffix == "mp3" else "aac")
    path.write_bytes(2 * path.read_bytes())
    assert len(read(path)) / RATE == near(2 * SECONDS, 0.1)


def test_a_change_of_rate_and_channels_is_converted(tmp_path):
    with av.open(second := tmp_path / "second.aac", "w") as container:
        stream = container.add_stream("aac", 16_000, layout="stereo")
        frame = av.AudioFrame.from_ndarray(np.tile(SWEEP[::3], (2, 1)), "fltp", "stereo")
        frame.rate = 16_000
        container.mux(stream.encode(frame) + stream.encode(None))
    path = film(tmp_path / "first.aac")
    path.write_bytes(path.read_bytes() + second.read_bytes())
    with pytest.warns(UnmingleWarning, match="rate or its channels change"):
        assert delay(read(path), 8) == near(SECONDS, 0.15)


@pytest.mark.parametrize("late", [0, 1, 20])
@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_sound_starts_where_it_does_in_the_video(tmp_path, suffix, late):
    path = film(tmp_path / f"a.{suffix}", stamp=lambda t: t + late, picture=0, watched=late + 5)
    found = read(path)
    assert not found[: max(round((late - 0.03) * RATE), 0)].any()
    assert delay(found, late + 2) == near(late)


def test_sound_before_the_first_picture_is_left_out(tmp_path):
    with pytest.warns(UnmingleWarning, match=r"the 1\.0\d s of sound before the first picture"):
        assert delay(read(film(tmp_path / "a.mkv", picture=1)), 2) == near(-1)


def test_sound_that_mostly_precedes_the_picture_is_kept(tmp_path):
    with pytest.warns(UnmingleWarning, match="the picture starts 20"):
        assert len(read(film(tmp_path / "a.mkv", "pcm_s16le", picture=20))) == len(SWEEP)


def test_sound_without_a_picture_gets_no_silence_before_it(tmp_path):
    found = read(film(tmp_path / "a.mka", "pcm_s16le", stamp=lambda t: t + 3))
    np.testing.assert_allclose(found, SWEEP, atol=1e-4)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts"])
def test_a_gap_becomes_silence_and_is_no_damage(tmp_path, suffix):
    path = film(tmp_path / f"a.{suffix}", stamp=lambda t: None if 2 < t < 3 else t, picture=0)
    with pytest.warns(UnmingleWarning, match=r"no sound from 2\.\d+ to 3\.\d+ s"):
        found = read(path)
    assert (delay(found, 1), delay(found, 4)) == (near(0), near(0))


def test_a_long_jump_is_a_gap_only_if_the_picture_goes_on(tmp_path):
    def stamp(time):
        return time + 20 * (time > 2)

    assert len(read(film(tmp_path / "set.ts", stamp=stamp))) / RATE == near(SECONDS, 0.05)
    with pytest.warns(UnmingleWarning, match="no sound from 2"):
        found = read(film(tmp_path / "muted.ts", stamp=stamp, picture=0, watched=25))
    assert delay(found, 24) == near(20)


@pytest.mark.parametrize(
    "change",
    [
        lambda ms: ms + (ms > 0) * (ms * 7 % 31 - 15),
        lambda ms: ms + 3000 * (2000 < ms < 2100),
        lambda ms: ms - 1500 * (2000 < ms < 2100),
        lambda ms: ms + 3000 * (ms > 4990),
        lambda ms: ms - 1500 * (ms > 2000),
    ],
    ids=["jitter", "wild ahead", "wild behind", "wild at the end", "clock set back"],
)
def test_odd_timestamps_leave_the_sound_as_it_is(tmp_path, change):
    clean = read(path := film(tmp_path / "a.flv"))
    restamp(path, change)
    assert np.array_equal(read(path), clean)


@pytest.mark.parametrize("speed", [0.97, 1.03])
def test_a_drifting_sound_card_stays_with_the_picture(tmp_path, speed):
    path = film(tmp_path / "a.mkv", "pcm_s16le", stamp=lambda t: t * speed, picture=0)
    assert len(read(path)) / RATE == near(SECONDS * speed, 0.045)


SPOILED = [
    ("m4a", "aac"),
    ("m4a", "alac"),
    ("mp4", "libopus"),
    ("mkv", "aac"),
    ("ts", "aac"),
    ("flv", "aac"),
    ("avi", "pcm_s16le"),
    ("avi", "mp3"),
    ("opus", "libopus"),
    ("flac", "flac"),
    ("mp3", "mp3"),
    ("aac", "aac"),
]


def spoil(path, codec, start, stop):
    """Write a file with zeros between these shares of its bytes."""
    options = {
        ".m4a": {"movflags": "faststart"},
        ".mp4": {"movflags": "faststart"},
        ".mkv": {"cluster_time_limit": "300"},
        ".opus": {"page_duration": "200000"},
    }
    clean = read(film(path, codec, **options.get(path.suffix, {})))
    data = np.frombuffer(path.read_bytes(), np.uint8).copy()
    data[round(start * len(data)) : round(stop * len(data))] = 0
    path.write_bytes(data)
    return clean


@pytest.mark.parametrize(("suffix", "codec"), SPOILED)
def test_damage_becomes_silence_and_the_rest_keeps_its_time(tmp_path, suffix, codec):
    clean = spoil(path := tmp_path / f"song.{suffix}", codec, 0.4, 0.5)
    found = read(path, rf"song.{suffix}: is damaged; .* from [12]\.\d+ to [23]\.\d+ s$")
    within = 0.05 if suffix == codec != "flac" else 0.003  # Those have only their bit rate.
    assert delay(found, 0.5) == near(delay(clean, 0.5))
    assert delay(found, 4) == near(delay(clean, 4), within)
    assert np.count_nonzero(found == 0) > 0.3 * RATE


@pytest.mark.parametrize("codec", ["aac", "ac3", "libopus"])
def test_lost_cells_of_a_transport_stream_are_damage(tmp_path, codec):
    data = (path := film(tmp_path / "a.ts", codec)).read_bytes()
    middle = len(data) // 376 * 188
    path.write_bytes(data[:middle] + data[middle + 20 * 188 :])
    assert delay(read(path, "is damaged"), 4) == near(0, 0.025)


@pytest.mark.parametrize(("suffix", "codec"), SPOILED)
def test_a_file_that_ends_in_zeros_is_not_whole(tmp_path, suffix, codec):
    spoil(path := tmp_path / f"song.{suffix}", codec, 0.5, 1)
    assert 1 < len(read(path, r"breaks off at [12]\.\d+ s")) / RATE < 3
