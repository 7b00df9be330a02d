"""Telling from a container's own bookkeeping that its end is missing.

FFmpeg reports the end of such a file as it does any other.
"""

import os
from pathlib import Path
from typing import BinaryIO, cast

import av
from av.container import InputContainer
from av.stream import Stream

from unmingle.media.files import count_zeros_before, first_bytes, open_input
from unmingle.media.transport import CELL_SIZES

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_FLV_TAG_HEADER = 11  # Bytes.
_BLANK_TAIL = 1024  # Bytes of zeros that no muxer writes as its last.
_MOST_PADDING = 2**18  # Bytes of zeros in those formats that are filled up to a rate or a block.
_PADDED = {"mpeg", "mpegvideo"}
_PIPED_AVI = 2**30  # The count of frames that FFmpeg states when it cannot go back to write it.
_SLACK = 0.25  # Seconds by which a stated duration may pass the last packet.

_STATE_DURATION = {"matroska,webm", "flv", "asf", "mxf", "flac", "caf"}
"""In others FFmpeg measures the duration on what is there."""

_MAY_END_IN_ZEROS = {"mov,mp4,m4a,3gp,3g2,mj2", "avi", "yuv4mpegpipe", "wav", "aiff", "w64", "au"}
"""As padding, or as samples that are not compressed."""


def ends_early(path: Path, stream: Stream, reached: float, *, unread: bool = False) -> bool:
    """Whether the file is shorter than it says, or zeros stand where its end should be.

    Call this after demuxing to the end, with the second at which the last packet ended, and
    whether much of the file is known to be `unread` after it.
    """
    container = cast(InputContainer, stream.container)
    kind, size = container.format.name, path.stat().st_size
    with open_input(path) as file:
        if kind == "matroska,webm" and _matroska_size(file) > size:
            return True
        if kind == "avi" and _riff_size(file) > size:
            return True
        zeros = count_zeros_before(file, size, _MOST_PADDING)
        blank = zeros >= _BLANK_TAIL
        if kind == "flv" and not blank and not _ends_with_tag(file):
            return True
    if _listed_end(stream) > size:
        return True
    many_zeros = blank and zeros >= min(_MOST_PADDING, size // 10)
    if kind.startswith("mov") and len(stream.index_entries) > stream.frames:
        # A fragmented file lists only the fragments that are there, and each may end in sound.
        is_cut = max(map(_listed_end, container.streams)) > size
        return is_cut or (many_zeros and not holds_raw_samples(stream))
    if kind == "yuv4mpegpipe":
        return unread
    if kind in ("avi", "mxf") and stream.type == "video" and stream.time_base:
        stated = (stream.frames or stream.duration or 0) * float(stream.time_base)
        is_stated = stream.frames < _PIPED_AVI
        return is_stated and (blank or kind == "mxf") and reached < stated - _SLACK
    if kind in _STATE_DURATION and container.duration:
        return (blank or unread) and reached < container.duration / av.time_base - _SLACK
    if not blank or kind in _MAY_END_IN_ZEROS or (holds_raw_samples(stream) and not unread):
        return False
    return kind not in _PADDED or many_zeros


def holds_raw_samples(stream: Stream) -> bool:
    """Whether zeros in this stream's file may be silence or black."""
    codecs = (other.codec_context for other in stream.container.streams)
    return any(codec and codec.name.startswith(("pcm_", "rawvideo")) for codec in codecs)


def splits_packet(path: Path, stream: Stream, position: int | None) -> bool:
    """Whether a transport stream stops within a cell, given where its last packet starts."""
    if stream.container.format.name != "mpegts" or position is None:
        return False
    return all((path.stat().st_size - position) % cell for cell in CELL_SIZES)


def _listed_end(stream: Stream) -> int:
    """The byte at which the last packet in a stream's index ends."""
    entries = stream.index_entries
    return entries[-1].pos + entries[-1].size if len(entries) else 0


def _ends_with_tag(file: BinaryIO) -> bool:
    """In FLV, each tag states its size at its start and again after its end."""
    end = file.seek(-4, os.SEEK_END)
    size = int.from_bytes(file.read())
    file.seek(max(end - size, 0))
    return int.from_bytes(file.read(4)[1:]) + _FLV_TAG_HEADER == size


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
