"""The series of a TIFF whose pages are in order: plain, by ImageJ, or "shaped" by tifffile.

These are laid out from the metadata, and not by `TiffFile.series`. That forgets the axes of a
file that is cut short, which would turn channels into time, and it makes a series of each page
that was appended.
"""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tifffile import TiffFile, TiffPage

from unmingle.media.stack.chain import Chain, Page, follow, zeros_around
from unmingle.media.stack.series import SEQUENCES, Axes, Plane, Series, grown, page_axes, size_of


@dataclass(frozen=True)
class Block:
    """What was written in one go."""

    axes: Axes = ()
    name: str = ""
    samples_are_channels: bool = False
    truncated: bool = False
    """Whether it has only its first page's IFD, by design."""


def consecutive_series(path: Path, tiff: TiffFile) -> tuple[list[Series], Series | None]:
    """The series; and all as one, if they may be the pieces of one recording."""
    first = tiff.pages.first
    imagej = _imagej_block(tiff)
    stated = imagej or _shaped_block(first.description, first.shape) or Block()
    chain = follow(tiff, size_of(stated.axes) if stated.axes else 0)
    if imagej or not first.is_shaped:
        return [in_order(path, tiff, chain, stated, chain.pages)], None
    blocks = list(_shaped_blocks(chain.pages))
    if not any(block.axes for block, _ in blocks):
        return [in_order(path, tiff, chain, stated, chain.pages)], None
    series = [in_order(path, tiff, chain, *block) for block in blocks]
    return series, _joined(series) if len(series) > 1 else None


def in_order(
    path: Path, tiff: TiffFile, chain: Chain, block: Block, pages: Sequence[Page | None]
) -> Series:
    """A series of these pages, which follow one another."""
    axes, first = grown(block.axes, len(pages)), pages[0] if pages else None
    if first and not block.axes and list(pages[1:]) == [None] and first.room > 1:
        axes = (("I", first.room),)  # The other IFDs came after all the samples, and are lost.
    count = size_of(axes)
    # ImageJ lists only the first page of a large stack, and the others last in a small one,
    # where a cut removes them. The samples still follow one another.
    if first and first.room >= count and (len(pages) < count or None in pages):
        size = math.prod(first.form[0]) * first.form[1].itemsize
        chain = replace(chain, holes=chain.holes or _zeroed_end(tiff, first, size, count))

        def packed(index: int) -> Plane | None:
            start = first.data.start + index * size
            zeroed = chain.is_zeroed(range(start, start + size))
            return None if zeroed else Plane(path, first.offset, start)

        return Series(axes, packed, block.name, (), block.samples_are_channels)

    def paged(index: int) -> Plane | None:
        page = pages[index] if index < len(pages) else None
        return Plane(path, page.offset) if page and not chain.is_zeroed(page.data) else None

    return Series(axes, paged, block.name, pages, block.samples_are_channels)


def _zeroed_end(tiff: TiffFile, first: Page, size: int, count: int) -> list[range]:
    """The zeros at the end of a stack with a single IFD, unless they may be black frames.

    They are damage if they start within a frame, and the first frame is not black at its end.
    """
    file, end = tiff.filehandle, first.data.start + size * count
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


def _joined(series: list[Series]) -> Series | None:
    """Blocks that were appended, unless their names, their axes or their pages set them apart."""
    first = series[0]
    forms = {page.form for one in series for page in one.pages if page}
    if len(forms) > 1 or len({one.name for one in series}) > 1:
        return None
    moments = all(code not in SEQUENCES for code, _ in first.axes)
    unnamed = all(len(one.axes) < 2 and set(dict(one.axes)) <= {"Q", "I"} for one in series)
    if unnamed or (moments and all(one.axes == first.axes for one in series)):
        places = [(one, index) for one in series for index in range(size_of(one.axes))]
        axes = (("Q", len(places)),) if unnamed else (("I", len(series)), *first.axes)
        return replace(first, axes=axes, plane=lambda n: places[n][0].plane(places[n][1]), pages=())
    return None
