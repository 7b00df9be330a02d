"""Which packet of a video holds which frame, learned without decoding.

Packets are numbered in the order they are stored, and frames in the order they are shown.
"""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.format import Flags
from av.video.stream import VideoStream
from numpy.typing import ArrayLike, NDArray

from unmingle.media.clip import check_length, even_times
from unmingle.media.video.truncation import lacks_packets, splits_packet

Packet: TypeAlias = "av.Packet[VideoStream]"
Mark = tuple[int | None, int | None, int]

HIDDEN = -1
"""The frame of a packet that is never shown."""

MAX_REORDER = 16
"""How many packets a frame can be stored away from its place, in H.264 and HEVC."""

_PARSER_LAG = 3
"""How many packets early FFmpeg may flag a break in a transport stream."""


@dataclass(frozen=True, eq=False)
class Timeline:
    """The index of a video stream."""

    times: NDArray[np.float64]
    packet_of: NDArray[np.int64]
    """For each frame, its packet."""
    frame_of: NDArray[np.int64]
    """For each packet before any damage, its frame or `HIDDEN`."""
    leans_ahead: NDArray[np.bool_]
    """For each packet, whether it is stored after one that is shown later."""
    keys: NDArray[np.int64]
    """The packets at which decoding can start."""
    key_frames: NDArray[np.int64]
    """For each key, the first frame that decoding from there gives."""
    marks: list[Mark]
    """For each key, what identifies its packet after a seek."""
    ordered: bool
    """False if frames may be stored out of order and the timestamps do not say how."""
    good: int
    """How many frames come before any damage. Damage itself counts as a frame in `times`."""

    def key_for(self, frames: ArrayLike) -> NDArray[np.int64]:
        """For each frame, the place in `keys` from which to decode it."""
        key = np.searchsorted(self.key_frames, frames, side="right") - 1
        return np.asarray(np.maximum(key if self.ordered else key - 1, 0))

    def with_one_key(self) -> Self:
        """The same stream, to be decoded only from its start."""
        return replace(self, keys=self.keys[:1], key_frames=self.key_frames[:1])

    def leans_back(self, packet: int, key: int) -> bool:
        """Whether a packet may need one stored before the key, and so is expected to fail."""
        if self.ordered:
            return bool(self.frame_of[packet] < self.key_frames[key])
        return 0 < key < len(self.keys) - 1 and bool(packet < self.keys[key + 1])

    def first_frame_from(self, packet: int) -> int:
        """The earliest frame in this packet or any stored after it."""
        later = np.flatnonzero(self.packet_of >= packet)
        return int(later[0]) if len(later) else len(self.packet_of)


def mark(packet: Packet) -> Mark:
    """A packet's timestamp, position and size. Some containers lack one or two of them."""
    return packet.pts, packet.pos, packet.size


def demux(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """The stream's packets from the current position, without the empty ones."""
    return (packet for packet in container.demux(stream) if packet.size)


def scan(
    path: Path, container: InputContainer, stream: VideoStream, rate: float | None
) -> Timeline:
    """Index a stream that has just been opened."""
    log = _Log()
    try:
        for packet in demux(container, stream):
            log.add(packet)
        cut = lacks_packets(path, stream)
    except (av.FFmpegError, OSError):
        cut = True
    count = len(log.stamps)
    check_length(str(path), count)
    if splits_packet(path, stream, log.last_position):
        log.corrupt.append(count - 1)
    sound = min(log.corrupt, default=count)

    keys = np.array(log.keys or [0])
    stamps = np.array(log.stamps)
    timed = Flags.no_timestamps not in Flags(container.format.flags) and not np.isnan(stamps).any()
    stamps = _join_clocks(stamps, keys) if timed else np.arange(count, dtype=np.float64)
    shuffled = bool((np.diff(stamps) < 0).any())

    # Nothing stored or shown before the first key can be decoded.
    shown = (np.arange(count) >= keys[0]) & (stamps >= stamps[keys[0]])
    shown[log.discarded] = False
    packet_of = np.flatnonzero(shown)[np.argsort(stamps[shown], kind="stable")]
    frame_of = np.full(count, HIDDEN)
    frame_of[packet_of] = np.arange(len(packet_of))
    ticks = _strictly_rising(stamps[packet_of])

    good = int(frame_of[sound:][shown[sound:]].min(initial=len(ticks)))
    if cut or sound < count:
        if shuffled and sound >= count - 1:
            good = min(good, _before_last_holes(ticks))
        ticks = np.append(ticks[:good], ticks[:good].max(initial=0) + _usual_step(ticks))
    if timed and stream.time_base:
        times = (ticks - ticks[:1]) * stream.time_base.numerator / stream.time_base.denominator
    else:
        times = even_times(len(ticks), rate or float(stream.codec_context.framerate or 0))
    return Timeline(
        times=times,
        packet_of=packet_of,
        frame_of=frame_of[:sound],
        leans_ahead=frame_of < np.maximum.accumulate(frame_of),
        keys=keys,
        key_frames=np.searchsorted(stamps[packet_of], stamps[keys]),
        marks=log.marks,
        ordered=shuffled or not stream.codec_context.has_b_frames,
        good=good,
    )


class _Log:
    """What is kept of each packet: a few bytes, as there may be millions."""

    def __init__(self) -> None:
        self.stamps = array("d")
        self.keys: list[int] = []
        self.marks: list[Mark] = []
        self.discarded: list[int] = []
        self.corrupt: list[int] = []
        self.last_position: int | None = None

    def add(self, packet: Packet) -> None:
        number = len(self.stamps)
        # AVI stores no presentation times, and FFmpeg's guesses at them can be out of order.
        guessed = packet.pts is None or packet.stream.container.format.name == "avi"
        stamp = packet.dts if guessed else packet.pts
        self.stamps.append(np.nan if stamp is None else stamp)
        if packet.is_keyframe:
            self.keys.append(number)
            self.marks.append(mark(packet))
            # Joining transport streams upsets their counters, though nothing is lost.
            while self.corrupt and self.corrupt[-1] >= number - _PARSER_LAG:
                self.corrupt.pop()
        if packet.is_discard:
            self.discarded.append(number)
        if packet.is_corrupt and self.keys:
            self.corrupt.append(number)
        self.last_position = packet.pos


def _usual_step(ticks: NDArray[np.float64]) -> float:
    steps = np.diff(np.unique(ticks))
    return float(np.median(steps)) if len(steps) else 1.0


def _join_clocks(stamps: NDArray[np.float64], keys: NDArray[np.int64]) -> NDArray[np.float64]:
    """Where the clock starts again, as in recordings joined end to end, let time run on."""
    starts = keys[1:][stamps[keys[1:]] <= stamps[keys[1:] - 1]]
    if not len(starts):
        return stamps
    parts = np.split(stamps, starts)
    step = _usual_step(parts[0])
    for number in range(1, len(parts)):
        parts[number] = parts[number] - parts[number].min() + parts[number - 1].max() + step
    return np.concatenate(parts)


def _strictly_rising(ticks: NDArray[np.float64]) -> NDArray[np.float64]:
    """Part frames that share a timestamp by one tick."""
    ramp = np.arange(len(ticks))
    return np.maximum.accumulate(ticks - ramp) + ramp


def _before_last_holes(ticks: NDArray[np.float64]) -> int:
    """How many frames precede those that a cut took from between the last few."""
    start = max(len(ticks) - MAX_REORDER, 0)
    holes = np.flatnonzero(np.diff(ticks[start:]) > 1.5 * _usual_step(ticks[start:]))
    return start + int(holes[0]) + 1 if len(holes) else len(ticks)
