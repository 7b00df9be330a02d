"""Sound files to float samples: libsndfile for uncompressed ones, FFmpeg for all others."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile
from numpy.typing import NDArray

from unmingle.media.audio.damage import LONGEST_ZEROS, damage_error
from unmingle.media.audio.header import DataChunk, Window, find_data
from unmingle.media.audio.track import open_track
from unmingle.media.files import FilePath, count_zeros_before, open_input

CHUNK = 2**15  # Samples read at a time.

_FOR_FFMPEG = ("MPEG", "ALAC")
"""libsndfile decodes these too, but guesses the length of one and stops at damage in both."""
_NEVER_ZEROS = ("GSM610", "MS_ADPCM")
"""Codecs in which even silence is not a run of zero bytes."""


@dataclass(frozen=True)
class Sound:
    """An open recording."""

    rate: int
    channels: int
    length: int
    """Samples, as the header says or suggests; 0 if it does neither."""
    chunks: Iterator[NDArray[np.float32]] = field(repr=False)
    """Each `(n, channels)`, in WAV's order of channels, with full scale at 1. A video's sound
    starts at its first frame. A file that is damaged or breaks off gives all it has, with silence
    for what is lost within it, and then raises `TruncatedInputError`."""


@contextmanager
def open_sound(source: FilePath) -> Iterator[Sound]:
    """Open a sound file, or the sound track of a video. No samples are decoded."""
    path = Path(source)
    with open_input(path) as file:
        data = find_data(file)
        plain = data and _open_plain(file, data)
        if data and plain:
            if plain.subtype in _NEVER_ZEROS:
                zeros = count_zeros_before(file, data.stop)
                data = replace(data, is_cut=data.is_cut or zeros > LONGEST_ZEROS)
            with plain:
                chunks = _read(path, plain, data.is_cut)
                yield Sound(plain.samplerate, plain.channels, plain.frames, chunks)
        else:
            with open_track(path, file, data) as track:
                yield Sound(track.rate, track.channels, track.length, track.read())


def _open_plain(file: BinaryIO, data: DataChunk) -> soundfile.SoundFile | None:
    file.seek(0)
    try:
        plain = soundfile.SoundFile(
            Window(file, 0, data.stop, data.patches) if data.patches else file
        )
    except soundfile.LibsndfileError:
        return None
    if plain.subtype.startswith(_FOR_FFMPEG):
        plain.close()
        return None
    if data.overflows and data.demuxer == "wav" and soundfile.check_format("RAW", plain.subtype):
        with plain:
            order = "BIG" if plain.endian == "BIG" else "LITTLE"
            form = plain.samplerate, plain.channels, plain.subtype, order, "RAW"
        return soundfile.SoundFile(Window(file, data.start, data.stop), "r", *form)
    return plain


def _read(path: Path, file: soundfile.SoundFile, is_cut: bool) -> Iterator[NDArray[np.float32]]:
    count = 0
    with suppress(soundfile.LibsndfileError):
        while len(chunk := file.read(CHUNK, "float32", always_2d=True)):
            count += len(chunk)
            yield chunk
    if is_cut or count < file.frames:
        raise damage_error(path, [], count / file.samplerate)
