"""A video's packets, and what is known of them without decoding.

Packets are numbered in the order they are stored. A group is a key and the packets up to the next.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.media.container import past_errors

Packet: TypeAlias = "av.Packet[VideoStream]"
Mark = tuple[int | None, int | None, int]

UNKNOWN = -1
"""The count of a packet's frames, where only decoding can tell."""


@dataclass(frozen=True)
class Damage:
    """What a container shows of its damage, by the numbers of packets."""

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
    damage: Damage
    reorder_depth: int
    """How many frames a decoder must hold back to put them in order."""
    self_describing: bool
    """Whether the header is all that a decoder needs."""
    has_parts: bool
    """Whether a frame may take more than one packet."""

    def group(self, key: int) -> range:
        """The packets from the `key`-th key up to the next."""
        stop = self.keys[key + 1] if key + 1 < len(self.keys) else len(self.sizes)
        return range(self.keys[key], stop)


def mark(packet: Packet) -> Mark:
    """A packet's timestamp, position and size. Some containers lack one or two of them."""
    return packet.pts, packet.pos, packet.size


def demux(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    """The stream's packets from the current position, without the empty ones."""
    return (packet for packet in past_errors(container, stream) if packet is not None)
