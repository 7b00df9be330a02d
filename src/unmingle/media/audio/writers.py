"""Float samples to sound files."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
import soundfile
from numpy.typing import NDArray

from unmingle.errors import InputError
from unmingle.media.audio.reading import CHUNK

Samples = NDArray[np.floating[Any]]

WAV_BYTES = 2**32 - 2**12  # A WAV counts its bytes in 32 bits. RF64 is the same with 64.
PREVIEW_RATE = 44_100
PREVIEW_QUALITY = {"bitrate_mode": "CONSTANT", "compression_level": 2 / 3}  # 128 kbit/s.


@dataclass(frozen=True)
class SoundFormat:
    """A container and a codec, by libsndfile's names, and what they can hold."""

    container: str
    codec: str
    channels: int
    rates: range | tuple[int, ...] = range(1, 655_351)
    ceiling: float | None = None
    """The largest sample, if larger ones would be clipped."""


_MP3_RATES = (8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000)
FORMATS = {
    "wav": SoundFormat("WAV", "FLOAT", 1024),
    "flac": SoundFormat("FLAC", "PCM_24", 8, ceiling=1 - 2**-23),
    "ogg": SoundFormat("OGG", "VORBIS", 2, range(8000, 192_001)),
    "mp3": SoundFormat("MP3", "MPEG_LAYER_III", 2, _MP3_RATES),
}


def sound_format(name: str, rate: int, channels: int) -> SoundFormat:
    """The format with this suffix. Raises `InputError` if it cannot hold such sound."""
    if name not in FORMATS:
        raise InputError(f"the format must be one of {', '.join(FORMATS)}, not {name!r}")
    if channels > FORMATS[name].channels or rate not in FORMATS[name].rates:
        raise InputError(f"{name} cannot hold {channels} channels at {rate} Hz; use wav")
    return FORMATS[name]


@contextmanager
def open_sound_writer(
    path: Path, form: SoundFormat, rate: int, channels: int, length: int
) -> Iterator[Callable[[Samples], None]]:
    """A function that appends `(n, channels)`. `length` is the samples expected, or 0."""
    container = form.container
    if container == "WAV":
        if not 0 < 4 * channels * length < WAV_BYTES // 2:  # The length may be a guess.
            container = "RF64"
        elif channels > 2:
            container = "WAVEX"  # It names the loudspeakers.

    def write(samples: Samples) -> None:
        if container.startswith("WAV") and 4 * channels * (file.frames + len(samples)) > WAV_BYTES:
            raise OSError("a stem outgrew its WAV, as the input's header is wrong; use flac")
        for start in range(0, len(samples), CHUNK):  # Vorbis takes a whole write onto the stack.
            file.write(samples[start : start + CHUNK])

    try:
        with (
            path.open("wb+") as raw,
            soundfile.SoundFile(
                raw.fileno(), "w", rate, channels, form.codec, format=container, closefd=False
            ) as file,
        ):
            yield write
    except soundfile.LibsndfileError as error:
        raise OSError(f"{error.error_string.rstrip('.').lower()}; is the disk full?") from error


def encode_preview(samples: Samples, rate: int) -> bytes:
    """A small stereo MP3 of `(n, channels)`, for a page to hold."""
    channels, buffer = samples.shape[1], io.BytesIO()
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}.get(channels)
    if layout is None:
        samples, layout = samples.mean(axis=1), "mono"
    packed = np.ascontiguousarray(samples, np.float32).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
    frame.rate = rate
    mixer = av.AudioResampler("flt", "stereo", PREVIEW_RATE)
    parts = [part.to_ndarray() for part in (*mixer.resample(frame), *mixer.resample(None))]
    stereo = np.concatenate([np.empty((1, 0), np.float32), *parts], axis=1).reshape(-1, 2)
    # Not FFmpeg's encoder, which in version 9.1 fails as it is flushed.
    soundfile.write(buffer, stereo, PREVIEW_RATE, format="MP3", **PREVIEW_QUALITY)
    return buffer.getvalue()
