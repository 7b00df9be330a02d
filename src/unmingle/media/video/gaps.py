"""Finding where a container has lost packets. Demuxers skip over most damage without a word."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.media.files import open_input
from unmingle.media.transport import counter_steps, payload_of, read_cells
from unmingle.media.truncation import ends_early, holds_raw_samples, splits_packet
from unmingle.media.video.bitstream import REPORT_DAMAGE
from unmingle.media.video.packets import Damage, Packet
from unmingle.media.video.timing import MAX_REORDER, SKIP, usual_step

OVERHEAD = {"matroska,webm": 40, "flv": 40}
"""The most bytes that a container adds to a packet, where that is small and steady."""

_UNCHECKED = {"mpeg", "mpegts", "ogg", "nut", "asf"}
"""Containers whose packets do not add up to the file, and whose demuxers may flag no loss."""

_NEVER_BLANK = _UNCHECKED | {*OVERHEAD, "mov,mp4,m4a,3gp,3g2,mj2"}
"""Containers in which a block of zeros, just where frames are missing, is damage."""

_BLOCK = bytes(4096)
_LONGEST_LOOK = 2**24  # Bytes.
_MOST_SUSPECTS = 8 * 2 * MAX_REORDER  # Packets, near eight skips.
_AVI_HEADER = 8  # Bytes of a chunk before its packet.


@dataclass
class Trail:
    """Where the packets of a video stream lie in their file, and which of them look odd."""

    kind: str
    positions: "array[int]" = field(default_factory=lambda: array("q"))
    between: defaultdict[int, int] = field(default_factory=lambda: defaultdict(int))
    """The bytes of other streams before each packet and before the end, if they are counted."""
    corrupt: list[int] = field(default_factory=list)
    """The packets that the demuxer flags."""
    failures: list[int] = field(default_factory=list)
    """Those before which it failed."""
    wiped: list[int] = field(default_factory=list)
    """Those that begin with zeros, in a codec that never does."""
    blank: set[int] = field(default_factory=set)
    """Those that end in zeros."""
    latest: "Packet | None" = None
    """The last packet of those streams."""
    listed: dict[int, int] = field(default_factory=dict)
    """Of an AVI whose index lists more packets than were read, their timestamps by position."""


class _Clock:
    """Where the timestamps leave room for frames that are not there."""

    def __init__(self, stamps: NDArray[np.float64]) -> None:
        self._stamps, self._skip = stamps, SKIP * usual_step(stamps)

    @cached_property
    def near_skips(self) -> NDArray[np.int64]:
        """The packets that are stored near a long time between frames."""
        order = np.argsort(self._stamps)
        after = order[1:][np.diff(self._stamps[order]) > self._skip]
        near = np.unique(after[:, None] + np.arange(-MAX_REORDER, MAX_REORDER))
        return near[(near > 0) & (near < len(order))]

    def skips_around(self, packet: int) -> bool:
        around = np.sort(self._stamps[max(packet - 2 * MAX_REORDER, 0) : packet + 2 * MAX_REORDER])
        # At the ends of this range, frames are absent only because they are stored outside it.
        first = MAX_REORDER if packet > 2 * MAX_REORDER else 0
        last = -MAX_REORDER if packet + 2 * MAX_REORDER < len(self._stamps) else None
        return bool((np.diff(around[first:last]) > self._skip).any())

    def skips_before(self, key: int) -> bool:
        last_shown = np.sort(self._stamps[max(key - MAX_REORDER, 0) : key])[-MAX_REORDER // 2 :]
        return bool((np.diff(last_shown) > self._skip).any())


def find_damage(
    path: Path,
    stream: VideoStream,
    trail: Trail,
    stamps: NDArray[np.float64],
    sizes: NDArray[np.int64],
    keys: Sequence[int],
    last: "Packet | None",
) -> Damage:
    """Judge a stream that has been read up to its `last` packet."""
    count, clock, overhead = len(stamps), _Clock(stamps), OVERHEAD.get(trail.kind, 0)
    # For each packet, the bytes after it that no packet explains.
    unread = np.diff(trail.positions, append=path.stat().st_size) - sizes - overhead
    between = np.zeros(count + 1, np.int64)
    between[list(trail.between)] = list(trail.between.values())
    unread -= between[1:]
    # A few may be an index of the keys, at the end.
    accounted = bool(overhead) or trail.kind == "yuv4mpegpipe"
    unread_tail = accounted and count > 0 and unread[-1] > (len(keys) + 16) * overhead

    torn = _torn(path, trail, clock, keys)
    gaps = {*trail.failures, *_after_missing(path, stream, trail, clock, unread)}
    broken = torn.union(trail.wiped)
    if splits_packet(path, stream, last.pos if last else None):
        broken.add(count - 1)
    latest = np.fmax.reduce(stamps, initial=0) + ((last.duration or 0) if last else 0)
    reached = max(latest * float(stream.time_base or 0), _end(trail.latest))
    cut = (
        count in gaps
        or count - 1 in broken
        or ends_early(path, stream, reached, unread=unread_tail)
    )

    # Damage seldom begins between two packets, and few decoders would notice it in the one before.
    ends = gaps | {count} if cut else gaps
    broken |= trail.blank.intersection(number - 1 for number in broken | ends)
    if stream.codec_context.name not in REPORT_DAMAGE:
        broken |= {n - 1 for n in (ends if unread_tail and overhead else gaps)}
    near_skips = clock.near_skips.tolist() if trail.kind in _UNCHECKED else []
    return Damage(
        broken=frozenset(broken.union(gaps.difference(keys)) - {-1, count}),
        gaps=frozenset(gaps.intersection(keys[1:])),
        missing=frozenset(gaps | torn),
        suspect=frozenset(near_skips if len(near_skips) <= _MOST_SUSPECTS else ()),
        cut=bool(cut),
    )


def _end(packet: "Packet | None") -> float:
    """The second at which a packet ends."""
    if packet is None or packet.pts is None or not packet.time_base:
        return 0
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)


def _torn(path: Path, trail: Trail, clock: _Clock, keys: Sequence[int]) -> set[int]:
    """The packets that lack a part."""
    if trail.kind != "mpegts" or not trail.corrupt:
        return set(trail.corrupt)
    # The parser runs a packet behind the flag. Joining streams sets it too, with nothing lost.
    flagged = {min(number + 1, len(trail.positions) - 1) for number in trail.corrupt}
    keys_after = np.intersect1d([number + 1 for number in flagged], keys).astype(np.int64)
    joins = _after(_ends_whole, path, trail, keys_after)
    return flagged - {key - 1 for key in joins if not clock.skips_before(key)}


def _after_missing(
    path: Path, stream: VideoStream, trail: Trail, clock: _Clock, unread: NDArray[np.int64]
) -> set[int]:
    """The packets that follow some that are missing."""
    suspects = []
    if trail.kind == "avi":
        absent = np.setdiff1d(list(trail.listed), trail.positions)
        return set(np.searchsorted(trail.positions, absent).tolist())
    # Where many packets have such bytes, they are side data, such as WebM's transparency.
    if trail.kind in OVERHEAD and 10 * np.count_nonzero(unread[:-1] > 0) <= max(len(unread), 30):
        suspects = (np.flatnonzero(unread[:-1] > 0) + 1).tolist()
    elif trail.kind == "mpegts":
        suspects = _after(lambda data: not read_cells(data), path, trail, clock.near_skips)
    elif trail.kind in _NEVER_BLANK and not stream.frames and not holds_raw_samples(stream):
        suspects = _after(lambda data: _BLOCK in data, path, trail, clock.near_skips)
    return set(filter(clock.skips_around, suspects))


def listed_in_avi(stream: VideoStream, count: int) -> dict[int, int]:
    """`Trail.listed`, for a stream of which `count` packets were read."""
    entries = stream.index_entries if len(stream.index_entries) > count else ()
    return {entry.pos + _AVI_HEADER: entry.timestamp for entry in entries if entry.size}


def _after(
    test: Callable[[bytes], bool], path: Path, trail: Trail, packets: NDArray[np.int64]
) -> list[int]:
    """Those of these packets for which the bytes from the start of the one before pass a test."""
    found = []
    positions = np.maximum.accumulate(trail.positions)
    with open_input(path) as file:
        for number in packets.tolist():
            start, stop = positions[number - 1 : number + 1].tolist()
            if 0 <= start < stop:
                file.seek(start)
                if test(file.read(min(stop - start, _LONGEST_LOOK))):
                    found.append(number)
    return found


def _ends_whole(data: bytes) -> bool:
    """Whether the cells of a packet count on without a break, and the last is filled up."""
    cells = read_cells(data)
    own = payload_of(cells[0].stream, cells) if cells else []
    return bool(own) and counter_steps(own) <= {1} and own[-1].is_padded
