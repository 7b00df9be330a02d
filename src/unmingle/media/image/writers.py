"""A `Photo` as a PNG, a TIFF or a JPEG."""

from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np
import PIL.Image
import tifffile

from unmingle.media.image import png
from unmingle.media.image.codecs import PNG_DTYPES, encode_png
from unmingle.media.image.photo import Photo

JPEG_QUALITY = 95
LONGEST_JPEG_SIDE = 65500
LONGEST_JPEG_EXIF = 65533  # Bytes in one segment.


def can_hold(suffix: str, photo: Photo) -> bool:
    """Whether a format keeps the picture's size, depth and alpha."""
    pixels = photo.pixels
    if suffix == ".jpg":
        fits = max(pixels.shape) <= LONGEST_JPEG_SIDE
        return fits and pixels.dtype == np.uint8 and not _has_alpha(photo)
    return suffix == ".tif" or (pixels.dtype in PNG_DTYPES and not photo.premultiplied)


def write_photo(path: Path, photo: Photo) -> None:
    """Write in the format of the suffix: ``.png``, ``.tif`` or ``.jpg``."""
    with path.open("wb") as file:
        _WRITERS[path.suffix](file, photo)


def _write_png(file: BinaryIO, photo: Photo) -> None:
    encoded = memoryview(encode_png(photo.pixels))
    file.write(encoded[: png.HEADER_END])
    file.write(photo.png_colour)
    if photo.profile:
        file.write(png.profile_chunk(photo.profile))
    if photo.exif:
        file.write(png.exif_chunk(photo.exif))
    if photo.dpi:
        file.write(png.resolution_chunk(photo.dpi))
    file.write(encoded[png.HEADER_END :])


def _write_tiff(file: BinaryIO, photo: Photo) -> None:
    pixels = photo.pixels
    alpha = "assocalpha" if photo.premultiplied else "unassalpha"
    tifffile.imwrite(
        file,
        pixels,
        photometric="rgb" if pixels.ndim == 3 and pixels.shape[2] >= 3 else "minisblack",
        planarconfig="contig" if pixels.ndim == 3 else None,
        extrasamples=[alpha] if _has_alpha(photo) else None,
        compression="zlib",
        compressionargs={"level": 1},
        iccprofile=photo.profile,
        resolution=photo.dpi,
        metadata=None,
        maxworkers=1,
    )


def _write_jpeg(file: BinaryIO, photo: Photo) -> None:
    exif = photo.exif if photo.exif and len(photo.exif) <= LONGEST_JPEG_EXIF else None
    notes = {"icc_profile": photo.profile, "exif": exif, "dpi": photo.dpi}
    known = {name: note for name, note in notes.items() if note}
    PIL.Image.fromarray(photo.pixels).save(
        file, "JPEG", quality=JPEG_QUALITY, subsampling=0, **known
    )


def _has_alpha(photo: Photo) -> bool:
    return photo.pixels.shape[2:] in ((2,), (4,))


_WRITERS: dict[str, Callable[[BinaryIO, Photo], None]] = {
    ".png": _write_png,
    ".tif": _write_tiff,
    ".jpg": _write_jpeg,
}
