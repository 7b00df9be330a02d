"""Decoding the planes of a TIFF stack."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack

import numpy as np
from tifffile import TiffFile, TiffPage

from unmingle.media.clip import Image
from unmingle.media.image.tiff import decode_page, open_tiff, to_image
from unmingle.media.stack.series import Plane


def page_at(tiff: TiffFile, offset: int) -> TiffPage:
    if offset == tiff.pages.first.offset:
        return tiff.pages.first
    tiff.filehandle.seek(offset)
    return TiffPage(tiff, index=1)


def load_planes(
    plane_of: Callable[[int], Plane | None], sample: int | None, indices: Iterable[int]
) -> Iterator[Image | None]:
    """Each frame's image, or None if it is damaged. One file is open at a time."""
    with ExitStack() as opened:
        path = None
        for plane in map(plane_of, indices):
            image = None
            try:
                if plane and plane.path != path:
                    opened.close()
                    path = None
                    tiff, path = opened.enter_context(open_tiff(plane.path)), plane.path
                image = _decode(tiff, plane, sample) if plane else None
            except MemoryError:
                raise
            except Exception:  # Each codec has errors of its own.
                pass
            yield image


def _decode(tiff: TiffFile, plane: Plane, sample: int | None) -> Image:
    page = page_at(tiff, plane.offset)
    if plane.start is None:
        if plane.segments:
            page.dataoffsets, page.databytecounts = plane.segments
        return decode_page(page, sample=sample)
    if plane.start + page.nbytes > tiff.filehandle.size:
        raise EOFError("the plane runs past the end of the file")
    stored = np.dtype(page.dtype).newbyteorder(tiff.byteorder)
    samples = tiff.filehandle.read_array(stored, page.size, plane.start)
    return to_image(page, samples.reshape(page.shape), sample=sample)
