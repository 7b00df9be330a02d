"""A damaged video gives its sound frames at their own numbers and times, and names the rest."""

from functools import cache

import av
import numpy as np
import pytest
from media.films import B_FRAMES, COUNT, everything, film, numbered, salvage, until_damage

from unmingle.media import open_clip

SHORT_CLUSTERS = {"muxer_options": {"cluster_time_limit": "400"}}
KINDS = {
    "a.mp4": {},
    "open.mp4": {"x264": B_FRAMES + ":open-gop=1"},
    "a.mkv": SHORT_CLUSTERS,
    "a.ts": {},
    "a.avi": {},
    "a.flv": {},
    "hevc.mp4": {"codec": "libx265", "x265-params": "keyint=12:crf=10:log-level=none"},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": "2", "g": "12", "b": "2M"},
    "vp9.webm": {"codec": "libvpx-vp9", "g": "12", "deadline": "realtime", **SHORT_CLUSTERS},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    @cache
    def make(name):
        path = film(tmp_path_factory.mktemp("films") / name, **KINDS[name])
        return path.read_bytes(), everything(open_clip(path))

    return make


def overwrite(path, data, start, patch):
    path.write_bytes(data[:start] + patch + data[start + len(patch) :])
    return path


def assert_salvaged(path, whole):
    """Gives the lost frames."""
    clip = open_clip(path)
    images, error = salvage(clip)
    np.testing.assert_array_equal(list(images.values()), whole[list(images)])
    assert clip.times[list(images)] == pytest.approx(np.array(list(images)) / 25)
    lost = [n for loss in error.lost for n in range(loss.first_frame, loss.last_frame + 1)]
    assert sorted([*images, *lost]) == list(range(len(clip.times)))
    assert str(error).startswith(f"{path}: ")
    for start in range(0, len(clip.times), 5):
        some, _ = salvage(open_clip(path), range(start, start + 4))
        assert list(some) == [index for index in images if start <= index < start + 4]
    assert {picture.index for picture in clip.sample(range(COUNT), COUNT)} == set(images)
    return lost


@pytest.mark.parametrize("share", [0.3, 0.5])
@pytest.mark.parametrize("name", KINDS)
def test_reading_carries_on_after_zeros(original, tmp_path, name, share):
    data, whole = original(name)
    path = overwrite(tmp_path / name, data, int(share * len(data)), bytes(len(data) // 15))
    lost = assert_salvaged(path, whole)
    assert len(open_clip(path).times) == COUNT
    assert 5 < lost[0] <= lost[-1] < 50


@pytest.mark.parametrize("cells", [1, 12])
def test_reading_carries_on_after_cells_are_lost(original, tmp_path, cells):
    data, whole = original("a.ts")
    start = len(data) // 188 // 3 * 188
    (tmp_path / "a.ts").write_bytes(data[:start] + data[start + 188 * cells :])
    lost = assert_salvaged(tmp_path / "a.ts", whole)
    assert 12 <= lost[0] <= lost[-1] == 23


def test_a_damaged_frame_on_which_none_depends_is_lost_alone(original, tmp_path):
    data, whole = original("a.mp4")
    (path := tmp_path / "a.mp4").write_bytes(data)
    with av.open(path) as container:
        packet = sorted((p for p in container.demux() if p.size), key=lambda p: p.pts)[13]
        start, size = packet.pos + 20, packet.size - 20
    assert assert_salvaged(overwrite(path, data, start, b"\xff" * size), whole) == [13]


def test_a_stream_that_refreshes_gradually_recovers(tmp_path):
    path = film(tmp_path / "a.mp4", x264="keyint=8:bframes=0:intra-refresh=1:scenecut=0")
    data = path.read_bytes()
    images, _ = salvage(open_clip(overwrite(path, data, len(data) // 3, bytes(1500))))
    assert set(range(44, COUNT)) < set(images)
    later, _ = salvage(open_clip(path), range(55, COUNT))
    np.testing.assert_array_equal(list(later.values()), [images[n] for n in range(55, COUNT)])


@pytest.mark.parametrize("name", [name for name in KINDS if not name.endswith(".mp4")])
def test_a_file_whose_second_half_is_zeros_is_not_whole(original, tmp_path, name):
    data, whole = original(name)
    half = len(data) // 2
    lost = assert_salvaged(overwrite(tmp_path / name, data, half, bytes(len(data) - half)), whole)
    assert 15 < lost[0] < 40


@pytest.mark.parametrize("packet", [30, 33, 37])
@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv", "a.avi", "a.flv", "a.y4m"])
def test_a_cut_file_gives_its_good_frames_and_then_says_how_many(tmp_path, name, packet):
    options = {
        # Fragments put the index before the frames.
        "a.mp4": {"muxer_options": {"movflags": "frag_keyframe+empty_moov"}},
        "a.y4m": {"codec": "rawvideo"},
    }
    path = film(tmp_path / name, **options.get(name, {}))
    whole = everything(open_clip(path))
    with av.open(path) as container:
        end = list(container.demux())[packet].pos + 201
    path.write_bytes(path.read_bytes()[:end])
    clip = open_clip(path)
    images, message = until_damage(clip)
    assert 15 < len(images) < 45
    np.testing.assert_array_equal(images, whole[: len(images)])
    assert message == f"{path}: cut short or damaged after {len(images)} good frames"
    assert len(list(clip.sample(range(len(clip.times)), 100))) == len(images)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.flv"])
def test_a_pause_is_no_damage(tmp_path, name):
    ticks = [tick + 20 * (tick > 30) for tick in range(COUNT)]
    clip = open_clip(film(tmp_path / name, ticks=ticks))
    assert len(everything(clip)) == COUNT
    assert clip.times == pytest.approx(np.array(ticks) / 25)


def test_transparency_is_not_taken_for_lost_bytes(tmp_path):
    ticks = [tick + 20 * (tick > 30) for tick in range(COUNT)]
    with av.open(path := tmp_path / "a.webm", "w") as file:
        form = {"width": 64, "height": 48, "pix_fmt": "yuva420p"}
        stream = file.add_stream("libvpx", 25, {"auto-alt-ref": "0"}, **form)
        for tick, image in zip(ticks, numbered(), strict=True):
            frame = av.VideoFrame.from_ndarray(np.dstack([image, image[..., 0]]), "rgba")
            frame.pts = tick
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    assert len(everything(open_clip(path))) == COUNT


def test_a_live_recording_may_end_in_black(tmp_path):
    frames = numbered()[..., 0]
    frames[:, 20:] = 0
    options = {"codec": "rawvideo", "pixels": "gray", "muxer_options": {"live": "1"}}
    assert len(everything(open_clip(film(tmp_path / "a.mkv", frames, **options)))) == COUNT


def test_a_little_padding_is_no_damage(original, tmp_path):
    (tmp_path / "a.mpg").write_bytes(original("mpeg2.mpg")[0] + bytes(4096))
    assert len(everything(open_clip(tmp_path / "a.mpg"))) == COUNT


def test_transport_streams_that_are_joined_keep_the_pause_between_them(original, tmp_path):
    later = film(tmp_path / "b.ts", ticks=range(COUNT + 9, 2 * COUNT + 9))
    (tmp_path / "a.ts").write_bytes(original("a.ts")[0] + later.read_bytes())
    clip = open_clip(tmp_path / "a.ts")
    assert len(everything(clip)) == 2 * COUNT
    assert np.diff(clip.times).max() > 0.2


@pytest.mark.parametrize("filling", [b"", b"\0"], ids=["cut", "zeroed"])
def test_a_fragmented_mp4_that_stops_within_its_sound_is_not_whole(tmp_path, filling):
    options = {"movflags": "frag_keyframe+empty_moov"}
    with av.open(path := tmp_path / "a.mp4", "w", container_options=options) as file:
        video = file.add_stream("mpeg4", 25, {"g": "12"}, width=64, height=48)
        sound = file.add_stream("aac", 24_000, layout="mono")
        for image in numbered():
            noise = image.reshape(1, -1)[:, -960:] / np.float32(255)
            samples = av.AudioFrame.from_ndarray(noise, "fltp", "mono")
            samples.rate = sound.codec_context.rate
            file.mux([*video.encode(av.VideoFrame.from_ndarray(image)), *sound.encode(samples)])
        file.mux([*video.encode(), *sound.encode()])
    data, whole = path.read_bytes(), everything(open_clip(path))
    with av.open(path) as container:
        end = list(container.demux(audio=0))[30].pos
    path.write_bytes(data[:end] + filling * (len(data) - end))
    images, _ = until_damage(open_clip(path))
    assert 24 <= len(images) < COUNT
    np.testing.assert_array_equal(images, whole[: len(images)])


def test_dv_whose_end_is_zeros_is_not_whole(tmp_path):
    path = film(tmp_path / "a.avi", numbered(6, 576, 720), codec="dvvideo")
    whole = everything(open_clip(path))
    with av.open(path) as container:
        frames = [bytes(packet) for packet in container.demux()]
    (path := tmp_path / "a.dv").write_bytes(b"".join(frames[:3]) + bytes(3 * len(frames[0])))
    np.testing.assert_array_equal(until_damage(open_clip(path))[0], whole[:3])
