"""From the packets of a sound stream to runs of samples, past any damage."""

import re
from collections.abc import Iterator

import av
import numpy as np
from av.audio.stream import AudioStream
from numpy.typing import NDArray

from unmingle.media.audio.packets import Packet, Packets
from unmingle.media.audio.timeline import ROUNDING, Run

UNSTAMPED = {"mp3", "aac", "loas", "ac3", "eac3", "dts", "wav", "w64", "aiff", "au"}
"""Formats that store no times. FFmpeg counts the frames that it finds in them."""
GAPLESS = {"flac", "wv", "tta", "ape"}
"""Formats that state their length and number their samples, so that any gap is a loss."""
_STREAMED = UNSTAMPED | {"mpegts", "mpeg", "avi"}
"""Formats that may begin and end within a frame, which then fails to decode."""
_CHECKSUMMED = {"flac", "wavpack", "tta"}
"""Codecs that turn damage into loud noise, unless they are told to check."""

_RUN = 0.5  # Seconds of sound that are converted at a time.
_SUSPICION = 1.0  # Seconds by which a sign of damage may come before its gap.
_LARGEST_FRAME = 2**12  # Bytes of MP3 or MP2. FFmpeg joins damage to a frame, and may decode that.
_AFTER_TAG = 20  # Packets. A cover within a tag can pass for a few frames.
_LONGEST_PADDING = 2**13  # Samples.
_TAG = re.compile(rb"ID3[\2-\4]\0|APETAGEX|LYRICSBEGIN|^TAG")


class Decoder:
    """Decodes a stream once."""

    def __init__(self, stream: AudioStream, packets: Packets) -> None:
        self._stream, self._packets, self._kind = stream, packets, packets.kind
        codec = stream.codec_context
        self._rate, self._layout = codec.rate, codec.layout
        self._is_opus, self._is_mpeg = "opus" in codec.name, codec.name.startswith("mp")
        if codec.name in _CHECKSUMMED:
            codec.options = {"err_detect": "crccheck+explode"}
        self.broke_off = False
        """Whether the last packets could not be decoded."""
        self.changed_form = False
        """Whether any of the sound had another rate, or other channels."""

    def runs(self) -> Iterator[Run]:
        """The sound, in the rate and the channels that the stream starts with."""
        frames: list[av.AudioFrame] = []
        form, start, length, suspect, watched = None, None, 0.0, False, 0.0
        converter = av.AudioResampler()
        for frame, time, is_suspect in self._frames():
            own_form = frame.rate, frame.format.name, frame.layout.name
            if time is None or start is None:
                follows = time is start
            else:
                follows = abs(time - start - length) <= ROUNDING
            if frames and (not follows or length >= _RUN or own_form != form):
                yield Run(self._join(frames, converter, own_form != form), start, suspect, watched)
                frames = []
            if own_form != form:
                form, converter = own_form, self._converter(frame)
            if not frames:
                start, length, suspect, watched = time, 0.0, is_suspect, self._packets.watched
            frames.append(frame)
            length += frame.samples / frame.rate
        if frames:
            samples = self._join(frames, converter, flush=True)
            samples = samples[: len(samples) - self._count_padding(start, length)]
            yield Run(samples, start, suspect, watched)

    def _converter(self, frame: av.AudioFrame) -> av.AudioResampler:
        if (frame.rate, frame.layout.nb_channels) == (self._rate, self._layout.nb_channels):
            return av.AudioResampler("flt")
        self.changed_form = True
        return av.AudioResampler("flt", self._layout, self._rate)

    def _join(
        self, frames: list[av.AudioFrame], converter: av.AudioResampler, flush: bool
    ) -> NDArray[np.float32]:
        queue = av.AudioFifo()
        for frame in frames:
            frame.pts = None
            queue.write(frame)
        packed = converter.resample(queue.read()) + (converter.resample(None) if flush else [])
        pieces = [piece.to_ndarray()[0] for piece in packed] or [np.empty(0)]
        return np.concatenate(pieces, dtype=np.float32).reshape(-1, self._layout.nb_channels)

    def _count_padding(self, start: float | None, length: float) -> int:
        """How many samples an encoder added to fill its last frame. Only an MP4's header says."""
        stream = self._stream
        if self._kind != "mov" or start is None or not stream.duration or not stream.time_base:
            return 0
        end = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        excess = round((start + length - end) * self._rate)
        return excess if 0 < excess < min(length * self._rate, _LONGEST_PADDING) else 0

    def _frames(self) -> Iterator[tuple[av.AudioFrame, float | None, bool]]:
        """Each frame, its time, and whether there were signs of damage shortly before it."""
        packets, kind, tick = self._packets, self._kind, float(self._stream.time_base or 0)
        is_counted = kind in UNSTAMPED or kind == "avi"
        suspect_until, stale_page = np.inf if kind in GAPLESS else -1, None
        # Where frames are only counted, the bit rate so far turns lost bytes into seconds.
        heard, offset = 0.0, (self._stream.start_time or 0) * tick
        good = 0
        for packet, frames, spoiled in self._decoded():
            if spoiled or packets.is_suspect:
                suspect_until = max(suspect_until, heard + _SUSPICION)
            if kind == "ogg" and packets.is_suspect:
                stale_page = packet.pos  # FFmpeg times it from the end of the last page it read.
            if is_counted and heard <= suspect_until:
                spoiled += packets.count_missing(packet)
            if spoiled and good:
                offset += spoiled * heard / good
            good += packet.size
            for frame in frames:
                time: float | None = None
                if is_counted:
                    time = heard + offset
                elif frame.pts is not None and (stale_page is None or packet.pos != stale_page):
                    time = frame.pts * tick
                yield frame, time, heard <= suspect_until
                heard += frame.samples / frame.rate

    def _decoded(self) -> Iterator[tuple[Packet, list[av.AudioFrame], int]]:
        """Each sound packet, its frames, and how many bytes before it were damaged."""
        unstamped, streamed = self._kind in UNSTAMPED, self._kind in _STREAMED
        spoiled = failures = 0
        excused = 1 if streamed else 0  # Packets that must decode before a failure counts.
        for packet in self._packets:
            frames = self._decode(packet)
            if frames is None or (self._is_mpeg and unstamped and packet.size > _LARGEST_FRAME):
                if unstamped and _TAG.search(bytes(packet)):
                    excused = _AFTER_TAG
                if not excused:
                    spoiled, failures = spoiled + packet.size, failures + 1
            elif packet.size or frames:
                yield packet, frames, spoiled
                if packet.size:
                    spoiled, failures, excused = 0, 0, max(excused - 1, 0)
        self.broke_off = not unstamped and failures > streamed

    def _decode(self, packet: Packet) -> list[av.AudioFrame] | None:
        """None if the packet is damaged."""
        # Opus decodes anything, even the zeros of a file that was never filled.
        if self._is_opus and packet.size > 8 and not any(memoryview(packet)):
            return None
        try:
            return packet.decode()
        except av.FFmpegError:
            return None
