"""Compressed sound, and the sound tracks of videos, through FFmpeg."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition
from numpy.typing import NDArray

from unmingle.errors import InputError, TruncatedInputError, UnmingleWarning
from unmingle.media.container import open_container
from unmingle.media.files import open_input
from unmingle.media.truncation import ends_early

_LARGEST_OGG_PAGE = 65_307  # Bytes.
_LONGEST_GAP = 60  # Seconds of silence at most, whatever the damaged packets claim.
_SLACK = 0.1  # Seconds by which a declared length may count an encoder's padding.


@contextmanager
def open_track(path: Path) -> Iterator["Track"]:
    with open_container(path, "sound") as container:
        if not container.streams.audio:
            raise InputError(f"{path}: holds no sound")
        streams = [s for s in container.streams.audio if s.codec_context and s.codec_context.rate]
        if not streams:
            raise InputError(f"{path}: its sound is damaged, or in an unsupported codec")
        yield Track(path, max(streams, key=lambda s: bool(s.disposition & Disposition.default)))


class Track:
    def __init__(self, path: Path, stream: AudioStream) -> None:
        self._path, self._stream = path, stream
        self._formats = stream.container.format.name.split(",")
        self.rate, self.channels = stream.codec_context.rate, stream.codec_context.channels
        if stream.duration and stream.time_base:
            self.length = round(stream.duration * stream.time_base * self.rate)
        else:
            self.length = (cast(Any, stream.container).duration or 0) * self.rate // av.time_base

    def read(self) -> Iterator[NDArray[np.float32]]:
        # The last chunk is held back: AAC fills it up, and only an MP4's header says by how much.
        count, last = 0, np.empty((0, self.channels), np.float32)
        damage = None
        try:
            for chunk in self._decode():
                yield last
                count, last = count + len(last), chunk
        except (av.FFmpegError, OSError):
            damage = "is damaged"
        except _FormChangedError:
            damage = "changes its rate or its channels"
        if "mp4" in self._formats and count < self.length:
            last = last[: self.length - count]
        yield last
        count += len(last)
        if damage or self._is_cut(count):
            what = damage or "breaks off"
            raise TruncatedInputError(f"{self._path}: {what} at {count / self.rate:.2f} s")

    def _decode(self) -> Iterator[NDArray[np.float32]]:
        """Damaged packets become silence, so that what follows them keeps its time."""
        interleave = av.AudioResampler("flt")
        count = lost = 0
        for packet in cast(InputContainer, self._stream.container).demux(self._stream):
            try:
                frames = packet.decode()
            except av.InvalidDataError:
                lost += round((packet.duration or 0) * packet.time_base * self.rate)
                continue
            if lost and frames:
                time = count / self.rate
                message = f"{self._path}: damage at {time:.2f} s was replaced by silence"
                warnings.warn(message, UnmingleWarning, stacklevel=2)
                yield np.zeros((min(lost, _LONGEST_GAP * self.rate), self.channels), np.float32)
                count, lost = count + lost, 0
            for frame in frames:
                if (frame.rate, frame.layout.nb_channels) != (self.rate, self.channels):
                    raise _FormChangedError
                for packed in interleave.resample(frame):
                    count += packed.samples
                    yield np.asarray(packed.to_ndarray(), np.float32).reshape(-1, self.channels)

    def _is_cut(self, count: int) -> bool:
        if "ogg" in self._formats:
            return _lacks_last_page(self._path)
        if "caf" in self._formats:
            return count < self._stream.frames
        # An MP3's length is a guess unless it has the header that also gives the encoder's delay.
        if "flac" in self._formats or ("mp3" in self._formats and self._stream.start_time):
            return count < self.length - _SLACK * self.rate
        if {"mp4", "matroska", "avi"}.intersection(self._formats):
            return ends_early(self._path, self._stream, count / self.rate)
        return False


class _FormChangedError(Exception):
    pass


def _lacks_last_page(path: Path) -> bool:
    """Whether an Ogg file ends in anything but a whole page that is flagged as the last."""
    with open_input(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _LARGEST_OGG_PAGE))
        page = file.read().rpartition(b"OggS\0")[2]
    if len(page) < 22 or not page[0] & 4:
        return True
    segments = page[21]
    return len(page) < 22 + segments + sum(page[22 : 22 + segments])
