"""TIFF pages as images."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from unmingle.errors import InputError
from unmingle.media.channels import MOST_UNNAMED
from unmingle.media.clip import Image
from unmingle.media.files import first_bytes, open_input
from unmingle.media.image import ycbcr
from unmingle.media.orientation import Orientation

_COLOUR_SAMPLES: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


class _Padding(logging.Handler):
    """Notes when tifffile pads a strip that decodes short, which it tells only to its log.

    With no handler, Python would also print its remarks on damage that is reported anyway.
    """

    count = 0
    thread = threading.local()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().endswith(" padded"):
            self.count += 1
            self.thread.padded = True


_PADDING = _Padding()
logging.getLogger("tifffile").addHandler(_PADDING)


def is_tiff(file: BinaryIO) -> bool:
    """Whether the file is a TIFF or a BigTIFF, whatever its name."""
    return first_bytes(file, 4) in {b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"}


@contextmanager
def open_tiff(path: Path, *, with_set: bool = False, **options: Any) -> Iterator[TiffFile]:
    """Open a TIFF. Whatever goes wrong while it is open becomes an `InputError`.

    Only `with_set` may tifffile open the other files that its metadata names.
    """
    with open_input(path) as file:
        try:
            with TiffFile(file, _multifile=with_set, **options) as tiff:
                yield tiff
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Each codec has errors of its own.
            raise InputError(f"{path}: the TIFF is damaged, or of an unsupported kind") from error


def full_pages(tiff: TiffFile) -> Iterator[TiffPage]:
    """The pages that are not thumbnails."""
    for page in tiff.pages:
        if not (full := page.aspage()).is_reduced:
            yield full


def channel_pages(tiff: TiffFile) -> int:
    """The number of pages, if the metadata calls them the channels of one picture. Else 0."""
    count = sum(1 for _ in islice(full_pages(tiff), MOST_UNNAMED + 1))
    if 1 < count <= MOST_UNNAMED and [series.axes for series in tiff.series] == ["CYX"]:
        return count
    return 0


def check_colours(path: Path, page: TiffPage) -> None:
    """Refuse samples that would be misread as grey or RGB: Lab, camera raw, other inks."""
    needed = _COLOUR_SAMPLES.get(page.photometric)
    other_inks = page.photometric == PHOTOMETRIC.SEPARATED and page.tags.valueof("InkSet", 1) != 1
    if needed is None or other_inks or 1 < page.samplesperpixel < needed:
        raise InputError(f"{path}: is not grey, RGB or CMYK; develop or convert it first")


def is_colour(page: TiffPage) -> bool:
    """Whether the page becomes an RGB image."""
    # In a measurement, a palette is a way to display the values, and ImageJ says which it is.
    painted = page.photometric == PHOTOMETRIC.PALETTE and not page.parent.is_imagej
    return painted or page.samplesperpixel >= 3


def colour_samples(page: TiffPage) -> int:
    """How many of a pixel's samples make up its colour."""
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return 4
    return 3 if page.samplesperpixel >= 3 else 1


def separate_channels(page: TiffPage) -> int:
    """The number of samples, if they are more than one grey or colour with its alpha. Else 0."""
    extra = page.samplesperpixel - colour_samples(page)
    if extra <= 0:
        return 0
    grey = _COLOUR_SAMPLES.get(page.photometric) == 1
    # OpenCV writes RGBA without saying what the fourth sample is.
    alpha = page.extrasamples[-1] != EXTRASAMPLE.UNSPECIFIED if page.extrasamples else not grey
    return 0 if extra == 1 and alpha else page.samplesperpixel


def decode_page(page: TiffPage, *, alpha: bool = False, sample: int | None = None) -> Image:
    """Read one page. Missing data is an error, where tifffile might fill in zeros."""
    file = page.parent.filehandle
    segments = zip(page.dataoffsets, page.databytecounts, strict=True)
    end = max(start + size for start, size in segments)
    if end > file.size:
        raise EOFError("the page runs past the end of the file")
    if page.compression == COMPRESSION.JPEG:
        file.seek(max(end - 16, 0))
        if not any(file.read(16)):
            raise ValueError("the page ends in zeros")
    if page.photometric == PHOTOMETRIC.YCBCR and ycbcr.needs_libtiff(page):
        return _upright(page, ycbcr.decode_subsampled(page))
    return to_image(page, _samples(page), alpha=alpha, sample=sample)


def _samples(page: TiffPage) -> Image:
    count = _PADDING.count
    samples = page.asarray()
    if _PADDING.count != count:  # It may have been another thread's page.
        _PADDING.thread.padded = False
        samples = page.asarray(maxworkers=1)
        if _PADDING.thread.padded:
            raise ValueError("a strip of the page is too short")
    return samples


def to_image(
    page: TiffPage, samples: Image, *, alpha: bool = False, sample: int | None = None
) -> Image:
    """Turn samples stored as `page` describes into upright grey or RGB, with `alpha` after it.

    `sample` chooses one of each pixel's instead.
    """
    samples = np.moveaxis(samples, page.axes.find("S"), -1) if "S" in page.axes else samples
    samples = np.atleast_3d(samples)
    image = _colour(page, samples) if sample is None else _grey(page, samples[..., sample])
    if alpha and page.samplesperpixel > colour_samples(page):
        image = np.dstack([image, _bytes_for_bits(samples[..., -1])])
    return _upright(page, image)


def _colour(page: TiffPage, samples: Image) -> Image:
    if not is_colour(page):
        return _grey(page, samples[..., 0])
    if page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        shift = 8 if page.colormap.max() > 255 else 0  # Some writers store 8-bit palettes.
        return (page.colormap.T >> shift).astype(np.uint8).take(samples[..., 0], axis=0)
    if page.photometric == PHOTOMETRIC.YCBCR:
        return ycbcr.to_rgb(page, samples)[..., :3]
    if page.photometric == PHOTOMETRIC.SEPARATED:
        white = np.iinfo(samples.dtype).max
        paper = 1 - samples.astype(np.float32) / white
        return np.asarray(np.rint(paper[..., :3] * paper[..., 3:4] * white), samples.dtype)
    return _grey(page, samples[..., :3])


def _grey(page: TiffPage, samples: Image) -> Image:
    samples = _bytes_for_bits(samples)
    # tifffile gives this photometric interpretation to a page that states none.
    inverted = page.photometric == PHOTOMETRIC.MINISWHITE and 262 in page.tags
    if inverted and samples.dtype.kind == "u":
        return np.asarray((255 if page.bitspersample == 1 else 2**page.bitspersample - 1) - samples)
    return samples


def _bytes_for_bits(samples: Image) -> Image:
    return samples * np.uint8(255) if samples.dtype == bool else samples


def _upright(page: TiffPage, image: Image) -> Image:
    return Orientation.from_exif(page.tags.valueof("Orientation")).upright(image)
