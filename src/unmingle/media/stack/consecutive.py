"""The series of a TIFF whose pages are in order: plain, by ImageJ, or "shaped" by tifffile.

These are laid out from the metadata, and not by `TiffFile.series`. That forgets the axes of a
file that is cut short, which would turn channels into time, and it makes a series of each page
that was appended.
"""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tifffile import TiffFile, TiffPage

from unmingle.media.stack.chain import Chain, Page, ends_well, follow, summarise, zeros_around
from unmingle.media.stack.series import SEQUENCES, Axes, Plane, Series, grown, page_axes, size_of


@dataclass(frozen=True)
class Block:
    """What was written in one go."""

    axes: Axes = ()
    name: str = ""
    samples_are_channels: bool = False
    truncated: bool = False
    """Whether it has only its first page's IFD, by design."""


def consecutive_series(path: Path, tiff: TiffFile) -> list[Series]:
    """A series for each block that states its axes; or one of all the pages."""
    first = tiff.pages.first
    imagej = _imagej_block(tiff)
    stated = imagej or _shaped_block(first.description, first.shape) or Block()
    if stated.axes and _is_whole_block(tiff, size_of(stated.axes)):
        return [_packed(path, summarise(first), Chain([], []), stated)]
    chain = follow(tiff, size_of(stated.axes) if stated.axes else 0)
    blocks = list(_shaped_blocks(chain.pages)) if first.is_shaped and not imagej else []
    if not any(block.axes for block, _ in blocks):
        blocks = [(stated, chain.pages)]
    return [in_order(path, tiff, chain, block, pages) for block, pages in blocks]


def _is_whole_block(tiff: TiffFile, count: int) -> bool:
    """Whether the file is `count` uncompressed pages in a row, whose tags need not all be read."""
    first = tiff.pages.first
    if not (first.is_final and len(tiff.pages) == count and ends_well(tiff)):
        return False
    return tiff.pages[-1].dataoffsets[0] == first.dataoffsets[0] + (count - 1) * first.nbytes


def in_order(
    path: Path, tiff: TiffFile, chain: Chain, block: Block, pages: Sequence[Page | None]
) -> Series:
    """A series of these pages, which follow one another."""
    axes, first = grown(block.axes, len(pages)), pages[0] if pages else None
    if first and not block.axes and None in pages and _are_in_a_row(first, pages):
        axes = (("I", first.room),)  # The other IFDs came after all the samples, and some are lost.
    count = size_of(axes)
    # ImageJ lists only the first page of a large stack, and the others last in a small one,
    # where a cut removes them. The samples still follow one another.
    if first and first.room >= count and (len(pages) < count or None in pages):
        chain = replace(chain, holes=chain.holes or _zeroed_end(tiff, first, count))
        return _packed(path, first, chain, replace(block, axes=axes))

    model = chain.pages[0] if chain.pages else None

    def plane(index: int) -> Plane | None:
        page = pages[index] if index < len(pages) else None
        if not page or chain.is_zeroed(page.data):
            return None
        if model and model.is_plain and page.is_plain and page.form == model.form:
            return Plane(path, model.offset, page.data.start)  # This spares parsing its tags again.
        return Plane(path, page.offset)

    return Series(axes, plane, block.name, pages, block.samples_are_channels)


def _are_in_a_row(first: Page, pages: Sequence[Page | None]) -> bool:
    """Whether the samples of all these pages lie before the second IFD, without a gap."""
    starts = itertools.count(first.data.start, first.size)
    found = zip(pages, starts, strict=False)
    return first.room >= len(pages) and all(page.data.start == at for page, at in found if page)


def _packed(path: Path, first: Page, chain: Chain, block: Block) -> Series:
    """A series whose samples follow those of its first page without a gap."""

    def plane(index: int) -> Plane | None:
        start = first.data.start + index * first.size
        zeroed = chain.is_zeroed(range(start, start + first.size))
        return None if zeroed else Plane(path, first.offset, start)

    return Series(block.axes, plane, block.name, (), block.samples_are_channels)


def _zeroed_end(tiff: TiffFile, first: Page, count: int) -> list[range]:
    """The zeros at the end of a stack with a single IFD, unless they may be black frames.

    They are damage if they start within a frame, and the first frame is not black at its end.
    """
    file, size = tiff.filehandle, first.size
    end = first.data.start + size * count
    file.seek(first.data.start + size - min(size, 16))
    if end > file.size or not any(file.read(min(size, 16))):
        return []
    hole = zeros_around(tiff, end)
    within_frame = (end - hole.start) % size > first.form[1].itemsize
    return [hole] if end - hole.start > size and within_frame else []


def _imagej_block(tiff: TiffFile) -> Block | None:
    if not (imagej := tiff.imagej_metadata):
        return None
    keys = {"C": "channels", "Z": "slices", "T": "frames"}
    sizes = {code: int(imagej.get(key, 1)) for code, key in keys.items()}
    images, first = int(imagej.get("images", 1)), tiff.pages.first
    in_samples = _channels_in_samples(first, sizes, images)
    if in_samples:
        sizes["C"] = 1
    order = str(imagej.get("order", "")).upper()
    order = order if sorted(order) == sorted(keys) else "CZT"
    axes = tuple((code, sizes[code]) for code in reversed(order) if sizes[code] > 1)
    return Block(axes or grown((), images), samples_are_channels=in_samples)


def _channels_in_samples(page: TiffPage, sizes: dict[str, int], images: int) -> bool:
    """Bio-Formats counts the samples of a pixel as channels."""
    if not 1 < sizes["C"] == page.samplesperpixel:
        return False
    return page.axes.startswith("S") or images == sizes["Z"] * sizes["T"]


def _shaped_block(description: str, page: Sequence[int]) -> Block | None:
    try:
        stated = json.loads(description)
        shape, codes = stated["shape"], str(stated.get("axes", "")).upper()
        axes, inside = page_axes(
            codes if len(codes) == len(shape) else "Q" * len(shape), shape, page
        )
    except (ValueError, TypeError, KeyError):
        return None
    # A description that a converter has copied may no longer be true of the pages.
    if size_of(axes) * math.prod(page) != math.prod(shape):
        return None
    return Block(axes, str(stated.get("name", "")), inside, bool(stated.get("truncated")))


def _shaped_blocks(pages: list[Page | None]) -> Iterator[tuple[Block, list[Page | None]]]:
    blocks: list[tuple[Block, int]] = []
    known: dict[object, Block | None] = {}
    index = 0
    while index < len(pages):
        if page := pages[index]:
            if (key := (page.description, page.form[0])) not in known:
                known[key] = _shaped_block(*key)
            block = known[key]
        else:  # The description is lost with the page, so the block is taken to be like the last.
            last = blocks[-1][0] if blocks else Block()
            block = last if len(blocks) > 1 or index + 1 < len(pages) else None
        if block or not blocks:
            blocks.append((block or Block(), index))
        index += size_of(block.axes) if block and not block.truncated else 1
    stops = [start for _, start in blocks[1:]] + [len(pages)]
    for (block, start), stop in zip(blocks, stops, strict=True):
        yield block, pages[start:stop]


def joined_series(series: list[Series]) -> Series | None:
    """Blocks that were appended, unless their names, their axes or their pages set them apart."""
    first = series[0]
    forms = {page.form for one in series for page in one.pages if page}
    if len(series) < 2 or len(forms) > 1 or len({one.name for one in series}) > 1:
        return None
    moments = all(code not in SEQUENCES for code, _ in first.axes)
    unnamed = all(len(one.axes) < 2 and set(dict(one.axes)) <= {"Q", "I"} for one in series)
    if unnamed or (moments and all(one.axes == first.axes for one in series)):
        places = [(one, index) for one in series for index in range(size_of(one.axes))]
        axes = (("Q", len(places)),) if unnamed else (("I", len(series)), *first.axes)
        return replace(first, axes=axes, plane=lambda n: places[n][0].plane(places[n][1]), pages=())
    return None
