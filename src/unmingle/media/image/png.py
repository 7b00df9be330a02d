"""The chunks of a PNG that say how to show it, which the 16-bit codec neither reads nor writes."""

import os
import struct
import zlib
from typing import BinaryIO

HEADER_END = 33
"""Bytes in the signature and the header chunk, after which these chunks belong."""

_COLOUR_CHUNKS = b"gAMA", b"cHRM", b"sRGB", b"cICP"
_INCHES_IN_A_METRE = 1 / 0.0254


def colour_chunks(file: BinaryIO) -> bytes:
    """A PNG's statements of gamma and primaries."""
    found = b""
    file.seek(HEADER_END)
    while len(head := file.read(8)) == 8 and head[4:] != b"IDAT":
        rest = int.from_bytes(head[:4]) + 4
        if head[4:] in _COLOUR_CHUNKS:
            found += head + file.read(rest)
        else:
            file.seek(rest, os.SEEK_CUR)
    return found


def profile_chunk(profile: bytes) -> bytes:
    return _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))


def exif_chunk(exif: bytes) -> bytes:
    return _chunk(b"eXIf", exif.removeprefix(b"Exif\0\0"))


def resolution_chunk(dpi: tuple[float, float]) -> bytes:
    across, down = (round(dots * _INCHES_IN_A_METRE) for dots in dpi)
    return _chunk(b"pHYs", struct.pack(">IIB", across, down, 1))


def _chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)
