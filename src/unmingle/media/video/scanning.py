"""One pass over a video's packets, which decodes only the first frame."""

from array import array
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.codeccontext import VideoCodecContext
from av.video.frame import VideoFrame
from av.video.stream import VideoStream

from unmingle.media.container import DECODER_LIMITS, past_errors
from unmingle.media.video.bitstream import BLANK, NEVER_START_BLANK, frame_counter, has_hole
from unmingle.media.video.gaps import OVERHEAD, Trail, find_damage, listed_in_avi
from unmingle.media.video.packets import UNKNOWN, Packet, Packets, mark

_OPENING = 8  # Packets kept from the first key on, which hold at least two pictures.


def scan(
    path: Path, container: InputContainer, stream: VideoStream
) -> tuple[Packets, VideoFrame | None]:
    """Read to its end a stream that has just been opened. Gives its `_opening_frame` too."""
    decoder, kind, own = stream.codec_context, container.format.name, stream.index
    codec, count_frames = decoder.codec.canonical_name, frame_counter(decoder)
    can_be_wiped, overhead = codec in NEVER_START_BLANK, OVERHEAD.get(kind, 0)
    indexed = kind.startswith(("mov", "matroska"))  # These describe and stamp every frame.
    pts, dts, sizes, counts = array("d"), array("d"), array("q"), array("q")
    trail, opening, keys, marks = Trail(kind), list[Packet](), list[int](), []
    last, number, has_parts = None, 0, False

    # Where a file's bytes can be accounted for, those of its other streams count too.
    for packet in past_errors(container, *(() if overhead else (stream,))):
        if packet is None:
            trail.failures.append(number)
            continue
        if overhead and packet.stream_index != own:
            trail.between[number] += packet.size + overhead
            trail.latest = packet
            continue
        data, key = memoryview(packet), packet.is_keyframe
        size = len(data)
        if can_be_wiped and size > 15 and not data[15] and data[:16] == BLANK:
            trail.wiped.append(number)
            frames, key = 1, False
        elif (frames := count_frames(data, key)) != 1:
            has_parts, key = True, False
        if key:
            opening = opening if keys else []
            keys.append(number)
            marks.append(mark(packet))
        if len(opening) < _OPENING:
            opening.append(packet)
        if packet.is_corrupt:
            trail.corrupt.append(number)
        if not data[-1] and data[-16:] == BLANK:
            trail.blank.add(number)
        pts.append(np.nan if (stamp := packet.pts) is None else stamp)
        if not indexed:
            dts.append(np.nan if (stamp := packet.dts) is None else stamp)
        counts.append(0 if packet.is_discard else frames)
        sizes.append(size)
        trail.positions.append(-1 if (position := packet.pos) is None else position)
        last, number = packet, number + 1

    stamps = np.array(pts)
    if kind == "avi":  # It stores no presentation times, and FFmpeg's guesses can be out of order.
        stamps, trail.listed = np.array(dts), listed_in_avi(stream, number)
        if trail.listed:  # The demuxer counts chunks, and so falls behind at damage.
            stamps = np.array([trail.listed.get(at, np.nan) for at in trail.positions], np.float64)
    elif not indexed and np.isnan(stamps[np.array(counts) != 0]).any():
        stamps = np.array(dts)
    base, timed = stream.time_base, Flags.no_timestamps not in Flags(container.format.flags)
    packets = Packets(
        path=path,
        stamps=stamps if timed else np.arange(number, dtype=np.float64),
        tick=Fraction(base.numerator, base.denominator) if timed and base else None,
        sizes=np.array(sizes),
        counts=np.array(counts),
        keys=np.array(keys or [0]),
        marks=marks,
        damage=find_damage(path, stream, trail, stamps, np.array(sizes), keys, last),
        reorder_depth=decoder.reorder_depth,
        self_describing=indexed and codec in ("h264", "hevc"),
        has_parts=has_parts,
    )
    return packets, _opening_frame(packets, decoder, opening)


def _opening_frame(
    packets: Packets, decoder: VideoCodecContext, opening: list[Packet]
) -> VideoFrame | None:
    """The first key's frame, if it is intact and the next picture is shown after it.

    Otherwise the stream may begin with pictures that need others from before its start.
    """
    start, frames = int(packets.keys[0]), list[VideoFrame]()
    counts = packets.counts[start : start + len(opening)]
    pictures = np.flatnonzero(counts)[: 2 if packets.reorder_depth else 1].tolist()
    if not pictures or counts[0] in (0, UNKNOWN) or start in packets.damage.broken:
        return None
    decoder.options, decoder.thread_count = dict(DECODER_LIMITS), 1
    try:
        for number, packet in enumerate(opening[: pictures[-1] + 1 + packets.has_parts]):
            packet.pts = packet.dts = number
            frames += decoder.decode(packet)
        frames += decoder.decode(None)
    except av.FFmpegError:
        return None
    in_order = [frame.pts for frame in frames if frame.pts in pictures] == pictures
    intact = in_order and not frames[0].is_corrupt and not has_hole(decoder, bytes(opening[0]))
    return frames[0] if intact else None
