"""What the codecs skip of a PNG's chunks: those that say how to show it, and the checksums."""

import os
import struct
import zlib
from typing import BinaryIO

from unmingle.media.clip import Colour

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


def check_data(file: BinaryIO) -> None:
    """Raise if the pixels' chunks fail their checksums. Pillow decodes zeroed ones unawares."""
    file.seek(HEADER_END)
    while len(head := file.read(8)) == 8 and head[4:] != b"IEND":
        length = int.from_bytes(head[:4])
        if head[4:] == b"IDAT":
            if zlib.crc32(file.read(length), zlib.crc32(b"IDAT")).to_bytes(4) != file.read(4):
                raise ValueError("the PNG fails its checksum")
        elif head[4:].isalpha():
            file.seek(length + 4, os.SEEK_CUR)
        else:
            return  # If pixels are missing from here on, the decoder says so.


def colour_chunk(colour: Colour) -> bytes:
    return _chunk(b"cICP", bytes([colour.primaries, colour.transfer, 0, 1]))  # RGB, of full range.


def profile_chunk(profile: bytes) -> bytes:
    return _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))


def exif_chunk(exif: bytes) -> bytes:
    return _chunk(b"eXIf", exif.removeprefix(b"Exif\0\0"))


def resolution_chunk(dpi: tuple[float, float]) -> bytes:
    across, down = (round(dots * _INCHES_IN_A_METRE) for dots in dpi)
    return _chunk(b"pHYs", struct.pack(">IIB", across, down, 1))


def _chunk(kind: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + kind + content + zlib.crc32(kind + content).to_bytes(4)
