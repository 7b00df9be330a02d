import av
import numpy as np
import pytest
import soundfile

from unmingle import InputError, TruncatedInputError
from unmingle.media import write_image
from unmingle.media.audio import writers
from unmingle.media.audio.reading import open_sound
from unmingle.media.audio.writers import FORMATS, encode_preview, open_sound_writer

RATE, COUNT = 48_000, 150_000
UNCOMPRESSED = ["wav", "aiff", "caf", "w64", "rf64", "au"]
COMPRESSED = ["flac", "ogg", "opus", "mp3", "m4a", "mp4", "mka"]


def tones(channels=2):
    """A different note in each channel. The fourth is low enough for a subwoofer."""
    hertz = [300, 450, 700, 60, 1100, 1500][:channels]
    return 0.3 * np.sin(2 * np.pi * np.outer(np.arange(COUNT) / RATE, hertz)).astype(np.float32)


def encode(path, samples, codec, *, picture=False, **options):
    layout = {1: "mono", 2: "stereo", 6: "5.1"}[samples.shape[1]]
    with av.open(path, "w", options=options) as container:
        video = container.add_stream("mpeg4", 1, width=16, height=16) if picture else None
        stream = container.add_stream(codec, RATE, layout=layout)
        if video:
            container.mux(video.encode(av.VideoFrame(16, 16, "yuv420p")) + video.encode(None))
        frame = av.AudioFrame.from_ndarray(samples.reshape(1, -1), "flt", layout)
        frame.rate, frame.pts = RATE, 0
        container.mux(stream.encode(frame) + stream.encode(None))


def write(path, samples):
    codecs = {".m4a": "aac", ".mp4": "aac", ".mp3": "mp3", ".opus": "libopus", ".mka": "flac"}
    if path.suffix in codecs:
        options = {"movflags": "faststart"} if codecs[path.suffix] == "aac" else {}
        encode(path, samples, codecs[path.suffix], picture=path.suffix == ".mp4", **options)
    else:
        soundfile.write(path, samples, RATE)


def read(path):
    with open_sound(path) as sound:
        assert sound.rate == RATE
        return np.concatenate(list(sound.chunks))


def error(found, truth):
    return (np.linalg.norm(found - truth, axis=0) / np.linalg.norm(truth, axis=0)).max()


@pytest.mark.parametrize("suffix", UNCOMPRESSED + COMPRESSED)
def test_a_format_gives_the_same_samples_and_says_when_it_is_cut_short(tmp_path, suffix):
    path = tmp_path / f"take:1%d.{suffix}"
    write(path, tones())
    assert error(read(path), tones()) < 0.15

    path.write_bytes(path.read_bytes()[: path.stat().st_size * 4 // 5])
    good = []
    with (
        open_sound(path) as sound,
        pytest.raises(TruncatedInputError, match=r"take:1.* at \d\.\d+ s"),
    ):
        good.extend(sound.chunks)
    found = np.concatenate(good)
    assert COUNT / 4 < len(found) < COUNT
    assert error(found, tones()[: len(found)]) < 0.15


@pytest.mark.parametrize("suffix", ["wav", "flac", "m4a", "opus"])
def test_surround_channels_keep_their_order(tmp_path, suffix):
    write(path := tmp_path / f"surround.{suffix}", tones(6))
    assert error(read(path), tones(6)) < 0.5


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "DOUBLE", "ULAW"])
def test_every_depth_has_full_scale_at_one(tmp_path, subtype):
    soundfile.write(path := tmp_path / "song.wav", tones(1), RATE, subtype)
    assert error(read(path), tones(1)) < 0.03


def test_a_wav_that_was_written_to_a_pipe_is_whole(tmp_path):
    write(path := tmp_path / "piped.wav", tones())
    data = bytearray(path.read_bytes())
    data[4:8] = data[40:44] = b"\xff" * 4
    path.write_bytes(data)
    assert len(read(path)) == COUNT


def test_a_damaged_packet_becomes_silence_and_the_rest_keeps_its_time(tmp_path):
    write(path := tmp_path / "song.m4a", tones())
    with av.open(path) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][40]
    data = bytearray(path.read_bytes())
    data[start : start + size] = bytes(size)
    path.write_bytes(data)
    good = []
    with open_sound(path) as sound, pytest.raises(TruncatedInputError, match=r"lost from 0\.8"):
        good.extend(sound.chunks)
    assert error(np.concatenate(good)[RATE:], tones()[RATE:]) < 0.15


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"la la la\n" * 50, "is not sound"),
        (b"RIFF\x10\0\0\0WAVEfmt ", "is not sound"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nother.wav\n", "is a playlist"),
    ],
)
def test_what_is_not_sound_is_refused(tmp_path, content, cause):
    (path := tmp_path / "song.wav").write_bytes(content)
    with pytest.raises(InputError, match=f"song.wav: {cause}"):
        read(path)


def test_a_picture_is_refused(tmp_path):
    write_image(tmp_path / "cover.png", np.zeros((8, 8), np.uint8))
    with pytest.raises(InputError, match="holds no sound"):
        read(tmp_path / "cover.png")


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_that_is_written_reads_back(tmp_path, name):
    path = tmp_path / f"stem.{name}"
    with open_sound_writer(path, FORMATS[name], RATE, 2, COUNT) as append:
        append(tones()[:1000])
        append(tones()[1000:])
    assert error(soundfile.read(path)[0], tones()) < 0.15


@pytest.mark.parametrize(("length", "container"), [(COUNT, "WAV"), (2**29, "RF64"), (0, "RF64")])
def test_a_wav_that_may_pass_four_gigabytes_is_rf64(tmp_path, length, container):
    with open_sound_writer(tmp_path / "stem.wav", FORMATS["wav"], RATE, 2, length) as append:
        append(9 * tones())
    assert soundfile.info(tmp_path / "stem.wav").format == container
    assert np.array_equal(read(tmp_path / "stem.wav"), 9 * tones())


def test_a_wav_never_wraps_around(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "WAV_BYTES", 10_000)
    with (
        open_sound_writer(tmp_path / "stem.wav", FORMATS["wav"], RATE, 2, 100) as append,
        pytest.raises(OSError, match="outgrew"),
    ):
        append(tones())


@pytest.mark.parametrize("channels", [1, 2, 3, 6])
def test_a_preview_is_stereo_and_as_long_as_its_samples(tmp_path, channels):
    (tmp_path / "preview.mp3").write_bytes(encode_preview(tones(channels)[: 3 * RATE], RATE))
    info = soundfile.info(tmp_path / "preview.mp3")
    assert (info.channels, round(info.duration, 1)) == (2, 3.0)
