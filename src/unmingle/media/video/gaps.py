"""Finding where a container has lost packets. Demuxers skip over most damage without a word."""

from array import array
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.media.files import open_input
from unmingle.media.truncation import TRANSPORT_CELLS
from unmingle.media.video.timing import MAX_REORDER, SKIP, usual_step

_OVERHEAD = {"matroska,webm": 40, "flv": 40}
"""The most bytes that a container adds to a packet, where that is small and steady."""

_UNCHECKED = {"mpeg", "mpegts", "ogg", "nut", "asf"}
"""Containers whose packets do not add up to the file, and whose demuxers may flag no loss."""

_NEVER_BLANK = _UNCHECKED | {"mov,mp4,m4a,3gp,3g2,mj2"}
"""Containers in which a block of zeros, just where frames are missing, is damage."""

_BLOCK = bytes(4096)
_LONGEST_LOOK = 2**24  # Bytes.
_DROPOUT = 30  # Frames. A longer pause before a key is that of two recordings joined.
_MOST_SUSPECTS = 8 * 2 * MAX_REORDER  # Packets, near eight skips.
_AVI_HEADER = 8  # Bytes of a chunk before its packet.


class Trail:
    """Where the packets of a video stream lie in their file."""

    def __init__(self, kind: str) -> None:
        self.kind, self.counts_bytes = kind, kind in _OVERHEAD
        self.positions = array("q")
        self.corrupt: list[int] = []
        """The packets that the demuxer flags."""
        self.blank: set[int] = set()
        """Those that end in zeros."""
        self.adrift: list[int] = []
        """Those that lie further on than all that came before them can explain."""
        self._overhead, self._explained = _OVERHEAD.get(kind, 0), 0

    def add(self, position: int | None, size: int, corrupt: bool, blank: bool) -> None:
        number, position = len(self.positions), -1 if position is None else position
        self.positions.append(position)
        if corrupt:
            self.corrupt.append(number)
        if blank:
            self.blank.add(number)
        if self.counts_bytes and number and position > self._explained:
            self.adrift.append(number)
        self._explained = position + size + self._overhead

    def pass_over(self, size: int) -> None:
        """Account for a packet of another stream."""
        self._explained += size + self._overhead

    def leaves_unread(self, size: int, keys: int) -> bool:
        """Whether the file holds more after the last packet than an index of its keys."""
        if self.kind == "yuv4mpegpipe":
            return size > self._explained
        return self.counts_bytes and size - self._explained > (keys + 16) * self._overhead


def find_torn(trail: Trail, stamps: NDArray[np.float64], keys: Sequence[int]) -> set[int]:
    """The packets that lack a part."""
    if trail.kind != "mpegts" or not trail.corrupt:
        return set(trail.corrupt)
    # The parser runs a packet behind the flag. Joining streams sets it too, with nothing lost.
    flagged, step = {min(n + 1, len(stamps) - 1) for n in trail.corrupt}, usual_step(stamps)
    joins = set()
    for key in {number + 1 for number in flagged}.intersection(keys):
        before, after = stamps[max(key - MAX_REORDER, 0) : key], stamps[key : key + MAX_REORDER]
        if not SKIP < (np.fmin.reduce(after) - np.fmax.reduce(before)) / step < _DROPOUT:
            joins.add(key - 1)
    return flagged - joins


def find_gaps(
    path: Path, stream: VideoStream, trail: Trail, stamps: NDArray[np.float64]
) -> set[int]:
    """The packets that follow some that are missing."""
    if trail.kind == "avi":
        return _after_unread_chunks(trail, stream)
    suspects, step = trail.adrift, usual_step(stamps)
    if trail.kind == "mpegts":
        suspects = _after(_lacks_sync, path, trail, _near_skips(stamps, step))
    elif trail.kind in _NEVER_BLANK and _may_skip_blanks(stream):
        suspects = _after(lambda data: _BLOCK in data, path, trail, _near_skips(stamps, step))
    return {number for number in suspects if _pause(stamps, number) > SKIP * step}


def find_suspects(trail: Trail, stamps: NDArray[np.float64]) -> list[int]:
    """The packets near which frames are missing, unless that is the way of the stream."""
    near = _near_skips(stamps, usual_step(stamps)) if trail.kind in _UNCHECKED else np.array([])
    return near.tolist() if len(near) <= _MOST_SUSPECTS else []


def restore_avi_clock(
    stamps: NDArray[np.float64], trail: Trail, stream: VideoStream
) -> NDArray[np.float64]:
    """Times from the AVI's index. The demuxer counts chunks, and so falls behind at damage."""
    if len(stream.index_entries) <= len(stamps):
        return stamps
    stated = {entry.pos + _AVI_HEADER: entry.timestamp for entry in stream.index_entries}
    return np.array([stated.get(position, np.nan) for position in trail.positions], np.float64)


def _after_unread_chunks(trail: Trail, stream: VideoStream) -> set[int]:
    if len(stream.index_entries) <= len(trail.positions):
        return set()
    stated = [entry.pos + _AVI_HEADER for entry in stream.index_entries if entry.size]
    unread = np.setdiff1d(stated, trail.positions)
    return set(np.searchsorted(trail.positions, unread).tolist())


def _may_skip_blanks(stream: VideoStream) -> bool:
    """Not if every frame is in an index, or if zeros may be silence or black."""
    raw = ("pcm_", "rawvideo")
    codecs = (other.codec_context for other in stream.container.streams)
    return not stream.frames and not any(codec and codec.name.startswith(raw) for codec in codecs)


def _pause(stamps: NDArray[np.float64], packet: int) -> float:
    """The longest time between frames near a packet. Without a long one, no frame is missing."""
    around = np.sort(stamps[max(packet - 2 * MAX_REORDER, 0) : packet + 2 * MAX_REORDER])
    # At the ends of this stretch, frames are absent only because they are stored outside it.
    first = MAX_REORDER if packet > 2 * MAX_REORDER else 0
    last = -MAX_REORDER if packet + 2 * MAX_REORDER < len(stamps) else None
    return float(np.fmax.reduce(np.diff(around[first:last]), initial=0))


def _near_skips(stamps: NDArray[np.float64], step: float) -> NDArray[np.int64]:
    """The packets that are stored near a long time between frames."""
    order = np.argsort(stamps)
    after = order[1:][np.diff(stamps[order]) > SKIP * step]
    near = np.unique(after[:, None] + np.arange(-MAX_REORDER, MAX_REORDER))
    return near[(near > 0) & (near < len(stamps))]


def _after(
    is_damaged: Callable[[bytes], bool], path: Path, trail: Trail, packets: NDArray[np.int64]
) -> list[int]:
    """Those of these packets for which the bytes from the start of the one before are damaged."""
    found = []
    positions = np.maximum.accumulate(trail.positions)
    with open_input(path) as file:
        for number in packets.tolist():
            start, stop = positions[number - 1 : number + 1].tolist()
            if 0 <= start < stop:
                file.seek(start)
                if is_damaged(file.read(min(stop - start, _LONGEST_LOOK))):
                    found.append(number)
    return found


def _lacks_sync(data: bytes) -> bool:
    """Whether these are not all cells of a transport stream. A camcorder's have a prefix."""
    starts = (data[first::cell] for cell in TRANSPORT_CELLS for first in (0, 4))
    return all(signs.strip(b"G") for signs in starts)
