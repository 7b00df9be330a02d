"""Compressed sound, and the sound tracks of videos, through FFmpeg."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition, Stream
from av.video.stream import VideoStream
from numpy.typing import NDArray

from unmingle.errors import InputError, UnmingleWarning
from unmingle.media.audio.damage import LONGEST_ZEROS, damage_error
from unmingle.media.audio.decoding import UNSTAMPED, Decoder
from unmingle.media.audio.header import DataChunk, Window, count_zeros_before
from unmingle.media.audio.timeline import Timeline
from unmingle.media.container import _ANY_METADATA, open_container
from unmingle.media.files import open_input
from unmingle.media.truncation import ends_early, splits_packet

_LARGEST_OGG_PAGE = 65_307  # Bytes.
_SLACK = 0.1  # Seconds that may be an encoder's priming or padding.
_LONGEST_LEAD = 5.0  # Seconds of sound before the first picture that are dropped. More is content.

_STATE_LENGTH = {"flac", "wv", "tta", "ape"}
_STILL = Disposition.attached_pic | Disposition.timed_thumbnails


@contextmanager
def open_track(path: Path, file: BinaryIO, data: DataChunk | None) -> Iterator["Track"]:
    """`data` is where the sound lies, in the formats whose header may be stale."""
    with _open_mended(file, data) or open_container(path, "sound") as container:
        if not container.streams.audio:
            raise InputError(f"{path}: holds no sound")
        streams = [s for s in container.streams.audio if s.codec_context and s.codec_context.rate]
        if not streams:
            raise InputError(f"{path}: its sound is damaged, or in an unsupported codec")
        stream = max(streams, key=lambda s: bool(s.disposition & Disposition.default))
        yield Track(path, stream, data)


def _open_mended(file: BinaryIO, data: DataChunk | None) -> InputContainer | None:
    if not data or not data.patches:
        return None
    try:
        return av.open(Window(file, 0, data.stop, data.patches), "r", data.demuxer, **_ANY_METADATA)
    except av.FFmpegError:
        return None


class Track:
    """A stream that has been opened, to be read once."""

    def __init__(self, path: Path, stream: AudioStream, data: DataChunk | None) -> None:
        self._path, self._stream, self._data = path, stream, data
        container = cast(InputContainer, stream.container)
        self._kind = container.format.name.partition(",")[0]
        self.rate, self.channels = stream.codec_context.rate, stream.codec_context.channels
        whole = (container.duration or 0) / av.time_base
        self._start, self._seconds = _start(stream) or 0, _duration(stream) or whole

        picture = _find_picture(container)
        origin = _start(picture) if picture else None
        self._lead = 0 if origin is None or stream.start_time is None else origin - self._start
        self._keeps_lead = self._lead > min(_LONGEST_LEAD, self._seconds / 2 or _LONGEST_LEAD)
        if origin is None or self._keeps_lead:
            origin = None
            self.length = round(self._seconds * self.rate)
        else:
            self.length = max(
                round(
                    ((_duration(stream) - self._lead) if _duration(stream) else whole) * self.rate
                ),
                0,
            )
        vouched = 0 if Flags.ts_discont in Flags(container.format.flags) else whole
        self._decoder = Decoder(stream, picture)
        self._timeline = Timeline(self.rate, origin, vouched, has_picture=picture is not None)

    def read(self) -> Iterator[NDArray[np.float32]]:
        """All the sound there is. Raises at the end if some was lost."""
        decoder, timeline = self._decoder, self._timeline
        if self._keeps_lead:
            self._warn(f"the picture starts {self._lead:.2f} s into the sound")
        elif self._lead > _SLACK:
            self._warn(f"the {self._lead:.2f} s of sound before the first picture are left out")
        yield from timeline.place(decoder.runs())
        if decoder.changed_form:
            self._warn("its rate or its channels change, and are converted to those at the start")
        end = timeline.count / self.rate
        is_cut = decoder.broke_off or self._is_cut(end)
        if is_cut or timeline.losses:
            raise damage_error(self._path, timeline.losses, end if is_cut else None)

    def _warn(self, what: str) -> None:
        warnings.warn(f"{self._path}: {what}", UnmingleWarning, stacklevel=3)

    def _is_cut(self, end: float) -> bool:
        path, stream, data = self._path, self._stream, self._data
        if self._kind == "ogg":
            return _lacks_last_page(path)
        # An MP3's length is a guess unless it has the header that also gives the encoder's delay.
        if self._kind in _STATE_LENGTH or (self._kind == "mp3" and stream.start_time):
            return end < self._seconds - _SLACK and not self._timeline.losses
        if data and data.is_cut:
            return True
        if stream.codec_context.name.startswith(("pcm", "adpcm")) and not len(stream.index_entries):
            return False
        if data or self._kind in UNSTAMPED:
            with open_input(path) as file:
                stop = data.stop if data else file.seek(0, os.SEEK_END)
                return count_zeros_before(file, stop) > LONGEST_ZEROS
        reached = end + self._start + max(self._lead, 0)
        return ends_early(path, stream, reached) or splits_packet(
            path, stream, self._decoder.last_position
        )


def _find_picture(container: InputContainer) -> VideoStream | None:
    return next((one for one in container.streams.video if not one.disposition & _STILL), None)


def _start(stream: Stream) -> float | None:
    if stream.start_time is None or not stream.time_base:
        return None
    return float(stream.start_time * stream.time_base)


def _duration(stream: Stream) -> float:
    return float((stream.duration or 0) * (stream.time_base or 0))


def _lacks_last_page(path: Path) -> bool:
    """Whether an Ogg file ends in anything but a whole page that is flagged as the last."""
    with open_input(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LARGEST_OGG_PAGE))
        page = file.read().rpartition(b"OggS\0")[2]
    if len(page) < 22 or not page[0] & 4:
        return True
    segments = page[21]
    return len(page) < 22 + segments + sum(page[22 : 22 + segments])
