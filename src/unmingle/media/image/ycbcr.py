"""TIFF pages that are stored as luma and chroma. tifffile converts only those in JPEG."""

import mmap
import struct

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, PLANARCONFIG, TiffPage

from unmingle.media.clip import Image

JPEGS = {COMPRESSION.OJPEG, COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY}
_BT_601 = 0.299, 0.587, 0.114


def needs_libtiff(page: TiffPage) -> bool:
    """Whether chroma is subsampled in a way that tifffile cannot unpack."""
    return page.is_subsampled and page.compression not in JPEGS


def decode_subsampled(page: TiffPage) -> Image:
    """The page as RGB of shape (H, W, 3), turned as it is stored."""
    tiff = page.parent.tiff
    # libtiff gets a private view of the file, in which this page is the first and is upright.
    with mmap.mmap(page.parent.filehandle.fileno(), 0, access=mmap.ACCESS_COPY) as view:
        struct.pack_into(tiff.offsetformat, view, tiff.offsetsize, page.offset)
        if orientation := page.tags.get("Orientation"):
            struct.pack_into(f"{tiff.byteorder}H", view, orientation.valueoffset, 1)
        return np.asarray(imagecodecs.tiff_decode(view, index=0, asrgb=True))[..., :3]


def to_rgb(page: TiffPage, samples: Image) -> Image:
    """Convert the first three samples of each pixel, as section 21 of TIFF 6.0 says."""
    if page.compression in JPEGS and page.planarconfig == PLANARCONFIG.CONTIG:
        return samples
    white = 2**page.bitspersample - 1
    middle = (white + 1) // 2
    red, green, blue = _ratios(page, "YCbCrCoefficients") or _BT_601
    reference = _ratios(page, "ReferenceBlackWhite") or (0, white, middle, white, middle, white)
    low, high = np.array(reference, np.float32).reshape(3, 2).T
    gain = np.array([white, middle - 1, middle - 1], np.float32) / (high - low)
    y, cb, cr = np.moveaxis((samples[..., :3] - low) * gain, -1, 0)
    r, b = y + cr * (2 - 2 * red), y + cb * (2 - 2 * blue)
    rgb = np.stack([r, (y - red * r - blue * b) / green, b], axis=-1)
    return np.asarray(np.rint(rgb.clip(0, white)), samples.dtype)


def _ratios(page: TiffPage, tag: str) -> tuple[float, ...]:
    numbers = page.tags.valueof(tag, ())
    return tuple(a / b for a, b in zip(numbers[::2], numbers[1::2], strict=True))
