"""Single images, read and written."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, cast

import imagecodecs
import numpy as np
import PIL.Image
import tifffile
from PIL.ExifTags import Base as Exif
from PIL.ImageFile import ImageFile

from unmingle.errors import InputError
from unmingle.media.clip import Image, check_size
from unmingle.media.files import FilePath, first_bytes, open_input
from unmingle.media.image import tiff
from unmingle.media.orientation import Orientation

MAX_IMAGE_PIXELS = 16384 * 16384
"""Above the 200 megapixels of the largest phone cameras."""

_PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF")
_PNG_DEPTH_BYTE = 24
PNG_DTYPES = (np.bool_, np.uint8, np.uint16)


@dataclass(frozen=True)
class Header:
    """What an image file says of itself."""

    size: tuple[int, int]
    """Height and width, as stored."""
    is_colour: bool
    has_frames: bool

    def __str__(self) -> str:
        return f"{self.size[1]} × {self.size[0]}"


def read_header(path: Path) -> Header:
    """Describe an image without decoding it."""
    with open_input(path) as file:
        if not tiff.is_tiff(file):
            with open_with_pillow(path, file) as image:
                # The further pictures in a JPEG are previews and depth maps.
                animated = image.format != "MPO" and getattr(image, "is_animated", False)
                return Header((image.height, image.width), _is_colour(image), animated)
    with tiff.open_tiff(path) as stack:
        pages = tiff.full_pages(stack)
        page = next(pages)
        more = next(pages, None) is not None or (stack.imagej_metadata or {}).get("images", 1) > 1
        return Header((page.imagelength, page.imagewidth), tiff.is_colour(page), more)


def read_image(path: FilePath) -> Image:
    """Read an image as upright grey (H, W) or RGB (H, W, 3), at its own depth, without alpha."""
    path = Path(path)
    with open_input(path) as file:
        if not tiff.is_tiff(file):
            with open_with_pillow(path, file) as image:
                check_size(str(path), image.height, image.width, MAX_IMAGE_PIXELS)
                return _without_alpha(decode(image, file))
    with tiff.open_tiff(path) as stack:
        page = next(tiff.full_pages(stack))
        check_size(str(path), page.imagelength, page.imagewidth, MAX_IMAGE_PIXELS)
        return tiff.decode_page(page)


def image_suffix(image: Image) -> str:
    """The suffix of the format that `write_image` uses for this image."""
    return ".png" if image.dtype in PNG_DTYPES else ".tif"


def write_image(path: FilePath, image: Image) -> None:
    """Write an image losslessly: PNG for bool, uint8 and uint16, and otherwise TIFF."""
    with Path(path).open("wb") as file:
        if image.dtype in PNG_DTYPES:
            file.write(encode_png(image))
        else:
            tifffile.imwrite(file, image, photometric="rgb" if image.ndim == 3 else "minisblack")


def encode_png(image: Image) -> bytes:
    """Encode a bool, uint8 or uint16 image. True becomes 255."""
    if image.dtype == bool:
        image = image * np.uint8(255)
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(image), level=3))


def encode_jpeg(image: Image, *, quality: int = 85) -> bytes:
    """Encode a uint8 image for display."""
    buffer = io.BytesIO()
    PIL.Image.fromarray(image).save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


@contextmanager
def open_with_pillow(path: Path, file: BinaryIO) -> Iterator[ImageFile]:
    """Do as `PIL.Image.open`, whose size limit can be raised only for the whole process."""
    PIL.Image.init()
    start = first_bytes(file)
    for factory, accepts in filter(None, map(PIL.Image.OPEN.get, _PILLOW_FORMATS)):
        if accepts and accepts(start) is True:
            try:
                with factory(file, "") as image:
                    yield image
                return
            except (InputError, MemoryError):
                raise
            except Exception as error:  # Each codec has errors of its own.
                raise InputError(f"{path}: the image is cut short or damaged") from error
    raise InputError(f"{path}: is not an image in a known format")


def _is_colour(image: PIL.Image.Image) -> bool:
    return PIL.Image.getmodebase(image.mode) != "L"


def decode(image: ImageFile, file: BinaryIO) -> Image:
    """The upright pixels of an open image: grey or RGB, and then alpha if it has any."""
    pixels = _deep_pixels(image, file)
    if pixels is None:
        pixels = _pillow_pixels(image)
    return Orientation.from_exif(image.getexif().get(Exif.Orientation)).upright(pixels)


def _pillow_pixels(image: PIL.Image.Image) -> Image:
    if image.mode.startswith("I"):
        return np.array(image, np.uint16)
    if image.mode == "F":
        return np.array(image)
    mode = ("RGB" if _is_colour(image) else "L") + "A" * image.has_transparency_data
    return np.array(image if image.mode == mode else image.convert(mode))


def _deep_pixels(image: ImageFile, file: BinaryIO) -> Image | None:
    """Decode the kinds of 16-bit file of which Pillow would keep 8 bits. For others, None."""
    start = first_bytes(file)
    if image.format == "PNG" and start[_PNG_DEPTH_BYTE] == 16 and not image.tell():
        return np.asarray(imagecodecs.png_decode(file.read()))
    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA", "LA"):
        return np.asarray(imagecodecs.jpeg2k_decode(file.read()))
    if start.startswith(b"P6") and (tile := image.tile[0]).codec_name == "ppm":
        file.seek(tile.offset)
        if cast(tuple[str, int], tile.args)[1] > 255:
            samples = np.frombuffer(file.read(), ">u2", 3 * image.height * image.width)
            return samples.astype(np.uint16).reshape(image.height, image.width, 3)
    return None


def _without_alpha(pixels: Image) -> Image:
    if pixels.ndim == 2:
        return pixels
    return np.ascontiguousarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
