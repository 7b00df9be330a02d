"""TIFF pages as images."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from unmingle.errors import InputError
from unmingle.media.clip import Image
from unmingle.media.files import first_bytes, open_input
from unmingle.media.orientation import Orientation

# With no handler, Python prints tifffile's remarks about damage that is reported here anyway.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def is_tiff(file: BinaryIO) -> bool:
    """Whether the file is a TIFF or a BigTIFF, whatever its name."""
    return first_bytes(file, 4) in {b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"}


@contextmanager
def open_tiff(path: Path) -> Iterator[TiffFile]:
    """Open a TIFF. Whatever goes wrong while it is open becomes an `InputError`."""
    with open_input(path) as file:
        try:
            with TiffFile(file, _multifile=False) as tiff:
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


def to_image(page: TiffPage, samples: Image, *, alpha: bool = False) -> Image:
    """Turn samples stored as `page` describes into upright grey or RGB, with `alpha` after it."""
    if samples.dtype == bool:
        samples = samples * np.uint8(255)
    extra = None
    if "S" in page.axes:
        samples = np.moveaxis(samples, page.axes.index("S"), -1)
        if alpha and page.samplesperpixel > colour_samples(page):
            extra = samples[..., -1]
        if page.photometric == PHOTOMETRIC.SEPARATED:
            white = np.iinfo(samples.dtype).max
            paper = 1 - samples.astype(np.float32) / white
            samples = np.rint(paper[..., :3] * paper[..., 3:4] * white).astype(samples.dtype)
        samples = samples[..., :3] if is_colour(page) else samples[..., 0]
    elif is_colour(page) and page.colormap is not None:
        shift = 8 if page.colormap.max() > 255 else 0  # Some writers store 8-bit palettes.
        samples = (page.colormap.T >> shift).astype(np.uint8)[samples]
    if page.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
        samples = (255 if page.bitspersample == 1 else 2**page.bitspersample - 1) - samples
    if extra is not None:
        samples = np.dstack([samples, extra])
    return Orientation.from_exif(page.tags.valueof("Orientation")).upright(samples)


def decode_page(page: TiffPage, *, alpha: bool = False) -> Image:
    """Read one page. Missing data is an error, where tifffile might fill in zeros."""
    ends = (start + size for start, size in zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > page.parent.filehandle.size:
        raise EOFError("the page runs past the end of the file")
    return to_image(page, page.asarray(), alpha=alpha)
