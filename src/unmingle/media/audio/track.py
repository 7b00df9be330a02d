"""Compressed sound, and the sound tracks of videos, through FFmpeg."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition, Stream
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media.audio.damage import LONGEST_ZEROS, damage_error, name_times
from unmingle.media.audio.decoding import GAPLESS, UNSTAMPED, Decoder
from unmingle.media.audio.header import DataChunk, Window
from unmingle.media.audio.packets import Packets
from unmingle.media.audio.timeline import ROUNDING, Timeline
from unmingle.media.container import ANY_METADATA, moving_pictures, open_container
from unmingle.media.files import count_zeros_before, open_input, warn
from unmingle.media.truncation import ends_early, splits_packet

_LARGEST_OGG_PAGE = 65_307  # Bytes.
_MP3_HEADER = 2**11  # Bytes at most.
_SLACK = 0.1  # Seconds that may be an encoder's priming or padding.
_LONGEST_LEAD = 5.0  # Seconds of sound before the first picture that are dropped. More is content.

_INDEXED = {"mov", "matroska", "mxf", "mpegts"}
"""Formats that can tell a missing end even where their samples may rightly be zeros."""


@contextmanager
def open_track(path: Path, file: BinaryIO, data: DataChunk | None) -> Iterator["Track"]:
    """`data` is where the sound lies, in the formats whose header may be stale."""
    with _open_mended(file, data) or open_container(path, "sound") as container:
        if not container.streams.audio:
            raise InputError(f"{path}: holds no sound")
        streams = [s for s in container.streams.audio if s.codec_context]
        streams = [s for s in streams if s.codec_context.rate] or [
            s for s in streams[:1] if _find_form(path, s)
        ]
        if not streams:
            raise InputError(f"{path}: its sound is damaged, or in an unsupported codec")
        stream = max(streams, key=lambda s: bool(s.disposition & Disposition.default))
        yield Track(path, stream, data)


def _open_mended(file: BinaryIO, data: DataChunk | None) -> InputContainer | None:
    if not data or not data.patches:
        return None
    try:
        mended = Window(file, 0, data.stop, data.patches)
        return cast(InputContainer, av.open(mended, "r", data.demuxer, **ANY_METADATA))
    except av.FFmpegError:
        return None


def _find_form(path: Path, stream: AudioStream) -> bool:
    """Set the rate and channels of a stream that starts later than FFmpeg looks on opening."""
    with open_container(path, "sound") as container, suppress(av.FFmpegError, IndexError):
        for frame in container.decode(cast(AudioStream, container.streams[stream.index])):
            stream.codec_context.rate, stream.codec_context.layout = frame.rate, frame.layout
            return True
    return False


class Track:
    """A stream that has been opened, to be read once."""

    def __init__(self, path: Path, stream: AudioStream, data: DataChunk | None) -> None:
        self._path, self.stream, self._data = path, stream, data
        self.rate, self.channels = stream.codec_context.rate, stream.codec_context.channels
        container = cast(InputContainer, stream.container)
        whole = (container.duration or 0) / av.time_base
        seconds = float((stream.duration or 0) * (stream.time_base or 0)) or whole

        picture, start = next(iter(moving_pictures(container)), None), _start(stream)
        shown = _start(picture) if picture else None
        self._lead = 0 if shown is None or start is None else shown - start
        self._keeps_lead = self._lead > min(_LONGEST_LEAD, seconds / 2 or _LONGEST_LEAD)
        is_aligned = shown is not None and not self._keeps_lead
        self.origin = (shown if is_aligned else start) or 0
        """When the first sample that `read` gives is heard, in seconds on the file's clock."""
        if is_aligned and stream.duration:
            seconds -= self._lead
        self.length = round(seconds * self.rate)

        self._packets = Packets(path, stream, picture)
        self._decoder = Decoder(stream, self._packets)
        # The duration of a stream whose clock may be set is no more than its last timestamp.
        vouched = 0 if Flags.ts_discont in Flags(container.format.flags) else whole
        self._timeline = Timeline(self.rate, self.origin, vouched, has_picture=is_aligned)

    def read(self) -> Iterator[NDArray[np.float32]]:
        """All the sound there is. Raises at the end if some was lost."""
        path, decoder, timeline = self._path, self._decoder, self._timeline
        yield from timeline.place(decoder.runs())
        if self._keeps_lead:
            warn(path, f"the picture starts {self._lead:.2f} s into the sound")
        elif self._lead > _SLACK:
            warn(path, f"the {self._lead:.2f} s of sound before the first picture are left out")
        if timeline.gaps:
            warn(path, f"has no sound from {name_times(timeline.gaps)}; silence fills the time")
        if decoder.changed_form:
            warn(path, "its rate or its channels change, and are converted to those at the start")
        end = timeline.count / self.rate
        is_cut = self._is_cut(end)
        if is_cut or timeline.losses:
            raise damage_error(path, timeline.losses, end if is_cut else None)

    def _is_cut(self, end: float) -> bool:
        path, stream, data, packets = self._path, self.stream, self._data, self._packets
        # Elsewhere, the length of a loss may be an estimate.
        lost = sum(stop - start for start, stop in self._timeline.losses)
        doubt = ROUNDING if packets.kind in GAPLESS else _SLACK + lost / 2
        is_short = max(end, packets.watched) < self.length / self.rate - doubt
        if self._states_length():
            return is_short
        if self._decoder.broke_off or packets.broke_off or (data and data.is_cut):
            return True
        if packets.kind == "ogg":
            return _lacks_last_page(path)
        if packets.kind == "avi":
            return ends_early(path, stream, end) or (is_short and self._ends_in_zeros())
        if stream.codec_context.name.startswith(("pcm", "adpcm")) and packets.kind not in _INDEXED:
            return False
        if data or packets.kind in UNSTAMPED:
            return self._ends_in_zeros()
        reached = self.origin + max(end, packets.watched)
        return ends_early(path, stream, reached) or splits_packet(path, stream, packets.position)

    def _states_length(self) -> bool:
        """Whether `length` is exact, so that whatever follows that much sound does not matter."""
        if self._packets.kind != "mp3":
            return self._packets.kind in GAPLESS and self.length > 0
        # Only the header that also gives the encoder's delay has the length. If a large tag or a
        # second song follows, FFmpeg distrusts it, and divides the file's size by the bit rate.
        implied = (self.stream.codec_context.bit_rate or 0) / 8 * self.length / self.rate
        size = self._path.stat().st_size - (self._packets.start or 0)
        return bool(self.stream.start_time) and abs(implied - size) > _MP3_HEADER

    def _ends_in_zeros(self) -> bool:
        with open_input(self._path) as file:
            stop = self._data.stop if self._data else file.seek(0, os.SEEK_END)
            return count_zeros_before(file, stop) > LONGEST_ZEROS


def _start(stream: Stream) -> float | None:
    if stream.start_time is None or not stream.time_base:
        return None
    return float(stream.start_time * stream.time_base)


def _lacks_last_page(path: Path) -> bool:
    """Whether an Ogg file ends in anything but a whole page that is flagged as the last."""
    with open_input(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LARGEST_OGG_PAGE))
        page = file.read().rpartition(b"OggS\0")[2]
    if len(page) < 22 or not page[0] & 4:
        return True
    segments = page[21]
    return len(page) < 22 + segments + sum(page[22 : 22 + segments])
