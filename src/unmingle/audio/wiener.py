"""The multichannel Wiener filter, with each source's spatial covariance estimated from the mix.

No position is assumed: the voice may be centred, panned, delayed or in opposite phase.
"""

import numpy as np
from numpy.typing import NDArray

from unmingle.audio.spectrogram import TINY, Complex, Real, ratio_mask

DIFFUSE = 1e-3  # Share of a source that is taken to come from everywhere. It keeps R invertible.


def wiener(band: Complex, voice: Real, music: Real) -> Complex:
    """The voice's part of `band`, (channels, frames, bins), given each source's power in a bin.

    This is the multichannel Wiener filter ``v R_v (v R_v + m R_m)⁻¹ x``, with R a source's
    covariance between channels. It is applied along the axes on which both R are diagonal.
    """
    mix = np.ascontiguousarray(band.transpose(2, 0, 1))
    voice, music = (np.ascontiguousarray(power.T)[:, None] for power in (voice, music))
    estimate = mix * ratio_mask(voice, music)
    root = np.linalg.cholesky(_covariance(mix - estimate))
    whiten = np.linalg.inv(root)
    contrast, axes = np.linalg.eigh(whiten @ _covariance(estimate) @ whiten.mT.conj())
    along = (axes.mT.conj() @ whiten).astype(np.complex64) @ mix
    along *= ratio_mask(voice * contrast[..., None].astype(np.float32), music)
    return np.ascontiguousarray(((root @ axes).astype(np.complex64) @ along).transpose(1, 2, 0))


def _covariance(source: Complex) -> NDArray[np.complex128]:
    """(bins, channels, channels), each with a trace of about 1."""
    sums = (source @ source.mT.conj()).astype(np.complex128)
    power = np.trace(sums, axis1=1, axis2=2).real[:, None, None]
    return np.asarray(sums / (power + TINY) + DIFFUSE * np.eye(source.shape[1]))
