"""The chain of pages in a TIFF, followed past damage. tifffile stops at the first bad link."""

import math
import mmap
import statistics
import struct
import sys
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple, cast

from tifffile import PHOTOMETRIC, TiffFile, TiffPage

from unmingle.media.files import count_zeros_before

_BLOCK = 2**20  # Bytes read at a time in search of the end of a run of zeros.
_PLAIN = PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB
_ORIENTATION = 274  # The code of the tag.
_CHANCE_ZEROS = 16  # Bytes at the edge of a page that may be zero without damage.


class Page(NamedTuple):
    """What is kept of a page's table of tags, its IFD."""

    offset: int
    form: tuple[tuple[int, ...], Any]
    """The shape and the dtype."""
    description: str
    data: range
    """The bytes over which its samples lie."""
    room: int
    """How many pages' samples, uncompressed, fit between the start of its own and the next IFD."""
    is_plain: bool
    """Whether it is uncompressed and upright grey or RGB, so that its form says how to read it."""

    @property
    def size(self) -> int:
        """The bytes of its samples, uncompressed."""
        shape, dtype = self.form
        return math.prod(shape) * int(dtype.itemsize)


@dataclass(frozen=True)
class Chain:
    pages: list[Page | None]
    """All but thumbnails, with None for each that is lost. One None stands for a lost end."""
    holes: list[range]
    """The runs of zero bytes in which links were lost."""

    def is_zeroed(self, data: range) -> bool:
        """Whether a hole reaches into these bytes."""
        return any(
            min(data.stop, hole.stop) - max(data.start, hole.start) > _CHANCE_ZEROS
            for hole in self.holes
        )


def ends_well(tiff: TiffFile) -> bool:
    """Whether the last page that tifffile finds is intact, and says that it is the last."""
    with suppress(Exception):  # Damage can fall anywhere in a table of tags.
        last = tiff.pages[-1]
        return last.is_virtual or _read(tiff, last.offset)[1] == 0
    return False


def follow(tiff: TiffFile, stated: int = 0) -> Chain:
    """List the pages. If the metadata has `stated` their number, it settles how many are lost."""
    pages: list[Page] = []
    holes: list[range] = []
    gaps: dict[int, int] = {}  # From the number of pages before a break, to where its link led.
    model, offset, seen = tiff.pages.first, tiff.pages.first.offset, set()
    while offset:
        try:
            if offset in seen:
                raise ValueError("the chain loops")
            seen.add(offset)
            page, link = _read(tiff, offset)
        except Exception:
            gaps[len(pages)] = offset
            holes.append(zeros_around(tiff, _last_entry(tiff, offset)))
            offset = _next_like(model, seen)
            continue
        if not page.is_reduced:
            pages.append(summarise(page, link))
            model = page
        offset = link
    return Chain(_with_gaps(pages, gaps, stated), holes)


def _read(tiff: TiffFile, offset: int) -> tuple[TiffPage, int]:
    """A page and the link to the next, which is -1 if the file ends in it."""
    file, layout = tiff.filehandle, tiff.tiff
    file.seek(_last_entry(tiff, offset))
    entry, link = file.read(layout.tagsize), file.read(layout.offsetsize)
    file.seek(offset)
    page = tiff.pages.first if offset == tiff.pages.first.offset else TiffPage(tiff, index=1)
    if not (any(entry) and page.dataoffsets and page.size and page.dtype is not None):
        raise ValueError("the page has lost its tags")
    whole = len(link) == layout.offsetsize
    return page, struct.unpack(layout.offsetformat, link)[0] if whole else -1


def _last_entry(tiff: TiffFile, offset: int) -> int:
    """Where the last tag of an IFD begins; or the IFD itself, if it has none."""
    file, layout = tiff.filehandle, tiff.tiff
    if not 0 < offset <= file.size - layout.tagnosize:
        return file.size
    file.seek(offset)
    count: int = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))[0]
    last = offset + layout.tagnosize + (count - 1) * layout.tagsize
    return min(last, file.size) if count else offset


def summarise(page: TiffPage, link: int = 0) -> Page:
    """`link` is the offset of the next IFD."""
    start = min(page.dataoffsets)
    stop = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=start)
    room = 0
    if page.description or page.index == 0:
        # With no link, the samples go on to the end of the file, which may have been cut.
        limit = page.offset if page.offset > start else link or sys.maxsize
        room = (limit - start) // page.nbytes if page.is_final else 0
    is_plain = page.photometric in _PLAIN and page.is_final and _ORIENTATION not in page.tags
    form, data = (page.shape, page.dtype), range(start, stop)
    return Page(page.offset, form, page.description, data, room, is_plain)


def _next_like(model: TiffPage, seen: set[int]) -> int:
    """The next IFD that begins as this one does, up to the image's size; or 0."""
    layout = model.parent.tiff
    if (height := model.tags.get("ImageLength")) is None:
        return 0
    with mmap.mmap(model.parent.filehandle.fileno(), 0, access=mmap.ACCESS_READ) as view:
        found = model.offset + layout.tagnosize
        signature = view[found : height.offset + layout.tagsize]
        while (found := view.find(signature, found + 1)) > 0:
            if found - layout.tagnosize not in seen:
                return found - layout.tagnosize
    return 0


def _with_gaps(pages: list[Page], gaps: dict[int, int], stated: int) -> list[Page | None]:
    """Put None for the lost pages, whose number is judged by the bytes that they took."""
    listed: list[Page | None] = list(pages)
    inner = [place for place in gaps if 0 < place < len(pages)]
    steps = [b.offset - a.offset for n, (a, b) in enumerate(pairwise(pages), 1) if n not in gaps]
    step = max(statistics.median_low(steps), 1) if steps else sys.maxsize
    for place, link in sorted(gaps.items(), reverse=True):
        if place not in inner:
            count = 1
        elif len(gaps) == 1 and stated >= len(pages):
            count = stated - len(pages)
        elif (before := pages[place - 1].offset) < link < (after := pages[place].offset):
            count = max(round((after - link) / step), 1)
        else:
            count = round((pages[place].offset - before) / step) - 1
        listed[place:place] = [None] * count
    return listed


def zeros_around(tiff: TiffFile, place: int) -> range:
    """The run of zero bytes that touches this place in the file."""
    file = cast(BinaryIO, tiff.filehandle)
    start, stop = place - count_zeros_before(file, place), place
    file.seek(place)
    while block := file.read(_BLOCK):
        stop += len(block) - len(kept := block.lstrip(b"\0"))
        if kept:
            break
    return range(start, stop)
