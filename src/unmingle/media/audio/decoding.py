"""From the packets of a sound stream to runs of samples, past any damage."""

import re
from collections.abc import Iterator
from typing import TypeAlias, cast

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.media.audio.damage import LONGEST_ZEROS
from unmingle.media.audio.timeline import LONGEST_STEP, ROUNDING, Run

Packet: TypeAlias = "av.Packet[AudioStream]"
Samples: TypeAlias = NDArray[np.float32]

UNSTAMPED = {"mp3", "aac", "loas", "ac3", "eac3", "dts", "wav", "w64", "aiff", "au"}
"""Formats that store no times. FFmpeg counts the frames that it finds in them."""
_STREAMED = UNSTAMPED | {"mpegts", "mpeg", "avi"}
"""Formats that may begin and end within a frame, which then fails to decode."""
_PACKED = {"matroska", "flv", "ogg"}
"""Formats in which little lies between packets, unless FFmpeg has passed over damage."""
_LONGEST_FRAMING = 400  # Bytes. The header of an Ogg page has up to 282.

_LARGEST_FRAME = 2**12  # Bytes, in the formats that store no times.
_LONGEST_PADDING = 2**13  # Samples.
_RUN = 0.5  # Seconds of sound that are converted at a time.
_SUSPICION = 1.0  # Seconds by which a sign of damage may come before its gap.
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN|^TAG")


class Decoder:
    """Decodes a stream once. What it met on the way is in its attributes afterwards."""

    def __init__(self, stream: AudioStream, picture: VideoStream | None) -> None:
        self._stream, self._picture = stream, picture
        self._kind = stream.container.format.name.partition(",")[0]
        self._rate, self._layout = stream.codec_context.rate, stream.codec_context.layout
        self._watched = 0.0
        self._has_hole = self._is_flagged = False
        self.broke_off = False
        """Whether the stream ended in damage."""
        self.changed_form = False
        """Whether any of it had another rate, or other channels."""
        self.last_position: int | None = None
        """The byte at which the last packet starts."""

    def runs(self) -> Iterator[Run]:
        """The sound, in the rate and the channels that the stream starts with."""
        frames: list[av.AudioFrame] = []
        form, start, length, suspect, watched = None, None, 0.0, False, 0.0
        convert = av.AudioResampler()
        for frame, time, is_suspect in self._frames():
            own_form = frame.rate, frame.format.name, frame.layout.name
            if time is None or start is None:
                follows = time is start
            else:
                follows = abs(time - start - length) <= ROUNDING
            if frames and (not follows or length >= _RUN or own_form != form):
                samples = self._join(frames, convert, flush=own_form != form)
                yield Run(samples, start, suspect, watched)
                frames = []
            if own_form != form:
                form, convert = own_form, self._converter(frame)
            if not frames:
                start, length, suspect, watched = time, 0.0, is_suspect, self._watched
            frames.append(frame)
            length += frame.samples / frame.rate
        if frames:
            samples = self._join(frames, convert, flush=True)
            yield Run(
                samples[: len(samples) - self._padding(start, length)], start, suspect, watched
            )

    def _converter(self, frame: av.AudioFrame) -> av.AudioResampler:
        if (frame.rate, frame.layout.nb_channels) == (self._rate, self._layout.nb_channels):
            return av.AudioResampler("flt")
        self.changed_form = True
        return av.AudioResampler("flt", self._layout, self._rate)

    def _join(
        self, frames: list[av.AudioFrame], convert: av.AudioResampler, flush: bool
    ) -> Samples:
        queue = av.AudioFifo()
        for frame in frames:
            frame.pts = None
            queue.write(frame)
        packed = convert.resample(queue.read()) + (convert.resample(None) if flush else [])
        pieces = [piece.to_ndarray()[0] for piece in packed] or [np.empty(0)]
        return np.concatenate(pieces, dtype=np.float32).reshape(-1, self._layout.nb_channels)

    def _padding(self, start: float | None, length: float) -> int:
        """How many samples an encoder added to fill its last frame. Only an MP4's header says."""
        stream = self._stream
        if self._kind != "mov" or start is None or not stream.duration or not stream.time_base:
            return 0
        end = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        excess = round((start + length - end) * self._rate)
        return excess if 0 < excess < min(length * self._rate, _LONGEST_PADDING) else 0

    def _frames(self) -> Iterator[tuple[av.AudioFrame, float | None, bool]]:
        """Each frame, its time, and whether there were signs of damage shortly before it."""
        unstamped, tick = self._kind in UNSTAMPED, float(self._stream.time_base or 0)
        heard = lost = 0.0
        suspect_until = -1.0
        size = failed = failures = 0
        stale_page = None
        for packet in self._packets():
            try:
                frames = packet.decode()
            except av.FFmpegError:
                if not (unstamped and _TAG.search(bytes(packet))):
                    failed, failures = failed + packet.size, failures + 1
                continue
            if not frames:
                continue
            if unstamped and size and packet.size > LONGEST_ZEROS + 2 * _LARGEST_FRAME:
                failed += 0 if _TAG.search(bytes(packet)) else packet.size
            elif not failed:
                size += packet.size
            if not heard and self._kind in _STREAMED:
                failed, size = 0, packet.size
            if failed or self._has_hole or self._is_flagged:
                suspect_until = heard + _SUSPICION
                # The bit rate so far is the only measure of what is missing.
                lost += failed * heard / size if unstamped else 0
                # FFmpeg times an Ogg page from the end of the last one that it read.
                stale_page = packet.pos if self._has_hole and self._kind == "ogg" else None
            failed = failures = 0
            self._has_hole = self._is_flagged = False
            for frame in frames:
                if unstamped:
                    time = heard + lost
                elif frame.pts is None or (stale_page is not None and packet.pos == stale_page):
                    time = None
                else:
                    time = frame.pts * tick
                yield frame, time, heard <= suspect_until
                heard += frame.samples / frame.rate
        if not unstamped and failures > (self._kind in _STREAMED):
            self.broke_off = True

    def _packets(self) -> Iterator[Packet]:
        """The stream's packets. Those of the others tell of the time and of damage."""
        container = cast(InputContainer, self._stream.container)
        shown = self._picture.index if self._picture else None
        tick = float(self._picture.time_base or 0) if self._picture else 0
        is_packed = self._kind in _PACKED
        carried, framing, last_shown = 0, None, None
        try:
            for packet in container.demux():
                index, position = packet.stream_index, packet.pos
                self._is_flagged |= packet.is_corrupt
                if is_packed and position is not None:
                    between = position - carried
                    self._has_hole |= framing is not None and between > framing + _LONGEST_FRAMING
                    framing, carried = max(framing or 0, between), carried + packet.size
                if packet.stream is self._stream and (packet.size or packet.pts is None):
                    self.last_position = position or self.last_position
                    yield cast(Packet, packet)
                elif index == shown and (stamp := packet.dts) is not None:
                    step = 0 if last_shown is None else (stamp - last_shown) * tick
                    self._watched += step if 0 < step <= LONGEST_STEP else 0
                    last_shown = stamp
        except (av.FFmpegError, OSError):
            self.broke_off = True
