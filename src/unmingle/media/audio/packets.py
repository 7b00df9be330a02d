"""The packets of a sound stream, and the signs of damage among them.

FFmpeg passes over most damage to a container without an error.
"""

import mmap
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import TypeAlias, cast

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.video.stream import VideoStream

from unmingle.media.audio.timeline import LONGEST_STEP
from unmingle.media.container import past_errors
from unmingle.media.files import open_input
from unmingle.media.transport import counter_steps, payload_of, read_cells

Packet: TypeAlias = "av.Packet[AudioStream]"

_PACKED = {"matroska", "flv", "ogg", "avi"}
"""Formats in which little lies between packets."""
_LONGEST_FRAMING = 400  # Bytes between packets. The header of an Ogg page has up to 282.
_MOST_SEARCHED = 2**24  # Bytes.


class Packets:
    """Demuxes a stream once. The attributes describe the file up to the latest packet."""

    def __init__(self, path: Path, stream: AudioStream, picture: VideoStream | None) -> None:
        self._path, self._stream, self._picture = path, stream, picture
        self.kind = stream.container.format.name.partition(",")[0]
        self.watched = 0.0
        """Seconds of video."""
        self.is_suspect = False
        """Whether the demuxer complained or passed over bytes just before the packet."""
        self.broke_off = False
        """Whether the demuxer's last word was an error."""
        self.start: int | None = None
        """The byte at which the first packet starts."""
        self.position: int | None = None
        """The byte at which the latest does."""
        self._given = self._missing = 0

    def __iter__(self) -> Iterator[Packet]:
        own, shown = self._stream.index, self._picture.index if self._picture else None
        tick = float(self._picture.time_base or 0) if self._picture else 0
        # The alpha plane of a WebM lies between its packets.
        tags = self._picture.metadata if self._picture else {}
        is_packed = self.kind in _PACKED and "alpha_mode" not in map(str.lower, tags)
        carried, framing, allowance, last_shown = 0, None, _LONGEST_FRAMING, None
        is_transport, due = self.kind == "mpegts", None
        for packet in past_errors(cast(InputContainer, self._stream.container), flushing=True):
            if packet is None:
                self.is_suspect = self.broke_off = True
                continue
            index, position, size = packet.stream_index, packet.pos, packet.size
            if size:  # FLV flags a packet that the end of the file cuts through.
                self.broke_off = self.kind == "flv" and packet.is_corrupt
            self.is_suspect |= packet.is_corrupt
            if is_packed and position is not None:
                # Packets may share a position, so it is their sum that is compared.
                between = position - carried
                self.is_suspect |= framing is not None and between > framing + allowance
                framing = max(framing or 0, between)
                if self.kind == "ogg":  # A packet may spill into the next page.
                    allowance = max(allowance, _LONGEST_FRAMING + size)
            carried += size
            if index == own and (size or packet.pts is None):
                if is_transport and packet.pts is not None:
                    if due is not None and packet.pts > due and position and self.position:
                        self.is_suspect |= self._lacks_cells(self.position, position)
                    due = packet.pts + 1.5 * (packet.duration or 0)
                self.start, self.position = self.start or position, position or self.position
                yield packet
                self._given += size
                self.is_suspect = False
            elif index == shown and (stamp := packet.dts) is not None:
                step = 0 if last_shown is None else (stamp - last_shown) * tick
                self.watched += step if 0 < step <= LONGEST_STEP else 0
                last_shown = stamp

    def count_missing(self, packet: Packet) -> int:
        """The bytes of sound passed over between the last call and the latest packet.

        Only AVI and raw AAC drop bytes without a trace in the timestamps.
        """
        position, missing = self.position or 0, 0
        if self.kind == "avi":
            ends, totals = self._index
            missing = totals[bisect_right(ends, position)] - self._given
        elif self.kind == "aac" and packet.size:  # Its positions leave the dropped bytes out.
            with (
                open_input(self._path) as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                missing = content.find(bytes(packet), position + self._missing) - position
        more = max(missing - self._missing, 0)
        self._missing += more
        return more

    def _lacks_cells(self, start: int, stop: int) -> bool:
        """Whether a transport stream is broken between the packets that start at these bytes.

        FFmpeg flags that too, but some of its parsers drop the flag.
        """
        with open_input(self._path) as file:
            file.seek(start)
            cells = read_cells(file.read(min(max(stop - start, 0) + 8, _MOST_SEARCHED)))
        return not (cells and counter_steps(payload_of(self._stream.id, cells)) <= {0, 1})

    @cached_property
    def _index(self) -> tuple[list[int], list[int]]:
        entries = [(entry.pos, entry.size) for entry in self._stream.index_entries]
        totals = accumulate((size for _, size in entries), initial=0)
        return [position + size for position, size in entries], list(totals)
