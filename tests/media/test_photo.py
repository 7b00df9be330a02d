"""Pictures keep their depth, alpha, orientation and colour, or the user hears why not."""

import struct
import zlib

import imagecodecs
import numpy as np
import PIL.Image
import pytest
import tifffile
from PIL import ImageCms, PngImagePlugin

from unmingle import InputError, UnmingleWarning
from unmingle.media.image.photo import Photo, read_photo
from unmingle.media.image.writers import can_hold, write_photo

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
MAKE, ORIENTATION = 0x010F, 0x0112


def pixels(channels=3, dtype=np.uint8):
    shape = (6, 8) if channels == 1 else (6, 8, channels)
    return np.random.default_rng(0).integers(np.iinfo(dtype).max, size=shape, dtype=dtype)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_depth_and_alpha_go_there_and_back(tmp_path, suffix, dtype, channels):
    write_photo(path := tmp_path / f"a{suffix}", Photo(original := pixels(channels, dtype), "PNG"))
    assert np.array_equal(imagecodecs.imread(path), original)
    assert np.array_equal(found := read_photo(path).pixels, original)
    assert found.dtype == dtype


@pytest.mark.parametrize("source", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize("target", ["b.png", "b.jpg", "b.tif"])
def test_the_profile_and_the_resolution_are_kept(tmp_path, source, target):
    PIL.Image.fromarray(pixels()).save(tmp_path / source, icc_profile=PROFILE, dpi=(300, 150))
    write_photo(tmp_path / target, read_photo(tmp_path / source))
    with PIL.Image.open(tmp_path / target) as written:
        assert written.info["icc_profile"] == PROFILE
        assert tuple(map(float, written.info["dpi"])) == pytest.approx((300, 150), abs=0.1)


def test_gamma_is_kept(tmp_path):
    notes = PngImagePlugin.PngInfo()
    notes.add(b"gAMA", (100_000).to_bytes(4))
    PIL.Image.fromarray(pixels()).save(tmp_path / "a.png", pnginfo=notes)
    write_photo(tmp_path / "b.png", read_photo(tmp_path / "a.png"))
    with PIL.Image.open(tmp_path / "b.png") as written:
        assert written.info["gamma"] == 1


def test_a_turned_picture_is_written_upright_with_its_other_camera_data(tmp_path):
    exif = PIL.Image.Exif()
    exif[MAKE], exif[ORIENTATION] = "Pinhole", 6
    PIL.Image.fromarray(np.rot90(pixels())).save(tmp_path / "a.png", exif=exif)
    write_photo(tmp_path / "b.png", read_photo(tmp_path / "a.png"))
    with PIL.Image.open(tmp_path / "b.png") as written:
        assert np.array_equal(written, pixels())
        assert dict(written.getexif()) == {MAKE: "Pinhole"}


def test_a_palette_becomes_colour_with_its_transparency(tmp_path):
    image = PIL.Image.fromarray(np.uint8([[0, 1]]))
    image.putpalette([10, 20, 30, 40, 50, 60])
    image.save(tmp_path / "a.png", transparency=1)
    assert read_photo(tmp_path / "a.png").pixels.tolist() == [[[10, 20, 30, 255], [40, 50, 60, 0]]]


@pytest.mark.parametrize("name", ["a.jpg", "a.tif"])
def test_ink_becomes_rgb_and_loses_its_profile_with_a_warning(tmp_path, name):
    for_ink = PROFILE[:16] + b"CMYK" + PROFILE[20:]
    PIL.Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / name, icc_profile=for_ink)
    with pytest.warns(UnmingleWarning, match="CMYK"):
        photo = read_photo(tmp_path / name)
    assert np.allclose(photo.pixels, (0, 255, 255), atol=2)
    assert photo.profile is None


@pytest.mark.parametrize(
    "encode",
    [
        lambda deep: b"P6 8 6 65535\n" + deep.astype(">u2").tobytes(),
        lambda deep: imagecodecs.jpeg2k_encode(deep, reversible=True),
    ],
)
def test_other_deep_colour_formats_keep_16_bits(tmp_path, encode):
    (path := tmp_path / "deep").write_bytes(encode(pixels(3, np.uint16)))
    assert np.array_equal(read_photo(path).pixels, pixels(3, np.uint16))


def test_premultiplied_alpha_stays_so(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pixels(4), photometric="rgb", extrasamples=["assocalpha"])
    photo = read_photo(tmp_path / "a.tif")
    assert not can_hold(".png", photo)
    write_photo(tmp_path / "b.tif", photo)
    with tifffile.TiffFile(tmp_path / "b.tif") as written:
        assert written.pages[0].extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,)


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.png", "a.webp"])
def test_one_of_several_pictures_has_to_be_chosen(tmp_path, name):
    first, *others = (PIL.Image.new("RGB", (8, 6), (level,) * 3) for level in (10, 120, 240))
    first.save(path := tmp_path / name, save_all=True, append_images=others, lossless=True)
    with pytest.raises(InputError, match="holds 3 pictures; choose one with --page"):
        read_photo(path)
    with pytest.raises(InputError, match="no page 4"):
        read_photo(path, 4)
    assert (read_photo(path, 2).pixels[..., :3] == 120).all()


def test_a_second_channel_is_kept_as_alpha_with_a_warning(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pixels(2), photometric="minisblack", planarconfig="contig")
    with pytest.warns(UnmingleWarning, match="last of its 2 channels is taken for alpha"):
        assert np.array_equal(read_photo(path).pixels, pixels(2))


def test_planes_that_would_be_lost_are_refused(tmp_path):
    tifffile.imwrite(
        path := tmp_path / "a.tif", pixels(6), photometric="minisblack", planarconfig="contig"
    )
    with pytest.raises(InputError, match="more planes"):
        read_photo(path)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.bmp"])
def test_a_truncated_file_is_refused(tmp_path, name):
    PIL.Image.fromarray(np.tile(pixels(), (9, 9, 1))).save(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match="damaged"):
        read_photo(path)


def test_an_outsized_header_is_refused_before_decoding(tmp_path):
    small = imagecodecs.png_encode(pixels())
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + small[24:29]
    (path := tmp_path / "a.png").write_bytes(
        small[:12] + header + zlib.crc32(header).to_bytes(4) + small[33:]
    )
    with pytest.raises(InputError, match="over the limit of 268 megapixels"):
        read_photo(path)
