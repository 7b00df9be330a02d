"""A TIFF stack as a clip."""

import json
import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tifffile import TiffFile, TiffPage

from unmingle.errors import InputError
from unmingle.media.clip import Clip, Image, check_size, even_times
from unmingle.media.image.tiff import decode_page, full_pages, open_tiff, to_image
from unmingle.media.stack.stills import Stills

TIME_LABEL = "seconds="
"""Starts the description of a page that states its own time."""

_SECONDS = {"ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6, "min": 60, "h": 3600, "hr": 3600}


def open_stack(path: Path, rate: float | None) -> Clip:
    """Open a stack, whether it was saved at once, a page at a time or by ImageJ."""
    with open_tiff(path) as tiff:
        first = tiff.pages.first
        check_size(str(path), first.imagelength * first.imagedepth, first.imagewidth)
        axes = [size for size in _stated_axes(tiff) if size > 1]
        if len(axes) > 1 or first.imagedepth > 1:
            raise InputError(
                f"{path}: is a hyperstack, so its pages are not one sequence in time; "
                "save one channel and one slice as a stack"
            )
        offsets, labels, complete = _list_pages(path, tiff)
        count = max(len(offsets) + (not complete), *axes, 0)
        # ImageJ lists only the first page of a large stack, and the others last in a small one,
        # where a cut removes them. The samples still follow one another.
        packed = math.prod(axes) > len(offsets) and first.is_final and not tiff.is_ome
        load = partial(_load_packed, path) if packed else partial(_load_pages, path, offsets)
        image = decode_page(first)
        times = _stated_times(labels, count)
        if times is None:
            times = even_times(count, rate or _imagej_rate(tiff))
        return Stills(str(path), image.shape, image.dtype, times, load, _pixel_aspect(first))


def _stated_axes(tiff: TiffFile) -> list[int]:
    """The lengths of the axes along which the metadata says that pages are arranged."""
    first = tiff.pages.first
    if imagej := tiff.imagej_metadata:
        axes = [int(imagej.get(axis, 1)) for axis in ("channels", "slices", "frames")]
        return axes if math.prod(axes) > 1 else [int(imagej.get("images", 1))]
    if tiff.is_ome:
        shape = tiff.series[0].shape
    elif (first.shaped_description or "").startswith("{"):
        shape = json.loads(first.description)["shape"]
    else:
        return []
    return [size for size in shape if size > 1][: -sum(size > 1 for size in first.shape)]


def _list_pages(path: Path, tiff: TiffFile) -> tuple[list[int], list[str], bool]:
    """Each page's offset and description, and whether the chain of pages ends as it should."""
    first = tiff.pages.first
    offsets: list[int] = []
    labels: list[str] = []
    try:
        for page in full_pages(tiff):
            if not page.dataoffsets:
                return offsets, labels, False
            if (page.shape, page.dtype) != (first.shape, first.dtype):
                raise InputError(
                    f"{path}: page {len(offsets) + 1} is {page.dtype} {page.shape}, "
                    f"but the first is {first.dtype} {first.shape}"
                )
            offsets.append(page.offset)
            labels.append(page.description if page.description.startswith(TIME_LABEL) else "")
    except InputError:
        raise
    except Exception:  # A cut can fall anywhere in a page's table of tags.
        return offsets, labels, False
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    link = tiff.filehandle.read(tiff.tiff.offsetsize)
    return offsets, labels, link == bytes(tiff.tiff.offsetsize)


def _stated_times(labels: list[str], count: int) -> NDArray[np.float64] | None:
    with suppress(ValueError):
        times = np.array([float(label.removeprefix(TIME_LABEL)) for label in labels])
        if len(times) == count and np.isfinite(times).all() and (np.diff(times) > 0).all():
            return np.asarray(times - times[0])
    return None


def _imagej_rate(tiff: TiffFile) -> float | None:
    imagej = tiff.imagej_metadata or {}
    interval = imagej.get("finterval")
    if isinstance(interval, int | float) and 0 < interval < math.inf:
        return 1 / (interval * _SECONDS.get(imagej.get("tunit", ""), 1))
    return None


def _pixel_aspect(page: TiffPage) -> Fraction:
    across, down = page.resolution
    return Fraction(down / across).limit_denominator(1000) if across and down else Fraction(1)


def _load_pages(path: Path, offsets: list[int], indices: Iterable[int]) -> Iterator[Image]:
    with suppress(InputError), open_tiff(path) as tiff:
        for index in indices:
            tiff.filehandle.seek(offsets[index])
            yield decode_page(TiffPage(tiff, index=index))


def _load_packed(path: Path, indices: Iterable[int]) -> Iterator[Image]:
    with suppress(InputError), open_tiff(path) as tiff:
        first = tiff.pages.first
        stored = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
        for index in indices:
            offset = first.dataoffsets[0] + index * first.nbytes
            samples = tiff.filehandle.read_array(stored, first.size, offset)
            yield to_image(first, samples.reshape(first.shape))
