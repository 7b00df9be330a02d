"""Telling from a container's own bookkeeping that its end is missing.

FFmpeg reports the end of such a file as it does any other.
"""

from pathlib import Path
from typing import BinaryIO

from av.video.stream import VideoStream

from unmingle.media.files import first_bytes, open_input

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_TRANSPORT_CELLS = (188, 192, 204)
"""Bytes: plain, as camcorders write it, and with error correction."""


def lacks_packets(path: Path, stream: VideoStream) -> bool:
    """Whether the file is shorter than it says. Call this after demuxing to the end."""
    size = path.stat().st_size
    with open_input(path) as file:
        match stream.container.format.name:
            case "matroska,webm":
                return _matroska_size(file) > size
            case "avi":
                return _riff_size(file) > size
    entries = stream.index_entries
    return len(entries) > 0 and entries[-1].pos + entries[-1].size > size


def splits_packet(path: Path, stream: VideoStream, position: int | None) -> bool:
    """Whether a transport stream stops within a cell, given where its last packet starts."""
    if stream.container.format.name != "mpegts" or position is None:
        return False
    return all((path.stat().st_size - position) % cell for cell in _TRANSPORT_CELLS)


def _matroska_size(file: BinaryIO) -> int:
    """Where the segment should end; zero for a live recording, which does not say."""
    before, _, after = first_bytes(file, 256).partition(_MATROSKA_SEGMENT)
    if not after:
        return 0
    width = 9 - after[0].bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(after[:width]) & unknown
    return 0 if length == unknown else len(before) + len(_MATROSKA_SEGMENT) + width + length


def _riff_size(file: BinaryIO) -> int:
    """Where the last RIFF chunk should end; an AVI starts another after each gigabyte."""
    end = 0
    while (header := file.read(8)).startswith(b"RIFF") and header[4:] != b"\xff" * 4:
        end += 8 + int.from_bytes(header[4:], "little")
        file.seek(end)
    return end
