"""Sound files to float samples: libsndfile for uncompressed ones, FFmpeg for all others."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray

from unmingle.errors import TruncatedInputError
from unmingle.media.audio.track import open_track
from unmingle.media.files import FilePath, first_bytes, open_input

CHUNK = 2**15  # Samples read at a time.

_UNCOMPRESSED = (b"RIFF", b"RIFX", b"RF64", b"riff", b"FORM", b"caff", b".snd")
_SHORTFALL = re.compile(r"(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)")
_UNKNOWN_SIZES = range(2**31 - 2**13, 2**31 + 2**8), range(2**32 - 2**13, 2**32)
"""What a program that writes to a pipe puts in the header."""


@dataclass(frozen=True)
class Sound:
    """An open recording."""

    rate: int
    channels: int
    length: int
    """Samples, as the header says or suggests; 0 if it does neither."""
    chunks: Iterator[NDArray[np.float32]] = field(repr=False)
    """Each `(n, channels)`, in WAV's order of channels, with full scale at 1. A file that breaks
    off gives what it has, and then raises `TruncatedInputError`."""


@contextmanager
def open_sound(source: FilePath) -> Iterator[Sound]:
    """Open a sound file, or the sound track of a video. Only its header is read."""
    path = Path(source)
    with open_input(path) as file:
        plain = None
        if first_bytes(file).startswith(_UNCOMPRESSED):
            with suppress(soundfile.LibsndfileError):  # An AVI starts like a WAV.
                plain = soundfile.SoundFile(file)
        if plain is None:
            with open_track(path) as track:
                yield Sound(track.rate, track.channels, track.length, track.read())
        else:
            with plain:
                yield Sound(plain.samplerate, plain.channels, plain.frames, _read(path, plain))


def _read(path: Path, file: soundfile.SoundFile) -> Iterator[NDArray[np.float32]]:
    count, whole = 0, not _promises_more(file)
    with suppress(soundfile.LibsndfileError):
        while len(chunk := file.read(CHUNK, "float32", always_2d=True)):
            count += len(chunk)
            yield chunk
    if count < file.frames or not whole:
        raise TruncatedInputError(f"{path}: breaks off at {count / file.samplerate:.2f} s")


def _promises_more(file: soundfile.SoundFile) -> bool:
    """libsndfile corrects the length of a file that was cut short, and says so only in its log."""
    return any(
        int(promised) > int(found) + 1 and not any(int(promised) in s for s in _UNKNOWN_SIZES)
        for promised, found in _SHORTFALL.findall(file.extra_info)
    )
