"""`separate_audio`, and the stream of blocks behind it."""

import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import ArrayLike

from unmingle.audio.blocks import cut, join
from unmingle.audio.melody import melody
from unmingle.audio.rpca import Autoencoder, pcp
from unmingle.audio.spectrogram import Complex, Spectrogram
from unmingle.audio.stems import Samples, Stems
from unmingle.cpu import default_threads, ordered_map, serial_blas
from unmingle.errors import InputError, UnmingleWarning
from unmingle.progress import Progress, silent

Method = Callable[[Spectrogram], Complex]
"""Returns the voice's part of one standardised block. Several threads may call it at once."""

METHODS: dict[str, Callable[[str], Method]] = {
    "melody": lambda device: melody,
    "pcp": lambda device: pcp,
    "rae": Autoencoder,
}

BLOCK = 12.0  # Seconds: a few bars, so that the music repeats but has not changed much.
FADE = 1.5  # Seconds that blocks share. It hides their edges, where the models see less.
MIN_DURATION = 0.25  # Seconds. Less than a syllable is too short to tell a voice from music.
MIN_RATE, MAX_RATE = 4_000, 384_000  # Hz.
MAX_CHANNELS = 16
# In all the blocks being worked on. It caps the threads' memory.
MAX_SAMPLES_IN_FLIGHT = 20_000_000


def separate_audio(
    samples: ArrayLike,
    rate: float,
    *,
    method: str = "melody",
    device: str = "cpu",
    threads: int | None = None,
    progress: Progress | None = None,
) -> Stems:
    """Split a recording into the singing or speaking voice and the music.

    Parameters
    ----------
    samples : array of shape (n,) or (n, channels)
        Integers or floats, at any scale.
    rate : float
        The sampling rate, in Hz.
    method : {"melody", "pcp", "rae"}
        The default finds the voice, if any, and fits a low-rank model of the music around it.
        The others are principal component pursuit and the robust autoencoder, for comparison.
    device : str
        The PyTorch device on which ``"rae"`` runs.
    threads : int, optional
        By default one for each core, up to 8. The result does not depend on it.
    progress : callable, optional
        Called with the name of the stage, the seconds of sound done, and the seconds in all.

    Returns
    -------
    Stems
        The voice and the music, as floats with the shape and units of `samples`.
    """
    mix = _columns(samples)
    separator = Separator(rate, mix.shape[1], method=method, device=device, threads=threads)
    chunks = (mix[start : start + separator.block] for start in range(0, len(mix), separator.block))
    voice, done = np.empty(mix.shape, mix.dtype), 0
    for piece in separator.stream(chunks, len(mix), progress):
        voice[done : done + len(piece.voice)] = piece.voice
        done += len(piece.voice)
    shape = np.shape(samples)
    return Stems(voice.reshape(shape), (mix - voice).reshape(shape), rate)


class Separator:
    """Separates a recording of any length as it arrives.

    Parameters
    ----------
    rate, method, device, threads
        As for `separate_audio`.
    channels : int
        The number of channels, from 1 to 16.
    name : str
        What error messages call the recording.
    """

    def __init__(
        self,
        rate: float,
        channels: int,
        *,
        method: str = "melody",
        device: str = "cpu",
        threads: int | None = None,
        name: str = "samples",
    ) -> None:
        if not MIN_RATE <= rate <= MAX_RATE:
            raise InputError(f"{name}: the rate must be {MIN_RATE} to {MAX_RATE} Hz, not {rate}")
        if channels < 1:
            raise InputError(f"{name}: there must be at least 1 channel, not {channels}")
        if channels > MAX_CHANNELS:
            raise InputError(
                f"{name}: {channels} channels are more than the limit of {MAX_CHANNELS}"
            )
        if method not in METHODS:
            raise InputError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}")
        if device != "cpu" and method != "rae":
            raise InputError(f"method {method!r} runs on the CPU; only 'rae' can use {device!r}")
        self._name, self.rate, self.block = name, rate, round(BLOCK * rate)
        self._channels, self._method = channels, METHODS[method](device)
        room = max(1, MAX_SAMPLES_IN_FLIGHT // (self.block * channels))
        self._threads = min(threads or default_threads(), room)

    def stream(
        self, chunks: Iterable[ArrayLike], length: int = 0, progress: Progress | None = None
    ) -> Generator[Stems]:
        """Yield consecutive pieces of the `Stems`.

        Parameters
        ----------
        chunks : iterable of arrays of shape (n, channels)
            Samples in chunks of any lengths. They are copied, so the caller may reuse a buffer.
        length : int
            The number of samples to expect. Only `progress` uses it.
        progress : callable, optional
            As for `separate_audio`.
        """
        report, overlap, done = progress or silent, round(FADE * self.rate), 0

        def seconds(count: int) -> int:
            return int(np.ceil(count / self.rate))

        report("Separating", 0, seconds(length))
        blocks = cut(self._checked(chunks), self.block, overlap)
        for mix, voice in join(self._in_parallel(blocks), overlap):
            done += len(mix)
            report("Separating", seconds(done), seconds(max(done, length)))
            yield Stems(voice, mix - voice, self.rate)
        if done < MIN_DURATION * self.rate:
            message = f"{done / self.rate:.2g} s is too short to find a voice in; all is music"
            warnings.warn(message, UnmingleWarning, stacklevel=3)

    def _checked(self, chunks: Iterable[ArrayLike]) -> Iterator[Samples]:
        done = 0
        for given in chunks:
            chunk = _floats(given, copy=True)
            if chunk.ndim == self._channels == 1:
                chunk = chunk[:, None]
            if chunk.shape[1:] != (self._channels,):
                raise InputError(
                    f"{self._name}: a chunk must be (n, {self._channels}), not {chunk.shape}"
                )
            if not (finite := np.isfinite(chunk)).all():
                time = (done + finite.all(axis=1).argmin()) / self.rate
                raise InputError(f"{self._name}: NaN or infinity at {time:.3f} s")
            done += len(chunk)
            yield chunk

    def _in_parallel(self, blocks: Iterable[Samples]) -> Iterator[tuple[Samples, Samples]]:
        """Each block with its voice, in order, reading no further ahead than the threads need."""
        with ThreadPoolExecutor(self._threads, "unmingle-audio") as pool:
            yield from ordered_map(lambda mix: pool.submit(self._split, mix), blocks, self._threads)

    def _split(self, block: Samples) -> tuple[Samples, Samples]:
        if len(block) < MIN_DURATION * self.rate or (block == block[0]).all():
            return block, np.zeros_like(block)
        # Dividing by the peak first keeps squares within range at any scale.
        peak = np.abs(block).max()
        centred = np.divide(block.T, peak, order="C")  # Sums along a row are several times faster.
        centred -= centred.mean(axis=1, dtype=np.float64, keepdims=True)
        spread = centred.std()
        mix = Spectrogram((centred / spread).astype(np.float32, copy=False).T, self.rate)
        with serial_blas:
            voice = mix.invert(self._method(mix)) * (spread * peak)
        return block, np.asarray(voice, block.dtype)


def _columns(samples: ArrayLike) -> Samples:
    """The samples as floats, with a column for each channel."""
    array = _floats(samples, copy=False)
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"samples must be (n,) or (n, channels) and not empty, not {array.shape}")
    array = array.reshape(len(array), -1)
    if len(array) <= MAX_CHANNELS < array.shape[1]:
        raise InputError(f"samples must be (n, channels), not {array.shape}: pass samples.T")
    return array


def _floats(samples: ArrayLike, *, copy: bool) -> Samples:
    array = np.asarray(samples)
    if array.dtype.kind not in "iuf":
        raise InputError(f"samples must be real numbers, not {array.dtype}")
    return array.astype(np.result_type(array.dtype, np.float32), copy=copy)
