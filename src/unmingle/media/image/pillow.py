"""Pictures in the formats that Pillow opens, decoded at their own depth."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import imagecodecs
import numpy as np
import PIL.Image
from PIL.ExifTags import Base as Exif
from PIL.ImageFile import ImageFile

from unmingle.errors import InputError
from unmingle.media.clip import Image
from unmingle.media.files import first_bytes
from unmingle.media.image import jpeg, png
from unmingle.media.orientation import Orientation

MAX_IMAGE_PIXELS = 16384 * 16384
"""Above the 200 megapixels of the largest phone cameras."""

_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "WEBP", "JPEG2000", "AVIF")
_PNG_DEPTH_BYTE = 24
_LIMIT_LOCK = threading.Lock()
_PNM_COMMENT = re.compile(rb"#[^\r\n]*")


@contextmanager
def open_with_pillow(path: Path, file: BinaryIO) -> Iterator[ImageFile]:
    """Open a picture. Whatever goes wrong while it is open becomes an `InputError`.

    The caller checks its size before decoding it.
    """
    try:
        with _open(file) as image:
            yield image
    except (InputError, MemoryError):
        raise
    except PIL.UnidentifiedImageError as error:
        raise InputError(f"{path}: is not an image in a known format, or is damaged") from error
    except PIL.Image.DecompressionBombError as error:
        limit = MAX_IMAGE_PIXELS // 10**6
        raise InputError(f"{path}: is over the limit of {limit} megapixels") from error
    except Exception as error:  # Each codec has errors of its own.
        raise InputError(f"{path}: the image is cut short or damaged") from error


def _open(file: BinaryIO) -> ImageFile:
    """Pillow's size limit is below ours and serves the whole process, so it is only borrowed."""
    # Opening a GIF can already fill a canvas, which must not be of any size.
    limit = MAX_IMAGE_PIXELS if first_bytes(file, 3) == b"GIF" else None
    with _LIMIT_LOCK:
        hosts_limit, PIL.Image.MAX_IMAGE_PIXELS = PIL.Image.MAX_IMAGE_PIXELS, limit
        try:
            return PIL.Image.open(file, formats=_FORMATS)
        finally:
            PIL.Image.MAX_IMAGE_PIXELS = hosts_limit


def is_colour(image: PIL.Image.Image) -> bool:
    return PIL.Image.getmodebase(image.mode) != "L"


def decode(image: ImageFile, file: BinaryIO) -> Image:
    """The upright pixels of an open image: grey or RGB, and then alpha if it has any."""
    if image.format == "PNG":
        png.check_data(file)
    elif image.format in ("JPEG", "MPO"):
        jpeg.check_data(file)
    pixels = _deep_pixels(image, file)
    if pixels is None:
        pixels = _pillow_pixels(image)
    return Orientation.from_exif(image.getexif().get(Exif.Orientation)).upright(pixels)


def _pillow_pixels(image: PIL.Image.Image) -> Image:
    if image.mode.startswith("I"):
        return np.array(image, np.uint16)
    if image.mode == "F":
        return np.array(image)
    mode = ("RGB" if is_colour(image) else "L") + "A" * image.has_transparency_data
    return np.array(image if image.mode == mode else image.convert(mode))


def _deep_pixels(image: ImageFile, file: BinaryIO) -> Image | None:
    """Decode the kinds of file of which Pillow would keep 8 bits of 16. For others, None."""
    start = first_bytes(file)
    if image.format == "PNG" and start[_PNG_DEPTH_BYTE] == 16 and not image.tell():
        return np.asarray(imagecodecs.png_decode(file.read()))
    if image.format == "JPEG2000" and image.mode in ("RGB", "RGBA", "LA"):
        return np.asarray(imagecodecs.jpeg2k_decode(file.read()))
    return _pnm_pixels(image, file) if image.format == "PPM" else None


def _pnm_pixels(image: ImageFile, file: BinaryIO) -> Image | None:
    """A PGM's or a PPM's, with white at 255 or 65535. None if Pillow has nothing to scale.

    Pillow keeps 8 bits of colour, and scales in a Python loop.
    """
    codec, _, offset, arguments = image.tile[0]
    if codec == "raw" or image.mode not in ("L", "I", "RGB"):
        return None
    _, white = cast(tuple[str, int], arguments)
    top = 255 if white <= 255 else 65535
    dtype = np.min_scalar_type(top)
    shape = (image.height, image.width, 3) if image.mode == "RGB" else (image.height, image.width)
    count = int(np.prod(shape))
    file.seek(offset)
    samples: Image
    if codec == "ppm_plain":
        samples = np.array(_PNM_COMMENT.sub(b"", file.read()).split()[:count], np.uint16)
    else:
        samples = np.frombuffer(file.read(count * dtype.itemsize), dtype.newbyteorder(">"))
    scaled: Image = np.rint(np.arange(white + 1) / white * top).astype(dtype)
    return scaled.take(samples.reshape(shape), mode="clip")
