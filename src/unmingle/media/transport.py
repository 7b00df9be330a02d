"""The cells of an MPEG transport stream, whose headers show where some were lost.

A header has a byte to sync on, 13 bits for its stream, two flags, and 4 bits that count cells.
"""

from itertools import pairwise, product
from typing import NamedTuple

CELL_SIZES = (188, 192, 204)
"""Bytes: plain, as camcorders write it, and with error correction."""

_PREFIXES = (0, 4)  # Bytes before the header. A camcorder puts a time there.
_SYNC = b"G"


class Cell(NamedTuple):
    stream: int
    is_padded: bool
    has_payload: bool
    counter: int


def read_cells(data: bytes) -> list[Cell]:
    """The cells in a part of a stream that begins with one; none if any has lost its sync."""
    for size, prefix in product(CELL_SIZES, _PREFIXES):
        if not data[prefix::size].strip(_SYNC):
            heads = (int.from_bytes(data[at : at + 4]) for at in range(prefix, len(data) - 3, size))
            return [Cell(h >> 8 & 0x1FFF, bool(h & 0x20), bool(h & 0x10), h & 15) for h in heads]
    return []


def payload_of(stream: int, cells: list[Cell]) -> list[Cell]:
    """Those that carry this stream's data. Only they are counted."""
    return [cell for cell in cells if cell.stream == stream and cell.has_payload]


def counter_steps(cells: list[Cell]) -> set[int]:
    """A step is 1 from one cell to the next, 0 if a cell is repeated, and more across a loss."""
    return {(after.counter - before.counter) % 16 for before, after in pairwise(cells)}
