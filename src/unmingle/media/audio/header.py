"""Where the samples of a WAV, RF64, W64, AIFF, CAF or AU really end.

A recorder writes their size last, so one that dies leaves a stale size or zero. libsndfile and
FFmpeg believe a size that is too small, and pass over one that is too large in silence.
"""

import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, BinaryIO, Literal

from unmingle.media.files import count_zeros_before, first_bytes

_TAIL = 2**22  # Bytes at the end of a file that are searched for metadata, with room for a cover.
_MOST_CHUNKS = 1000  # Real files have a dozen.
_UNKNOWN_SIZES = range(2**31 - 2**13, 2**31 + 2**8), range(2**32 - 2**13, 2**32), [0x7F000008]
"""What programs that write to a pipe put in 32 bits. In 64, they put at least `_UNKNOWN_LONG`."""
_UNKNOWN_LONG = 2**62

_NAME = re.compile(rb"[\w(][ -~]{3}")
_METADATA = re.compile(
    rb"LIST|list|id3 |ID3 |iXML|axml|bext|cart|cue |smpl|inst|acid|PEAK|peak|levl|_PMX|JUNK|junk"
    rb"|PAD |DISP|NAME|AUTH|ANNO|COMT|COMM|MARK|INST|APPL|CHAN|\(c\) |info|pakt|free|uuid|fmt "
)
_TAG = re.compile(rb"ID3[\2-\4]\0[\0-\xf0][\0-\x7f]{4}|APETAGEX|LYRICSBEGIN")
"""Taggers append these bare, outside any chunk."""
_ID3V1_BYTES = 128


@dataclass(frozen=True)
class _Dialect:
    """How a format frames its chunks. Lengths are in bytes."""

    demuxer: str
    order: Literal["little", "big"]
    first: int = 12
    """Where the first chunk starts."""
    name: int = 4
    size: int = 4
    align: int = 2
    counted: int = 0
    """How much of its own header a chunk's size includes."""
    data: bytes = b"data"
    preamble: int = 0
    """What precedes the samples within their chunk."""


_WAV = _Dialect("wav", "little")
_DIALECTS = {
    **dict.fromkeys((b"RIFF", b"RF64", b"BW64"), _WAV),
    b"RIFX": replace(_WAV, order="big"),
    b"riff": _Dialect("w64", "little", first=40, name=16, size=8, align=8, counted=24),
    b"FORM": _Dialect("aiff", "big", data=b"SSND", preamble=8),
    b"caff": _Dialect("caf", "big", first=8, size=8, align=1, preamble=4),
    b".snd": _Dialect("au", "big", align=1),
}


@dataclass(frozen=True)
class DataChunk:
    """The bytes of a file that are sound."""

    demuxer: str
    start: int
    stop: int
    is_cut: bool = False
    """Whether the header promises more."""
    patches: tuple[tuple[int, bytes], ...] = ()
    """Positions in a wrong header, and what they should hold."""
    overflows: bool = False
    """Whether the true size is more than the header can state."""


class Window(io.RawIOBase):
    """Part of a file, with some bytes replaced."""

    def __init__(
        self, file: BinaryIO, start: int, stop: int, patches: tuple[tuple[int, bytes], ...] = ()
    ) -> None:
        self._file, self._start, self._stop, self._patches = file, start, stop, patches
        self._at = start

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = max(self._start, offset + (self._start, self._at, self._stop)[whence])
        return self._at - self._start

    def readinto(self, buffer: Any) -> int:
        data = bytearray(_read(self._file, self._at, min(len(buffer), self._stop - self._at)))
        for position, patch in self._patches:
            for at, byte in enumerate(patch, position - self._at):
                if 0 <= at < len(data):
                    data[at] = byte
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


def find_data(file: BinaryIO) -> DataChunk | None:
    """The sound in a file of one of these formats, whatever its header says of the size."""
    head = first_bytes(file)
    dialect = _DIALECTS.get(head[:4])
    if dialect is None or head[8:12] == b"AVI ":
        return None
    end, width = file.seek(0, os.SEEK_END), dialect.size
    if dialect.demuxer == "au":
        start, field = int.from_bytes(head[4:8]), 8
    else:
        chunks = _chunks(file, dialect, dialect.first)
        start = next((body for name, body, _ in chunks if name == dialect.data), 0)
        field = start - width
        if head[12:16] == b"ds64":
            field, width = 28, 8
    if not 0 < start <= end:
        return None
    size = int.from_bytes(_read(file, field, width), dialect.order)
    stop = start + size - dialect.counted
    unknown = size >= _UNKNOWN_LONG or (width == 4 and any(size in s for s in _UNKNOWN_SIZES))
    if stop > end and not unknown:
        # Some writers count the byte that pads an odd size, and leave it out.
        data = DataChunk(dialect.demuxer, start, end, is_cut=stop > end + 1)
    elif start + dialect.preamble < stop <= end and _is_trailer(file, dialect, stop, end):
        return DataChunk(dialect.demuxer, start, stop)
    else:
        data = DataChunk(dialect.demuxer, start, _find_trailer(file, dialect, start, end))
    size, largest = data.stop - start + dialect.counted, 256**width - 1
    patches = [(field, min(size, largest).to_bytes(width, dialect.order))]
    if dialect.demuxer in ("wav", "aiff"):  # The size of the whole file, which is as wrong.
        total = min(data.stop - 8, largest).to_bytes(width, dialect.order)
        patches.append((20 if width == 8 else 4, total))
    return replace(data, patches=tuple(patches), overflows=size > largest)


def _read(file: BinaryIO, at: int, count: int) -> bytes:
    if count <= 0:
        return b""
    file.seek(at)
    return file.read(count)


def _chunks(file: BinaryIO, dialect: _Dialect, at: int) -> Iterator[tuple[bytes, int, int]]:
    """The name of each chunk from `at` on, and where its body starts and stops."""
    end, length = file.seek(0, os.SEEK_END), dialect.name + dialect.size
    for _ in range(_MOST_CHUNKS):
        header = _read(file, at, length) if at + length <= end else b""
        if not _NAME.match(header):
            return
        size = int.from_bytes(header[dialect.name :], dialect.order) - dialect.counted
        at += length + max(size, 0)
        yield header[:4], at - max(size, 0), at
        # Not every writer pads, and no name starts with a zero.
        if at < end and _read(file, at, 1) == b"\0":
            at += -at % dialect.align


def _is_trailer(file: BinaryIO, dialect: _Dialect, stop: int, end: int) -> bool:
    """Whether all that lies between `stop` and `end` is metadata or padding."""
    if end - stop < 8 or count_zeros_before(file, end) >= end - stop:
        return True
    for at in {stop, stop + -stop % dialect.align}:
        head = _read(file, at, 16)
        if _METADATA.match(head) or _TAG.match(head) or head.startswith((b"RIFF", b"TAG")):
            return True
        if _runs_to(file, dialect, at, end):
            return True
    return False


def _runs_to(file: BinaryIO, dialect: _Dialect, at: int, end: int) -> bool:
    """Whether a chain of chunks leads from `at` to `end`, or to another of a known name."""
    return any(
        abs(end - stop) < dialect.align or (stop < end and _METADATA.match(_read(file, stop, 4)))
        for _, _, stop in _chunks(file, dialect, at)
    )


def _find_trailer(file: BinaryIO, dialect: _Dialect, start: int, end: int) -> int:
    """Where metadata starts after samples of unknown length; `end` if there is none."""
    offset = max(start, end - _TAIL)
    tail = _read(file, offset, end - offset)
    if tail[-_ID3V1_BYTES:].startswith(b"TAG"):
        tail = tail[:-_ID3V1_BYTES]
    bare = _TAG.search(tail)
    end = offset + (bare.start() if bare else len(tail))
    # Samples can spell a name, but hardly with a size that leads to the end as well. An ID3 tag
    # that is found may itself lie within a chunk.
    for match in _METADATA.finditer(tail, 0, end - offset):
        at = offset + match.start()
        if any(_runs_to(file, dialect, at, stop) for stop in (end, offset + len(tail))):
            return at
    return end
