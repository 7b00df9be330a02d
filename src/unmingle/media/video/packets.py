"""One pass over a video's packets, without decoding them.

Packets are numbered in the order they are stored. A group is a key and the packets up to the next.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.media.truncation import ends_early, splits_packet
from unmingle.media.video.bitstream import BLANK, REPORT_DAMAGE, frame_counter, is_wiped
from unmingle.media.video.gaps import Trail, find_gaps, find_suspects, find_torn, restore_avi_clock

Packet: TypeAlias = "av.Packet[VideoStream]"
Mark = tuple[int | None, int | None, int]

UNKNOWN = -1
"""The count of a packet's frames, where only decoding can tell."""

_MOST_ERRORS = 1000  # In a row, after which a demuxer is taken to have lost its way for good.


@dataclass(frozen=True, eq=False)
class Packets:
    """A few bytes about each packet, as there may be millions."""

    path: Path
    stamps: NDArray[np.float64]
    """Presentation times if all have one, or else decoding times, in ticks. NaN where missing."""
    tick: Fraction | None
    """Seconds, if the container has a clock."""
    sizes: NDArray[np.int64]
    counts: NDArray[np.int64]
    """How many frames each gives, or `UNKNOWN`."""
    keys: NDArray[np.int64]
    """The packets at which decoding can start, as far as the container knows."""
    marks: list[Mark]
    """For each key, what identifies its packet after a seek."""
    broken: frozenset[int]
    """Those that are damaged, or that need some that are missing."""
    gaps: frozenset[int]
    """The keys that come after missing packets."""
    missing: frozenset[int]
    """Those next to which others may be missing."""
    suspect: frozenset[int]
    """Those near which frames are missing, if only the decoder can tell why."""
    cut: bool
    """Whether the end of the stream is missing."""
    reorders: bool
    """Whether the stream's header allows frames to be stored out of order."""
    has_parts: bool
    """Whether a frame may take more than one packet."""

    def group(self, key: int) -> range:
        """The packets from the `key`-th key up to the next."""
        stop = self.keys[key + 1] if key + 1 < len(self.keys) else len(self.sizes)
        return range(self.keys[key], stop)


def demux(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """The stream's packets from the current position, without the empty ones."""
    return (packet for packet in _past_errors(container, stream) if packet is not None)


def mark(packet: Packet) -> Mark:
    """A packet's timestamp, position and size. Some containers lack one or two of them."""
    return packet.pts, packet.pos, packet.size


def scan(path: Path, container: InputContainer, stream: VideoStream) -> Packets:
    """Read to its end a stream that has just been opened."""
    codec, kind = stream.codec_context.codec.canonical_name, container.format.name
    count_frames, trail = frame_counter(stream.codec_context), Trail(kind)
    pts, dts, sizes, counts = array("d"), array("d"), array("q"), array("q")
    keys, marks, broken, gaps = [], [], set(), set()
    last, latest, lost_way, has_parts, own = None, None, False, False, stream.index

    for packet in _past_errors(container, *(() if trail.counts_bytes else (stream,))):
        if packet is None:
            lost_way = True
            continue
        latest = packet
        if trail.counts_bytes and packet.stream_index != own:
            trail.pass_over(packet.size)
            continue
        number, data, key = len(sizes), memoryview(packet), packet.is_keyframe
        if wiped := is_wiped(codec, data):
            broken.add(number)
        if lost_way:
            gaps.add(number)
        frames = 1 if wiped else count_frames(data, key)
        has_parts |= frames != 1
        if key and frames and not wiped:
            keys.append(number)
            marks.append(mark(packet))
        pts.append(np.nan if (stamp := packet.pts) is None else stamp)
        dts.append(np.nan if (stamp := packet.dts) is None else stamp)
        sizes.append(len(data))
        counts.append(0 if packet.is_discard else UNKNOWN if frames is None else frames)
        trail.add(packet.pos, len(data), packet.is_corrupt, data[-len(BLANK) :] == BLANK)
        last, lost_way = packet, False

    stamps = np.array(pts)
    if kind == "avi":  # It stores no presentation times, and FFmpeg's guesses can be out of order.
        stamps = restore_avi_clock(np.array(dts), trail, stream)
    elif np.isnan(stamps[np.array(counts) != 0]).any():
        stamps = np.array(dts)
    base, timed = stream.time_base, Flags.no_timestamps not in Flags(container.format.flags)
    tick = Fraction(base.numerator, base.denominator) if timed and base else None

    reached = float(np.fmax.reduce(stamps, initial=0) * (tick or 0))
    reached = max(reached + float((last.duration or 0) * (tick or 0)) if last else 0, _end(latest))
    unread = trail.leaves_unread(path.stat().st_size, len(keys))
    cut = lost_way or ends_early(path, stream, reached, unread=unread)
    broken |= (torn := find_torn(trail, stamps, keys))
    gaps |= find_gaps(path, stream, trail, stamps)
    if splits_packet(path, stream, last.pos if last else None):
        broken.add(len(sizes) - 1)
    cut = cut or len(sizes) in gaps or len(sizes) - 1 in broken
    # Damage seldom begins between two packets, and few decoders would notice it in the one before.
    before = {number - 1 for number in broken | gaps | ({len(sizes)} if cut else set())}
    broken |= before & trail.blank
    if codec not in REPORT_DAMAGE:
        broken |= {number - 1 for number in gaps | ({len(sizes)} if cut and unread else set())}
    return Packets(
        path=path,
        stamps=stamps if tick else np.arange(len(sizes), dtype=np.float64),
        tick=tick,
        sizes=np.array(sizes),
        counts=np.array(counts),
        keys=np.array(keys or [0]),
        marks=marks,
        broken=frozenset(broken.union(gaps.difference(keys)) - {-1, len(sizes)}),
        gaps=frozenset(gaps.intersection(keys[1:])),
        missing=frozenset(gaps | torn),
        suspect=frozenset(find_suspects(trail, stamps)),
        cut=cut,
        reorders=bool(stream.codec_context.has_b_frames),
        has_parts=has_parts,
    )


def _end(packet: "Packet | None") -> float:
    """The second at which a packet of any stream ends."""
    if packet is None or packet.pts is None or not packet.time_base:
        return 0
    return float((packet.pts + (packet.duration or 0)) * packet.time_base)


def _past_errors(container: InputContainer, *streams: VideoStream) -> Iterator["Packet | None"]:
    """Packets, and None wherever the demuxer fails. Most find their way again when asked."""
    errors = 0
    while errors < _MOST_ERRORS:
        try:
            for packet in container.demux(*streams):
                if packet.size:
                    errors = 0
                    yield packet
            return
        except (av.FFmpegError, OSError):
            errors += 1
            yield None
        except IndexError:  # PyAV, at the end of a file in which a new stream has turned up.
            return
