"""The short-time Fourier transform, with the same resolution in seconds and Hz at every rate."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

Real = NDArray[np.float32]
Complex = NDArray[np.complex64]

WINDOW = 0.064  # Seconds: resolves the harmonics of a bass, yet follows a vibrato.
OVERLAP = 4  # Windows that cover each sample.
BAND = 8000.0  # Hz. The models stop here: a voice has little energy above, and no clear harmonics.
TINY = np.float32(1e-9)  # Guards divisions. Magnitudes are of the order of 1.


@dataclass(frozen=True, eq=False)
class Spectrogram:
    """A stretch of sound, `(n, channels)`, seen through a Hann window of about `window` seconds."""

    samples: Real
    rate: float
    window: float = WINDOW

    @cached_property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return int(fft.next_fast_len(round(self.window * self.rate / OVERLAP), real=True))

    @cached_property
    def frequencies(self) -> Real:
        """Of the bins within `BAND`, in Hz."""
        every = np.fft.rfftfreq(OVERLAP * self.hop, 1 / self.rate)
        return every[every <= BAND].astype(np.float32)

    @cached_property
    def values(self) -> Complex:
        """(channels, frames, bins), with every bin. Frame t is centred on sample ``t * hop``."""
        size = OVERLAP * self.hop
        rows = np.ascontiguousarray(self.samples.T)
        padded = np.pad(rows, ((0, 0), (size // 2, size // 2 + self.hop)))
        frames = sliding_window_view(padded, size, axis=1)[:, :: self.hop]
        return np.asarray(fft.rfft(frames * self._taper))

    @property
    def band(self) -> Complex:
        """`values` at `frequencies`."""
        return self.values[..., : len(self.frequencies)]

    @cached_property
    def magnitude(self) -> Real:
        """(frames, bins) at `frequencies`. Channels add in power, so that none cancels another."""
        return np.asarray(np.sqrt(sum(np.abs(channel) ** 2 for channel in self.band)))

    def masked(self, share: Real) -> Complex:
        """`values` times a share of `magnitude`. Bins above the band follow its top octave."""
        count = len(self.frequencies)
        result = self.values * share[:, count // 2 :].mean(axis=1, keepdims=True)
        result[..., :count] = self.band * share
        return np.asarray(result)

    def invert(self, values: Complex) -> Real:
        """The samples whose transform is nearest to `values`."""
        frames = fft.irfft(values)
        frames *= self._taper
        coverage = np.broadcast_to(self._taper**2, (1, *frames.shape[1:]))
        return (self._overlap_add(frames) / self._overlap_add(coverage)).T

    def _overlap_add(self, frames: Real) -> Real:
        channels, count, size = frames.shape
        total = np.zeros((channels, count + OVERLAP, self.hop), np.float32)
        for shift, part in enumerate(np.split(frames, OVERLAP, axis=2)):
            total[:, shift : shift + count] += part
        return total.reshape(channels, -1)[:, size // 2 : size // 2 + len(self.samples)]

    @cached_property
    def _taper(self) -> Real:
        return np.hanning(OVERLAP * self.hop + 1)[:-1].astype(np.float32)


def rms(magnitude: Real) -> np.float32:
    return np.float32(np.sqrt(np.mean(magnitude**2)) + TINY)


def share_of(part: Real, rest: Real) -> Real:
    """``part / (part + rest)``, and 0 where there is neither."""
    return np.asarray(part / (part + rest + TINY))
