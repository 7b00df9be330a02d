"""Zeroed bytes in a JPEG, which libjpeg decodes as if they were a picture."""

from typing import BinaryIO

_START_OF_SCAN, _END_OF_IMAGE = b"\xff\xda", b"\xff\xd9"
_HOLE = bytes(256)
_STANDARD_TABLE = bytes.fromhex("10 00 02 01 03 03 02 04 03 05 05 04 04 00 00 01 7d 01")
"""The start of table K.5 of ITU-T T.81, which cameras use. In it, zeros spell no real picture."""


def check_data(file: BinaryIO) -> None:
    """Raise if the compressed data ends in zeros or, where that can be told, has a hole."""
    file.seek(0)
    data = file.read()
    start, standard = 2, False
    # The segments are stepped over, since one of them may hold a whole JPEG as a thumbnail.
    while data[start : start + 1] == b"\xff" and not data.startswith(_START_OF_SCAN, start):
        if data.startswith(b"\xff\xff", start):  # Padding.
            start += 1
            continue
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        standard |= data.startswith(b"\xff\xc4", start) and _STANDARD_TABLE in data[start:end]
        start = end
    if data.endswith(bytes(2)) and data.find(_END_OF_IMAGE, start) < 0:
        raise ValueError("the JPEG ends in zeros")
    hole = data.find(_HOLE, start) if standard and data.startswith(_START_OF_SCAN, start) else -1
    if hole >= 0 and data.find(_END_OF_IMAGE, start, hole) < 0:
        raise ValueError("the JPEG has a hole")
