import numpy as np
import PIL.Image
import pytest
import tifffile
from media.films import cut, everything, numbered, numbers, until_damage

from unmingle.errors import InputError
from unmingle.media import open_clip, write_image

DEEP = np.random.default_rng(0).integers(0, 4096, (12, 20, 30), dtype=np.uint16)


def page_by_page(path, frames, **options):
    for frame in frames:
        tifffile.imwrite(path, frame, append=True, **options)


STACKS = {
    "at once": (tifffile.imwrite, {}),
    "big-endian": (tifffile.imwrite, {"byteorder": ">"}),
    "lzw": (tifffile.imwrite, {"compression": "lzw"}),
    "ome": (tifffile.imwrite, {"ome": True}),
    "imagej": (tifffile.imwrite, {"imagej": True}),
    "large imagej": (tifffile.imwrite, {"imagej": True, "truncate": True, "byteorder": ">"}),
    "page by page": (page_by_page, {}),
    "bare pages": (page_by_page, {"metadata": None, "compression": "zlib"}),
}


@pytest.mark.parametrize("dtype", ["u1", "i2", ">u2", "f2", "f4", "f8"])
def test_an_array_keeps_its_values_and_is_never_changed(dtype):
    frames = numbered(6).astype(dtype)[::2, ::-1, ::2]
    clip, before = open_clip(frames, rate=10), frames.copy()
    assert clip.dtype == np.dtype(dtype).newbyteorder("=")
    assert list(clip.times) == [0, 0.1, 0.2]
    for picture in clip.read(range(3)):
        assert picture.image.flags.c_contiguous
        np.testing.assert_array_equal(picture.image, before[picture.index])
        picture.image[:] = 0
    np.testing.assert_array_equal(frames, before)


def test_a_huge_array_is_not_copied():
    clip = open_clip(np.broadcast_to(np.float64(1), (1_000_000, 1000, 1000)))
    assert [picture.index for picture in clip.sample(range(1000), 4)] == [125, 375, 625, 875]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_value_that_is_not_finite_names_its_frame(bad):
    frames = np.zeros((4, 8, 8))
    frames[2, 3, 3] = bad
    with pytest.raises(InputError, match="frame 2 holds NaN or infinity"):
        list(open_clip(frames).sample(range(4), 4))


def test_a_folder_is_read_in_natural_order_without_its_litter(tmp_path):
    for index, frame in enumerate(numbered(12)):
        name = f"IMG{index}.JPG" if index % 2 else f"img{index}.png"
        PIL.Image.fromarray(frame if index else frame[..., 0]).save(tmp_path / name)
    for litter in ("Thumbs.db", "._img1.png", "notes.txt"):
        (tmp_path / litter).write_text("litter")
    (tmp_path / "out.png").mkdir()
    images = everything(open_clip(tmp_path))
    assert images.shape == (12, 48, 64, 3)
    assert numbers(images) == list(range(12))


@pytest.mark.parametrize("share", [0, 0.5])
def test_a_folder_loses_only_its_broken_frame(tmp_path, share):
    for index, frame in enumerate(DEEP):
        write_image(tmp_path / f"{index}.png", frame)
    cut(tmp_path / "7.png", share)
    clip = open_clip(tmp_path)
    images, message = until_damage(clip)
    np.testing.assert_array_equal(images, np.delete(DEEP, 7, axis=0))
    assert "frame 7 (7.png)" in message
    assert len(list(clip.sample(range(12), 12))) == 11


def test_a_frame_of_another_depth_is_named(tmp_path):
    write_image(tmp_path / "1.png", DEEP[0])
    write_image(tmp_path / "2.png", DEEP[1].astype(np.uint8))
    with pytest.raises(InputError, match=r"2\.png: is uint8"):
        everything(open_clip(tmp_path))


@pytest.mark.parametrize("kind", STACKS)
def test_a_stack_gives_every_page_at_full_depth(tmp_path, kind):
    write, options = STACKS[kind]
    write(tmp_path / "a.tif", DEEP, **options)
    clip = open_clip(tmp_path / "a.tif")
    assert clip.dtype == np.uint16
    np.testing.assert_array_equal(everything(clip), DEEP)
    np.testing.assert_array_equal(
        [picture.image for picture in clip.read(range(9, 11))], DEEP[9:11]
    )


@pytest.mark.parametrize("kind", [kind for kind in STACKS if kind != "ome"])
def test_a_cut_stack_gives_its_whole_pages(tmp_path, kind):
    write, options = STACKS[kind]
    write(tmp_path / "a.tif", DEEP, **options)
    images, _ = until_damage(open_clip(cut(tmp_path / "a.tif")))
    assert len(images) >= 6
    np.testing.assert_array_equal(images, DEEP[: len(images)])


def test_a_colour_stack_may_be_stored_in_planes(tmp_path):
    frames = numbered(5)
    planes = np.moveaxis(frames, 3, 1)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="rgb", planarconfig="separate")
    np.testing.assert_array_equal(everything(open_clip(tmp_path / "a.tif")), frames)


def test_imagej_gives_the_frame_interval_unless_the_user_does(tmp_path):
    metadata = {"axes": "TYX", "finterval": 500, "tunit": "ms"}
    tifffile.imwrite(tmp_path / "a.tif", DEEP, imagej=True, metadata=metadata)
    assert open_clip(tmp_path / "a.tif").times[3] == 1.5
    assert open_clip(tmp_path / "a.tif", rate=6).times[3] == 0.5
