import os
import struct
import wave
import zlib

import numpy as np
import pytest
import tifffile
from media.films import cut, film, numbered

from unmingle.errors import InputError
from unmingle.media import open_clip, read_image, write_image
from unmingle.media.image.codecs import encode_png


def refusal(path, read=open_clip):
    """The cause, from a message that must be one line and start with the name."""
    with pytest.raises(InputError) as error:
        read(path)
    name, _, cause = str(error.value).partition(": ")
    assert name == str(path)
    assert "\n" not in cause
    return cause


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"some notes\n" * 500, "not a video"),
        (b"II*\0 and no more", "damaged"),
        (encode_png(numbered(1)[0]), "only one frame"),
    ],
    ids=["empty", "text", "tiff", "image"],
)
def test_a_file_of_the_wrong_kind_is_refused(tmp_path, content, cause):
    (tmp_path / "a.txt").write_bytes(content)
    assert cause in refusal(tmp_path / "a.txt")


def test_a_missing_file_is_refused(tmp_path):
    assert refusal(tmp_path / "a.mp4") == "no such file or directory"


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting_on_it(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert "a pipe" in refusal(tmp_path / "pipe")


def test_a_url_is_refused(tmp_path):
    with pytest.raises(InputError, match="is a URL"):
        open_clip(film(tmp_path / "a.mp4").as_uri())


@pytest.mark.parametrize(
    "text",
    ["ffconcat version 1.0\nfile a.ts\n", "#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\na.ts\n"],
)
def test_a_playlist_does_not_open_what_it_names(tmp_path, monkeypatch, text):
    film(tmp_path / "a.ts")
    (tmp_path / "list.m3u8").write_text(text)
    monkeypatch.chdir(tmp_path)
    assert "playlist" in refusal(tmp_path / "list.m3u8")


def test_sound_is_refused(tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    assert refusal(tmp_path / "a.wav") == "holds only sound"


def test_one_frame_is_refused(tmp_path):
    assert "only one frame" in refusal(film(tmp_path / "a.mp4", numbered(1)))


def test_an_mp4_that_lost_its_index_is_refused(tmp_path):
    assert "index is missing" in refusal(cut(film(tmp_path / "a.mp4")))


def test_a_video_over_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W10000 H10000 F25:1 Ip Cmono\n")
    assert "10000 × 10000 pixels is over the limit" in refusal(tmp_path / "a.y4m")


def test_an_image_over_the_limit_is_refused_from_its_header(tmp_path):
    data = encode_png(np.zeros((4, 4), np.uint8))
    header = b"IHDR" + struct.pack(">II", 50_000, 50_000) + data[24:29]
    path = tmp_path / "a.png"
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    assert "over the limit of 268 megapixels" in refusal(path, read_image)


@pytest.mark.parametrize("kind", [{"imagej": True}, {"ome": True}, {}])
def test_a_hyperstack_is_refused(tmp_path, kind):
    volume = np.zeros((5, 2, 8, 8), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", volume, metadata={"axes": "TCYX"}, **kind)
    assert "hyperstack" in refusal(tmp_path / "a.tif")


def test_pages_of_different_sizes_are_refused(tmp_path):
    for size in (8, 8, 9):
        tifffile.imwrite(tmp_path / "a.tif", np.zeros((size, 8), np.uint8), append=True)
    assert "page 3" in refusal(tmp_path / "a.tif")


def test_a_folder_must_hold_frames_of_one_size_and_no_clips(tmp_path):
    assert "no images" in refusal(tmp_path)
    video = film(tmp_path / "a.mp4")
    assert "holds videos" in refusal(tmp_path)
    write_image(tmp_path / "1.png", np.zeros((8, 8), np.uint8))
    assert "mixes" in refusal(tmp_path)
    video.unlink()
    assert "only one frame" in refusal(tmp_path)
    write_image(tmp_path / "3.png", np.zeros((8, 9), np.uint8))
    assert "3.png is 9 × 8" in refusal(tmp_path)
    tifffile.imwrite(tmp_path / "2.tif", np.zeros((5, 8, 8), np.uint8))
    assert "2.tif is a clip" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((4, 8)), "shape"),
        (np.zeros((4, 8, 8, 1)), "shape"),
        (np.zeros((4, 0, 8)), "shape"),
        (np.zeros((1, 8, 8)), "only one frame"),
        (np.zeros((4, 8, 8), complex), "complex"),
        (np.ma.masked_all((4, 8, 8)), "masked"),
        ([np.zeros((8, 8)), np.zeros((9, 8))], "differ"),
    ],
)
def test_an_array_that_is_no_clip_is_refused(array, cause):
    with pytest.raises(InputError, match=f"^array: .*{cause}"):
        open_clip(array)


@pytest.mark.parametrize("rate", [0, -1, np.nan, np.inf])
def test_a_rate_must_be_positive(rate):
    with pytest.raises(InputError, match="rate"):
        open_clip(numbered(2), rate=rate)
