from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition
from media.films import B_FRAMES, COUNT, everything, film, numbered, numbers

from unmingle.media import open_clip

OPEN_GOP = {"x264": B_FRAMES + ":open-gop=1"}
KINDS = {
    "plain.mp4": {},
    "plain.mkv": {},
    "late.ts": {"ticks": range(90_000, 90_000 + COUNT)},
    "no_times.avi": {},
    "raw.h264": {},
    "open.mp4": OPEN_GOP,
    "open.ts": OPEN_GOP,
    "open.avi": OPEN_GOP,
    "open.h264": OPEN_GOP,
    "refresh.mp4": {"x264": "keyint=12:bframes=0:intra-refresh=1"},
    "mpeg4.avi": {"codec": "mpeg4", "bf": "2", "g": "12"},
    "mpeg2.mpg": {"codec": "mpeg2video", "bf": "2", "g": "12"},
    "mjpeg.avi": {"codec": "mjpeg", "pixels": "yuvj420p"},
    "vp8.webm": {"codec": "libvpx", "g": "12", "deadline": "realtime"},
    "hevc.mp4": {"codec": "libx265", "x265-params": "keyint=12:log-level=none"},
}


@pytest.fixture(scope="module", params=KINDS)
def clip(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("films") / request.param
    return open_clip(film(path, **KINDS[request.param]))


def test_frames_come_in_order_with_times_from_zero(clip):
    pictures = list(clip.read(range(COUNT)))
    assert (clip.shape, clip.dtype) == ((48, 64, 3), np.uint8)
    assert numbers(picture.image for picture in pictures) == list(range(COUNT))
    assert [picture.index for picture in pictures] == list(range(COUNT))
    assert [picture.time for picture in pictures] == pytest.approx(np.arange(COUNT) / 25)


def test_any_range_equals_the_full_pass_even_from_several_threads(clip):
    def read(start):
        return [picture.image for picture in clip.read(range(start, start + 5))]

    full, starts = everything(clip), [57, 1, 10, 12, 23, 34, 36, 47, 53]
    with ThreadPoolExecutor(3) as pool:
        for start, images in zip(starts, pool.map(read, starts), strict=True):
            np.testing.assert_array_equal(images, full[start : start + 5])


@pytest.mark.parametrize("count", [6, 14, 100])
def test_a_sample_is_exact_and_spread_over_the_range(clip, count):
    full, pictures = everything(clip), list(clip.sample(range(5, COUNT), count))
    indices = [picture.index for picture in pictures]
    assert min(count, 55) / 2 <= len(indices) <= count
    assert indices == sorted(set(indices))
    assert 5 <= indices[0] < 25 < 40 < indices[-1]
    np.testing.assert_array_equal([picture.image for picture in pictures], full[indices])


def test_a_sample_keeps_to_keyframes_when_there_are_enough(tmp_path):
    clip = open_clip(film(tmp_path / "a.mp4"))
    assert [picture.index for picture in clip.sample(range(COUNT), 8)] == [0, 12, 24, 36, 48]


def test_a_variable_rate_is_kept(tmp_path):
    ticks = np.cumsum([0] + [1] * 9 + [3] * 10)
    clip = open_clip(film(tmp_path / "a.mp4", numbered(20), ticks=ticks.tolist()))
    assert clip.times == pytest.approx(ticks / 25)
    assert numbers(everything(clip)) == list(range(20))


def test_the_rate_applies_only_where_there_are_no_timestamps(tmp_path):
    assert open_clip(film(tmp_path / "a.h264"), rate=10).times[1] == 0.1
    assert open_clip(film(tmp_path / "a.mp4"), rate=10).times[1] == 0.04


def test_frames_that_an_edit_list_hides_are_left_out(tmp_path):
    clip = open_clip(film(tmp_path / "a.mp4", ticks=range(-5, COUNT - 5)))
    assert numbers(everything(clip)) == list(range(5, COUNT))


def test_a_stream_joined_late_starts_at_its_first_keyframe(tmp_path):
    path = film(tmp_path / "a.ts", **OPEN_GOP)
    path.write_bytes(path.read_bytes()[188 * 20 :])
    assert numbers(everything(open_clip(path))) == list(range(12, COUNT))


def test_recordings_joined_end_to_end_run_on_at_the_first_size(tmp_path):
    path, larger = film(tmp_path / "a.ts"), film(tmp_path / "b.ts", numbered(20, 64, 96))
    path.write_bytes(path.read_bytes() + larger.read_bytes())
    clip = open_clip(path)
    assert numbers(everything(clip)) == [*range(COUNT), *range(20)]
    assert clip.times == pytest.approx(np.arange(COUNT + 20) / 25)


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_rotation_turns_the_picture_and_the_shape_of_its_pixels(tmp_path, turns, mirrored):
    def tag(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    frames = numbered(2)
    clip = open_clip(film(tmp_path / "a.mov", frames, codec="png", pixels="rgb24", prepare=tag))
    upright = np.rot90(frames, turns, axes=(1, 2))
    np.testing.assert_array_equal(everything(clip), upright[:, :, ::-1] if mirrored else upright)
    assert clip.pixel_aspect == (Fraction(3, 4) if turns % 2 else Fraction(4, 3))


@pytest.mark.parametrize("pixels", ["yuv420p", "yuv420p10le"])
@pytest.mark.parametrize("color_range", [1, 2])
@pytest.mark.parametrize(("matrix", "tag"), [("ITU709", 1), ("ITU601", 6)])
def test_colours_follow_the_range_and_the_matrix(tmp_path, pixels, color_range, matrix, tag):
    def prepare(stream):
        stream.codec_context.color_range, stream.codec_context.colorspace = color_range, tag

    frames = np.full((2, 16, 16, 3), (240, 30, 10), np.uint8)
    convert = {"dst_colorspace": matrix, "dst_color_range": color_range}
    path = film(tmp_path / "a.mp4", frames, pixels=pixels, convert=convert, prepare=prepare, qp="0")
    images = everything(open_clip(path))
    assert images.dtype == (np.uint16 if "10" in pixels else np.uint8)
    np.testing.assert_allclose(images / np.iinfo(images.dtype).max * 255, frames, atol=3)


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "ffv1"), ("a.avi", "rawvideo")])
def test_grey_video_of_odd_size_has_no_channel_axis(tmp_path, name, codec):
    frames = numbered(3, 33, 47)[..., 0]
    clip = open_clip(film(tmp_path / name, frames, codec=codec, pixels="gray"))
    np.testing.assert_array_equal(everything(clip), frames)


def test_cover_art_is_not_the_video(tmp_path):
    def add_cover(stream):
        cover = stream.container.add_stream("png", width=128, height=128, pix_fmt="rgb24")
        cover.disposition = Disposition.attached_pic
        stream.container.mux(cover.encode(av.VideoFrame(128, 128, "rgb24")) + cover.encode())

    clip = open_clip(film(tmp_path / "a.mp4", prepare=add_cover))
    assert numbers(everything(clip)) == list(range(COUNT))


@pytest.mark.parametrize("name", ["cam1:front.mp4", "scan%d.png", "café été", "-"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    film(tmp_path / name, numbered(3), muxer="mp4")
    monkeypatch.chdir(tmp_path)
    assert numbers(everything(open_clip(name))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("width", "height", "matrix"), [(1280, 720, "ITU709"), (720, 576, "ITU601")]
)
def test_video_without_a_matrix_takes_the_usual_one_for_its_size(tmp_path, width, height, matrix):
    frames = np.full((2, height, width, 3), (200, 30, 30), np.uint8)
    path = film(tmp_path / "a.y4m", frames, codec="rawvideo", convert={"dst_colorspace": matrix})
    np.testing.assert_allclose(everything(open_clip(path))[0, 9, 9], (200, 30, 30), atol=3)
