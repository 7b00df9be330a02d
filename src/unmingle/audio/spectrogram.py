"""The short-time Fourier transform, with the same resolution in seconds and Hz at every rate."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

Real = NDArray[np.float32]
Complex = NDArray[np.complex64]
Number = TypeVar("Number", np.float32, np.complex64)

WINDOW = 0.064  # Seconds: resolves the harmonics of a bass, yet follows a vibrato.
OVERLAP = 4  # Windows that cover each sample.
BAND = 8000.0  # Hz. The models stop here: a voice has little energy above, and no clear harmonics.
LOW_CUT = 100.0  # Hz. A voice has almost no energy below this, where bass and kick drum lie.
SIDE = 0.3  # Most voices are near the centre, and stand out more if the sides are this much softer.
TINY = np.float32(1e-9)  # Guards divisions. Magnitudes are of the order of 1.


@dataclass(frozen=True, eq=False)
class Spectrogram:
    """The transform of `(n, channels)` samples, with a Hann window of about `window` seconds."""

    samples: Real
    rate: float
    window: float = WINDOW

    @cached_property
    def hop(self) -> int:
        """Samples from one frame to the next."""
        return int(fft.next_fast_len(round(self.window * self.rate / OVERLAP), real=True))

    @cached_property
    def frequencies(self) -> Real:
        """The frequencies of the bins up to `BAND`, in Hz."""
        every = np.fft.rfftfreq(OVERLAP * self.hop, 1 / self.rate)
        return every[every <= BAND].astype(np.float32)

    @cached_property
    def values(self) -> Complex:
        """(channels, frames, bins), with every bin. Frame t is centred on sample ``t * hop``."""
        # SciPy's `ShortTimeFFT` works in double precision, and takes about three times as long.
        size = OVERLAP * self.hop
        rows = np.ascontiguousarray(self.samples.T)
        padded = np.pad(rows, ((0, 0), (size // 2, size // 2 + self.hop)))
        frames = sliding_window_view(padded, size, axis=1)[:, :: self.hop]
        return np.asarray(fft.rfft(frames * self._hann))

    @property
    def band(self) -> Complex:
        """`values` at `frequencies`."""
        return self.values[..., : len(self.frequencies)]

    @cached_property
    def magnitude(self) -> Real:
        """(frames, bins) at `frequencies`. Channels add in power, so that none cancels another."""
        return np.sqrt(power(self.band))

    @cached_property
    def centred(self) -> Real:
        """`magnitude`, with what differs between the channels turned down to `SIDE`."""
        if len(self.band) == 1:
            return self.magnitude
        mid = np.abs(self.band.sum(axis=0)) ** 2 / len(self.band)
        return np.asarray(np.sqrt((1 - SIDE**2) * mid + (SIDE * self.magnitude) ** 2))

    def narrowed(self, values: Complex) -> "Spectrogram":
        """The sound that has only these lowest bins in our frames, at the rate that holds them."""
        size = 2 * (values.shape[2] - 1)
        rate = self.rate * size / (OVERLAP * self.hop)
        count = (values.shape[1] - 1) * size // OVERLAP - 1
        blank = Spectrogram(np.empty((count, 0), np.float32), rate, size / rate)
        return replace(blank, samples=blank.invert(values))

    def masked(self, mask: Real) -> Complex:
        """`values` times a soft mask. Bins above `BAND` get the mean of the mask's top octave."""
        count = len(self.frequencies)
        result = self.values * mask[:, count // 2 :].mean(axis=1, keepdims=True)
        result[..., :count] = self.band * mask
        return np.asarray(result)

    def invert(self, values: Complex) -> Real:
        """The samples whose transform is nearest to `values`, by weighted overlap-add."""
        frames = fft.irfft(values)
        frames *= self._hann
        coverage = np.broadcast_to(self._hann**2, (1, *frames.shape[1:]))
        return (self._overlap_add(frames) / self._overlap_add(coverage)).T

    def _overlap_add(self, frames: Real) -> Real:
        channels, count, size = frames.shape
        total = np.zeros((channels, count + OVERLAP, self.hop), np.float32)
        for shift, part in enumerate(np.split(frames, OVERLAP, axis=2)):
            total[:, shift : shift + count] += part
        return total.reshape(channels, -1)[:, size // 2 : size // 2 + len(self.samples)]

    @cached_property
    def _hann(self) -> Real:
        return np.hanning(OVERLAP * self.hop + 1)[:-1].astype(np.float32)


def fit(
    array: NDArray[Number], bins: int, padding: Literal["constant", "edge"] = "constant"
) -> NDArray[Number]:
    """With its last axis cut to `bins`, or padded, by default with zeros."""
    if (missing := bins - array.shape[-1]) <= 0:
        return array[..., :bins]
    return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, missing)], padding)


def power(values: Complex) -> Real:
    """(frames, bins), summed over the channels."""
    return np.asarray(sum(np.abs(channel) ** 2 for channel in values))


def rms(magnitude: Real) -> np.float32:
    return np.float32(np.sqrt(np.mean(magnitude**2)) + TINY)


def ratio_mask(part: Real, rest: Real) -> Real:
    """The soft mask ``part / (part + rest)``, which is 0 where both are."""
    return np.asarray(part / (part + rest + TINY))


def logistic(odds: Real) -> Real:
    """SciPy's `expit`, but vectorised, and never so near 0 that its powers are slow denormals."""
    return np.asarray(1 / (1 + np.exp(-odds.clip(-14, 14))))
