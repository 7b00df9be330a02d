import errno
import io
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from media.films import everything

from unmingle.errors import OutputError
from unmingle.media import open_clip
from unmingle.media.stack.calibration import Calibration
from unmingle.media.video.joining import join_videos
from unmingle.media.video.writers import open_mask_writer, open_video_writer, video_suffix

TIMES = np.cumsum([0, 1001, 1001, 3003, 1001, 5005]) / 30_000
SHAPES = [(48, 64), (48, 64, 3), (33, 47), (33, 47, 3)]


def clip_of(frames, times=TIMES):
    return replace(open_clip(frames), times=times, pixel_aspect=Fraction(4, 3))


def noise(shape, dtype):
    return np.random.default_rng(0).integers(0, 65536, (len(TIMES), *shape)).astype(dtype)


def write(writer, frames, times=TIMES):
    reused = np.empty_like(frames[0])
    with writer:
        for frame, time in zip(frames, times, strict=True):
            reused[:] = frame
            writer.write(reused, time)


@pytest.mark.parametrize("shape", SHAPES)
def test_masks_decode_to_0_and_255_at_their_exact_times(tmp_path, shape):
    masks = noise(shape[:2], np.uint8) > 127
    write(open_mask_writer(tmp_path / "a:%d.part", clip_of(noise(shape, np.uint8))), masks)
    with (tmp_path / "a:%d.part").open("rb") as file, av.open(file) as container:
        assert container.streams.video[0].sample_aspect_ratio == Fraction(4, 3)
        frames = list(container.decode())
    assert [frame.time for frame in frames] == list(TIMES)
    np.testing.assert_array_equal([f.to_ndarray(format="gray") for f in frames], 255 * masks)


@pytest.mark.parametrize("shape", SHAPES)
def test_8_bit_video_is_h264_with_true_colours(tmp_path, shape):
    colours = np.array([[0] * 3, [255] * 3, [240, 20, 20], [20, 240, 20], [20, 20, 240], [90] * 3])
    levels = colours[:, None, None] if len(shape) == 3 else colours[:, None, :1]
    frames = np.broadcast_to(levels.astype(np.uint8), (6, *shape))
    write(open_video_writer(tmp_path / "a", clip_of(frames)), frames)
    with av.open(tmp_path / "a") as container:
        stream = container.streams.video[0]
        assert (stream.name, stream.codec_context.pix_fmt) == (
            "h264",
            "yuv444p" if shape[0] % 2 else "yuv420p",
        )
    back = open_clip(tmp_path / "a")
    images = everything(back)
    np.testing.assert_allclose(images if len(shape) == 3 else images[..., 1], frames, atol=4)
    assert (list(back.times), back.pixel_aspect) == (list(TIMES), Fraction(4, 3))


@pytest.mark.parametrize("shape", SHAPES[1:3])
@pytest.mark.parametrize(("dtype", "suffix"), [("u2", ".mp4"), ("f4", ".tif"), ("i2", ".tif")])
def test_deeper_video_is_lossless(tmp_path, shape, dtype, suffix):
    frames = noise(shape, dtype)
    clip = replace(clip_of(frames), calibration=Calibration().at(TIMES))
    write(open_video_writer(tmp_path / "part", clip), frames)
    join_videos([tmp_path / "part"], path := tmp_path / f"a{video_suffix(clip)}", TIMES)
    back = open_clip(path, channel=2 if len(shape) == 3 else None)
    np.testing.assert_array_equal(
        everything(back), frames[..., 2] if len(shape) == 3 else frames, strict=True
    )
    np.testing.assert_allclose(back.times, TIMES, rtol=1e-12)
    assert (path.suffix, back.pixel_aspect) == (suffix, Fraction(4, 3))


@pytest.mark.parametrize("open_writer", [open_mask_writer, open_video_writer])
@pytest.mark.parametrize(
    ("step", "start"), [(1 / 7, 0), (1 / 30, 100.1), (1 / 5000, 0), (6 * 3600, 0), (0.0123457, 0)]
)
def test_times_survive_at_any_pace_and_from_any_start(tmp_path, open_writer, step, start):
    frames, times = noise((16, 16), np.uint8), step * np.arange(6)
    writer = open_writer(tmp_path / "a", clip_of(frames, times))
    write(writer, frames > 127 if open_writer is open_mask_writer else frames, start + times)
    with av.open(tmp_path / "a") as container:
        written = [frame.time for frame in container.decode()]
    assert written == pytest.approx(start + times, abs=1e-6, rel=0)


def test_an_image_of_another_shape_is_refused(tmp_path):
    with (
        open_mask_writer(tmp_path / "a", clip_of(noise((8, 8), np.uint8))) as writer,
        pytest.raises(ValueError, match=r"expected bool \(8, 8\)"),
    ):
        writer.write(np.zeros((8, 9), bool), 0)


class SmallDisk(io.FileIO):
    room = 0

    def write(self, data):
        if self.tell() + len(data) > self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_a_full_disk_is_an_error(tmp_path, monkeypatch, dtype, share):
    frames = noise((48, 64), np.uint8 if dtype is bool else dtype)

    def attempt():
        open_writer = open_mask_writer if dtype is bool else open_video_writer
        write(open_writer(tmp_path / "a", clip_of(frames)), frames.astype(dtype))

    attempt()
    monkeypatch.setattr(SmallDisk, "room", share * (tmp_path / "a").stat().st_size)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, mode: io.BufferedWriter(SmallDisk(path, mode)))
        with pytest.raises((OSError, OutputError), match="No space"):
            attempt()
