import io

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
import pytest
import tifffile
from media.films import cut, numbered

from unmingle.errors import InputError
from unmingle.media import read_image, write_image
from unmingle.media.image.codecs import encode_jpeg, image_suffix

RGB = numbered(6)[5]
DEEP = np.random.default_rng(0).integers(0, 65536, (20, 30, 4), dtype=np.uint16)


@pytest.mark.parametrize("channels", [0, slice(3)])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
def test_a_written_image_comes_back_exactly(tmp_path, dtype, channels):
    image = DEEP.astype(dtype)[..., channels]
    write_image(tmp_path / "a:%d.part", image)
    np.testing.assert_array_equal(read_image(tmp_path / "a:%d.part"), image, strict=True)
    is_png = (tmp_path / "a:%d.part").read_bytes().startswith(b"\x89PNG")
    assert image_suffix(image) == (".png" if is_png else ".tif")


def test_a_mask_is_written_black_and_white(tmp_path):
    write_image(tmp_path / "a.png", np.eye(3, dtype=bool))
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), 255 * np.eye(3))


def test_a_16_bit_png_with_alpha_keeps_its_depth(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), DEEP[..., [2, 1, 0, 3]])
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), DEEP[..., :3])


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [(mode, suffix) for mode in ("P", "RGBA", "LA", "1") for suffix in ("png", "tif")]
    + [("CMYK", "jpg"), ("CMYK", "tif"), ("P", "gif"), ("RGB", "bmp"), ("RGB", "webp")],
)
def test_every_mode_becomes_grey_or_rgb(tmp_path, mode, suffix):
    path = tmp_path / f"a.{suffix}"
    PIL.Image.fromarray(RGB).convert(mode).save(path)
    with PIL.Image.open(path) as saved:
        expected = np.array(saved.convert("L" if mode in {"LA", "1"} else "RGB"))
    np.testing.assert_array_equal(read_image(path), expected, strict=True)


def test_a_tiff_in_which_zero_is_white_is_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", RGB[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "a.tif"), 255 - RGB[..., 0])


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(tmp_path, orientation, suffix):
    image = PIL.Image.fromarray(RGB)
    image.getexif()[274] = orientation
    image.save(tmp_path / f"a.{suffix}", exif=image.getexif())
    expected = np.array(PIL.ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(read_image(tmp_path / f"a.{suffix}"), expected)


def test_pillows_own_size_limit_does_not_apply(tmp_path, monkeypatch):
    monkeypatch.setattr(PIL.Image, "MAX_IMAGE_PIXELS", 10)
    write_image(tmp_path / "a.png", RGB)
    np.testing.assert_array_equal(read_image(tmp_path / "a.png"), RGB)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif"])
def test_half_an_image_is_an_error(tmp_path, suffix):
    PIL.Image.fromarray(RGB).save(tmp_path / f"a.{suffix}")
    with pytest.raises(InputError, match="damaged"):
        read_image(cut(tmp_path / f"a.{suffix}"))


def test_a_jpeg_shows_the_image():
    image = np.full((16, 16, 3), (200, 50, 20), np.uint8)
    with PIL.Image.open(io.BytesIO(encode_jpeg(image))) as decoded:
        np.testing.assert_allclose(np.array(decoded), image, atol=2)


@pytest.mark.parametrize(("white", "top"), [(100, 255), (1023, 65535), (65535, 65535)])
@pytest.mark.parametrize("plain", [False, True])
def test_grey_and_colour_pnm_scale_alike(tmp_path, white, top, plain):
    levels = np.array([[0, white // 5, white]])
    for magic, samples in (5, levels), (6, np.dstack([levels] * 3)):
        binary = samples.astype("u1" if white < 256 else ">u2").tobytes()
        data = " ".join(map(str, samples.flat)).encode() + b"\n" if plain else binary
        (tmp_path / "a.pnm").write_bytes(f"P{magic - 3 * plain} 3 1 {white}\n".encode() + data)
        np.testing.assert_allclose(read_image(tmp_path / "a.pnm"), samples / white * top, atol=0.5)


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "jpeg"])
def test_a_ycbcr_tiff_keeps_its_colours(tmp_path, compression):
    image = PIL.Image.new("RGB", (32, 16), (200, 30, 90))
    image.convert("YCbCr").save(tmp_path / "a.tif", compression=compression)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), np.array(image), atol=3)


def test_a_ycbcr_tiff_may_have_subsampled_chroma(tmp_path):
    # Each block of 2 × 2 pixels is four lumas, Cb and Cr. These are (200, 30, 90) in BT.601.
    blocks = np.tile(np.uint8([88, 88, 88, 88, 129, 208]), 32).reshape(4, 16, 3)
    tifffile.imwrite(tmp_path / "a.tif", blocks, photometric="ycbcr", subsampling=(1, 1))
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for tag, value in {"YCbCrSubSampling": (2, 2), "ImageLength": 8, "RowsPerStrip": 8}.items():
            tiff.pages.first.tags[tag].overwrite(value)
    expected = np.full((8, 16, 3), (200, 30, 90))
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), expected, atol=3)
