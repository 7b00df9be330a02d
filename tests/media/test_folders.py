"""Folders of frames: their order, their times, their channels and their damage."""

import numpy as np
import PIL.Image
import pytest
import tifffile
from media.films import everything, numbered, numbers, until_damage

from unmingle.errors import InputError
from unmingle.media import open_clip
from unmingle.media.stack.folder import clips_in

FRAMES = numbered(12)


def fill(folder, stems, suffix=".png"):
    """Save frames 0, 1, 2 and so on under these names."""
    for stem, frame in zip(stems, FRAMES, strict=False):
        PIL.Image.fromarray(frame).save(folder / f"{stem}{suffix}")
    return folder


@pytest.mark.parametrize(
    ("pattern", "values", "times"),
    [
        ("{}", ["1700000000.0", "1700000000.05", "1700000000.1"], [0, 0.05, 0.1]),
        ("cam2_{}", ["1700000000.75", "1700000000.8", "1700000001.125"], [0, 0.05, 0.375]),
        ("{}", ["0.05", "0.1", "0.15", "10.0"], [0, 0.05, 0.1, 9.95]),
        ("well3_t{}", ["0", "0.25", "0.5", "1"], [0, 0.25, 0.5, 1]),
        ("a_{}s", ["2", "2.25", "2.5", "10"], [0, 0.25, 0.5, 8]),
        ("a_{}ms", ["0", "250", "1000"], [0, 0.25, 1]),
    ],
)
def test_names_that_are_times_order_the_frames_and_time_them(tmp_path, pattern, values, times):
    clip = open_clip(fill(tmp_path, map(pattern.format, values)))
    assert numbers(everything(clip)) == list(range(len(times)))
    np.testing.assert_allclose(clip.times, times, atol=1e-12)
    assert open_clip(tmp_path, rate=5).times[1] == 0.2


@pytest.mark.parametrize(
    "stems",
    [
        [f"depth{z}" for z in (0.05, 0.1, 0.15, 1.0)],
        ["t-2.0", "t-0.5", "t0.0", "t0.5", "t3.5"],
        ["0.0e+00", "9.0e-05", "1.0e-04"],
        ["20240101120059.500", "20240101120100.500"],
        [f"cam1.{n}" for n in range(1, 13)],
        [f"2024.1.{n}" for n in range(1, 13)],
        [f"t{n}" for n in range(12)],
        [f"series{n}" for n in range(5)],
        [f"pos_{n}" for n in range(12)],
        [f"ch01_{n}" for n in range(5)],
        ["1_red", "2_red", "3_green", "4_green"],
        [f"12h{m}m00s{ms}" for m in (30, 31) for ms in (100, 600)],
    ],
    ids=lambda stems: stems[1],
)
def test_other_names_only_order_the_frames(tmp_path, stems):
    clip = open_clip(fill(tmp_path, stems))
    assert numbers(everything(clip)) == list(range(len(stems)))
    assert clip.times[1] == 1 / 25


@pytest.mark.parametrize(
    ("option", "pattern", "words"),
    [
        ("channel", "a_t{}_{}", ["ch00", "ch01"]),
        ("channel", "t{}{}", ["c1", "c2"]),
        ("channel", "{}_{}", ["DAPI", "GFP"]),
        ("series", "t{}_{}", ["pos1", "pos2"]),
        ("series", "a_{1}_t{0}", ["s1", "s2"]),
    ],
)
def test_channels_and_positions_in_names_are_not_time(tmp_path, option, pattern, words):
    fill(tmp_path, [pattern.format(t, word) for t in range(3) for word in words])
    with pytest.raises(InputError, match=f"{option}= or --{option} chooses one of 0 .'{words[0]}'"):
        open_clip(tmp_path)
    for choice in (1, words[1]):
        assert numbers(everything(open_clip(tmp_path, **{option: choice}))) == [1, 3, 5]


def test_slices_at_each_time_are_refused(tmp_path):
    fill(tmp_path, [f"t{t}_z{z}" for t in range(3) for z in range(2)])
    with pytest.raises(InputError, match="hyperstack"):
        open_clip(tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True, "metadata": {"axes": "CYX"}},
        {"ome": True, "metadata": {"axes": "CYX"}},
        {"photometric": "minisblack", "planarconfig": "separate"},
    ],
    ids=["imagej", "ome", "samples"],
)
def test_each_file_may_hold_the_channels_of_one_moment(tmp_path, options):
    stack = np.random.default_rng(0).integers(0, 4096, (4, 2, 20, 30), dtype=np.uint16)
    for t, channels in enumerate(stack):
        tifffile.imwrite(tmp_path / f"{t}.tif", channels, **options)
    assert clips_in(tmp_path) == [tmp_path]
    with pytest.raises(InputError, match="has 2 channels; channel="):
        open_clip(tmp_path)
    np.testing.assert_array_equal(everything(open_clip(tmp_path, channel=1)), stack[:, 1])


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[: len(data) // 2].ljust(len(data), b"\0"),
}


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_bad_pictures_are_named_wherever_they_are(tmp_path, suffix, damage):
    fill(tmp_path, range(8), suffix)
    for number in (0, 3, 4, 7):
        path = tmp_path / f"{number}{suffix}"
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    clip = open_clip(tmp_path)
    images, message = until_damage(clip)
    assert numbers(images) == [1, 2, 5, 6]
    lost = "frame 0 (0.x), frames 3 to 4 (3.x to 4.x), frame 7 (7.x)".replace(".x", suffix)
    assert message.endswith(lost)
    assert [(p.index, p.time) for p in clip.read(range(5, 7))] == [(5, 0.2), (6, 0.24)]


def test_a_folder_with_no_sound_frame_is_refused(tmp_path):
    for name in ("1.png", "2.png"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match=r"no frame can be read; 1\.png: the file is empty"):
        open_clip(tmp_path)
